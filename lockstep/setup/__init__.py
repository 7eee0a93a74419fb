"""`init` and `doctor`: writing a manifest and workflows, and checking them."""
