"""What is left to libraries, and the private names of theirs that we keep."""

import logging
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFile
from scipy.spatial.distance import pdist, squareform
from scipy.stats import kendalltau
from urllib3 import HTTPResponse

from objdims import ObjdimsError, api
from objdims.io import download, osf, pixels
from objdims.io.images import find_images
from objdims.stats.ranks import TauA
from objdims.stats.scaling import classical_scaling, nonmetric_scaling
from support import QUICK, noise_image, serve_project, shell, write_images


@pytest.mark.parametrize("n_levels", [4, 10**9], ids=["ties", "no ties"])
def test_tau_a_by_scipys_private_count_equals_its_public_tau_b_rescaled(n_levels):
    rdms = np.random.default_rng(0).integers(n_levels, size=(2, 190)).astype(float)
    untied = np.prod([(pdist(rdm[:, None]) > 0).mean() for rdm in rdms])
    expected = kendalltau(*rdms).statistic * np.sqrt(untied)
    assert TauA(rdms[:1], rdms[1:])().item() == pytest.approx(expected, abs=1e-12)


def test_classical_scaling_recovers_points_with_fixed_signs():
    points = np.random.default_rng(0).normal(size=(12, 3))
    found = classical_scaling(pdist(points), 3)
    np.testing.assert_allclose(pdist(found), pdist(points))
    assert (found.max(0) == np.abs(found).max(0)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("power", [0, 1, 3], ids=["all alike", "a line", "not Euclidean"])
def test_axes_without_spread_are_zero_to_four_decimals(power):
    rdm = pdist(np.arange(5.0)[:, None]) ** power * bool(power)
    found = classical_scaling(rdm, 4)
    assert np.isfinite(found).all() and not found[:, 2:].round(4).any()
    if power:
        assert (nonmetric_scaling(rdm, 3)[0].std(0) > 0).all()
        assert np.ptp(found[:, 0]) >= squareform(rdm)[0, -1] - 1e-9


def test_a_pause_that_a_server_asks_for_is_announced(monkeypatch, caplog):
    monkeypatch.setattr("time.sleep", (slept := []).append)
    monkeypatch.setattr(download, "_log", logging.getLogger("pauses"))
    with caplog.at_level(logging.INFO, "pauses"):
        download._Patience().new().sleep(HTTPResponse(status=429, headers={"Retry-After": "30"}))
    assert slept == [30] and "pause of 30 s" in caplog.text


def test_a_page_of_json_resumes_like_a_file(site, monkeypatch):
    serve_project(site, "jzuf3", {"read.me": b"x"}, monkeypatch)
    site.faults[page := "/nodes/jzuf3/files/osfstorage/"] = ["cut"] * 4
    assert [file.path for file in osf.list_project("jzuf3")] == ["read.me"]
    site.files[page] = b"<html>Down for maintenance</html>"
    with pytest.raises(ObjdimsError, match="whole page of JSON"):
        osf.list_project("jzuf3")


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_an_image_is_decoded_once_for_its_digest_size_and_miniature(name, monkeypatch):
    monkeypatch.setattr(pixels, "_inspected", {})
    noise_image(0, (90, 60)).save(name)
    assert find_images(Path(name)).inspect()[name].miniature is None
    first = find_images(Path(name)).inspect(with_miniatures=True)[name]
    assert first.size == (90, 60) and first.miniature.aspect == 1.5
    with monkeypatch.context() as patch:
        patch.delattr(ImageFile.ImageFile, "load")
        again = find_images(Path(name))
        assert again.digests() == {name: first.digest}
        assert again.inspect(True)[name].miniature is first.miniature
    Image.new("RGB", (8, 8)).save(name)
    assert again.inspect()[name].size == (8, 8)


def test_a_run_hashes_an_image_once_and_again_when_it_changes(monkeypatch):
    monkeypatch.setattr(pixels, "_CLOCK_TICK", 0.02)
    names = [f"{name}/{number}.bmp" for name in "abcdefgh" for number in (1, 2)]
    write_images("images", names)
    hashed, real = [], pixels.hashlib.sha256
    counting = SimpleNamespace(sha256=lambda content: hashed.append(1) or real(content))
    monkeypatch.setattr(pixels, "hashlib", counting)
    time.sleep(0.05)
    ratings = pd.DataFrame({"size": range(8)}, list("abcdefgh"))
    api.run(images="images", networks="pixels", ratings=ratings, out="out", track=False, **QUICK)
    assert len(hashed) == len(names)
    before = pixels.inspect_image(path := Path("images/a/1.bmp")).digest
    written = path.stat()
    noise_image(99).save(path)
    os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))
    time.sleep(0.05)
    assert pixels.inspect_image(path).digest != before
    with pytest.raises(ObjdimsError, match="changed during the run"):
        pixels.decode_image(path, before)


def loaded_by(code):
    Path("script.py").write_text(f"{code}\nimport sys\nprint(*sys.modules)")
    return set(shell(f"{sys.executable} script.py").split())


def test_pixels_are_extracted_without_torch():
    write_images("images", ["a.png", "b.png"])
    loaded = loaded_by("import objdims\nobjdims.extract('images', 'pixels', out='out')")
    assert Path("out/features.npy").exists() and not loaded & {"torch", "timm"}


def test_importing_the_maths_and_the_readers_loads_no_heavy_library():
    package = Path(pixels.__file__).parents[1]
    modules = [
        f"objdims.{folder}.{file.stem}"
        for folder in ("core", "stats", "io")
        for file in (package / folder).glob("[a-z]*.py")
        if file.stem not in ("download", "osf")
    ]
    heavy = {f"scipy.{name}" for name in ("stats", "optimize", "cluster", "spatial", "io")}
    heavy |= {"sklearn", "h5py", "pymatreader", "requests"}
    assert not loaded_by(f"import {', '.join(modules)}") & heavy
