"""Choosing a device, and getting the CPU's numbers from it."""

import json
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image

from networks import DEVICES, assert_same, seeded, timm_transform
from objdims import ObjdimsError, api
from objdims.analyses.pcr.fitting import analyse_pcr
from objdims.analyses.ridge.fitting import analyse_ridge
from objdims.analyses.work import Work
from objdims.io.features import read_network
from objdims.networks import device as devices
from objdims.networks import gpu_arrays, trial
from objdims.networks.device import pick_device, pick_stepping
from objdims.networks.gpu_arrays import statistics_backend, torch_backend
from objdims.networks.layers import LayerReader
from objdims.networks.precision import faithful_arithmetic
from objdims.stats import backend
from support import (
    QUICK,
    ROOT,
    analyse,
    object_name,
    quick,
    shell,
    synthetic,
    write_images,
    write_study,
)


@pytest.fixture
def gpu_whose_job(monkeypatch):
    """Pretend to have one GPU, whose results are the CPU's after a given change."""

    def pretend(change, kind="cuda"):
        def job(device, *_, job=trial._small_job):
            results = job(torch.device("cpu"))
            return results if device.type == "cpu" else change(results)

        monkeypatch.setattr(devices, "_gpu_counts", lambda: {"cuda": 0, "mps": 0, kind: 1})
        monkeypatch.setattr(trial, "_small_job", job)

    for choice in (choices := (pick_device, pick_stepping, statistics_backend)):
        choice.cache_clear()
    yield pretend
    for choice in choices:
        choice.cache_clear()


def no_kernels(_):
    raise RuntimeError("CUDA error: no kernel image is available\nA long piece of advice.")


def one_wrong_gradient(results):
    return [*results[:2], 1.01 * results[2], *results[3:]]


@pytest.mark.parametrize("kind", ["cuda", "mps"])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (no_kernels, "no kernel image is available."),
        (one_wrong_gradient, "differ from the CPU's."),
        (lambda results: [values * np.nan for values in results], "differ from the CPU's."),
    ],
)
def test_a_gpu_that_fails_its_trial_is_not_used(gpu_whose_job, monkeypatch, kind, change, reason):
    gpu_whose_job(change, kind)
    lines = []
    monkeypatch.setattr(devices._log, "warning", lambda text, *parts: lines.append(text % parts))
    assert [pick_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    assert len(lines) == 1 and lines[0].endswith(reason) and "\n" not in lines[0]
    with pytest.raises(ObjdimsError, match=reason):
        pick_device(kind)


def test_a_sound_gpu_is_used_and_a_missing_one_is_named(gpu_whose_job):
    gpu_whose_job(lambda results: [values * (1 + 1e-6) for values in results])
    state = torch.get_rng_state()
    with torch.inference_mode():
        assert pick_device("auto").type == "cuda"
    assert torch.equal(state, torch.get_rng_state())
    for missing in ("cuda:1", "mps"):
        with pytest.raises(ObjdimsError, match=f"no {missing} device"):
            pick_device(missing)


def test_rounding_alone_passes_the_trial():
    assert trial.find_fault(torch.device("cpu"), "bfloat16") is None


@pytest.mark.parametrize(
    ("change", "chosen"), [(list, ("bfloat16", True)), (no_kernels, ("float32", False))]
)
def test_fast_training_steps_have_their_own_trial(gpu_whose_job, monkeypatch, change, chosen):
    gpu_whose_job(change)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    assert pick_stepping(torch.device("cuda")) == chosen


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_nulls_have_their_own_trial(gpu_whose_job, monkeypatch, dtype):
    gpu_whose_job(list)
    offered = replace(torch_backend(torch.device("cpu")), dtype=dtype)
    monkeypatch.setattr(gpu_arrays, "torch_backend", lambda _: offered)
    assert statistics_backend("auto") is (offered if dtype is np.float32 else backend.NUMPY_FLOAT32)


@pytest.mark.gpu
def test_this_gpu_passes_every_trial():
    assert pick_stepping(pick_device("cuda"))[1]
    assert statistics_backend("cuda").device.type == "cuda"


@pytest.fixture
def images():
    return write_images("images", [f"{number}.png" for number in range(70)])


def seeded_timm(name):
    return seeded(lambda: timm.create_model(name))


def extract(images, spec, device, out, **options):
    options |= {"checkpoint": "weights.safetensors", "device": device, "fit": "crop", "out": out}
    with pytest.MonkeyPatch.context() as patch:  # Devices share a cache.
        patch.setenv("OBJDIMS_CACHE", f"{out}-cache")
        (folder,) = api.extract(images, spec, **options).values()
    return read_network(folder)[0]


@pytest.fixture(params=["old flags", "new flags"])
def careless_process(request):
    """As in a notebook that was set up for fast training."""
    with faithful_arithmetic():  # Only to undo what follows.
        if request.param == "old flags":
            torch.set_float32_matmul_precision("medium")
            torch.backends.cudnn.allow_tf32 = True
        else:
            torch.backends.cuda.matmul.fp32_precision = "tf32"
            torch.backends.cudnn.conv.fp32_precision = "tf32"
        yield
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["test_vit", "test_resnet"])
def test_default_features_are_float32_whatever_the_process_was_set_to(
    images, careless_process, name, device
):
    model = seeded_timm(name)
    features = extract(images, f"timm:{name}", device, "out")
    assert (features.recipe.device, features.recipe.precision) == (device, "float32")
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    expected = own_features(model.double(), images, features.images, torch.float64)
    assert np.abs(features.values - expected.numpy()).max() < 1e-5 * expected.abs().max()


