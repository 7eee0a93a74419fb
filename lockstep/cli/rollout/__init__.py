"""Commands that take a bump through every dependent."""
