"""Figures show the values of their tables, beside the right names, and fit on the page."""

import io
import re
from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from objdims.analyses.behaviour import report as behaviour
from objdims.analyses.brain.report import brain_bars
from objdims.analyses.geometry import figures as geometry
from objdims.analyses.pcr import curves
from objdims.analyses.pcr import maps as components
from objdims.figures import comparison, controls, fits, objects, predictions
from objdims.figures.files import render
from objdims.figures.fits import beaten_by_best
from objdims.figures.marks import Labels

SHORT = ["V2", "V1", "M1", "M3", "M2"]  # Nothing here is in alphabetical order.
LONG = [f"how {word} the object seems to be" for word in ("heavy", "big", "old", "dear")]
NETWORKS = ["c", "a", "b"]


def table(values, seed=0, **keys):
    """A row for each combination of the keys, with values that all differ."""
    rows = pd.DataFrame(product(*keys.values()), columns=list(keys))
    numbers = np.random.default_rng(seed).uniform(0.05, 0.95, (len(rows), len(values.split())))
    return rows.join(pd.DataFrame(numbers, columns=values.split()))


def scores(names, seed=0, split=("exemplar",), k=(5,)):
    values = "r2 sem chance_r2 recall_r2 adj_r2 chance_adj_r2 unique_r2"
    rows = table(values, seed, split=split, dimension=names, k=k)
    return rows.assign(r2=rows["r2"] - 0.4, predicted=rows.index % 3 == seed % 3, verdict="tested")


def stability_tables(names):
    ends = [f"{q}{e}" for q in ("identification", "rdm_similarity") for e in ("", "_low", "_high")]
    halves = "similarity_badly_identified similarity_well_identified"
    level = table(f"{' '.join(ends)} {halves} depth validation_accuracy", network=names)
    best = level["network"][level["identification"].idxmax()]
    loser = level["network"][level["identification"].idxmin()]
    test = {"quantity": "identification", "network": best, "other": loser, "verdict": "better"}
    return level, pd.DataFrame([test])


def brain_tables(names):
    keys = {"network": names, "layer": ["y", "x"], "training": ["frozen"]}
    brain = table("r low high", **keys).assign(
        region="IT", measure="spearman", ceiling_low=0.6, ceiling_high=0.8
    )
    subjects = table("r", 1, subject=[1, 2], **keys)[::-1]
    return brain, subjects, pd.DataFrame(columns=["network", "other", "verdict"])


def selection_tables(names):
    overlap = table("median_overlap", dimension=names, other_dimension=names).assign(k=2)
    overlap["median_overlap"] = (2 * overlap["median_overlap"]).round(2)
    return table("frequency", dimension=names, component=range(1, 6)), overlap


def names_along(axis):
    """The tick labels, which must stand at 0, 1, 2 and so on, from the left or from the top."""
    labels = [label.get_text() for label in axis.get_ticklabels()]
    assert list(axis.get_ticklocs()) == list(range(len(labels)))
    assert axis.get_inverted() == (axis.axis_name == "y")
    return labels


def bars(collection, up=False):
    """Rows of place and length."""
    corners = np.array([path.vertices[:4] for path in collection.get_paths()])
    places, ends = corners[..., int(not up)], corners[..., int(up)]
    assert not ends[:, [0, 3]].any()
    return np.c_[places.mean(1), ends[:, 1:3].mean(1)]


def assert_line(axes, x, y, up=True, **look):
    """Some line that looks like this runs through just these points. Gives that line."""
    wanted = np.array(np.broadcast_arrays(x, y) if up else np.broadcast_arrays(y, x), float).T
    for line in axes.lines:
        drawn = line.get_xydata()
        alike = all(getattr(line, f"get_{name}")() == value for name, value in look.items())
        if alike and drawn.shape == wanted.shape and np.allclose(drawn, wanted, equal_nan=True):
            return line
    raise AssertionError(f"No line with {look} through {wanted}")


def assert_whiskers(axes, places, low, high, up=True, **look):
    ends = np.c_[low, high, np.full(len(low), np.nan)].ravel()
    assert_line(axes, np.repeat(places, 3), ends, up, **look)


def assert_curve(axes, rows, value, **look):
    assert_line(axes, rows["k"], rows[value], **look)
    ends = rows[value] - rows["sem"], rows[value] + rows["sem"]
    assert_whiskers(axes, rows["k"], *ends, color=look["color"])


