from objdims.core.table import Score, Table

SEARCHLIGHT = Table(
    "searchlight",
    "The peak of each searchlight's map. The maps themselves are in the folder `maps`.",
    ("region", "network", "layer"),
    {
        "r": "The highest similarity of any sphere, as the mean over subjects",
        "x, y, z": "That sphere's centre, in millimetres",
        "p_fwe": "From shuffling conditions, corrected over the spheres, networks and layers",
        "n_significant, n_spheres": "How many spheres pass, and how many there are",
        "n_subjects": "How many subjects the map averages",
        "p_study, p_group, verdict": "Those of the sphere with the strongest evidence, as in "
        "`brain.csv`",
    },
)

SEARCHLIGHT_R = Score(
    "searchlight_r", "Best searchlight", "Highest similarity of any searchlight sphere"
)
