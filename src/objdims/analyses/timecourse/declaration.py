from objdims.analyses.analysis import Analysis
from objdims.analyses.brain.steps import RDM_SETTINGS
from objdims.analyses.timecourse import report, steps
from objdims.core.kinds import IMAGE, TEXT

ANALYSIS = Analysis(
    "Over time",
    question="When does the brain resemble each network or model?",
    applies=lambda study: study.responses,
    has_material=lambda inputs: inputs.timecourses,
    inputs=("stimuli", "timecourses", "hypotheses"),
    settings=("measures", "n_permutations", "n_bootstrap", "seed", *RDM_SETTINGS),
    kinds=(IMAGE, TEXT),
    per_network=steps.per_network,
    across=steps.across,
    headline=report.headline,
    figures=report.figures,
    findings=report.findings,
    methods=report.methods,
    section=report.section,
)
