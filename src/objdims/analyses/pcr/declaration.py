from objdims.analyses.analysis import Analysis
from objdims.analyses.pcr import report, steps
from objdims.analyses.pcr.limits import check_k
from objdims.core.kinds import IMAGE

ANALYSIS = Analysis(
    "A few components",
    question="How much can be predicted from only a few components of a network?",
    applies=lambda study: study.has_dimensions and study.of_kind(IMAGE),
    inputs=("stimuli", "ratings"),
    settings=("k", "k_grid", "n_components", "n_folds", "n_permutations", "n_bootstrap", "seed"),
    check=check_k,
    per_network=steps.per_network,
    across=steps.across,
    headline=report.headline,
    figures=report.figures,
    methods=report.methods,
    section=report.section,
)
