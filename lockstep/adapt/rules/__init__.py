"""Rules that rewrite code: matching them, and writing what they say."""
