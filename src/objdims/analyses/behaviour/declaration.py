from objdims.analyses.analysis import Analysis, Given, Output
from objdims.analyses.behaviour import report
from objdims.analyses.behaviour.curves import analyse_trials
from objdims.analyses.material import Figures


def _across(given: Given, *_: object) -> Output:
    inputs, settings = given.inputs, given.settings
    ratings = inputs.ratings.get(inputs.main)
    return Output(analyse_trials(inputs.trials, ratings, settings.n_bootstrap, settings.seed))


ANALYSIS = Analysis(
    "Behaviour",
    question="How do people answer along each dimension?",
    applies=lambda study: any(own.trials for own in study.sets.values()),
    inputs=("trials", "ratings"),
    settings=("n_bootstrap", "seed"),
    across=_across,
    figures=report.figures,
    methods=report.methods,
    section=lambda material: [material.tables["behaviour_fits"], Figures()],
)