def keyed(legend):
    labels = (text.get_text() for text in legend.get_texts())
    return dict(zip(labels, legend.legend_handles, strict=True))


def series(figure):
    """Each dimension's panel, and its look in that panel's legend."""
    return {
        name: (axes, {"color": handle.get_color(), "marker": handle.get_marker()})
        for axes in figure.axes
        for name, handle in keyed(axes.get_legend()).items()
    }


def labelled(axes):
    labels = [artist for artist in axes.get_children() if isinstance(artist, Labels)]
    return [(t, *p) for own in labels for t, p in zip(own.texts, own.points, strict=True)]


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)))


def rendered(draw, synthetic=False):
    """The figure as it was laid out, and its files."""
    figures = []
    files = render(lambda: figures.append(draw()) or figures[0], synthetic)
    return figures[0], files


def colours_at(axes, image, points):
    x, y = axes.transData.transform(points).astype(int).T
    return image[len(image) - 1 - y, x]


@pytest.mark.parametrize(("names", "up"), [(SHORT, True), (LONG, False)])
def test_fit_bars(names, up):
    titled = {"first": scores(names), "second": scores(names, 1)[:0:-1]}
    figure = fits.fit_bars(titled)
    key = keyed(figure.legends[0])
    assert names_along(figure.axes[0].xaxis if up else figure.axes[0].yaxis) == names
    for axes, (title, rows) in zip(figure.axes, titled.items(), strict=True):
        places = np.array([names.index(name) for name in rows["dimension"]])
        assert axes.get_title() == title
        assert_allclose(bars(axes.collections[0], up), np.c_[places, rows["r2"]], atol=1e-12)
        assert_whiskers(axes, places, rows["r2"] - rows["sem"], rows["r2"] + rows["sem"], up)
        assert_line(axes, places, rows["chance_r2"], up, marker=key["chance"].get_marker())
        grey = to_hex(key["otherwise"].get_color())
        coloured = [to_hex(own) != grey for own in axes.collections[0].get_facecolor()]
        assert coloured == list(rows["predicted"]) and len(axes.lines) == 4
        low, high = axes.get_ylim() if up else axes.get_xlim()
        assert low <= (rows["r2"] - rows["sem"]).min() and high >= (rows["r2"] + rows["sem"]).max()


def test_split_comparison():
    both = scores(SHORT, split=["object", "exemplar"])
    figure = fits.split_comparison({"ridge": both})
    (axes,), key = figure.axes, keyed(figure.legends[0])
    by_colour = {to_hex(own.get_facecolor()[0]): bars(own, True) for own in axes.collections}
    assert names_along(axes.xaxis) == SHORT
    for split, rows in both.groupby("split"):
        places, lengths = by_colour[to_hex(key[f"held-out {split}s"].get_color())].T
        assert_allclose(np.c_[places.round(), lengths], np.c_[range(5), rows["r2"]])
        assert_whiskers(axes, places, rows["r2"] - rows["sem"], rows["r2"] + rows["sem"])
        assert_line(axes, places, rows["chance_r2"], marker=key["chance"].get_marker())
        cross = key["shuffled ratings at the same penalty"].get_marker()
        assert_line(axes, places, rows["recall_r2"], marker=cross)


def test_ranking_plot():
    rows = table("r2 low high", network=NETWORKS)
    (axes,) = fits.ranking_plot(rows).axes
    assert names_along(axes.yaxis) == NETWORKS
    assert_line(axes, range(3), rows["r2"], False, marker="o")
    assert_whiskers(axes, range(3), rows["low"], rows["high"], False)


def test_layer_plot():
    rows = table("r2 chance_r2", layer=NETWORKS)
    (axes,) = fits.layer_plot(rows, "net").axes
    assert names_along(axes.yaxis) == NETWORKS
    assert_allclose(bars(axes.collections[0]), np.c_[range(3), rows["r2"]])
    assert_line(axes, range(3), rows["chance_r2"], False, marker="|")


