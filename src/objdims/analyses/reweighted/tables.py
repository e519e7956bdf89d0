from objdims.core.table import CLAIM, Score, Table

REWEIGHTED = Table(
    "reweighted",
    "How well a weighted sum over a network's units predicts the subjects' mean RDM, on pairs of "
    "held-out conditions. Similarity judgements stand as a region.",
    ("region", "network", "layer"),
    {
        "r": "Pearson's r, averaged over the folds",
        "plain_r": "The same for the network's own RDM, on the same pairs",
        "p": "From shuffling conditions and fitting again, for this row alone",
        **CLAIM,
        "p_group": "With 6 or more subjects: from flipping their signs and fitting again",
    },
)

REWEIGHTED_R = Score(
    "reweighted_r", "Reweighted units", "Similarity to the RDMs, with reweighted units"
)
