"""Laying out text for a terminal and Markdown for GitHub."""
