"""Choosing stimuli by their predicted dimensions: `objdims select`."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from objdims.analyses.ridge.readout import FLAG
from objdims.config.base import split_at_commas
from objdims.config.selection import Wanted
from objdims.core.arrays import Pixels
from objdims.core.errors import ObjdimsError, in_words
from objdims.core.features import Features
from objdims.core.names import name_key
from objdims.core.readout import Readout
from objdims.core.table import where
from objdims.core.verdicts import NOT_PREDICTED
from objdims.figures.files import render
from objdims.figures.objects import contact_sheet
from objdims.inputs.copies import suspected
from objdims.io.images import ImageFiles
from objdims.io.output_files import require_not_input, require_unedited, stage_output_files
from objdims.io.pixels import thumbnail
from objdims.io.results import load_results
from objdims.io.tables import write_table
from objdims.runner import predict
from objdims.runner.explain import position_of
from objdims.runner.new_images import NewImages
from objdims.stats.likeness import equal_pairs
from objdims.stats.matching import matched_sets

SETS = ("high", "low")
_OUTPUT_KIND = "selection"
_MOST_SHOWN = 240  # Of each set, on the contact sheet.
_log = logging.getLogger(__name__)


def companions(out: Path) -> tuple[Path, Path]:
    """The balance table and the contact sheet."""
    return out.with_name(f"{out.stem}-balance.csv"), out.with_name(f"{out.stem}-sheet.png")


def require_writable(out: Path, new: NewImages) -> None:
    """Raise unless the three files are free, or an unedited selection that is not an input."""
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise ObjdimsError(
            f"--out takes the name of a CSV file, such as chosen.csv, and not {out}."
        )
    output_paths = [out, *companions(out)]
    require_not_input(output_paths, new.iterate_input_files())
    require_unedited(output_paths, _OUTPUT_KIND)


def _rejoined(parts: Sequence[str], known: Sequence[str]) -> Iterator[str]:
    """The list was split at commas, and a dimension's name may have some."""
    whole = {tuple(map(name_key, split_at_commas(name))): name for name in known}
    keys = tuple(map(name_key, parts))
    while keys:
        count = max((n for n in range(2, len(keys) + 1) if keys[:n] in whole), default=1)
        yield whole[keys[:count]] if count > 1 else parts[-len(keys)]
        keys = keys[count:]


def _dimensions(readout: Readout, wanted: Wanted) -> list[str]:
    """The one to vary comes first."""
    known = readout.dimensions
    varied = known[position_of(wanted.vary, known, "--vary")]
    matched = [
        known[position_of(name, known, "--match")] for name in _rejoined(wanted.match, known)
    ]
    if varied in matched:
        raise ObjdimsError(f"{varied} cannot both vary and be matched. Take it out of --match.")
    if "set" in (varied, *matched):
        raise ObjdimsError("The dimension set has the name of another column. Rename it.")
    return list(dict.fromkeys([varied, *matched]))


def _copies(features: Features, files: ImageFiles | None) -> set[str]:
    """Of two that are alike, the one with the shorter name stays."""
    images = sorted(features.images, key=lambda name: (len(name), name))
    pairs = equal_pairs(features.of(images)).tolist()
    if files:
        found = files.inspect(with_miniatures=True)
        pairs += suspected([own for name in images if (own := found[name].miniature)])[0]
    return {images[later] for _, later in pairs}


def _usable(pool: pd.DataFrame, copies: set[str], n: int) -> pd.DataFrame:
    familiar = pool[~pool[FLAG]]
    usable = familiar[~familiar["image"].isin(copies)].reset_index(drop=True)
    account = (
        f"Of {len(pool):,} images, {len(pool) - len(familiar):,} are unlike the training images "
        f"and {len(familiar) - len(usable):,} repeat another, which leaves {len(usable):,}."
    )
    if len(usable) < 2 * n:
        raise ObjdimsError(f"{account} Two sets of {n:,} need {2 * n:,}. Lower --n, or add images.")
    _log.info("%s", account)
    return usable


