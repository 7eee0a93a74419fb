"""Terminal, Markdown, JSON and HTML views of the same values."""
