"""Fetching, against a loopback server."""

import hashlib
import json
from pathlib import Path

import pytest

from objdims import ObjdimsError
from objdims.datasets import fetch
from objdims.io import download, osf
from support import Site, objdims, serve_project, shell

CONTENT = bytes(range(256)) * 2000
PATH = "/lab/repo/abc123/data/file.npy"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(download, "_BACKOFF", 0)


@pytest.fixture(params=["sha256", "git-blob"])
def pinned(request, site, monkeypatch):
    Path("content").write_bytes(CONTENT)
    value = (
        hashlib.sha256(CONTENT).hexdigest()
        if request.param == "sha256"
        else shell("git hash-object content").strip()
    )
    Path("data").mkdir()
    Path("data/pins.csv").write_text(
        f"group,name,repository,commit,path,checksum\n"
        f"set,x.npy,lab/repo,abc123,data/file.npy,{request.param}:{value}\n"
    )
    monkeypatch.setenv("OBJDIMS_RAW_URL", site.url)
    monkeypatch.setenv("OBJDIMS_MIRROR", "mirror")
    site.files[PATH] = CONTENT


@pytest.mark.parametrize(
    "faults", [[], [429, 503], ["cut", "cut"], ["down"], ["cut", *["down"] * 8]]
)
def test_a_download_survives_pauses_and_cuts(pinned, site, faults):
    site.faults[PATH] = list(faults)
    fetch.fetch("set", Path("raw"))
    assert Path("raw/x.npy").read_bytes() == CONTENT and len(site.requests) == len(faults) + 1
    assert ("Range" in site.requests[-1][1]) == ("cut" in faults)


@pytest.mark.parametrize(
    ("served", "faults", "message"),
    [
        (b"other", [], "wrong"),
        (None, [], "404: Not found"),
        (CONTENT, ["cut"] * 9, "cut 5 times"),
        (CONTENT, [429] * 9, "Slow down"),
        (CONTENT, ["down"] * 9, "cannot be reached"),
    ],
    ids=["hash", "missing", "cut", "refused", "down"],
)
def test_a_failed_download_names_the_file_and_the_remedy_and_keeps_nothing(
    pinned, site, served, faults, message
):
    site.files[PATH], site.faults[PATH] = served, list(faults)
    with pytest.raises(
        ObjdimsError, match=rf"(?s)data/file.npy.*{message}.*OBJDIMS_MIRROR.*objdims demo"
    ):
        fetch.fetch("set", Path("raw"))
    assert not list(Path("raw").iterdir())


def test_the_mirror_comes_first_and_is_checked(pinned, site):
    (mirrored := Path("mirror/lab/repo/data/file.npy")).parent.mkdir(parents=True)
    mirrored.write_bytes(CONTENT)
    fetch.fetch("set", Path("raw"))
    mirrored.write_bytes(b"changed")
    with pytest.raises(ObjdimsError, match=r"file.npy has the wrong.*Delete it"):
        fetch.fetch("set", Path("other"))
    fetch.fetch("set", Path("raw"))  # What is there already is not fetched again.
    assert not list(Path("other").iterdir())
    assert Path("raw/x.npy").read_bytes() == CONTENT and not site.requests


FILES = {f"sheets/{number}.csv": b"%d," % number * 50_000 for number in range(25)} | {
    "read.me": b"x"
}


def test_osf_pages_pauses_and_cuts(site, monkeypatch):
    serve_project(site, "jzuf3", FILES, monkeypatch)
    site.faults = {
        "/nodes/jzuf3/files/osfstorage/sheets/": [429, "cut"],
        "/download/sheets/17.csv": ["cut", 429],
    }
    assert sorted(objdims("osf", "jzuf3").split()[-26:]) == sorted(FILES)
    objdims("osf", "jzuf3", "sheets", "--out", "got")
    assert {
        path.relative_to("got").as_posix(): path.read_bytes() for path in Path("got").rglob("*.*")
    } == {n: c for n, c in FILES.items() if n != "read.me"}
    assert shell("sha256sum --check ../got.sha256", "got").count("OK") == 25


def test_osf_files_are_pinned(site, monkeypatch):
    serve_project(site, "jzuf3", FILES, monkeypatch)
    objdims("osf", "jzuf3", "read.me", "--out", "got")
    serve_project(site, "jzuf3", {"read.me": b"changed"}, monkeypatch)
    assert "read.me. To accept them, add --repin" in objdims(
        "osf", "jzuf3", "--out", "got", ok=False
    )
    objdims("osf", "jzuf3", "--out", "got", "--repin")
    Path("got/mine.txt").write_text("a user's own file")
    assert (
        "mine.txt" in objdims("osf", "jzuf3", "--out", "got", ok=False)
        and Path("got/read.me").read_bytes() == b"changed"
    )


def test_osf_faults_are_explained(site, monkeypatch):
    serve_project(site, "jzuf3", FILES, monkeypatch)
    site.files["/download/read.me"] = b"y"
    assert "wrong sha256" in objdims("osf", "jzuf3", "read.me", "--out", "got", ok=False)
    assert "404: Not found." in objdims("osf", "other", ok=False)
    serve_project(site, "jzuf3", FILES, monkeypatch, miscount=1)
    assert "listed 2 of 3 files" in objdims("osf", "jzuf3", ok=False)
    assert not Path("got").exists()


def test_the_token_follows_redirects_to_osf_and_no_others(site, monkeypatch):
    serve_project(site, "jzuf3", {"read.me": b"x"}, monkeypatch)
    monkeypatch.setenv("OSF_TOKEN", "secret")
    with Site() as storage:
        site.files |= {"/download/read.me": f"{storage.url}/there", "/back": b"x"}
        storage.files["/there"] = f"{site.url}/back"
        objdims("osf", "jzuf3", "--out", "got")
    assert Path("got/read.me").read_bytes() == b"x" and site.requests[-1][0] == "/back"
    assert {headers["Authorization"] for _, headers in site.requests} == {"Bearer secret"}
    assert [headers["Authorization"] for _, headers in storage.requests] == [None]


def test_osf_components_are_listed_and_fetched(site, monkeypatch):
    for node, child in (("jzuf3", "child"), ("child", "inner"), ("inner", None)):
        serve_project(site, node, {f"{node}.txt": node.encode()}, monkeypatch)
        children = [{"id": child}] if child else []
        page = {"data": children, "links": {"meta": {"total": len(children)}}}
        site.files[f"/nodes/{node}/children/"] = json.dumps(page).encode()
    paths = ["jzuf3.txt", "child/child.txt", "child/inner/inner.txt"]
    assert [file.path for file in osf.list_project("jzuf3")] == paths
    objdims("osf", "jzuf3", "child/inner", "--out", "got")
    assert [path.read_text() for path in Path("got").rglob("*.txt")] == ["inner"]


def test_the_token_goes_to_osf_alone(monkeypatch):
    monkeypatch.setenv("OSF_TOKEN", "secret")
    assert osf._headers("https://files.osf.io/x") == {"Authorization": "Bearer secret"}
    assert not osf._headers("https://notosf.io/x") and not osf._headers("http://osf.io/x")
