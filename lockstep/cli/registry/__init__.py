"""Commands that ask the registry."""
