from objdims.analyses.analysis import Analysis
from objdims.analyses.brain.steps import RDM_SETTINGS
from objdims.analyses.reweighted import report, steps
from objdims.core.kinds import IMAGE, TEXT

ANALYSIS = Analysis(
    "Reweighted units",
    question="Would a network fit better if some of its units counted for more?",
    applies=lambda study: study.reweight and (study.has_rdms or study.similarity),
    has_material=steps.targets,
    inputs=("stimuli", "regions", "judgements"),
    settings=("n_repeats", "n_permutations", "seed", *RDM_SETTINGS),
    kinds=(IMAGE, TEXT),
    per_network=steps.per_network,
    across=steps.across,
    headline=report.headline,
    figures=report.figures,
    findings=report.findings,
    methods=report.methods,
    section=report.section,
)
