"""Where repositories live: git, and GitHub."""
