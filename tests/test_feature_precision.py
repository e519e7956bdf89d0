"""The paper's read-out is never computed from half-precision extraction."""

import numpy as np
import pandas as pd
import pytest
import timm

from networks import seeded
from objdims import ObjdimsError, api
from support import QUICK, object_name, write_images

NETWORK = {"networks": "timm:test_vit", "checkpoint": "weights.safetensors"}
OBJECTS = [object_name(index) for index in range(10)]
RATINGS = pd.DataFrame({"size": np.random.default_rng(0).random(10)}, index=OBJECTS)


@pytest.fixture
def images():
    seeded(lambda: timm.create_model("test_vit"))
    return write_images("images", [f"{name}/{n}.png" for name in OBJECTS for n in range(2)])


def run_study(out, **options):
    return api.run(out=out, training=[], track=False, **QUICK, **options)


def get_precision(results):
    (layers,) = results.provenance["networks"].values()
    return layers[0]["recipe"]["precision"]


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_a_study_with_ratings_extracts_in_float32(images, precision):
    expected = run_study("full", images=images, ratings=RATINGS, **NETWORK)
    actual = run_study("half", images=images, ratings=RATINGS, precision=precision, **NETWORK)
    assert get_precision(actual) == "float32"
    pd.testing.assert_frame_equal(actual["scores"], expected["scores"], check_exact=True)


def test_half_precision_extraction_is_refused_for_ratings_and_serves_rdms(images):
    api.extract(images, precision="float16", out="net", **NETWORK)
    with pytest.raises(ObjdimsError, match=r"extracted in float16.*--precision float32"):
        run_study("rated", features="net", ratings=RATINGS)
    sizes = RATINGS["size"].to_numpy()
    rdm = pd.DataFrame(np.abs(sizes - sizes[:, None]), OBJECTS, OBJECTS)
    results = run_study("compared", images=images, rdms=rdm, precision="float16", **NETWORK)
    assert get_precision(results) == "float16"


def test_float16_files_from_elsewhere_load_with_a_note(images, tmp_path):
    api.extract(images, out="net", **NETWORK)
    (tmp_path / "net/recipe.json").unlink()
    values = np.load("net/features.npy").astype(np.float16)
    np.save("net/features.npy", values.astype(np.float32))
    expected = run_study("full", features="net", ratings=RATINGS)
    np.save("net/features.npy", values)
    actual = run_study("half", features="net", ratings=RATINGS)
    assert "stored in float16" in str(actual.provenance)
    assert "stored in float16" not in str(expected.provenance)
    pd.testing.assert_frame_equal(actual["scores"], expected["scores"], atol=1e-4)
