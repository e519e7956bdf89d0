from objdims.core.table import Score, Table

CURVES = Table(
    "curves",
    "The paper's read-out against k, for each network's last layer.",
    ("network", "split", "k"),
    {"r2, chance_r2": "As in `scores.csv`, averaged over dimensions"},
    step="k",
)
UNIQUE = Table(
    "unique",
    "What one network explains and another does not. Each R² is floored at 0 first.",
    ("network", "other", "split", "dimension", "k"),
    {
        "unique_r2, sem": "What the network adds to the other, and its standard error",
        "shared_r2, joint_r2": "What either explains alone, and what both explain together",
        "layer, other_layer": "Their last layers",
    },
    step="k",
)
NESTED = Table(
    "nested",
    "The fit when inner folds vote on the components to keep.",
    ("network", "layer", "test_set", "dimension", "k"),
    {"r2, sem, adj_r2": "As in `scores.csv`"},
    step="k",
)
COMPONENTS = Table(
    "components",
    "The components that each dimension draws on.",
    ("network", "layer", "dimension", "k", "component"),
    {"frequency": "The share of folds that kept it"},
    logged=False,
)
MOST_PAIRED, N_CLOSEST = 100, 10
OVERLAP = Table(
    "overlap",
    f"How far dimensions draw on the same components. With over {MOST_PAIRED} dimensions, each is "
    f"paired only with itself and with the {N_CLOSEST} that share most with it on average.",
    ("network", "layer", "dimension", "other_dimension", "k"),
    {"median_overlap": "The number that they share, over pairs of folds"},
    logged=False,
)
COMPONENT_OBJECTS = Table(
    "component_objects",
    "The objects along the first 10 components of all images.",
    ("network", "layer", "component", "object"),
    {"score": "The mean over the object's images"},
    logged=False,
    in_git=False,
)

PCR_EXEMPLAR_R2 = Score(
    "pcr_exemplar_r2", "From k components", "Mean R² from k components, for held-out exemplars"
)
PCR_OBJECT_R2 = Score(
    "pcr_object_r2", "From k components", "Mean R² from k components, for held-out objects"
)
