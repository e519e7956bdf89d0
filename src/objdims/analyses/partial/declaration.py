from objdims.analyses.analysis import Analysis
from objdims.analyses.brain.steps import RDM_SETTINGS, per_network
from objdims.analyses.partial import report, steps
from objdims.core.kinds import IMAGE, TEXT

ANALYSIS = Analysis(
    "Brains, beyond a control",
    question="Does the likeness to the brain remain once another explanation is taken out?",
    applies=lambda study: study.partial,
    inputs=("stimuli", "regions", "hypotheses", "controls"),
    settings=("measures", "n_permutations", "seed", *RDM_SETTINGS),
    kinds=(IMAGE, TEXT),
    per_network=per_network,
    across=steps.across,
    figures=report.figures,
    findings=report.findings,
    methods=report.methods,
    section=report.section,
)
