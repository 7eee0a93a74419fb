"""Carrying a bump to every default branch: observe, decide, apply."""