@pytest.mark.parametrize(
    ("split", "value", "label"), [("exemplar", "adj_r2", "Adjusted R²"), ("object", "r2", "R²")]
)
def test_k_curves(split, value, label):
    by_k = scores(SHORT, split=[split], k=[1, 5, 10, 20])
    figure = curves.k_curves(by_k, "net")
    assert figure.axes[0].get_ylabel() == label and list(series(figure)) == SHORT
    for name, (axes, look) in series(figure).items():
        rows = by_k[by_k["dimension"] == name]
        assert_curve(axes, rows, value, markerfacecolor=look["color"], **look)
        assert_line(axes, rows["k"], rows[f"chance_{value}"], linestyle="--")
        others = rows[~rows["predicted"]]
        assert_line(axes, others["k"], others[value], markerfacecolor="white", **look)


def test_nested_curves():
    ordinary, nested = scores(SHORT, k=[1, 5, 10]), scores(SHORT[::-1], 1, k=[5, 10])
    figure = curves.k_curves(ordinary, "net", nested)
    styles = {name: line.get_linestyle() for name, line in keyed(figure.legends[0]).items()}
    for name in SHORT:
        axes, look = series(figure)[name]
        rows, own = (each[each["dimension"] == name] for each in (ordinary, nested))
        assert_curve(axes, own, "adj_r2", linestyle=styles["nested selection"], **look)
        dotted = {"color": look["color"], "linestyle": styles["ordinary selection"]}
        assert_line(axes, rows["k"], rows["adj_r2"], **dotted)


def test_unique_curves():
    own = scores(SHORT, k=[1, 5]).assign(network="a", other="b")
    theirs = scores(SHORT[::-1], 1, k=[1, 5]).assign(network="b", other="a")
    figure = curves.unique_curves(own, theirs)
    key = keyed(figure.legends[0])
    faint = {"color": key["b over a"].get_color(), "linestyle": key["b over a"].get_linestyle()}
    for name in SHORT:
        axes, look = series(figure)[name]
        solid = look | {"linestyle": key["a over b"].get_linestyle()}
        assert_curve(axes, own[own["dimension"] == name], "unique_r2", **solid)
        assert_curve(axes, theirs[theirs["dimension"] == name], "unique_r2", **look | faint)


def test_selection_maps():
    shares, overlap = selection_tables(SHORT)
    figure, files = rendered(partial(components.selection_maps, shares, overlap, "net"))
    (top, top_bar, bottom, bar), image = figure.axes, pixels(files.png)
    assert names_along(top.yaxis) == names_along(bottom.yaxis) == names_along(bottom.xaxis) == SHORT
    blues = partial(colormaps["Blues"], bytes=True)
    modal = shares.groupby("dimension")["frequency"].rank(ascending=False) <= 2
    cells = np.c_[shares["component"], shares["dimension"].map(SHORT.index)]
    assert_array_equal(colours_at(top, image, cells), blues(shares["frequency"] * modal)[:, :3])
    cells = overlap[["other_dimension", "dimension"]].map(SHORT.index).to_numpy()
    values = overlap["median_overlap"]
    assert_array_equal(colours_at(bottom, image, cells + 0.4), blues(values / 2)[:, :3])
    assert set(labelled(bottom)) == {(f"{v:g}", *c) for v, c in zip(values, cells, strict=True)}
    for x, y in cells:  # Each number is inked in the middle of its cell.
        across = colours_at(bottom, image, np.linspace((x - 0.1, y), (x + 0.1, y)))
        assert np.ptp(across, axis=0).max() > 30
    for axes, most in ((top_bar, 1), (bar, 2)):
        assert axes.get_ylim() == (0, most)
        assert_allclose(colours_at(axes, image, [(0.5, 0.8 * most)])[0], blues(0.8)[:3], atol=3)


def test_stability():
    level, tests = stability_tables(NETWORKS)
    figure = geometry.stability(level, tests, 8, "frozen")
    key = {to_hex(handle.get_color()): name for name, handle in keyed(figure.legends[0]).items()}
    assert names_along(figure.axes[0].yaxis) == NETWORKS
    assert_line(figure.axes[0], 1 / 8, [0, 1], linestyle="--")
    for axes, name, label, losers in (
        (figure.axes[0], "identification", "Identification", list(tests["other"])),
        (figure.axes[1], "rdm_similarity", "Representational", []),
    ):
        assert axes.get_xlabel().startswith(label)
        assert_allclose(bars(axes.collections[0]), np.c_[range(3), level[name]])
        assert_whiskers(axes, range(3), level[f"{name}_low"], level[f"{name}_high"], False)
        below = [key[to_hex(c)].startswith("below") for c in axes.collections[0].get_facecolor()]
        assert list(level["network"][below]) == losers
    halves = {key[to_hex(own.get_facecolor()[0])]: bars(own) for own in figure.axes[2].collections}
    for half in ("badly", "well"):
        places, lengths = halves[f"{half} identified objects"].T
        assert list(places.round()) == [0, 1, 2]
        assert_allclose(lengths, level[f"similarity_{half}_identified"])


