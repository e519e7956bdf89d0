"""The paper's images, and five of its networks, are not at hand: synthetic files stand in."""

import io
import re
import shutil
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from objdims import api
from objdims.config.files import Params
from objdims.config.networks import PRESETS, Network
from objdims.datasets import fetch, paper_images, walbrin2024
from objdims.io.download import Checksum
from objdims.io.images import find_images
from support import QUICK, ROOT, analyse, noise_image, objdims, serve_project, write_images


@pytest.fixture
def lists(mirror, monkeypatch):
    monkeypatch.setenv("OBJDIMS_MIRROR", str(mirror))
    Path("data").mkdir()
    shutil.copy(ROOT / "data/pins.csv", "data")
    fetch.fetch("walbrin2024", walbrin2024.RAW)
    return {name: walbrin2024.published_stimuli(name) for name in walbrin2024.SETS}


def png(seed):
    noise_image(seed, (8, 8)).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def test_the_published_lists(lists):
    assert [(len(s.images), len(s.objects)) for s in lists.values()] == [
        (800, 80),
        (630, 63),
        (200, 20),
    ]
    oars = lists["things630"].of_objects(["oar"]).images
    assert len(oars) == 10 and any("paddle" in name for name in oars)


def test_a_folder_with_the_labs_other_names_fills_the_set(lists):
    def other_name(image):
        stem = (
            image.removesuffix(".png")
            .replace("bola_basquete", "bola_de_basquete")
            .replace("dardo", "dardos")
        )
        return f"{stem.rstrip('0123456789')}/{stem}.bmp"

    folder = write_images("mine", [*map(other_name, lists["tools800"].images), "extra.png"])
    assert "left out: extra.png" in objdims("images", "fill", "tools800", folder)
    files = find_images(Path("data/images/tools800"))
    assert files.manifest.stimuli().image_objects == lists["tools800"].image_objects
    assert files.paths["dardo10.bmp"].read_bytes() == (folder / "dardos/dardos10.bmp").read_bytes()
    noise_image(9999).save(folder / "faca/faca3.bmp")
    assert "differ from data/images/tools800.sha256: faca3.bmp" in objdims(
        "images", "fill", "tools800", folder, ok=False
    )
    (folder / "faca/faca3.bmp").unlink()
    assert "lacks 1 of the 800 images: faca3.png" in objdims(
        "images", "fill", "tools800", folder, ok=False
    )


def test_osf_fills_the_800_from_loose_files_and_zips(lists, site, monkeypatch):
    images = lists["tools800"].images
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for seed, name in enumerate(images[15:], 15):
            archive.writestr(name, png(seed))
    loose = {f"stimuli/{name}": png(seed) for seed, name in enumerate(images[:15])}
    serve_project(
        site, "yx7rn", loose | {"rest.zip": packed.getvalue(), "paper.pdf": b"x"}, monkeypatch
    )
    objdims("images", "fill", "tools800")
    assert Path("data/images/tools800", images[20]).read_bytes() == png(20)
    assert not any("paper.pdf" in path for path, _ in site.requests)


def locked_zip(files, password):
    """A zip under PKWARE's traditional cipher, which Python reads but cannot write."""

    def encrypt(data):
        keys = [0x12345678, 0x23456789, 0x34567890]

        def mix(byte):
            keys[0] = zlib.crc32(bytes([byte]), keys[0] ^ 0xFFFFFFFF) ^ 0xFFFFFFFF
            keys[1] = ((keys[1] + (keys[0] & 255)) * 134775813 + 1) & 0xFFFFFFFF
            keys[2] = zlib.crc32(bytes([keys[1] >> 24]), keys[2] ^ 0xFFFFFFFF) ^ 0xFFFFFFFF

        for byte in password.encode():
            mix(byte)
        for byte in data:
            yield byte ^ ((keys[2] | 2) * ((keys[2] | 2) ^ 1) >> 8) & 255
            mix(byte)

    body = directory = b""
    for name, content in files.items():
        crc = zlib.crc32(content)
        sealed = bytes(encrypt(bytes(11) + bytes([crc >> 24]) + content))
        fields = struct.pack(
            "<5H3I2H", 20, 1, 0, 0, 33, crc, len(sealed), len(content), len(name), 0
        )
        directory += (
            b"PK\1\2\24\0" + fields + struct.pack("<3H2I", 0, 0, 0, 0, len(body)) + name.encode()
        )
        body += b"PK\3\4" + fields + name.encode() + sealed
    return (
        body
        + directory
        + b"PK\5\6"
        + struct.pack("<4H2IH", 0, 0, len(files), len(files), len(directory), len(body), 0)
    )


