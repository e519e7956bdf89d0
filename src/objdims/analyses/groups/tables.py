from objdims.core.table import N_PERMUTATIONS, Score, Table

WITHIN_GROUPS = Table(
    "within_groups",
    "Whether held-out objects are predicted better than their group alone would allow.",
    ("network", "dimension"),
    {
        "layer, r2": "As in `headline.csv`",
        "chance_r2": "The mean fit to ratings that were shuffled within each group",
        "p, p_fwe": "From those shuffles; `p_fwe` is corrected over dimensions and networks",
        "verdict": "`predicted` if `r2` > 0 and `p_fwe` ≤ .05",
        **N_PERMUTATIONS,
    },
)

GROUP_R2 = Score("group_r2", "Held-out groups", "Mean R² for held-out groups")
