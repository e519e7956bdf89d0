"""Model RDMs: hypotheses that are compared with brains as networks are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError, listing, reworded
from objdims.core.names import listing_with_nearest, match_labels
from objdims.core.rdms import Rdms, cell_means
from objdims.core.sheets import Account
from objdims.core.stimuli import Stimuli
from objdims.inputs.rdm_matching import align_rdms
from objdims.io.rdm_order import Order
from objdims.io.rdm_tags import names_a_subject
from objdims.io.rdms import read_models


def _for_models(text: str) -> str:
    return text.replace("--rdm-kind", "--model-rdm-kind")


def read_hypotheses(
    paths: Sequence[Path], order: Order, kind: str | None
) -> tuple[list[Rdms], Account]:
    """Each has one row, and its name in place of a region's."""
    every, account = list[Rdms](), Account()
    with reworded(_for_models):
        sources = [source for path in paths for source in read_models(path, order)]
        for source in sources:
            others = {k for own in sources if own is not source for k in own.apparent_kinds()}
            models = [own for rdms in source.settle(kind, others) for own in _one_by_one(rdms)]
            turned = any("turned into" in line for line in source.understood)
            account.understood.append(
                f"{source.understood[0]} Model RDMs ({len(models)}): "
                f"{listing((model.region for model in models), 100)}."
                + " Similarities were turned into dissimilarities."
                * turned
            )
            account.notes += source.notes()
            every += models
    return every, account


def _one_by_one(rdms: Rdms) -> Iterator[Rdms]:
    """People's judgements make one model together. Any other RDMs of a file are one each."""
    if len(rdms.subjects) == 1 or all(map(names_a_subject, rdms.subjects)):
        yield replace(rdms, subjects=("",), values=cell_means(rdms.values)[None])
        return
    for label, values in zip(rdms.subjects, rdms.values, strict=True):
        name = f"{rdms.region} {label}" if label.isdecimal() else label
        yield Rdms(name, ("",), rdms.conditions, values[None])


def on_conditions(
    model: Rdms, region: str, conditions: Sequence[str], stimuli: Stimuli | None
) -> Floats:
    """(pairs,) in the region's order. A model of objects serves their images too."""
    where, wanted = f"Model RDM {model.region}", list(conditions)
    if stimuli:
        names = align_rdms(model, stimuli, where, may_drop=True)[0]
        object_of = dict(zip(stimuli.images, stimuli.image_objects, strict=True))
        if set(names.conditions) <= set(stimuli.objects):
            wanted = [object_of.get(name, name) for name in wanted]
    else:
        found = match_labels(wanted, model.conditions, where)
        names = replace(model, conditions=tuple(found.get(own, own) for own in model.conditions))
    place = {name: index for index, name in enumerate(names.conditions)}
    if missing := [name for name in dict.fromkeys(wanted) if name not in place]:
        shown = listing_with_nearest(missing, set(model.conditions) - set(wanted))
        raise ObjdimsError(f"{where} lacks conditions of {region}: {shown}. Add them.")
    square, rows = scipy.spatial.distance.squareform, [place[name] for name in wanted]
    values = square(square(names.values[0])[np.ix_(rows, rows)], checks=False)
    if empty := np.isnan(values).sum():
        raise ObjdimsError(
            f"{where} has {empty} empty cells, and every model must have every pair. To leave "
            "pairs out of the comparison, empty them in the --rdms instead."
        )
    if np.ptp(values) == 0:
        raise ObjdimsError(f"{where} is {values[0]:g} for every pair of {region}.")
    return values
