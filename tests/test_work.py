"""Nothing is computed twice, and nothing stale is served."""

import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from objdims import analyses, api
from objdims.analyses import work
from objdims.analyses.brain import comparison
from objdims.analyses.partition import shares
from objdims.analyses.ridge import fitting as ridge_fitting
from objdims.analyses.shared import folds
from objdims.analyses.work import Work
from objdims.core import processes
from objdims.figures import files
from objdims.io import source
from objdims.io.packed import fingerprint, read_packed, write_packed
from objdims.runner import analyse
from objdims.stats import bands
from objdims.stats.pcr import PcrFit
from support import ROOT, analysed, shell, write_full_study, write_study


@dataclass(frozen=True)
class Pair:
    first: object
    second: object


def test_values_come_back_as_they_went():
    table = pd.DataFrame(
        {
            "name": ["007", None, "é\0"],
            "k": pd.array([1, None, 3], "Int64"),
            "r": [0.1, np.nan, np.inf],
            "is": [True, False, True],
            "mixed": pd.Series([1, "a", None], dtype=object),
        }
    ).set_axis([5, 5, 2])
    plain = {("a", 1): [None, 1.5, "x", b"\0\xff", ()], 2: Pair(True, [{}])}
    arrays = [np.arange(6, dtype="f2").reshape(2, 3).T, np.empty((0, 3), int)]
    write_packed(Path("x.npz"), (plain, arrays, table["r"], table, table[:0], pd.DataFrame()))
    back = read_packed(Path("x.npz"))
    assert back[0] == plain
    for ours, theirs in zip(back[1], arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    pd.testing.assert_series_equal(back[2], table["r"])
    for ours, theirs in zip(back[3:], (table, table[:0]), strict=False):
        pd.testing.assert_frame_equal(ours, theirs)
    assert back[5].empty


def test_different_values_have_different_fingerprints():
    table, zeros = pd.DataFrame({"a": [1, 2]}), np.zeros((2, 3))
    values = [1, 1.5, "1", True, None, [1], (1,), [[1]], {1: 1}, {"1": 1}, Pair(1, 1), Path("1")]
    values += [zeros, zeros.T, zeros.astype("f4"), zeros + 1e-300, ["array", 0], b"1"]
    values += [table, table[::-1], table.set_axis([1, 0]), table.add_prefix("b"), table["a"]]
    values += [analysed, write_study, partial(analysed, 1), partial(analysed, out=1)]
    assert len({fingerprint(value) for value in values}) == len(values)
    assert fingerprint(zeros.T, table) == fingerprint(np.zeros((3, 2)), table.copy())
    for hidden in (lambda: table, object()):  # Their state cannot be seen.
        with pytest.raises(TypeError):
            fingerprint(hidden)


def test_a_file_cannot_make_anything_but_a_dataclass():
    write_packed(Path("x.npz"), Pair(1, 2))
    with np.load("x.npz") as file:
        about = str(file["about"]).replace("test_work", "pathlib").replace("Pair", "Path")
    np.savez("x.npz", about=about)
    with pytest.raises(ValueError, match="written by other code"):
        read_packed(Path("x.npz"))


@pytest.fixture
def done(monkeypatch):
    """Counts the expensive calls."""
    counts = Counter()

    def count(owner, name, label, size=lambda *arguments: 1):
        real = getattr(owner, name)

        def counted(*arguments):
            counts[label] += size(*arguments)
            return real(*arguments)

        monkeypatch.setattr(owner, name, counted)

    count(folds, "decompose", "decompositions")
    count(bands, "decompose", "decompositions")
    count(ridge_fitting, "null_errors", "ridge nulls")
    count(shares, "null_errors", "ridge nulls")
    count(PcrFit, "null_errors", "pcr nulls", lambda fit, tests, ks, *_: len(ks))
    count(comparison, "relabelled", "brain nulls", lambda models, *_: len(models))
    count(files, "render", "figures")
    return counts


def test_only_new_work_is_done_and_equals_that_done_afresh(done, monkeypatch):
    options = write_full_study() | {"pairs": "none"}
    two = options | {"features": options["features"][1:]}
    analysed(**two)
    # Three layers, in two splits of four folds, and whole. Both read-outs share them.
    assert done == {"decompositions": 27, "ridge nulls": 24, "pcr nulls": 72, "brain nulls": 10}
    for changed, expected in (
        (two, {}),
        (two | {"k": 5}, {}),
        (two | {"k": 7}, {"pcr nulls": 24}),
        (
            options | {"k": 7},
            {"decompositions": 9, "ridge nulls": 8, "pcr nulls": 24, "brain nulls": 4},
        ),
    ):
        done.clear()
        cached = analysed(**changed)
        assert done == expected
    monkeypatch.setenv("OBJDIMS_CACHE", "empty")
    assert analysed(**changed).provenance == cached.provenance  # It holds the hash of every file.


def test_one_more_network_is_partitioned_against_the_others_and_no_pair_again(done):
    options = write_study(networks=("a", "b", "c"), n_exemplars=1) | {"training": []}
    analysed(**options | {"features": options["features"][:2]})
    done.clear()
    analysed(**options)
    assert done["ridge nulls"] == 4 * (2 + 2 * 5)  # Folds: alone twice, and two pairs' five mixes.


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"n_folds": 3},
        {"n_permutations": 39},
        {"n_bootstrap": 30},
        {"n_components": 12},
        {"n_repeats": 2},
        "ratings",
        "features",
    ],
    ids=str,
)
def test_a_changed_setting_or_input_is_never_served_stale(change, monkeypatch):
    options = write_study(networks=("net", "other")) | {"k_grid": []}
    before = analysed(**options).provenance["files"]
    if change == "ratings":
        Path("ratings.csv").write_text(Path("ratings.csv").read_text().replace(",-", ",", 1))
    elif change == "features":
        np.save("net/features.npy", np.load("net/features.npy") + np.eye(80, 30))
    else:
        options |= change
    cached = analysed(**options).provenance["files"]
    monkeypatch.setenv("OBJDIMS_CACHE", "empty")
    assert analysed(**options).provenance["files"] == cached != before


