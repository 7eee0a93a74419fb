"""The places in a dependent that a person has to look at, by the kind of evidence."""
