"""Commands that run in CI."""
