"""Representational similarity between networks and brains."""
