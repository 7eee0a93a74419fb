"""The demo: a toy ecosystem, and its maintainers, who use the ordinary commands."""
