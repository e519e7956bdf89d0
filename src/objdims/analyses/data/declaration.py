from collections.abc import Mapping

import numpy as np
import pandas as pd

from objdims.analyses.analysis import Analysis, Given, Output
from objdims.analyses.data import report
from objdims.analyses.data.tables import OBJECTS_USED, RATINGS_USED
from objdims.analyses.material import Figures
from objdims.core.ratings import Ratings
from objdims.core.stimuli import Stimuli
from objdims.stats.calibration import reliability


def describe_dimensions(ratings: Ratings) -> pd.DataFrame:
    table = _average_objects(ratings).count().rename_axis("dimension").reset_index(name="n_objects")
    if ratings.by_rater is not None:
        table["n_raters"] = (~np.isnan(ratings.by_rater)).any(1).sum(0)
        table["reliability"] = [reliability(each) for each in np.moveaxis(ratings.by_rater, 2, 0)]
        table["ceiling_r2"] = table["reliability"].clip(0, 1)
    return table


def _as_table(ratings: Ratings) -> pd.DataFrame:
    return pd.DataFrame(ratings.values, ratings.objects, ratings.dimensions)


def _average_objects(ratings: Ratings) -> pd.DataFrame:
    return _as_table(ratings).groupby(level=0, sort=False).mean()


def _objects(stimuli: Stimuli, labels: Mapping[str, str]) -> pd.DataFrame:
    images = pd.Series(stimuli.images).groupby(np.array(stimuli.image_objects), sort=False)
    table = images.agg(image="first", n_images="size").reset_index(names="object")
    return table.assign(label=[labels.get(name, "") for name in table["object"]])


def _long(ratings: Ratings) -> pd.DataFrame:
    table = _average_objects(ratings)
    return table.stack().rename_axis(["object", "dimension"]).reset_index(name="rating")


def _across(given: Given, *_: object) -> Output:
    inputs = given.inputs
    objects = [_objects(own, inputs.labels).assign(test_set=n) for n, own in inputs.stimuli.items()]
    tables = {"objects_used": OBJECTS_USED.stack(objects)}
    if ratings := inputs.ratings.get(inputs.main):
        tables["dimensions"] = describe_dimensions(ratings)
        rated = [_long(own).assign(test_set=name) for name, own in inputs.ratings.items()]
        tables["ratings_used"] = RATINGS_USED.stack(rated)
        if inputs.stress is not None:
            derived = _as_table(ratings).set_axis(list(ratings.images or ratings.objects))
            tables["derived_ratings"] = derived.reset_index(names="object")
    return Output(tables)


ANALYSIS = Analysis(
    "Data",
    applies=lambda study: True,
    inputs=("stimuli", "labels", "ratings", "stress"),
    across=_across,
    figures=report.figures,
    section=lambda material: [Figures()],
)