def test_identification_scatter():
    level = stability_tables(NETWORKS)[0].assign(depth=[50, np.nan, 12])
    tests = pd.DataFrame({"against": ["depth", "validation_accuracy"], "r": 0.5, "p": 0.03})
    figure = geometry.identification_scatter(level, tests)
    panels, key = figure.axes, keyed(figure.legends[0])
    assert len({handle.get_color() for handle in key.values()}) == 3
    assert [axes.get_xlabel() for axes in panels] == ["Layers", "Validation accuracy"]
    for axes, against in zip(panels, tests["against"], strict=True):
        for name, x, y in level[["network", against, "identification"]].to_numpy():
            assert_line(axes, [x], [y], color=key[name].get_color(), marker=key[name].get_marker())
        assert axes.get_title() == "r = 0.50, p = 0.03"


def test_rdm_and_layout():
    rows = table("mds_1 mds_2", object=[f"thing_{i}" for i in range(6)]).set_axis(range(9, 3, -1))
    rdm = np.random.default_rng(0).uniform(1, 2, (6, 6))
    figure, files = rendered(partial(geometry.rdm_and_layout, rdm, rows, "net"))
    left, bar, right = figure.axes
    off = ~np.eye(6, dtype=bool)
    assert bar.get_ylim() == (rdm[off].min(), rdm[off].max()) and left.yaxis_inverted()
    wanted = colormaps["viridis"]((rdm - rdm[off].min()) / np.ptp(rdm[off]), bytes=True)[..., :3]
    drawn = colours_at(left, pixels(files.png), [(x, y) for y, x in np.ndindex(6, 6)])
    assert_array_equal(drawn.reshape(6, 6, 3), np.where(off[..., None], wanted, 255))
    assert_line(right, rows["mds_1"], rows["mds_2"])
    points = {(name, x, y) for name, x, y in rows.itertuples(index=False)}
    assert len(labelled(right)) > 3 and set(labelled(right)) <= points


def test_brain_bars():
    brain, subjects, tests = brain_tables(NETWORKS)
    (axes,) = brain_bars(brain, subjects, tests).axes
    names = names_along(axes.yaxis)
    assert names == list(brain["network"] + ", " + brain["layer"])
    assert_allclose(bars(axes.collections[0]), np.c_[range(6), brain["r"]])
    assert_whiskers(axes, range(6), brain["low"], brain["high"], False)
    (dots,) = (line.get_xydata() for line in axes.lines if line.get_marker() == "o")
    wanted = zip(subjects["network"] + ", " + subjects["layer"], subjects["r"], strict=True)
    assert {(names[round(y)], x) for x, y in dots} == set(wanted)
    assert_allclose(axes.patches[0].get_bbox().intervalx, (0.6, 0.8))


def test_training_curves():
    losses = table("training_loss", network=[*NETWORKS, "d"], fold=[0, 1], epoch=[1, 2, 3])
    panels = {axes.get_title(): axes for axes in geometry.training_curves(losses).axes}
    assert len(panels) == 4
    for (network, _), rows in losses.groupby(["network", "fold"]):
        assert_line(panels[network], rows["epoch"], rows["training_loss"])


def test_psychometric_curves():
    bins = table("percent_a sem", dimension=SHORT[::-1], bin=range(1, 11))
    fitted = table("percent_a", 1, dimension=SHORT, bin=[1, 5.5, 10])
    panels = {axes.get_title(): axes for axes in behaviour.psychometric_curves(bins, fitted).axes}
    for name in SHORT:
        points, curve = (each[each["dimension"] == name] for each in (bins, fitted))
        axes, y = panels[name], points["percent_a"]
        assert_line(axes, curve["bin"], curve["percent_a"], linestyle="-")
        assert_line(axes, points["bin"], y, marker="o")
        ends = np.array(axes.collections[0].get_segments())[..., 1]
        assert_allclose(ends, np.c_[y - points["sem"], y + points["sem"]])


