"""Commands for one job, benchmark files and the cache."""
