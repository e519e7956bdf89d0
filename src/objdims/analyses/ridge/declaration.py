from objdims.analyses.analysis import Analysis, in_turn
from objdims.analyses.ridge import details, glance, report, steps
from objdims.core.kinds import COMBINATION, IMAGE, TEXT

ANALYSIS = Analysis(
    "Ranking",
    question="Which network best predicts what people know about these objects?",
    applies=lambda study: study.has_dimensions,
    inputs=("stimuli", "ratings", "families"),
    settings=("n_folds", "n_repeats", "n_permutations", "stop_early", "n_bootstrap", "seed"),
    kinds=(IMAGE, TEXT, COMBINATION),
    per_network=steps.per_network,
    across=steps.across,
    headline=report.headline,
    figures=in_turn(report.figures, glance.figures, details.figures),
    findings=in_turn(report.findings, details.findings),
    methods=in_turn(report.methods, details.methods, glance.methods),
    section=in_turn(report.section, glance.section, details.section),
)
