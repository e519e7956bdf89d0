"""Ridge regression for held-out objects, and the ranking of networks."""
