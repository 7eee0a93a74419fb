"""Finding the release and the commit that broke a suite."""
