"""A study as a DVC repository."""
