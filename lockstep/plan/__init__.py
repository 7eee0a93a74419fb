"""What a set of bumps does to an ecosystem: who must move, with which edits, in what order."""
