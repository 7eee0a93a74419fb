"""The passes: observe, decide, apply."""
