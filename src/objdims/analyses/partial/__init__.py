"""Whether a network resembles a brain region beyond another network or a model RDM."""
