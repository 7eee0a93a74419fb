"""One Job in, one Result out, wherever it runs."""
