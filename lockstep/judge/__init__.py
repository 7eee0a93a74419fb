"""Pure judgements on results."""
