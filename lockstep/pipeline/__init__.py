"""Reverse CI inside someone else's CI pipeline, with no token and no journal."""
