"""Each voxel's scores, back on the grid of its file."""

import numpy as np
import pandas as pd

from objdims.analyses.analysis import Source
from objdims.analyses.encoding.tables import WINDOW
from objdims.core.names import slug
from objdims.core.recordings import Recordings, Volume


def volumes(recordings: Recordings, source: Source, table: pd.DataFrame) -> dict[str, Volume]:
    """For each file and subject. Layers are numbered from 1, in order of depth."""
    numbers = {next(iter(own.values())).layer: n for n, own in enumerate(source.layers, 1)}
    values = table.assign(layer=table["layer"].map(numbers)).dropna(axis=1, how="all")
    wanted = ["r2", "r", "ceiling_r2", "unique_r2", *WINDOW, *["layer"] * (len(numbers) > 1)]
    starts = np.cumsum([0] + [len(own.columns) * own.n_times for own in recordings.populations])
    maps = {}
    for whole in recordings.volumes:
        rows = np.concatenate(
            [
                start + np.arange(len(own.columns))
                for own, start in zip(recordings.populations, starts, strict=False)
                if own.subject == whole.subject and own.source == whole.source
            ]
        )
        assert whole.space and whole.voxels is not None
        about = [source.name, whole.region, *[whole.subject] * (len(recordings.volumes) > 1)]
        for name in (name for name in wanted if name in values):
            own = Volume(whole.space, whole.voxels, values[name].to_numpy(np.float32)[rows])
            maps["-".join(["encoding", *map(slug, about), name])] = own
    return maps
