"""What a job has on disk before Julia starts: its checkouts and its depots."""
