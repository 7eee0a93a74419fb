"""What reverse CI does for one dependent. Each stage is a generator of the jobs that it lacks."""
