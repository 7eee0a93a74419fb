"""What is remembered of a rollout, and what it does next."""
