"""What a network predicts beyond covariates, or beyond another network."""
