"""Frozen, self-checking types. Nothing here touches files."""
