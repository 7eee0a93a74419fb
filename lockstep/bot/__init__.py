"""The bot on upstream pull requests: its commands, its one comment and its status."""
