from objdims.core.table import DIFFERENCE, Score, Table

GEOMETRY = Table(
    "geometry",
    "How well a network's picture of the objects holds from one set of exemplars to the next: "
    "Lee's Table 1. It is empty if objects have one image each.",
    ("network", "training"),
    {
        "validation_accuracy": "How often the trained network names a held-out image correctly",
        "identification": "How often an object's best match in another set is itself",
        "rdm_similarity": "Pearson's r between two sets' RDMs",
        "layer, n_sets": "The last layer, and the number of exemplar sets",
        "validation_sd": "The accuracy's SD over folds",
        "identification_sem, identification_low, identification_high, rdm_similarity_sem, "
        "rdm_similarity_low, rdm_similarity_high": "SEM over pairs of sets, and 95% intervals",
        "similarity_badly_identified, similarity_well_identified": "The r in each half",
        "depth, million_parameters": "The network's size, if it is known",
        "training_seconds, training_seconds_sd": "Fine-tuning's time for a fold, less the loading. "
        "It differs from run to run, but a fold from the cache keeps its time",
        "distance": "The distance in the RDMs",
        "identification_p": "Against guessing, corrected for the number of rows",
    },
)
GEOMETRY_DIFFERENCES = Table(
    "geometry_differences",
    "Whether two networks differ in `identification` or `rdm_similarity`.",
    ("training", "quantity", "network", "other"),
    DIFFERENCE | {"t, p_t_bonferroni": "The paper's t test over pairs of sets, for comparison"},
    logged=False,
)
GEOMETRY_CORRELATIONS = Table(
    "geometry_correlations",
    "Whether those quantities go with the networks' accuracy or depth.",
    ("training", "quantity", "against"),
    {"n_networks, r, p": "Pearson's r over at least 3 networks"},
    logged=False,
)
GEOMETRY_OBJECTS = Table(
    "geometry_objects",
    "Each object's part in the geometry.",
    ("network", "training", "object"),
    {"identification": "Its hit rate", "mds_1, mds_2": "Its place on a map of the mean RDM"},
    logged=False,
    in_git=False,
)
TRAINING_CURVES = Table(
    "training_curves",
    "The course of fine-tuning.",
    ("network", "fold", "epoch"),
    {"training_loss, training_accuracy": "On the training images"},
    step="epoch",
    own_units=("training_loss",),
    applies=lambda study: "full" in study.training,
)

IDENTIFICATION = Score(
    "identification", "Across exemplars", "Share of objects identified across exemplars"
)
