"""Decides what a study needs, and runs it."""
