"""Commands that show what a bump breaks."""