def test_only_changed_figures_are_drawn(done):
    options = write_study(n_exemplars=1) | {"out": "out", "track": False}
    api.run(**options)
    first = {path.name: path.read_bytes() for path in Path("out/figures").glob("*.p*")}
    assert done["figures"] == len(first) / 2 == 10
    done.clear()
    api.run(**options, k=5)
    changed = {name for name in first if Path("out/figures", name).read_bytes() != first[name]}
    assert done == {"figures": 2} and len(changed) == 4
    done.clear()
    api.run(**options)
    assert not done and all(Path("out/figures", n).read_bytes() == first[n] for n in first)


def test_changed_statistics_are_never_served_stale():
    write_study()
    shutil.copytree(ROOT / "src", "src")
    Path("go.py").write_text(
        "from support import QUICK, analysed\n"
        "results = analysed(features='net', ratings='ratings.csv', training=[], **QUICK)\n"
        "print(*results.tables['scores'].groupby('readout')['chance_r2'].sum())"
    )

    def scores_after(file, old, new):
        path = Path("src/objdims", file)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return shell("python go.py", PYTHONPATH=f"src:{ROOT / 'tests'}").split()

    pcr, ridge = scores_after("stats/pcr.py", "", "")
    changed = scores_after("stats/pcr.py", "residuals -= seen", "residuals -= 2 * seen")
    assert changed[0] != pcr and changed[1] == ridge
    # The decompositions, which both share, are kept apart from the rest.
    again = scores_after("stats/components.py", "scores *= self.gain[units]", "pass")
    assert again[0] != changed[0] and again[1] != ridge


