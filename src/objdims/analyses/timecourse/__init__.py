"""Similarity to a brain region in each time bin."""
