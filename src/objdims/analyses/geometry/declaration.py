from objdims.analyses.analysis import Analysis
from objdims.analyses.geometry import report, steps
from objdims.core.kinds import IMAGE

ANALYSIS = Analysis(
    "Geometry across exemplars",
    question="Does a network treat different pictures of an object alike?",
    applies=lambda study: study.training and study.of_kind(IMAGE),
    inputs=("stimuli", "training"),
    settings=("n_folds", "n_bootstrap", "seed"),
    check=steps.check,
    per_network=steps.per_network,
    across=steps.across,
    headline=report.headline,
    figures=report.figures,
    findings=report.findings,
    methods=report.methods,
    section=report.section,
)
