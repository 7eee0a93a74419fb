"""How an upstream's definitions differ between two versions."""
