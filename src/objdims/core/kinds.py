"""The kinds of thing that a study compares. The tables call them all networks."""

IMAGE = "image"  # A network or baseline that sees the images, or ready-made features.
TEXT = "text"  # One that reads the objects' names.
COMBINATION = "combination"  # Several of those under one read-out.
HYPOTHESIS = "hypothesis"  # A model RDM.

COVARIATES = "covariates"  # Their name, where they stand beside networks.
OWN_TEXT = "text"  # The layer of a text network that reads a column of text, with no prompt.
GIVEN_RDM = "rdm"  # The layer of a hypothesis.
