from objdims.core.table import N_PERMUTATIONS, Score, Table

PARTITION = Table(
    "partition",
    "What a network predicts for held-out objects beyond `other`, which is a network or the "
    "`covariates`. Each R² is first raised to 0 if it is negative.",
    ("network", "other", "dimension"),
    {
        "layer, other_layer": "The last layer of each",
        "unique_r2": "`joint_r2` minus `other_r2`",
        "shared_r2": "`own_r2` plus `other_r2`, minus `joint_r2`",
        "joint_r2": "Both together, by banded ridge",
        "own_r2, other_r2": "Each alone",
        "p, p_fwe": "Of `unique_r2`. `p_fwe` is corrected over all rows with covariates, or else "
        "over all rows with two networks",
        "verdict": "`predicted` if `unique_r2` > 0 and `p_fwe` ≤ .05",
        **N_PERMUTATIONS,
    },
)

BEYOND_COVARIATES_R2 = Score(
    "beyond_covariates_r2", "Beyond covariates", "Mean R² beyond the covariates"
)
