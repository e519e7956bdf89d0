from objdims.core.table import CLAIM, DIFFERENCE, Score, Table

CHOSEN = "chosen"  # As a layer: whichever each target chose, inside each fold.
WINDOW = ["window_x", "window_y", "window_sd"]
ENCODING = Table(
    "encoding",
    "How well each target's mean response to held-out images is predicted. Without time bins there "
    "is no `time`, and a target that cannot be fitted has empty scores.",
    ("network", "region", "target", "time"),
    {
        "r, r2": "Pearson's r and R², pooled over the folds",
        "ceiling_r2": "With repeats: the share of the means' variance that is not noise",
        "layer": "The layer that the target chooses when it is fitted to all images",
        "window_x, window_y, window_sd": "The window that it then chooses, if any: its centre from "
        "the left and from the top, and its SD, as shares of the network's view",
        "unique_r2": "With covariates: what the network adds to them",
    },
    logged=False,
    in_git=False,
    own_units=("time",),
)
_SCORES = {
    "median_r2, low, high": "The median R², and its 95% interval",
    "explained, explained_low, explained_high": "The median of R² over the ceiling among the "
    "reliable targets, and its 95% interval",
    "median_ceiling": "The median ceiling",
    "n_targets, n_reliable": "How many were scored, and how many have a ceiling well above 0",
}
_CLAIM = CLAIM | {"p_study": "From resampling objects, corrected over networks and regions"}
ENCODING_SUMMARY = Table(
    "encoding_summary",
    "The same over a region's targets, and its time bins from 0 on. Each median is taken within a "
    "subject, and then averaged over subjects. The layer `chosen` is each target's own choice "
    "inside each fold. It stands for the network, and is tested by `explained` if there is one.",
    ("region", "network", "layer"),
    _SCORES | {"n_subjects": "How many subjects have the region"} | _CLAIM,
)
ENCODING_SUBJECTS = Table(
    "encoding_subjects",
    "The same for each subject.",
    ("network", "layer", "region", "subject"),
    _SCORES,
    logged=False,
)
ENCODING_DIFFERENCES = Table(
    "encoding_differences",
    "Whether two networks differ in the `quantity` `median_r2` or `explained`.",
    ("region", "quantity", "network", "other"),
    DIFFERENCE | {"p_corrected": "Corrected for the number of pairs and regions"},
    logged=False,
)
ENCODING_TIMECOURSE = Table(
    "encoding_timecourse",
    "The chosen layers' score in each time bin.",
    ("region", "network", "time"),
    {"median_r2, low, high": "As in `encoding_summary.csv`, with the interval of that bin alone"},
    step="time",
    own_units=("time",),
)
ENCODING_PARTITION = Table(
    "encoding_partition",
    "What a network predicts of the responses beyond the covariates. Each R² is the mean over a "
    "subject's reliable targets, or all if the region has none, and then over subjects.",
    ("region", "network"),
    {
        "unique_r2, low, high": "`joint_r2` less `covariates_r2`, and its 95% interval",
        "covariates_r2, joint_r2": "The covariates alone (at least 0), and both together",
        **_CLAIM,
    },
    applies=lambda study: study.covariates,
)

ENCODING_R2 = Score("encoding_r2", "Recorded responses", "Median R² of the recorded targets")
ENCODING_EXPLAINED = Score(
    "encoding_explained", "Share of the ceiling", "Median R² as a share of its ceiling"
)
