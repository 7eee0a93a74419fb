"""Running the jobs that reverse CI asks for, each once, and keeping their results."""
