"""What a command works with: the manifest, the registries, git, GitHub and the journal."""