def test_ordered_objects():
    titled = {name: table("value sem", i, object=SHORT) for i, name in enumerate(NETWORKS)}
    for axes in objects.ordered_objects(titled, "Value").axes:
        names = [label.get_text() for label in axes.get_yticklabels()]
        rows = titled[axes.get_title()].set_index("object").loc[names]
        assert len(rows) == 5 and rows["value"].is_monotonic_increasing
        assert_line(axes, rows["value"], axes.get_yticks(), marker="o")
        ends = np.array(axes.collections[0].get_segments())[..., 0]
        assert_allclose(ends, np.c_[rows["value"] - rows["sem"], rows["value"] + rows["sem"]])


def test_extremes():
    values = pd.DataFrame({"z": [2, 4, 1, 3, np.nan], "y": [4, 1, 3, 2, 2.5]}, list("abcde"))
    (axes,) = objects.extremes(values, {}).axes
    places = sorted((*text.get_position()[::-1], text.get_text()) for text in axes.texts)
    wanted = ["Highest", "Lowest", "z", "b, d", "a, c", "y", "a, c", "d, b"]
    assert [text for *_, text in places] == wanted and axes.yaxis_inverted()
    pictures = {name: np.full((4, 4, 3), ord(name), np.uint8) for name in values.index}
    strips = objects.extremes(values, pictures).axes[0].images
    strips = sorted(strips, key=lambda strip: strip.get_extent()[::-1])
    shown = [", ".join(map(chr, strip.get_array()[0, ::4, 0])) for strip in strips]
    assert shown == ["b, d", "a, c", "a, c", "d, b"]


def test_gallery_shows_each_picture_upright_above_its_name():
    pictures = {f"thing {i}": np.full((8, 8, 3), 10 * i, np.uint8) for i in range(14)}
    for picture in pictures.values():
        picture[4:] = picture[:, 4:] = 200  # Only the top left tells them apart.
    figure, files = rendered(partial(objects.gallery, pictures))
    (axes,) = figure.axes
    points = [np.subtract(text.get_position(), (0.3, 0.8)) for text in axes.texts]
    wanted = [pictures[text.get_text()][0, 0] for text in axes.texts]
    assert len(wanted) == 14
    assert_array_equal(colours_at(axes, pixels(files.png), points), wanted)


def test_files_are_whole_and_reproducible():
    draw = partial(fits.ranking_plot, table("r2 low high", network=["β $net$", "b"]))
    files = render(draw, False)
    assert files == render(draw, False)
    Image.open(io.BytesIO(files.png)).verify()
    png, preview = (Image.open(io.BytesIO(each)) for each in (files.png, files.preview))
    assert png.width == 5 * 300 and png.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert (preview.format, preview.width, files.preview_width) == ("WEBP", 750, 750)
    assert np.abs(np.asarray(png.reduce(2), float) - np.asarray(preview)).mean() < 2
    assert b"/FontFile2" in files.pdf and b"/Type3" not in files.pdf
    assert len(re.findall(rb"/FontName /\w+\+DejaVuSans\s", files.pdf)) == 2  # β needs all of it.
    corner = np.s_[:30, -300:]
    assert pixels(render(draw, True).png)[corner].min() < pixels(files.png)[corner].min()


HOSTILE = [f"{i} $x_{{ \\frac <b> WIDE words that run on and on and on" for i in range(66)]
CROWDED = {
    "bars": lambda: fits.fit_bars(dict.fromkeys(HOSTILE[:2], scores(HOSTILE))),
    "title": lambda: fits.fit_bars({HOSTILE[0] * 2: scores(SHORT)}),
    "unique": lambda: curves.unique_curves(
        *[scores(HOSTILE[:4], k=[1, 5]).assign(network=HOSTILE[0], other=HOSTILE[1])] * 2
    ),
    "components": lambda: components.selection_maps(*selection_tables(HOSTILE[:8]), HOSTILE[0]),
    "stability": lambda: geometry.stability(*stability_tables(HOSTILE[:12]), 8, "frozen"),
    "scatter": lambda: geometry.identification_scatter(
        stability_tables(HOSTILE[:12])[0], pd.DataFrame({"against": ["depth"], "r": 0.5, "p": 0.1})
    ),
    "objects": lambda: objects.ordered_objects(
        dict.fromkeys(HOSTILE[:4], table("value sem", object=HOSTILE[:3])), "Value"
    ),
}


