from objdims.analyses.analysis import Analysis
from objdims.analyses.partition import report, steps
from objdims.core.kinds import IMAGE, TEXT

ANALYSIS = Analysis(
    "Unique and shared variance",
    question="What does a network predict that others do not?",
    applies=lambda study: study.has_dimensions,
    has_material=lambda inputs: inputs.covariates or inputs.pairs,
    inputs=("stimuli", "ratings", "covariates", "pairs"),
    settings=("n_folds", "n_permutations", "stop_early", "seed"),
    kinds=(IMAGE, TEXT),
    check=steps.check,
    across=steps.across,
    headline=report.headline,
    figures=report.figures,
    findings=report.findings,
    methods=report.methods,
    section=report.section,
)
