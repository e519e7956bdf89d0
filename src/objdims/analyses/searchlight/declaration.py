from objdims.analyses.analysis import Analysis
from objdims.analyses.brain.steps import RDM_SETTINGS
from objdims.analyses.searchlight import report, steps
from objdims.core.kinds import IMAGE, TEXT

ANALYSIS = Analysis(
    "Searchlight",
    question="Where does the brain resemble each network or model?",
    applies=lambda study: study.searchlight,
    inputs=("stimuli", "searchlights", "searchlight_nestings", "distance", "hypotheses"),
    settings=("measures", "n_permutations", "seed", *RDM_SETTINGS),
    kinds=(IMAGE, TEXT),
    per_network=steps.per_network,
    across=steps.across,
    headline=report.headline,
    figures=report.figures,
    findings=report.findings,
    methods=report.methods,
    section=report.section,
)
