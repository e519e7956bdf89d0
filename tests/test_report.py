"""The report as a reader meets it, and drawing it again."""

import re
import shutil
from itertools import combinations
from pathlib import Path
from urllib.parse import urldefrag, urlsplit
from urllib.request import url2pathname
from xml.etree import ElementTree

import pandas as pd
import pytest

from objdims import ObjdimsError, api
from objdims.analyses import all_analyses
from objdims.analyses.material import Material
from objdims.core.table import where
from objdims.report import prose, references
from objdims.report.subset import of_networks
from objdims.runner import redraw
from objdims.runner.old_verdicts import add_missing_verdicts
from support import HOSTILE, ROOT, logged_runs, objdims, write_full_study, write_images

LONG = "a name that goes on and on " * 3 + "W" * 50
A4_TEXT = 657  # Pixels between the margins.
STORED = ROOT / "tests/stored"


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """Synthetic, with pictures, every analysis of ratings and RDMs, and awkward names."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("report #1 é"))
        patch.setenv("OBJDIMS_CACHE", "cache")
        options = write_full_study()
        write_images("images", Path("net/file_names.txt").read_text().split())
        pd.read_csv("ratings.csv").rename(columns={"D3": HOSTILE}).to_csv(
            "ratings.csv", index=False
        )
        objects = pd.DataFrame({"object": Path("order.txt").read_text().split()})
        objects["label"] = [HOSTILE, "bat", "bat", *(f"Thing {n}" for n in range(17))]
        objects["group"] = ["a", "b", "c", "d"] * 5
        return api.run(
            **options | {"n_repeats": 2, "features": ["net", "deep"], "measures": ["spearman"]},
            images="images",
            objects=objects,
            covariates=objects[["object"]].assign(size=range(20)),
            combine=["net+deep"],
            partial=["deep"],
            pairs="first",
            name=HOSTILE,
            labels={"NET": "Mine", "D2": LONG},
            descriptions={"it": "inferior temporal cortex", "D1": "how <b>heavy</b> it is"},
            out=folder / "out",
        )


pytestmark = pytest.mark.xdist_group("report")


def opened(browser, path, width=1100):
    page, fetched = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(Path(path).resolve().as_uri())
    assert all(url.startswith("data:") for url in fetched[1:])
    return page


def assert_links_work(page):
    links = page.evaluate("[...document.links].map(a => a.href)")
    for address, anchor in map(urldefrag, links):
        assert Path(url2pathname(urlsplit(address).path)).is_file(), address
        assert not anchor or page.locator(f"[id='{anchor}']").count() == 1
    for figure in page.locator("figure").all():
        kinds = {own.rpartition(".")[2] for own in figure.evaluate(_ADDRESSES)}
        assert {"pdf", "csv"} <= kinds
    assert page.evaluate("[...document.images].every(i => i.naturalWidth)") and len(links) > 8


_ADDRESSES = "figure => [...figure.querySelectorAll('a')].map(a => a.href)"
_BEYOND = """[...document.querySelectorAll('body *')]
    .filter(e => e.getBoundingClientRect().right > innerWidth + 1 || e.scrollWidth > innerWidth)
    .filter(e => getComputedStyle(e.closest('.scroll') || e).overflowX != 'auto')
    .map(e => e.outerHTML.slice(0, 80))"""


def assert_fits(browser, path):
    """On a phone a wide table scrolls in its own frame. Paper has none, and no folds."""
    page = opened(browser, path, A4_TEXT)
    page.emulate_media(media="print")
    assert page.evaluate("[...document.querySelectorAll('td')].every(e => e.checkVisibility())")
    assert page.evaluate(_BEYOND) == [] and page.locator("td").count()
    page = opened(browser, path, 320)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate(_BEYOND) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_links_work_and_nothing_overflows(full, browser):
    assert_links_work(page := opened(browser, full.report))
    sections = page.evaluate("[...document.querySelectorAll('section')].map(s => '#' + s.id)")
    assert [own.get_attribute("href") for own in page.locator("nav a").all()] == sections
    assert len(sections) > 10 and page.locator("figure").count() > 25
    assert_fits(browser, full.report)
    client, (run, *_) = logged_runs(full.folder.parent)
    copy = Path(client.download_artifacts(run.info.run_id, "", "."), "report.html")
    assert_links_work(opened(browser, copy))


def test_it_leads_with_the_question_the_answer_and_one_figure(full, browser):
    page, best = opened(browser, full.report), where(full["ranking"], network="net")["r2"][0]
    assert page.inner_text("h1").startswith("Which network best predicts")
    assert page.locator("header .finding").count() == page.locator("header figure").count() == 1
    assert f"mean R² = {best:.2f}" in page.inner_text("header .finding")
    assert not re.search(r"Figures? S?\d|the paper|interval \(±\)", page.text_content("body"))


@pytest.mark.parametrize(
    ("words", "term"),
    [
        ("dimensions", "Dimension"),
        ("R²", "R²"),
        ("k", "k"),
        ("noise ceiling", "Noise ceiling"),
        ("RDM", "RDM"),
        ("held-out", "Held out"),
        ("read-out", "Read-out"),
        ("it is most like", "it"),
    ],
)
def test_a_term_is_explained_no_later_than_its_first_use(full, browser, words, term):
    parts = opened(browser, full.report).evaluate(
        """[...document.querySelectorAll(':is(header, section) :is(p, th, figcaption, dl)')]
        .filter(e => e.checkVisibility())
        .map(e => [e.tagName, e.textContent, [...e.querySelectorAll('dt')].map(t => t.innerText)])
        """
    )
    used = next(n for n, own in enumerate(parts) if re.search(rf"\b{words}(?!\w)", own[1]))
    lists = [n for n, own in enumerate(parts) if own[0] == "DL"]
    (explained,) = [n for n in lists if term in parts[n][2]]
    assert explained <= min(n for n in lists if n >= used)


def test_numbers_agree_or_say_why_they_differ(full, browser):
    page, headline = opened(browser, full.report), where(full["headline"], network="net")
    mean, count = where(full["ranking"], network="net")["r2"][0], sum(headline["p_study"] <= 0.05)
    said = f"for Mine it is {headline['r2'].mean():.3f}, against {mean:.3f}"
    assert said in page.inner_text("#ridge") and abs(headline["r2"].mean() - mean) > 0.001
    row = page.locator("#ridge tr", has=page.get_by_role("cell", name="Mine", exact=True)).first
    assert f"{mean:.3f}" in row.inner_text() and f"{count} of 3" in row.inner_text()
    assert f"predicts {count} of 3" in page.inner_text("header")
    own = where(full["scores"], network="net", readout="pcr", split="exemplar", k=10)
    said = f"exemplars\tMine\t{own['r2'].mean():.3f}\t{own['chance_r2'].mean():.3f}"
    assert f"{said}\t{own['predicted'].sum()} of 3" in page.inner_text("#pcr")


def test_labels_are_shown_as_text_and_files_keep_their_names(full, browser):
    page = opened(browser, full.report)
    text = page.text_content("body")
    assert all(own in text for own in (HOSTILE, "Mine+deep", LONG, "how <b>heavy</b> it is"))
    assert not re.search(r"\bnet\b(?!/|:)|obj[a-j]{3}\b(?!\))", text.partition("How the files")[0])
    assert page.locator("body b, body script, img:not([src^='data:'])").count() == 0
    assert (full.figures / "fits-net.pdf").exists() and "net" in set(full["scores"]["network"])
    shown = redraw.chosen(full, (), None, {}).pictures["main"]
    assert list(shown)[:4] == [HOSTILE, "bat (objaab)", "bat (objaac)", "Thing 0"]


def test_every_citation_has_its_reference(full, browser):
    source = " ".join(p.read_text() for p in (ROOT / "src/objdims/analyses").glob("*/*.py"))
    years = set(re.findall(r"[ (]((?:19|20)\d\d)[);]", source))
    assert years <= {name[-4:] for name in references._WORKS} and len(years) > 6
    methods, listed = opened(browser, full.report).inner_text("#methods").split("References")
    cited = set(re.findall(r"[ (]((?:19|20)\d\d)[);]", methods))
    assert cited == set(re.findall(r"\((\d{4})\)\.", listed)) and len(cited) > 6
    assert all(own in methods for own in ("k = 1, 5 and 10", "4 folds", "99 perm", "numpy 2"))


def files_of(folder):
    return {p.name: p.read_bytes() for p in (folder / "report.html", *folder.glob("figures/*"))}


def test_drawing_again_needs_only_the_folder_and_gives_the_same(full):
    folder = shutil.copytree(full.folder, Path("moved"))
    shutil.rmtree(folder / "figures")
    (folder / "report.html").unlink()
    assert "moved/report.html" in objdims("report", folder)
    assert files_of(folder) == files_of(full.folder)


def test_svg_text_can_be_edited_and_is_then_kept(full, browser):
    folder = shutil.copytree(full.folder, Path("moved"))
    Path("names.csv").write_text("Object;Label\nOBJAAA;Hammer & <tongs>\n")
    changes = [
        "--label",
        "net=Yours",
        "--label",
        "D1=odd\x1b",
        "--objects",
        "names.csv",
        "--network",
        "net",
    ]
    objdims("report", folder, "--format", "svg", *changes)
    texts = {
        path.stem: {own.text for own in ElementTree.parse(path).iterfind(".//{*}text")}
        for path in folder.glob("figures/*.svg")
    }
    assert set(texts) == {path.stem for path in folder.glob("figures/*.pdf")}
    assert "Yours" in texts["ranking"] and not {"deep", "Mine"} & texts["ranking"]
    assert {f"{own:.2f}" for own in where(full["headline"], network="net")["r2"]} <= {
        own.strip("()") for own in texts["glance"]
    }
    assert "Hammer &" in texts["images-main"]
    assert_links_work(page := opened(browser, folder / "report.html"))
    assert "Not shown: deep, Yours+deep" in page.inner_text("header")
    objdims("report", folder, *changes)
    assert len(list(folder.glob("figures/*.svg"))) == len(texts)
    (folder / "figures/ranking.svg").write_text("edited")
    assert "were edited since" in objdims("report", folder, "--format", "svg", *changes, ok=False)
    assert api.load_results(folder).read_all().keys() == full.read_all().keys()


def test_any_subset_of_the_networks_has_figures_and_sentences(full):
    names = list(full.provenance["networks"])
    for some in (*combinations(names, 1), *combinations(names, 2)):
        material = redraw.chosen(full, some, None, {})
        for own in all_analyses(material.provenance["analyses"]).values():
            plots, _ = list(own.figures(material)), own.section and list(own.section(material))
            assert {material.own_name(plot.network) for plot in plots} <= {None, *some}
        assert prose.findings(material) and prose.methods(material)


def test_a_finding_names_the_highest_score_and_allows_for_hidden_networks():
    rows = {"region": "it", "network": ["a", "b"], "layer": "x", "r": [0.5, 0.3], "p": [0.2, 0.01]}
    provenance = {"settings": {"n_permutations": 99}, "analyses": ["reweighted"]}
    provenance["networks"] = {name: [{"layer": "x"}] for name in "ab"}
    provenance["inputs"] = {"regions": {}}
    tables = {"reweighted": pd.DataFrame(rows).assign(plain_r=0.1)}
    material = add_missing_verdicts(Material(provenance, tables))
    (sentence,) = prose.findings(material)
    assert "a comes closest to it" in sentence and "Lower, but above chance: b." in sentence
    (sentence,) = prose.findings(of_networks(material, ["b"]))
    assert "b predicts it best" in sentence and "corrected p = 0.02" in sentence


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_stored_results_are_drawn_elsewhere(version, browser):
    folder = STORED / f"version-{version}/results"
    before = sorted(folder.rglob("*"))
    page = api.redraw(folder)
    assert page.parts[0] == "reports" and sorted(folder.rglob("*")) == before
    assert_links_work(opened(browser, page))


def test_what_cannot_be_drawn_again_is_named(full):
    Path("names.csv").write_text("object,label\nnobody,x\n")
    for message, options in {
        "there is no 'nett' .nearest: net": {"networks": "nett"},
        "is called 'D9'": {"labels": {"D9": "x"}},
        "gives no label to any": {"objects": "names.csv"},
        "pdf or svg": {"format": "eps"},
        "whose report would be lost": {"out": shutil.copytree(full.folder, "copy")},
    }.items():
        with pytest.raises(ObjdimsError, match=message):
            api.redraw(full.folder, **{"out": "new"} | options)
    api.redraw(STORED / "version-3/results", out="new")
    with pytest.raises(ObjdimsError, match="report of other data"):
        api.redraw(full.folder, out="new")


def test_studies_side_by_side(full, browser):
    other = shutil.copytree(STORED / "version-1/results", Path(HOSTILE.replace("/", "")))
    mine = shutil.copytree(full.folder, Path("mine"))
    assert "both/comparison.html" in objdims("compare", mine, other, "--out", "both")
    assert_links_work(page := opened(browser, "both/comparison.html"))
    assert_fits(browser, "both/comparison.html")
    assert other.name in page.inner_text("header") and "different files" in page.inner_text("body")
    assert page.locator("img:not([src^='data:'])").count() == 0
    assert all("\n=" not in path.read_text() for path in Path("both").glob("*.csv"))
    rows, fits, settings = (
        pd.read_csv(f"both/{name}.csv") for name in ("comparison", "by_dimension", "settings")
    )
    for name, folder in (("mine", mine), (f"'{other.name}", other)):
        results = api.load_results(folder)
        shown = where(rows, study=name, score="ridge_r2").set_index("network")["value"]
        assert shown.to_dict() == results["ranking"].set_index("network")["r2"].to_dict()
        k = results.provenance["settings"]["k"]
        own = where(results["scores"], readout="pcr", k=min(k, results["scores"]["k"].max()))
        assert list(where(fits, study=name, readout="pcr")["r2"]) == list(own["r2"])
        assert list(where(settings, setting="k", study=name)["value"]) == [str(k)]
    assert "precision" not in set(settings["setting"])
    for message, given in {"at least two": [mine], "given twice": [mine, "./mine/"]}.items():
        assert message in objdims("compare", *given, "--out", "both", ok=False)
    assert "holds a study's" in objdims("compare", mine, other, "--out", mine, ok=False)
