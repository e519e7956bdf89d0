"""How well a network fits an RDM once each of its units may count for more or for less."""
