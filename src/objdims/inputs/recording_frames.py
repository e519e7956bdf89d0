"""Responses, masks and conditions in memory, written as files that state their axes and labels."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from objdims.core.errors import ObjdimsError
from objdims.inputs import labelled_objects
from objdims.inputs.image_objects import is_image, link_volume_files, write_images
from objdims.inputs.labelled_objects import format_title, is_dataset, is_epochs
from objdims.io.exact_table import write_exact_table
from objdims.io.response_bundle import BUNDLE_SUFFIX, write_bundle


def _is_path(value: Any) -> bool:
    return isinstance(value, str | Path)


def _has_conditions(value: Any) -> bool:
    return is_epochs(value) or is_dataset(value)


def _is_list_of(value: Any, predicate: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(map(predicate, value))


def collect_paths(value: Any) -> Any:
    """Return an iterator, such as a glob, or a column of paths as a list, and all else as it is."""
    is_column = isinstance(value, pd.Series | np.ndarray) and value.ndim == 1 and len(value) > 0
    is_iterator = isinstance(value, Iterator) and not is_epochs(value)
    if is_iterator or (is_column and all(map(_is_path, value))):
        return list(value)
    return value


def _link_file(source: Path, stem: Path) -> Path:
    suffixes = source.suffixes[-2 if source.suffix.lower() == ".gz" else -1 :]
    link = stem.with_name(stem.name + "".join(suffixes))
    link.symlink_to(source.absolute())
    return link


def _convert_to_array(value: Any, name: str) -> Any:
    """Return real numbers in their own type, with NaN for masked values."""
    error = ObjdimsError(
        f"{name}: give a path, an array of real numbers, a DataFrame, MNE's epochs, an rsatoolbox "
        f"Dataset or nibabel images, and not this {type(value).__name__}."
    )
    if hasattr(value, "ch_names"):  # MNE's Raw and Evoked have no observations.
        raise error
    try:
        values = np.asanyarray(value)
    except ValueError:
        raise error from None
    if values.dtype.kind not in "biuf" or not values.ndim or not values.size:
        raise error
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else values


def write_responses(given: Any, place: Path) -> list[Path]:
    """Write or link one recording under the name of `place`, and return its files."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if _is_path(given):
        return [_link_file(Path(given), place)]
    if _is_list_of(given, _is_path):
        return link_volume_files(list(map(Path, given)), place)
    if is_image(given):
        return write_images([given], place)
    if _is_list_of(given, is_image):
        return write_images(given, place)
    if isinstance(given, pd.DataFrame):
        values, metadata = labelled_objects.unpack_table(given, place.name)
    elif is_epochs(given):
        values, metadata = labelled_objects.unpack_epochs(given, place.name)
    elif is_dataset(given):
        values, metadata = labelled_objects.unpack_dataset(given)
    else:
        path = place.with_name(f"{place.name}.npy")
        np.save(path, _convert_to_array(given, place.name))
        return [path]
    path = place.with_name(place.name + BUNDLE_SUFFIX)
    write_bundle(path, _convert_to_array(values, place.name), metadata)
    return [path]


def write_mask(mask: Any, stem: Path) -> list[Path]:
    """Write or link one mask under the name of `stem`."""
    if isinstance(mask, list | tuple) and len(mask) == 1:
        (mask,) = mask
    if not (_is_path(mask) or is_image(mask)):
        raise ObjdimsError(
            f"mask: give a path or a nibabel image, and not {type(mask).__name__}. Name several "
            "by region or subject, as in mask={'V1': image, 'IT': image}."
        )
    return write_responses(mask, stem)


def is_sheet(value: Any) -> bool:
    """Return whether `value` holds the conditions of a recording, and is not a single label."""
    return isinstance(value, pd.DataFrame | pd.Series | Mapping | list | np.ndarray)


def write_conditions(given: Any, path: Path) -> Path:
    """A table, a dictionary of columns, or a label for each observation."""
    try:
        table = pd.DataFrame(
            given if isinstance(given, pd.DataFrame | Mapping) else {"condition": given}
        )
    except (ValueError, TypeError) as error:
        raise ObjdimsError(
            f"conditions: give a DataFrame, or a label for each observation ({error})."
        ) from None
    index_levels = [name for name in table.index.names if name and name not in table.columns]
    if index_levels:
        table = table.reset_index(index_levels)
    cells = table.astype(object).where(table.notna(), "").to_numpy()
    rows = [list(map(str, row)) for row in cells]
    write_exact_table(path, list(map(format_title, table.columns)), rows)
    return path


def by_name(given: Any, key: str) -> Mapping[Any, Any]:
    """A list of epochs or datasets is one for each subject."""
    if _is_list_of(given, _has_conditions):
        return {f"sub-{number:02}": own for number, own in enumerate(given, 1)}
    return given if isinstance(given, Mapping) else {key: given}


def require_same_order(responses: Any, conditions: Any) -> None:
    if isinstance(responses, pd.DataFrame) and isinstance(conditions, pd.DataFrame | pd.Series):
        one, other = responses.index, conditions.index
        if not one.equals(other) and set(one) == set(other):
            raise ObjdimsError(
                "The responses and the conditions have one index in two orders, and their rows are "
                "paired by position. Sort both alike."
            )


def conditions_of(responses: Any) -> list[pd.DataFrame] | None:
    """Return the conditions that each recording holds, if all are epochs or datasets."""
    recordings = list(by_name(responses, "").values())
    if not all(map(_has_conditions, recordings)):
        return None
    return list(map(labelled_objects.get_conditions, recordings))
