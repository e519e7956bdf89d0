from objdims.analyses.analysis import Analysis
from objdims.analyses.brain import report, steps
from objdims.core.kinds import IMAGE, TEXT

ANALYSIS = Analysis(
    "Brains",
    question="Which network or model tells the stimuli apart most as the brain does?",
    applies=lambda study: study.has_rdms,
    has_material=lambda inputs: inputs.regions,
    inputs=("stimuli", "regions", "hypotheses", "training"),
    settings=("measures", "n_permutations", "n_bootstrap", "seed", *steps.RDM_SETTINGS),
    kinds=(IMAGE, TEXT),
    per_network=steps.per_network,
    across=steps.across,
    headline=report.headline,
    figures=report.figures,
    findings=report.findings,
    methods=report.methods,
    section=report.section,
)
