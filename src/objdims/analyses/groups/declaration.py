from objdims.analyses.analysis import Analysis
from objdims.analyses.groups import report, steps
from objdims.core.kinds import COMBINATION, IMAGE, TEXT

ANALYSIS = Analysis(
    "Groups of objects",
    question="Is more predicted than the group that an object belongs to?",
    applies=lambda study: study.has_dimensions,
    has_material=lambda inputs: inputs.groups,
    inputs=("stimuli", "ratings", "groups"),
    settings=("n_folds", "n_permutations", "stop_early", "n_bootstrap", "seed"),
    kinds=(IMAGE, TEXT, COMBINATION),
    check=steps.designs,
    per_network=steps.per_network,
    across=steps.across,
    headline=report.headline,
    figures=report.figures,
    findings=report.findings,
    methods=report.methods,
    section=report.section,
)
