"""Registries: finding, downloading, indexing and reading them."""
