from objdims.analyses.analysis import Analysis
from objdims.analyses.encoding import report, steps
from objdims.core.kinds import COMBINATION, IMAGE, TEXT

ANALYSIS = Analysis(
    "Encoding models",
    question="Which network best predicts the recorded responses?",
    applies=lambda study: study.is_encoded,
    has_material=lambda inputs: inputs.recordings,
    inputs=("stimuli", "recordings", "covariates"),
    settings=("n_folds", "seed"),
    kinds=(IMAGE, TEXT, COMBINATION),
    per_network=steps.per_network,
    across=steps.across,
    headline=report.headline,
    figures=report.figures,
    findings=report.findings,
    methods=report.methods,
    section=report.section,
)
