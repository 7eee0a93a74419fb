"""The findings of reverse CI for the terminal, as Markdown, as JSON and as files."""
