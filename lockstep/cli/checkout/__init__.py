"""Commands that change one checkout."""
