"""From what a run of a suite left behind to the facts of a Result."""
