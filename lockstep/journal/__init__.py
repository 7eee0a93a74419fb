"""What cannot be observed again, kept as write-once files on a git branch."""