def _choose(usable: pd.DataFrame, spread: pd.Series, wanted: Wanted) -> pd.DataFrame:
    varied, *matched = names = list(spread.index)
    scores = ((usable[names] - usable[names].mean()) / spread.where(spread > 0, 1)).to_numpy()
    objects, most = pd.factorize(usable["object"])[0], wanted.per_object or wanted.n
    if np.bincount(objects).clip(max=most).sum() < wanted.n:
        raise ObjdimsError(
            f"The pool has {objects.max() + 1} objects, which are too few for sets of {wanted.n} "
            f"with --per-object {most}."
        )
    found = matched_sets(scores, wanted.n, 0.999 * wanted.tolerance, objects, most)
    gap = scores[found[0], 0].mean() - scores[found[1], 0].mean() if found else None
    if found is None or gap is None or gap < wanted.separation:
        terms = f" and match within {wanted.tolerance:g} SD on {in_words(matched)}" * bool(matched)
        said = f"This pool gives no two sets of {wanted.n} that differ by {wanted.separation:g} SD"
        said += f" on {varied}{terms}." + (f" The best differ by {gap:.2f} SD." if gap else "")
        links = usable[matched].loc[:, spread[matched] > 0].corrwith(usable[varied]).dropna()
        if len(links):
            closest = links.abs().idxmax()
            said += f" {varied} and {closest} correlate at {links[closest]:.2f} in it."
        remedies = "match on fewer dimensions, raise --tolerance, " * bool(matched)
        raise ObjdimsError(f"{said} Add images, lower --n, {remedies}or lower --separation.")
    sets = [
        usable.iloc[rows].sort_values([varied, "image"], ascending=[name == "low", True])
        for name, rows in zip(SETS, found, strict=True)
    ]
    return pd.concat(sets, keys=SETS, names=["set"]).reset_index("set").reset_index(drop=True)


def _balance(chosen: pd.DataFrame, spread: pd.Series, names: list[str]) -> pd.DataFrame:
    """Of all dimensions, since one that nobody thought to match can differ too."""
    every = [*names, *(name for name in spread.index if name not in names)]
    table = pd.DataFrame({"role": "free"}, pd.Index(every, name="dimension"))
    table.loc[names, "role"] = ["varied", *["matched"] * len(names[1:])]
    for name in SETS:
        values = where(chosen, set=name)[every]
        table[f"mean_{name}"], table[f"sd_{name}"] = values.mean(), values.std()
    gaps = (table["mean_high"] - table["mean_low"]) / spread.where(spread > 0, 1)
    return table.assign(pool_sd=spread, difference_in_sd=gaps)


def _held_out(run: Path, network: str, names: list[str]) -> pd.Series:
    """Each dimension's R², which says how far sets can be trusted to differ or match for people."""
    if run.is_file() or "headline" not in (results := load_results(run)).tables:
        return pd.Series(dtype=float)
    rows = where(results["headline"], network=network).set_index("dimension")
    if poor := [name for name in names if rows["verdict"][name] == NOT_PREDICTED]:
        _log.warning(
            "%s does not predict %s above chance, so people may see these sets differently.",
            network,
            in_words(poor),
        )
    return rows["r2"]


def _write(
    out: Path, chosen: pd.DataFrame, balance: pd.DataFrame, files: Mapping[str, Path]
) -> None:
    varied, sets = balance.index[0], dict[str, list[tuple[str, Pixels | None]]]()
    for name in SETS:
        rows = where(chosen, set=name)
        title = f"{name.capitalize()} {varied}: mean {rows[varied].mean():.3g}, {len(rows)} images"
        title += f", of which the first {_MOST_SHOWN}" * (len(rows) > _MOST_SHOWN)
        shown = rows["image"][:_MOST_SHOWN]
        sets[title] = [(own, thumbnail(files[own]) if files else None) for own in shown]
    contact_sheet_png = render(partial(contact_sheet, sets), False).png
    score_columns = balance.filter(regex="^(mean|sd|pool)_").columns
    with stage_output_files([out, *companions(out)], _OUTPUT_KIND) as staged_paths:
        selection_path, balance_path, sheet_path = staged_paths
        write_table(selection_path, chosen, chosen.select_dtypes("float").columns)
        write_table(balance_path, balance.reset_index(), score_columns)
        sheet_path.write_bytes(contact_sheet_png)


def select(
    run: Path,
    new: NewImages,
    wanted: Wanted,
    network: str | None,
    checkpoint: Path | None,
    out: Path | None,
) -> pd.DataFrame:
    """The chosen images. Their `attrs` hold the balance table."""
    readout, checkpoints = predict.find_readout(run, network, new)
    names = _dimensions(readout, wanted)
    pool, features = predict.score(readout, checkpoints, new, network is not None, checkpoint)
    pool["object"] = new.objects_of(list(pool["image"]))
    files, every = new.files(), list(readout.dimensions)
    usable = _usable(pool, _copies(features, files), wanted.n)
    # Images that were left out must not widen the SD, and so loosen the match.
    spread = pd.concat([own[every].std(ddof=0) for own in (pool, usable)], axis=1).min(axis=1)
    chosen = _choose(usable, spread[names], wanted)
    balance = _balance(chosen, spread, names)
    balance["held_out_r2"] = _held_out(run, readout.network, names)
    chosen = chosen[["image", "set", "object", *names, "network"]]
    if out:
        _write(out, chosen, balance, files.paths if files else {})
    chosen.attrs["balance"] = balance.to_dict("index")
    return chosen
