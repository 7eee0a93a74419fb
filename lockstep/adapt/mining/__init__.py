"""Learning rules from edits that somebody has made already."""