def test_things_is_filled_with_the_users_password_which_is_kept_nowhere(lists, site, monkeypatch):
    names = [re.sub(r"Class_\d+_\d+_", "", image) for image in lists["things630"].images]
    files = {
        f"object_images/{name.rpartition('_')[0]}/{name}": png(seed)
        for seed, name in enumerate(names)
    }
    site.files["/things"] = locked_zip(
        files | {"object_images/aardvark/aardvark_01b.jpg": b"never unpacked"}, "open sesame"
    )
    monkeypatch.setattr(paper_images, "THINGS_URL", f"{site.url}/things")
    monkeypatch.setattr(paper_images, "THINGS_BYTES", len(site.files["/things"]))
    monkeypatch.setenv("THINGS_PASSWORD", "wrong")
    assert "password is missing or wrong" in objdims("images", "fill", "things630", ok=False)
    monkeypatch.setenv("THINGS_PASSWORD", "open sesame")
    assert "sesame" not in objdims("images", "fill", "things630")
    assert len(list(Path("data/images/things630").glob("*.jpg"))) == 630 and len(site.requests) == 1
    assert not any(b"sesame" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_the_check_finds_the_recipe_behind_published_features(lists, monkeypatch):
    objdims("images", "fill", "unseen200", write_images("mine", lists["unseen200"].images))
    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet").state_dict(), "tiny.safetensors")
    monkeypatch.setitem(PRESETS, "tiny", Network(model="timm:test_resnet"))
    api.extract(
        "mine",
        "tiny",
        recipe="imagenet",
        fit="crop",
        checkpoint="tiny.safetensors",
        out=walbrin2024.OUT / "features/unseen200/tiny",
    )
    table = paper_images.compare_recipes("unseen200", "tiny", Path("tiny.safetensors"))
    assert dict(zip(table["recipe"], table["reproduces"], strict=True)) == {
        "imagenet": True,
        "model": False,
    }


def test_the_five_other_networks_switch_on(lists, site, monkeypatch):
    shapes = {
        "in1k-resnext101": (2048, 1, 1),
        "in1k-vgg16": (4096,),
        "in1k-alexnet": (4096,),
        "ecoset-vgg16": (4096,),
        "ecoset-alexnet": (4096,),
    }
    pins = Path("data/pins.csv").read_text()
    monkeypatch.setenv("OBJDIMS_RAW_URL", site.url)
    for seed, (name, shape) in enumerate(shapes.items()):
        np.save(
            "stand-in.npy",
            np.random.default_rng(seed).normal(size=(800, *shape)).clip(0).astype(np.float32),
        )
        _, _, repository, commit, path, checksum = re.search(rf"(?m)^{name},.*", pins)[0].split(",")
        site.files[f"/{repository}/{commit}/{path}"] = Path("stand-in.npy").read_bytes()
        pins = pins.replace(
            checksum, "git-blob:" + Checksum("git-blob", "").of(Path("stand-in.npy"))
        )
    Path("data/pins.csv").write_text(pins)
    networks = ("clip-vit", *shapes)
    walbrin2024.provide(networks)
    declared = Params.read(ROOT / "params.yaml").declared["walbrin2024"]
    declared |= {"combine": [], "pairs": "none"}  # tests/test_pipeline.py has those.
    results = analyse(
        **declared | {"networks": networks, "training": [], "k_grid": []},
        **QUICK | {"n_folds": 2, "n_permutations": 9},
    )
    assert set(results["ranking"]["network"]) == set(results["unique"]["other"]) == set(networks)
    assert results["ranking"]["network"].iloc[0] == "clip-vit"