@pytest.mark.parametrize("kind", CROWDED)
def test_no_text_is_cut_off_or_covered(kind, monkeypatch):
    boxes, draw = [], Text.draw

    def note(text, renderer):
        if text.get_visible() and text.get_text() and text.figure.dpi == 300:
            boxes.append((text.get_text(), text.get_window_extent(renderer).padded(-1)))
        draw(text, renderer)

    monkeypatch.setattr(Text, "draw", note)
    page = rendered(CROWDED[kind], synthetic=True)[0].bbox
    assert len(boxes) > 10
    assert not [text for text, box in boxes if page.padded(1).count_contains(box.corners()) < 4]
    assert not [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]


def test_only_networks_that_lose_to_the_best_are_marked():
    rows = pd.DataFrame({"network": list("abcd"), "training": "head", "r": [0.1, 0.9, 0.8, 0.2]})
    verdicts = {
        "ab": "worse",
        "ac": "worse",
        "bc": "cannot be told apart",
        "bd": "better",
        "cd": "better",
    }
    differences = pd.DataFrame(
        [(*pair, verdict) for pair, verdict in verdicts.items()],
        columns=["network", "other", "verdict"],
    )
    assert beaten_by_best(rows, "r", differences) == [True, False, False, True]
    assert beaten_by_best(rows.assign(r=float("nan")), "r", differences[:0]) == [False] * 4


def test_layers_of_one_network_are_told_apart():
    rows = pd.DataFrame({"network": "a", "layer": list("xyz"), "r": [0.3, 0.1, 0.2]})
    differences = pd.DataFrame(
        {
            "network": "a",
            "layer": "x",
            "other": "a",
            "other_layer": ["y", "z"],
            "verdict": ["better", "cannot be told apart"],
        }
    )
    assert beaten_by_best(rows, "r", differences) == [False, True, False]


def test_dots_of_the_controls():
    rows = table("r2 r2_without image_r2 object_r2", dimension=SHORT)
    figure = controls.object_dots(rows, has_exemplars=True)
    key, places = keyed(figure.legends[0]), range(len(SHORT))
    assert names_along(figure.axes[0].yaxis) == SHORT
    for axes, label, column in (
        (0, "all objects", "r2"),
        (0, "without the most influential", "r2_without"),
        (1, "one image", "image_r2"),
        (1, "all of its images", "object_r2"),
    ):
        assert_line(figure.axes[axes], places, rows[column], False, color=key[label].get_color())
    assert len({handle.get_color() for handle in key.values()}) == 4
    assert len(controls.object_dots(rows, has_exemplars=False).axes) == 1


def test_differences_by_dimension_and_family():
    parts = [
        table("difference low high", family=["seen"]).assign(verdict="better"),
        table("difference low high", 1, dimension=SHORT).assign(verdict="cannot be told apart"),
    ]
    (axes,) = controls.difference_dots({"b": parts}, "a").axes
    rows = pd.concat(parts)
    assert names_along(axes.yaxis) == ["seen (mean)", *SHORT] and axes.get_title() == "a\nminus b"
    assert_whiskers(axes, range(6), rows["low"], rows["high"], False)
    assert_line(axes, range(1, 6), parts[1]["difference"], False, markerfacecolor="white")
    assert assert_line(axes, [0], parts[0]["difference"], False).get_markerfacecolor() != "white"


def test_shares_stack_up_to_the_joint_score():
    rows = table("unique_r2 shared_r2 theirs", dimension=SHORT).set_index("dimension")
    own = rows["unique_r2"] + rows["shared_r2"]
    rows = rows.assign(own_r2=own, joint_r2=own + rows["theirs"], verdict="not predicted")
    rows.loc["M1", "verdict"] = "predicted"
    figure = controls.share_bars(rows, "net", ("one", "other"))
    (axes,), key = figure.axes, keyed(figure.legends[0])
    ends = {"only other": "joint_r2", "shared": "own_r2", "only one": "unique_r2"}
    assert names_along(axes.yaxis) == SHORT
    for drawn, (label, column) in zip(axes.collections, ends.items(), strict=True):
        assert_allclose(bars(drawn), np.c_[range(5), rows[column]], atol=1e-12)
        assert to_hex(drawn.get_facecolor()[0]) == to_hex(key[label].get_color())
    assert_line(axes, [2], rows["joint_r2"]["M1"] + 0.02, False, marker="*")


