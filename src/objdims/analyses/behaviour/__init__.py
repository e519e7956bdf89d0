"""The dimension-learning task."""
