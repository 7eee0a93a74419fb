"""A rollout for the terminal, as JSON, and in its pull requests and tracking issue."""
