"""The read-out of Walbrin et al. 2024."""
