"""The scheduled run: new releases, retests of default branches, repairs and notices."""
