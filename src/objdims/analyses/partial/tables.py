from objdims.core.table import CLAIM, Table

PARTIAL = Table(
    "partial",
    "How alike two RDMs are once a third, `controlling`, is taken out of both.",
    ("region", "measure", "controlling", "network", "layer"),
    {
        "r": "The partial correlation, as the mean over subjects",
        "plain_r": "The same with nothing taken out",
        "p, p_fwe": "From shuffling conditions; `p_fwe` is corrected over networks and layers",
        **CLAIM,
    },
)