def test_scores_against_depth():
    depths = {"a": pd.Series([0.1, 0.4], ["y", "x"]), "b": pd.Series([0.3, 0.2, 0.5, 0.6])}
    figure = controls.depth_lines(depths, "R²")
    for name, places in {"a": [0.5, 1], "b": [0.25, 0.5, 0.75, 1]}.items():
        colour = keyed(figure.legends[0])[name].get_color()
        assert_line(figure.axes[0], places, depths[name], color=colour)
    (alone,) = controls.depth_lines({"a": depths["a"]}, "R²").axes
    assert [label.get_text() for label in alone.get_xticklabels()] == ["y", "x"]


def test_the_grid_of_scores():
    r2 = table("c a b", dimension=SHORT).set_index("dimension")
    failed = r2.to_numpy() < 0.3
    figure, files = rendered(partial(predictions.score_grid, r2, failed))
    (axes,), cells = figure.axes, [(x, y) for y, x in np.ndindex(r2.shape)]
    assert names_along(axes.yaxis) == SHORT and names_along(axes.xaxis) == NETWORKS
    forms = np.where(failed, "({:.2f})", "{:.2f}")
    assert set(labelled(axes)) == {(forms[y, x].format(r2.iat[y, x]), x, y) for x, y in cells}
    wanted = np.where(failed[..., None], 255, colormaps["Blues"](r2, bytes=True)[..., :3])
    assert_array_equal(
        colours_at(axes, pixels(files.png), np.add(cells, 0.4)), wanted.reshape(-1, 3)
    )


def test_thumbnails_and_names_stand_at_their_objects_points():
    rows = table("rating prediction", object=[f"thing {n}" for n in range(20)])
    points = rows.set_index("object")
    pictures = {name: np.full((4, 4, 3), n, np.uint8) for n, name in enumerate(rows["object"])}
    (axes,) = predictions.against_ratings({"size": rows}, pictures).axes
    assert_line(axes, rows["rating"], rows["prediction"], marker="o")
    assert len(axes.images) > 8 and (axes.get_xlabel(), axes.get_ylabel()) == ("Rated", "Predicted")
    for image in axes.images:
        centre = np.reshape(image.get_extent(), (2, 2)).mean(1)
        assert_allclose(centre, points.iloc[image.get_array()[0, 0, 0]])
    named = labelled(predictions.against_ratings({"size": rows}, {}).axes[0])
    assert len(named) > 3 and set(named) <= set(rows.itertuples(index=False, name=None))


def test_studies_side_by_side():
    rows = table("value low high chance", study=["late", "early"], network=NETWORKS)[:-1]
    figure = comparison.side_by_side(rows, ["late", "early"], "R²")
    (axes,), key = figure.axes, keyed(figure.legends[0])
    assert names_along(axes.yaxis) == NETWORKS
    for study, offset in (("late", -0.175), ("early", 0.175)):
        own, colour = rows[rows["study"] == study], key[study].get_color()
        places = np.arange(len(own)) + offset
        assert_line(axes, places, own["value"], False, color=colour, marker=key[study].get_marker())
        assert_line(axes, places, own["chance"], False, color=colour, marker="|")
        assert_whiskers(axes, places, own["low"], own["high"], False, color=colour)


def test_a_long_grid_names_the_networks_again_and_keeps_each_row_whole():
    names = [f"D{number}" for number in range(66)]
    r2 = pd.DataFrame(np.arange(198).reshape(66, 3) / 200, names, NETWORKS)
    figure, _ = rendered(partial(predictions.score_grid, r2, np.zeros(r2.shape, bool)))
    assert len(figure.axes) == 3
    for axes, rows in zip(figure.axes, np.split(np.arange(66), 3), strict=True):
        assert [label.get_text() for label in axes.get_xticklabels()] == NETWORKS
        assert [label.get_text() for label in axes.get_yticklabels()] == list(r2.index[rows])
        assert_allclose(axes.images[0].get_array(), r2.iloc[rows])
