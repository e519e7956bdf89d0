"""The values, axes and labels of MNE's epochs, rsatoolbox's datasets and DataFrames."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from objdims.core.errors import ObjdimsError, listing
from objdims.core.recordings import OBSERVATION, TARGET, TIME
from objdims.io.response_bundle import BundleMetadata

_BRAIN_CHANNEL_TYPES = {"mag", "grad", "eeg", "csd", "seeg", "ecog", "dbs", "hbo", "hbr"}
_REGION_DESCRIPTORS = ("regions", "region", "rois", "roi")
_SUBJECT_DESCRIPTORS = ("subject", "subj", "sub", "participant")


def is_epochs(value: Any) -> bool:
    """Return whether `value` is MNE's Epochs, EpochsTFR or EpochsSpectrum."""
    return hasattr(value, "event_id") and hasattr(value, "get_data")


def is_dataset(value: Any) -> bool:
    return hasattr(value, "measurements") and hasattr(value, "obs_descriptors")


def format_title(title: Any) -> str:
    """Return a column's title as text, with the levels of a MultiIndex joined by spaces."""
    return " ".join(map(str, title)).strip() if isinstance(title, tuple) else str(title)


def _drop_bad_epochs(epochs: Any) -> Any:
    """Return epochs without those that loading would reject. The argument stays unchanged."""
    is_lazy = hasattr(epochs, "drop_bad") and not epochs.preload
    return epochs.copy().drop_bad() if is_lazy else epochs


def _find_excluded_channels(epochs: Any) -> dict[str, str]:
    excluded = {}
    for name, channel_type in zip(epochs.ch_names, epochs.get_channel_types(), strict=True):
        if channel_type not in _BRAIN_CHANNEL_TYPES and not channel_type.startswith("fnirs"):
            excluded[name] = "as channels that do not record the brain"
        elif name in epochs.info["bads"]:
            excluded[name] = "as bad channels"
    return excluded


def unpack_epochs(epochs: Any, name: str) -> tuple[Any, BundleMetadata]:
    """Return the good brain channels. With frequencies, each channel and frequency is a target."""
    excluded = _find_excluded_channels(epochs)
    picks = [index for index, channel in enumerate(epochs.ch_names) if channel not in excluded]
    if not picks:
        raise ObjdimsError(
            f"{name}: the epochs have no good channel that records the brain. Their types are "
            f"{listing(dict.fromkeys(epochs.get_channel_types()))}. Use set_channel_types."
        )
    values = _drop_bad_epochs(epochs).get_data(picks=picks)
    has_frequencies = hasattr(epochs, "freqs")
    has_times = hasattr(epochs, "times")
    axes = [OBSERVATION, TARGET, TIME] if has_times else [OBSERVATION, TARGET]
    expected_ndim = len(axes) + 1 if has_frequencies else len(axes)
    if np.iscomplexobj(values) or values.ndim != expected_ndim:
        raise ObjdimsError(
            f"{name}: the {type(epochs).__name__} holds complex values, or separate tapers or "
            "segments. Give amplitudes or power, as from output='power'."
        )
    targets = [epochs.ch_names[index] for index in picks]
    regions = epochs.get_channel_types(picks)  # In one region, volts would outweigh teslas.
    if has_frequencies:
        values = values.reshape(len(values), -1, *values.shape[3:])
        targets = [f"{channel} {hertz:g} Hz" for channel in targets for hertz in epochs.freqs]
        regions = [region for region in regions for _ in epochs.freqs]
    times = epochs.times.tolist() if has_times else None
    return values, BundleMetadata(axes, targets, times, regions, excluded)


def unpack_dataset(dataset: Any) -> tuple[Any, BundleMetadata]:
    """Return a Dataset's or TemporalDataset's measurements, named by its channel descriptors."""
    values = np.asarray(dataset.measurements)
    descriptors = {
        str(title).casefold(): [str(item) for item in items]
        for title, items in dataset.channel_descriptors.items()
    }
    regions = next((descriptors[key] for key in _REGION_DESCRIPTORS if key in descriptors), None)
    targets = next((names for names in descriptors.values() if len(set(names)) == len(names)), None)
    if values.ndim == 2:
        return values, BundleMetadata([OBSERVATION, TARGET], targets, regions=regions)
    times = np.asarray(dataset.time_descriptors["time"]).tolist()
    return values, BundleMetadata([OBSERVATION, TARGET, TIME], targets, times, regions)


def unpack_table(table: pd.DataFrame, name: str) -> tuple[Any, BundleMetadata]:
    """Return a DataFrame's numeric columns. Its index and its other columns label the rows."""
    titles = []
    columns = []
    row_labels = {}
    if not isinstance(table.index, pd.RangeIndex):
        row_labels["index"] = list(map(format_title, table.index))
    excluded = {}
    for key, column in table.items():
        title = format_title(key)
        numbers = column if column.dtype.kind in "biuf" else _parse_numbers(column, name)
        if numbers is None:
            row_labels[title] = list(map(str, column))
            excluded[title] = "as labels"
        else:
            titles.append(f"target {key}" if isinstance(key, int) else title)
            columns.append(numbers.to_numpy(float, na_value=np.nan))
    if not columns:
        raise ObjdimsError(f"{name}: the DataFrame has no columns of real numbers.")
    metadata = BundleMetadata([OBSERVATION, TARGET], titles, None, None, excluded, row_labels)
    return np.column_stack(columns), metadata


def _parse_numbers(column: pd.Series, name: str) -> pd.Series | None:
    """Return an object column that mostly holds numbers as floats, or None for labels."""
    filled = column.dropna()
    is_number = filled.astype(object).map(lambda cell: isinstance(cell, Real)).astype(bool)
    if column.dtype != object or is_number.mean() <= 0.5:
        return None
    if not is_number.all():
        raise ObjdimsError(
            f"{name}, column '{column.name}': '{filled[~is_number].iloc[0]}' is not a number."
        )
    return column.astype("Float64")


def get_conditions(recording: Any) -> pd.DataFrame:
    """Return a dataset's observation descriptors, or the metadata of epochs.

    The names of the events serve as conditions where the metadata name none.
    """
    if is_dataset(recording):
        table = pd.DataFrame({key: list(cells) for key, cells in recording.obs_descriptors.items()})
        subjects = [v for key, v in recording.descriptors.items() if key in _SUBJECT_DESCRIPTORS]
        if subjects and np.ndim(subjects[0]) == 0 and not set(_SUBJECT_DESCRIPTORS) & set(table):
            return table.assign(subject=subjects[0])
        return table
    epochs = _drop_bad_epochs(recording)
    table = pd.DataFrame() if epochs.metadata is None else epochs.metadata.reset_index(drop=True)
    if not {"image", "object", "condition"} & {str(title).casefold() for title in table}:
        names = {code: name for name, code in epochs.event_id.items()}
        table = table.assign(condition=[names[code] for code in epochs.events[:, 2]])
    return table
