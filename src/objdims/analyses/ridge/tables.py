from objdims.core.table import DIFFERENCE, N_PERMUTATIONS, Score, Table

RANKING = Table(
    "ranking",
    "The networks, best first. Quote this R² for a network.",
    ("network",),
    {
        "rank": "1 is the best",
        "r2": "For held-out objects, averaged over dimensions and `n_repeats` draws of the folds",
        "low, high": "Its 95% interval",
    },
)
DIFFERENCES = Table(
    "differences", "Whether two networks of the ranking differ.", ("network", "other"), DIFFERENCE
)
DIMENSION_DIFFERENCES = Table(
    "dimension_differences",
    "Whether two networks differ on one dimension. The pairs are those of `differences.csv`, and "
    "the correction covers all dimensions too.",
    ("network", "other", "dimension"),
    DIFFERENCE,
)
FAMILIES = Table(
    "families",
    "As `ranking.csv`, for each family of dimensions.",
    ("network", "family"),
    {"r2, low, high": "The mean over the family's dimensions, and its 95% interval"},
    applies=lambda study: study.families,
)
FAMILY_DIFFERENCES = Table(
    "family_differences",
    "Whether two networks differ on a family of dimensions. The correction covers all families.",
    ("network", "other", "family"),
    DIFFERENCE,
    applies=lambda study: study.families,
)
HEADLINE = Table(
    "headline",
    "Which dimensions are predicted for held-out objects. The report's first finding rests on it.",
    ("network", "dimension"),
    {
        "layer": "The layer, or `chosen` if ridge chose among several inside the folds",
        "r2": "From the first draw of the folds",
        "p_study": "Corrected over dimensions, layers and networks",
        "verdict": "As in `scores.csv`, but by `p_study`",
        **N_PERMUTATIONS,
    },
)
SCORES = Table(
    "scores",
    "Every fit. `readout` is `ridge` (whose `k` is empty) or `pcr` (the paper's), and `split` says "
    "whether an `exemplar`, a whole `object` or a whole `group` was held out. Under the group "
    "split, ratings are shuffled within groups only.",
    ("network", "layer", "readout", "split", "test_set", "dimension", "k"),
    {
        "r2, sem, adj_r2": "The fit. Under the object split, `sem` is a bootstrap over objects",
        "chance_r2": "The mean fit to shuffled ratings",
        "p, p_fwe": "From refitting shuffled ratings; `p_fwe` is corrected over dimensions and k",
        "p_fixed": "The paper's test. It passes noise, and is here for replication only",
        "predicted": "`p_fwe` ≤ .05 and `r2` > 0",
        "chance_adj_r2": "`chance_r2`, adjusted",
        "recall_r2": "Ridge, exemplar split: what shuffled ratings score at the same penalty",
        "verdict": "`predicted`, `not predicted` or, with fewer than 19 permutations, `not tested`",
        **N_PERMUTATIONS,
    },
    step="k",
    sorted_by="readout",
)
INTERVALS = Table(
    "intervals",
    "How far a prediction for a new image can be trusted, on the layer of the stored read-out.",
    ("network", "layer", "dimension"),
    {
        "half_width": "Half the width of the 90% interval, in the ratings' units",
        "coverage": "How often such intervals held the rating of a held-out object",
        "scale_low, scale_high": "The ends of the rating scale; empty if it is open",
    },
    own_units=("half_width",),
)
OBJECT_SCORES = Table(
    "object_scores",
    "Ridge for objects that were not trained on, from one image and from all of their images. For "
    "the study's own images, both are means over `n_repeats` draws of the folds.",
    ("network", "test_set", "dimension"),
    {
        "image_r2": "Each image is scored alone, as in all other tables",
        "object_r2": "Each object is scored once, by the mean prediction over its images",
    },
)
INFLUENCE = Table(
    "influence",
    "How much of each score of `headline.csv` rests on its three most influential objects (fewer "
    "if under 15 are rated).",
    ("network", "dimension"),
    {
        "r2, r2_without": "The score with all objects, and without those",
        "share": "The part of a positive `r2` that is lost without them, from 0 to 1",
        "objects": "Their names, the most influential first",
    },
)
PREDICTIONS = Table(
    "predictions",
    "Each object as it was predicted while held out.",
    ("network", "object", "dimension"),
    {
        "rating, prediction": "In the ratings' units. The prediction is the mean over its images",
        "error_in_sd": "Their difference, in SDs of the dimension",
    },
    logged=False,
    in_git=False,
    own_units=("rating", "prediction"),
)

RIDGE_R2 = Score("ridge_r2", "Held-out objects", "Mean R² for held-out objects")
