"""Julia code: its syntax trees, its modules, and what each name refers to."""
