from objdims.core.table import Table

DIMENSIONS = Table(
    "dimensions",
    "The dimensions that were read.",
    ("dimension",),
    {
        "n_objects, n_raters": "How many objects it rates, and by how many people if that is known",
        "reliability, ceiling_r2": "With raters: their agreement, and so the highest R² to expect",
    },
    applies=lambda study: study.has_dimensions,
)
DERIVED_RATINGS = Table(
    "derived_ratings",
    "Dimensions derived from similarity, as columns `D1`, `D2` and so on.",
    ("object",),
    {},
    logged=False,
    in_git=False,
    own_units=None,
    applies=lambda study: study.similarity,
)
OBJECTS_USED = Table(
    "objects_used",
    "The objects of each image set.",
    ("test_set", "object"),
    {
        "label": "From `objects`, if that gives one",
        "image, n_images": "Its first image, which figures show, and how many it has",
    },
    logged=False,
    in_git=False,
)
RATINGS_USED = Table(
    "ratings_used",
    "The values that were predicted, after any averaging over raters.",
    ("test_set", "object", "dimension"),
    {"rating": "Empty if the object has none"},
    logged=False,
    in_git=False,
    own_units=("rating",),
    applies=lambda study: study.has_dimensions,
)
OVERVIEW = Table(
    "overview",
    "Each network's [headline scores](results.md#headline-scores), as MLflow and `objdims compare` "
    "show them. A cell is empty where it does not apply.",
    ("score", "network"),
    {
        "value, low, high": "The score, and its 95% interval",
        "chance": "The score with shuffled ratings",
        "above_chance, out_of": "How many dimensions or regions have a passing verdict",
        "p_fwe": "With one region: corrected over its networks and layers",
        "p_study, p_group": "With one region: the two tests behind its verdict",
    },
    logged=False,
)
