"""What a notebook holds, written as the files that the readers take and check."""

import copy
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from objdims.core.errors import ObjdimsError, listing
from objdims.core.sheets import SHEET_SUFFIXES
from objdims.inputs.recording_frames import (
    by_name,
    collect_paths,
    conditions_of,
    is_sheet,
    require_same_order,
    write_conditions,
    write_mask,
    write_responses,
)
from objdims.io.features import NAMES, VALUES
from objdims.io.files import write_text

IN_MEMORY = "in-memory"  # The folder that they are written to, and how provenance names them.
_SHEETS, _MATRICES = ("ratings", "covariates", "objects", "trials"), ("rdms", "model_rdms")
_ONE_FILE = ("objects", "trials", "similarity")


def as_recorded(path: Path) -> Path:
    """Without the temporary folder, so that the same data are the same study."""
    parts = path.parts
    is_ours = IN_MEMORY in parts[1:] and parts[parts.index(IN_MEMORY) - 1].startswith(".objdims-")
    return Path(*parts[parts.index(IN_MEMORY) :]) if is_ours else path


def child(folder: Path, name: object) -> Path:
    """A file or folder gives its name to a network or region, so the name must stay whole."""
    text = str(name)
    if not text.strip() or text.startswith(".") or {"/", "\\", "\0"} & set(text) or len(text) > 80:
        raise ObjdimsError(
            f"Rename '{text}': it needs 1 to 80 characters, no slash, and no . first."
        )
    return folder / text


