from objdims.core.table import Table

_PERCENT = {"percent_a, sem": 'The percentage of answers "extreme A", and its SEM over people'}
OBJECTS = Table(
    "behaviour_objects",
    "People's answers for each object of the learning task.",
    ("dimension", "object"),
    _PERCENT | {"n_subjects": "How many answered", "bin": "Its decile, if it is rated"},
    logged=False,
    in_git=False,
)
BINS = Table(
    "behaviour_bins", "The same for each decile.", ("dimension", "bin"), _PERCENT, logged=False
)
FITS = Table(
    "behaviour_fits",
    "A cumulative Gaussian through the deciles.",
    ("dimension",),
    {
        "n_subjects": "How many people",
        "midpoint, midpoint_low, midpoint_high": "The decile at 50%, and its 95% interval",
        "slope, slope_low, slope_high": "Its steepness, and its 95% interval",
    },
)
CURVES = Table(
    "behaviour_curves",
    "Points along that curve, for drawing it.",
    ("dimension", "bin"),
    {"percent_a": "The fitted percentage"},
    logged=False,
)