def test_a_key_covers_all_the_code_that_its_module_imports():
    modules = [own.across.__module__ for own in analyses.all_analyses().values()]
    modules += ["objdims.analyses.shared.folds", "objdims.figures.files", "objdims.runner.finetune"]
    script = (
        "import importlib, sys\n"
        "for module in sys.argv[1:]:\n"
        "    for name in [n for n in sys.modules if 'objdims' in n]: del sys.modules[name]\n"
        "    importlib.import_module('objdims.analyses')\n"
        "    listed = set(sys.modules) - {module}\n"
        "    importlib.import_module(module)\n"
        "    print(*(m.__file__ for n, m in sys.modules.items() if n.startswith('objdims.')"
        " and n not in listed))\n"
    )
    Path("imports.py").write_text(script)
    lines = shell(f"python imports.py {' '.join(modules)}").splitlines()
    for module, line in zip(modules, lines, strict=True):
        loaded = {
            Path(file) for file in line.split() if not file.endswith(("__init__.py", "version.py"))
        }
        assert loaded and loaded <= set(source.files_run_by(module)), module
    for file in (ROOT / "src/objdims").rglob("*.py"):  # Imports inside functions are followed too.
        assert not re.search(r"(?m)^ *(import objdims|from \.)", file.read_text()), file
    for name in ("ridge", "pcr", "brain", "geometry"):  # Editing a figure computes nothing again.
        files = source.files_run_by(f"objdims.analyses.{name}.steps")
        assert not [
            file for file in files if file.parent.name == "figures" or file.stem == "report"
        ]


def test_code_saved_after_the_start_is_not_trusted(monkeypatch):
    key = source.running_code.__wrapped__
    assert key("objdims.stats.pcr") == key("objdims.stats.pcr")
    monkeypatch.setattr(source, "_STARTED", 0)
    assert key("objdims.stats.pcr") != key("objdims.stats.pcr")


CALLS = []


def noted(number):
    CALLS.append(number)
    return np.full(1000, number)


def test_damaged_entries_are_redone_and_the_least_used_are_trimmed(monkeypatch, tmp_path):
    kept = Work(folder=tmp_path / "work")
    for spoil in (lambda data: data[:100], lambda data: data[:3000] + bytes(8) + data[3008:]):
        kept.once(noted, 1)
        (entry,) = kept.folder.iterdir()
        entry.write_bytes(spoil(entry.read_bytes()))
        assert (kept.once(noted, 1) == 1).all()
    kept.once(noted, 2)
    for entry in kept.folder.iterdir():
        os.utime(entry, (0, 0))
    kept.once(noted, 1)
    monkeypatch.setattr(work, "MOST_BYTES", entry.stat().st_size + 1)
    kept.trim()
    kept.once(noted, 1), kept.once(noted, 2)
    assert CALLS == [1, 1, 1, 2, 2]


def test_forked_work_equals_that_of_one_process_even_if_a_network_fails(monkeypatch):
    options = write_full_study() | {"track": False}
    alone = api.run(**options | {"features": options["features"][:1]}, out="alone")

    def head(stimuli, features, n_folds, real=analyse.train_head):
        Path(f"{os.getpid()}.pid").touch()
        assert (features.values == np.load("net/features.npy")).all(), "spoilt"
        return real(stimuli, features, n_folds)

    head.__qualname__ = "head"
    monkeypatch.setattr(analyse, "train_head", head)
    monkeypatch.setattr(processes, "count_usable_cpus", lambda: 2)
    monkeypatch.setenv("OBJDIMS_CACHE", "empty")
    with pytest.raises(ValueError, match=r"Network other failed.*spoilt"):
        api.run(**options | {"features": options["features"][:2]}, out="forked")
    assert list(Path().glob("*.pid")) and not Path(f"{os.getpid()}.pid").exists()
    forked = api.load_results("forked")
    assert alone.provenance["files"].items() < forked.provenance["files"].items()
    assert set(forked.tables) - set(alone.tables) == {"partition"} and forked["partition"].empty
    for path in alone.figures.iterdir():
        assert path.read_bytes() == Path("forked/figures", path.name).read_bytes()