def written_out(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The options of a study or of a test set, with paths in place of data."""
    changed = dict(options)
    if options.get("responses") is not None:
        changed |= _recordings(options, folder)
    for key, given in options.items():
        if key == "test_sets" and isinstance(given, Mapping):
            changed[key] = {
                name: written_out(own, child(folder, name)) if isinstance(own, Mapping) else own
                for name, own in given.items()
            }
        elif key in (*_SHEETS, *_MATRICES, "similarity", "features") and not _is_paths(given):
            paths = _write(key, given, folder / key)
            changed[key] = paths[0] if key in _ONE_FILE and len(paths) == 1 else paths
    return changed


def _recordings(options: Mapping[str, Any], folder: Path) -> dict[str, list[Path]]:
    """A dictionary of responses or masks names their regions."""
    responses = collect_paths(options["responses"])
    changed = {"responses": responses}
    inputs = ("responses", responses, write_responses), ("mask", options.get("mask"), write_mask)
    for key, value, write in inputs:
        if not _is_paths(value):
            changed[key] = [
                path
                for name, item in by_name(value, key).items()
                for path in write(collect_paths(item), child(folder / key, name))
            ]
    sheets: Any = options.get("conditions")
    sheets = conditions_of(responses) if sheets is None else sheets
    require_same_order(responses, sheets)
    regions = by_name(responses, "responses")
    if isinstance(sheets, Mapping) and sheets.keys() == regions.keys():
        sheets = [sheets[name] for name in regions]
    is_list = isinstance(sheets, list | tuple) and len(sheets) > 0
    are_labels = is_list and not all(
        isinstance(own, Path) or str(own).lower().endswith(SHEET_SUFFIXES) for own in sheets
    )
    if are_labels or not _is_paths(sheets):
        each = sheets if is_list and is_sheet(sheets[0]) else [sheets]
        names = [f"conditions-{n + 1}" if n else "conditions" for n in range(len(each))]
        paths = (folder / "conditions" / f"{name}.csv" for name in names)
        changed["conditions"] = list(map(write_conditions, each, paths))
    return changed


def _is_paths(given: Any) -> bool:
    items = given if isinstance(given, list | tuple) else [given]
    return given is None or all(isinstance(item, str | Path) for item in items)


def _write(key: str, given: Any, folder: Path) -> list[Path]:
    is_list = isinstance(given, list | tuple)
    if is_list and any(isinstance(item, str | Path | Mapping) for item in given):
        each = ([Path(own)] if _is_paths(own) else _write(key, own, folder) for own in given)
        return [path for paths in each for path in paths]
    if key in _SHEETS:
        frames = given if is_list else [given]
        names = [f"{key}-{n + 1}" if n else key for n in range(len(frames))]
        return [_sheet(own, folder / f"{n}.csv") for own, n in zip(frames, names, strict=True)]
    if key == "features":
        if not isinstance(given, Mapping):
            raise ObjdimsError("features: name each table, as in features={'my-model': frame}.")
        return [_features(own, child(folder, name)) for name, own in given.items()]
    if key == "model_rdms" and is_list:
        raise ObjdimsError("model_rdms: name each model, as in model_rdms={'animacy': frame}.")
    named = given if isinstance(given, Mapping) else {"model" if "model" in key else key: given}
    return [_rdms(own, child(folder, name)) for name, own in named.items()]


def _frame(given: Any, path: Path, wanted: str) -> pd.DataFrame:
    if isinstance(given, pd.Series):
        return given.to_frame(path.stem if given.name is None else given.name)
    if not isinstance(given, pd.DataFrame):
        raise ObjdimsError(
            f"{path.stem}: give a pandas DataFrame {wanted}, or a path, and not "
            f"{type(given).__name__}. Data are joined by name, never by position."
        )
    return given


def _convert_to_float64(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert booleans, and the floats whose text would be read back as other values."""
    columns = frame.select_dtypes(["bool", "boolean", "float16", "float32"])
    return frame.astype(dict.fromkeys(columns, float))


def _is_unlabelled(index: pd.Index) -> bool:
    return index.names == [None] and pd.api.types.is_integer_dtype(index)


def _sheet(given: Any, path: Path) -> Path:
    frame = _convert_to_float64(_frame(given, path, "indexed by object"))
    index, has_text = frame.index, len(frame.select_dtypes(exclude=["number", "bool"]).columns)
    is_default = _is_unlabelled(index) and isinstance(index, pd.RangeIndex) and index.start == 0
    if is_default and not (has_text or "object" in frame):
        raise ObjdimsError(
            f"{path.stem}: nothing names the objects. Make them the frame's index, and call it "
            "object."
        )
    skip = is_default or (_is_unlabelled(index) and "object" in frame)
    # Beside text, whole numbers may be names or what is left of row numbers. The reader can tell.
    is_open = "object" in frame or (has_text and _is_unlabelled(index))
    label = "object" if index.names == [None] and not is_open else None
    write_text(path, frame.to_csv(index=not skip, index_label=label, lineterminator="\n"))
    return path


def _features(given: Any, folder: Path) -> Path:
    if isinstance(given, Mapping):
        for layer, own in given.items():
            _features(own, child(folder, layer))
        return folder
    frame = _frame(given, folder, "indexed by image")
    if isinstance(frame.index, pd.RangeIndex) or frame.index.nlevels > 1:
        raise ObjdimsError(f"{folder.name}: the frame's index must name each row's image.")
    if len(text := frame.select_dtypes(exclude=["number", "bool"]).columns):
        raise ObjdimsError(f"{folder.name}: these columns are not numbers: {listing(text)}.")
    write_text(folder / NAMES, "".join(f"{name}\n" for name in frame.index))
    kind = np.float32 if (frame.dtypes == np.float32).all() else np.float64
    np.save(folder / VALUES, np.ascontiguousarray(frame.to_numpy(kind, na_value=np.nan)))
    return folder


def _encode_descriptor(value: Any) -> Any:
    """Return numbers as an array, and all else as UTF-8 text, one item for each element."""
    if isinstance(value, str) or not np.iterable(value):
        return value if isinstance(value, Real) else str(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufS":
        return value
    if all(isinstance(item, Real) for item in value):
        return np.array(list(value))
    return np.array([str(item).encode() for item in value])


def _encode_descriptors(rdms: Any) -> Any:
    """Return a shallow copy of rsatoolbox's RDMs that it can save, which it does only in ASCII."""
    encoded = copy.copy(rdms)
    for attribute in ("descriptors", "rdm_descriptors", "pattern_descriptors"):
        descriptors = getattr(rdms, attribute).items()
        setattr(encoded, attribute, {str(key): _encode_descriptor(v) for key, v in descriptors})
    return encoded


def _rdms(given: Any, place: Path) -> Path:
    """One matrix, rsatoolbox's RDMs, or a list or dictionary of subjects' matrices."""
    if isinstance(given, list | tuple):
        given = {f"sub-{number:02}": own for number, own in enumerate(given, 1)}
    if isinstance(given, Mapping):
        for subject, own in given.items():
            _rdms(own, child(place, subject))
        return place
    place.parent.mkdir(parents=True, exist_ok=True)
    if hasattr(given, "pattern_descriptors"):
        path = place.with_name(f"{place.name}.h5")
        _encode_descriptors(given).save(str(path), file_type="hdf5")
        return path
    frame = _convert_to_float64(
        _frame(given, place, "with the conditions as its index and columns")
    )
    is_square = set(frame.index) == set(frame.columns)
    text = frame.to_csv(index=is_square or not _is_unlabelled(frame.index), lineterminator="\n")
    write_text(path := place.with_name(f"{place.name}.csv"), text)
    return path
