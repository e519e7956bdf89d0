from objdims.core.table import CLAIM, Score, Table

_TIMES = ("onset", "onset_low", "onset_high", "peak", "peak_low", "peak_high")
TIMECOURSE = Table(
    "timecourse",
    "How alike each network's or model's RDM and a region's are, in each time bin.",
    ("region", "network", "layer", "time"),
    {
        "r, low, high": "The mean over subjects, and its 95% interval in that bin alone",
        "p_fwe": "From shuffling conditions, corrected over the region's bins, networks and layers",
        "ceiling_low, ceiling_high": "With several subjects: the noise ceiling",
        **CLAIM,
    },
    step="time",
    own_units=("time",),
)
LATENCIES = Table(
    "latencies",
    "When that similarity starts, and when it is highest. Both are empty if no bin passes.",
    ("region", "network", "layer"),
    {
        "onset, onset_low, onset_high": "The first bin that passes, and its 95% interval. A "
        "limit is empty where too many resamples have no onset",
        "peak, peak_low, peak_high": "The bin with the highest r, and its 95% interval",
        "peak_r": "That r",
        "p_study, p_group, verdict": "Those of the bin with the strongest evidence",
    },
    own_units=_TIMES,
)

PEAK_R = Score("peak_r", "Peak over time", "Highest similarity to the brain over time")