@torch.no_grad()
def own_features(model, images, names, dtype=torch.float32):
    transform = timm_transform(model)
    batch = torch.stack([transform(Image.open(images / name)) for name in names]).to(dtype)
    return model.forward_head(model.forward_features(batch), pre_logits=True)


@pytest.mark.parametrize("device", DEVICES)
def test_float16_spares_the_first_convolution(images, device, monkeypatch):
    # So that both precisions run the same convolution, and add in the same order.
    monkeypatch.setattr("objdims.networks.convolutions.own_forward", lambda _: None)
    model = seeded_timm("test_vit")
    whole, half = (
        extract(images, "timm:test_vit@patch_embed", device, p, precision=p, pooling="flatten")
        for p in ("float32", "float16")
    )
    np.testing.assert_allclose(half.values, whole.values, atol=1e-6)
    pooled = extract(images, "timm:test_vit", device, "pooled", precision="float16")
    expected = own_features(model, images, pooled.images)
    assert_same(pooled, expected, 0.9998)
    assert not np.allclose(pooled.values, expected, atol=1e-5)


def test_batches_shrink_until_they_fit(images, monkeypatch):
    seeded_timm("test_resnet")
    expected, read = extract(images, "timm:test_resnet", "cpu", "ample"), LayerReader.__call__

    def with_room_for(count):
        def limited(self, batch):
            if len(batch) > count:
                raise torch.OutOfMemoryError("out of memory")
            return read(self, batch)

        monkeypatch.setattr(LayerReader, "__call__", limited)
        return extract(images, "timm:test_resnet", "cpu", f"room{count}")

    np.testing.assert_allclose(with_room_for(1).values, expected.values, atol=1e-5)
    with pytest.raises(ObjdimsError, match="out of memory"):
        with_room_for(0)


@pytest.mark.gpu
def test_extraction_fits_into_a_nearly_full_gpu(images):
    model = seeded_timm("resnet50")
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats().get("num_ooms", 0)
    room = torch.cuda.memory_reserved() + 400e6
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        features = extract(images, "timm:resnet50", "cuda", "out")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert_same(features, own_features(model, images, features.images))


@pytest.mark.parametrize("run", [analyse_ridge, analyse_pcr])
def test_folds_take_turns_at_the_device(run, monkeypatch):
    monkeypatch.setattr(backend, "_blas", lambda blas=backend._blas: FourCores(blas()))
    inside, counts, permuted = set(), [], backend.Backend.permuted

    def watched(self, *arguments):
        inside.add(own := object())
        time.sleep(0.01)
        counts.append(len(inside))
        yield from permuted(self, *arguments)
        inside.remove(own)

    monkeypatch.setattr(backend.Backend, "permuted", watched)
    data, layer = synthetic()
    given = (data, "net", [layer] if run is analyse_ridge else layer, quick())
    shared = torch_backend(torch.device("cpu"))
    run(*given, Work(shared))
    assert max(counts) == 1
    run(*given, Work(replace(shared, turn=backend.NUMPY.turn)))
    assert max(counts) > 1


class FourCores:
    def __init__(self, blas):
        self.limit, self.info = blas.limit, lambda: [{"num_threads": 4}]


@pytest.mark.gpu
def test_a_large_study_gives_the_cpus_scores():
    options = write_study(n_objects=500, n_exemplars=2) | {"training": []}
    allocations = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    on_gpu, on_cpu = (analyse(device, **options, device=device) for device in ("auto", "cpu"))
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocations + 1000
    pd.testing.assert_frame_equal(on_gpu["scores"], on_cpu["scores"], atol=1e-4)


@pytest.mark.gpu
def test_a_study_from_pixels_gives_the_cpus_geometry(monkeypatch):
    seeded_timm("test_resnet")
    write_images("images", [f"{object_name(n)}/{e}.png" for n in range(10) for e in range(3)])
    options = {"networks": "timm:test_resnet", "checkpoint": "weights.safetensors", **QUICK}
    found = {}
    for device in ("cuda:0", "cpu"):
        monkeypatch.setenv("OBJDIMS_CACHE", f"cache-{device}")
        levels = ["frozen", "head", "full"]
        results = analyse(device, images="images", training=levels, device=device, **options)
        found[device] = results["geometry"].set_index("training")["rdm_similarity"]
    np.testing.assert_allclose(found["cuda:0"], found["cpu"], atol=5e-3)


def test_make_gpu_runs_in_parts_at_toy_size():
    out = Path("gpu.json").absolute()
    for parts in ("extraction nulls", "finetuning encoding lee"):
        shell(f"make gpu PYTHON={sys.executable} ARGS='--toy {parts} --out {out}'", ROOT)
    results = json.loads(out.read_text())
    assert list(results) == ["extraction", "nulls", "finetuning", "encoding", "lee"]
    assert all(part["figures"] and not part["failed"] for part in results.values())


def test_make_gpu_fails_when_a_path_disagrees_with_the_cpu():
    Path("spoilt.py").write_text(
        "import gpu\n"
        "from objdims.stats.backend import Backend\n"
        "Backend.fetch = staticmethod(lambda v: v * 1.001 if v.itemsize == 4 else v)\n"
        "gpu.main()\n"
    )
    command = f"{sys.executable} spoilt.py --toy nulls"
    output = shell(command, ok=False, PYTHONPATH=str(ROOT / "benchmarks"), CUDA_VISIBLE_DEVICES="")
    assert "ridge.share_equal is 0.0" in output and "pcr.share_equal is 0.0" in output
