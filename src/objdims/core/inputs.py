"""A study's inputs, read and joined."""

from dataclasses import dataclass, field

import pandas as pd

from objdims.core.arrays import Floats
from objdims.core.nesting import Nesting
from objdims.core.ratings import Ratings
from objdims.core.rdms import Rdms
from objdims.core.recordings import Recordings, Searchlight
from objdims.core.stimuli import Stimuli


@dataclass
class Inputs:
    main: str  # The name of the study's own image set. The others are test sets.
    training: tuple[str, ...] = ()
    stimuli: dict[str, Stimuli] = field(default_factory=dict)
    ratings: dict[str, Ratings] = field(default_factory=dict)
    regions: list[Rdms] = field(default_factory=list)
    timecourses: list[Rdms] = field(default_factory=list)  # Regions that have time bins.
    judgements: Rdms | None = None  # Of similarity.
    recordings: Recordings | None = None  # If they are to be encoded.
    searchlights: list[Searchlight] = field(default_factory=list)
    searchlight_nestings: list[Nesting] = field(default_factory=list)  # In the same order.
    distance: tuple[str, str] | None = None  # Between responses, and its noise normalisation.
    # Each model RDM, as (pairs,) for each list of conditions that some region has.
    hypotheses: dict[str, dict[tuple[str, ...], Floats]] = field(default_factory=dict)
    controls: list[tuple[str, ...]] = field(default_factory=list)  # Of partial correlations.
    covariates: Ratings | None = None  # With no empty cell.
    pairs: list[tuple[str, str]] = field(default_factory=list)  # Whose variance is partitioned.
    families: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Of dimensions.
    labels: dict[str, str] = field(default_factory=dict)  # By object, if a sheet gives one.
    groups: dict[str, str] = field(default_factory=dict)  # By object.
    # What each text network reads: by layer, and then by object.
    sentences: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)
    trials: pd.DataFrame | None = None
    stress: float | None = None  # If the ratings were derived from similarity.
    widths: dict[str, int] = field(default_factory=dict)  # Of all layers, if none is extracted.
    hashes: dict[str, str] = field(default_factory=dict)
    scope: list[str] = field(default_factory=list)  # What the claims generalise over.
    understood: list[str] = field(default_factory=list)  # How each file was read.
    notes: list[str] = field(default_factory=list)  # What was set aside, and why.

    def account(self) -> list[str]:
        sizes = []
        for name, s in self.stimuli.items():
            sizes.append(f"{name}: {len(s.images)} images of {len(s.objects)} objects.")
        for name, r in self.ratings.items():
            sizes.append("{}: {} objects rated on {} dimensions.".format(name, *r.values.shape))
        for own in (*self.regions, *self.timecourses):
            subjects = f"{len(own.subjects)} subject{'s' * (len(own.subjects) > 1)}"
            sizes.append(f"{own.region}: {subjects}, {len(own.conditions)} conditions.")
        return sizes + self.understood + self.scope + self.notes
