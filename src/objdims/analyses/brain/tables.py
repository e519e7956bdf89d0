from objdims.core.table import CLAIM, DIFFERENCE, Score, Table

_KEYS = ("region", "measure", "network", "layer", "training")
BRAIN = Table(
    "brain",
    "How alike each network's RDM and each region's are. A model RDM stands as a network whose "
    "layer is `rdm`.",
    _KEYS,
    {
        "r, low, high": "The mean over subjects, and its 95% interval",
        "ceiling_low, ceiling_high": "The noise ceiling: the r that the true model could reach",
        "p, p_fwe": "From shuffling conditions; `p_fwe` is corrected over the region's rows",
        "distance": "The distance in the network's RDM, or `given` for a model RDM",
        **CLAIM,
    },
)
BRAIN_SUBJECTS = Table(
    "brain_subjects",
    "The same for each subject.",
    (*_KEYS, "subject"),
    {"r": "On the pairs that the subject has"},
    logged=False,
)
BRAIN_DIFFERENCES = Table(
    "brain_differences",
    "Whether two rows of `brain.csv` differ.",
    (*_KEYS, "other", "other_layer", "other_training"),
    DIFFERENCE | {"p_group": "The same over subjects. From 6 on, `better` needs both"},
    logged=False,
)

BRAIN_R = Score("brain_r", "Likeness to the brain", "Similarity to the brain's RDMs")
