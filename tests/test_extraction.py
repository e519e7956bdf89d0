import shutil
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import open_clip
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from torchvision.ops import Permute

from networks import DEVICES, assert_same, seeded, timm_transform
from objdims import ObjdimsError, api
from objdims.config.networks import PRESETS, Network
from objdims.core.recipe import Recipe
from objdims.io import source
from objdims.io.features import read_network
from objdims.networks import baselines, extraction, filling, loading
from objdims.networks.layers import LayerReader, list_layers, plan_taps
from objdims.networks.loading import load_model
from objdims.networks.model import Model
from support import noise_image, objdims, write_images

IMAGENET = torchvision.models.ResNet18_Weights.IMAGENET1K_V1.transforms()


@pytest.fixture
def images():
    Path("images").mkdir()
    for seed, size in enumerate([(300, 200), (201, 333), (224, 224), (97, 90), (400, 400)]):
        noise_image(seed, size).save(f"images/{seed}.png")
    return Path("images")


def extract(images, spec, out="out", **options):
    checkpoint = next(Path().glob("weights.*"), None)
    options = {"checkpoint": checkpoint, "device": "cpu", "fit": "crop"} | options
    (folder,) = api.extract(images, spec, out=out, **options).values()
    return read_network(folder)


def batch(images, transform):
    return torch.stack(
        [transform(Image.open(path).convert("RGB")) for path in sorted(images.iterdir())]
    )


@pytest.mark.parametrize("preset", ["resnet50", "mobilenetv2"])
@pytest.mark.parametrize("device", DEVICES)
def test_real_weights_equal_timms_forward_pass(hub, photographs, preset, device):
    model = timm.create_model(PRESETS[preset].model[5:], pretrained=True, num_classes=0).eval()
    Path("images").mkdir()
    for path in sorted(photographs.glob("images/*/*1.jpg"))[:10]:
        Path("images", path.name).symlink_to(path)
    (features,) = extract("images", preset, device=device)
    assert_same(features, model(batch(Path("images"), timm_transform(model))))


@pytest.mark.parametrize(
    "name",
    [
        "resnet18",
        "resnetv2_50",
        "densenet121",
        "convnext_atto",
        "vit_tiny_patch16_224",
        "test_efficientnet",
        "volo_d1_224",
    ],
)
def test_timm_models_equal_their_forward_pass(images, name):
    model = seeded(lambda: timm.create_model(name))
    expected = model.forward_head(
        model.forward_features(batch(images, timm_transform(model))), pre_logits=True
    )
    assert_same(extract(images, f"timm:{name}")[0], expected)


@pytest.fixture
def two_blocks(monkeypatch):
    """A transformer's blocks are alike, and drawing the weights of all takes most of a test."""
    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, depth=2))
    towers = {"vision_cfg": {"layers": 2, "patch_size": 32}, "text_cfg": {"layers": 2}}
    monkeypatch.setattr(open_clip, "create_model", partial(open_clip.create_model, **towers))


def test_vit_huge_gives_the_class_token_before_the_projection(images, two_blocks):
    model = seeded(lambda: timm.create_model("vit_huge_patch14_clip_224.laion2b"))
    with torch.no_grad():
        expected = model.forward_features(batch(images, IMAGENET))[:, 0]
    (features,) = extract(images, "clip-vit")
    assert features.values.shape == (5, 1280)
    assert_same(features, expected)


def test_open_clip_uses_the_gelu_that_its_weights_were_trained_with(images, two_blocks):
    model = seeded(lambda: open_clip.create_model("ViT-B-32-quickgelu"))
    transform = open_clip.image_transform(224, is_train=False)
    block, pooled = extract(images, "open_clip:ViT-B-32/openai@pooled,ln_post")
    with torch.no_grad():
        assert_same(pooled, model.encode_image(batch(images, transform)))
    np.testing.assert_allclose(
        block.values @ model.visual.proj.detach().numpy(), pooled.values, atol=1e-4
    )


def test_timm_uses_the_gelu_that_its_weights_were_trained_with(images, two_blocks):
    plain, quick = (f"timm:vit_base_patch32_clip_{kind}224.openai" for kind in ("", "quickgelu_"))
    model = seeded(lambda: timm.create_model(quick[5:]))
    (features,) = extract(images, plain)
    with torch.no_grad():
        assert_same(features, model.forward_features(batch(images, timm_transform(model)))[:, 0])
    assert features.recipe.model == quick
    with pytest.raises(ObjdimsError, match="activation is GELU instead of QuickGELU"):
        features.recipe.require_compatible(replace(features.recipe, model=plain), "They")
    every = timm.list_pretrained("*_clip_*")
    for name in every:
        chosen = loading._with_trained_activation(name)
        assert chosen in every
        assert ("quickgelu" in chosen) == ("QuickGELU" in str(timm.get_pretrained_cfg(name).notes))
    with pytest.raises(ObjdimsError, match="as in open_clip:ViT-B-32/openai"):
        extract(images, "open_clip:ViT-B-32")


def test_squeezenet_pools_before_its_classifier(images):
    model = seeded(torchvision.models.squeezenet1_1)
    logits, pooled = extract(images, "torchvision:squeezenet1_1@pooled,classifier")
    assert_same(pooled, model.features(batch(images, IMAGENET)).mean((2, 3)))
    assert_same(logits, model(batch(images, IMAGENET)))
    stored = pooled.recipe.to_dict()
    assert Recipe.from_dict(stored).layer == "pooled"
    del stored["preprocessing"]["fit"]  # As in format version 1.
    assert Recipe.from_dict(stored).layer == "classifier"


def test_a_model_that_also_returns_its_tokens_gives_its_embedding():
    model = load_model(Network(model="open_clip:coca_ViT-B-32"), with_weights=False)
    given = torch.rand(1, 3, 224, 224)
    embedding, _tokens = model.module(given)
    assert torch.equal(model.pooled(given), embedding) and embedding.shape == (1, 512)


def test_channels_are_found_where_all_three_sides_are_equal():
    inner = nn.Sequential(nn.Conv2d(3, 8, 4, 4), Permute([0, 2, 3, 1]), nn.Linear(8, 8))
    module = nn.Sequential(inner, Permute([0, 3, 1, 2])).requires_grad_(False)
    model = Model("cube", module, module, loading.PIXELS)
    given = torch.rand(2, 3, 32, 32)
    expected = module[0][0](given).mean((2, 3)), *[module(given).mean((2, 3))] * 3
    found = LayerReader(model, plan_taps(model, ["0.0", "0.2", "0", "1"], "auto"))(given)
    torch.testing.assert_close(tuple(found), expected)


def test_the_papers_alexnet_layer_from_a_torch_checkpoint_with_other_classes(images):
    model = seeded(lambda: torchvision.models.alexnet(num_classes=565), "weights.pth")
    expected = model.classifier[:6](
        model.avgpool(model.features(batch(images, IMAGENET))).flatten(1)
    )
    assert_same(extract(images, "in1k-alexnet")[0], expected)


def test_a_checkpoint_of_a_model_that_asks_for_its_version(images):
    model = seeded(torchvision.models.mnasnet0_5)
    expected = model.layers(batch(images, IMAGENET)).mean((2, 3)).detach()
    (features,) = extract(images, "torchvision:mnasnet0_5")
    np.testing.assert_allclose(features.values, expected, atol=1e-4 * expected.max())


def test_the_papers_other_presets_name_real_layers():
    for name, units in {"in1k-resnext101": 2048, "in1k-vgg16": 4096}.items():
        assert (
            list_layers(load_model(PRESETS[name], with_weights=False))[
                PRESETS[name].layers[0]
            ].shape[0]
            == units
        )
    assert timm.get_pretrained_cfg(PRESETS["in21k-vit"].model[5:]).tag == "orig_in21k"


def test_a_convolution_is_read_before_its_norm_and_in_place_relu(images):
    model = seeded(torchvision.models.resnet18)
    inputs = batch(images, IMAGENET)
    conv, norm, logits = extract(images, "torchvision:resnet18@conv1,bn1,fc", pooling="flatten")
    assert (norm.values < 0).any()
    np.testing.assert_allclose(conv.values, model.conv1(inputs).detach().flatten(1), atol=1e-4)
    np.testing.assert_allclose(
        norm.values, model.bn1(model.conv1(inputs)).detach().flatten(1), atol=1e-4
    )
    assert_same(logits, model(inputs))


def test_the_pass_stops_after_the_last_layer_wanted(images):
    seeded(torchvision.models.resnet18)
    network = PRESETS["resnet18"].model_copy(
        update={
            "model": "torchvision:resnet18",
            "layers": ("layer1",),
            "checkpoint": Path("weights.safetensors"),
        }
    )
    extractor, reached = extraction.Extractor(network, Path("cache"), "cpu", "auto"), []
    extractor.prepare()
    for name in ("maxpool", "layer2"):
        extractor.model.module.get_submodule(name).register_forward_pre_hook(
            lambda *_, name=name: reached.append(name)
        )
    extractor.add(["digest"], [np.zeros((224, 224, 3), np.uint8)], torch.no_grad())
    assert reached == ["maxpool"]


@pytest.mark.parametrize(
    ("changes", "skips"),
    [
        ({}, True),
        ({"layers": ("blocks.0", "blocks.2")}, True),
        ({"model": "untrained:timm:test_vit2"}, False),  # It pools by the mean.
        ({"layers": ("blocks.2",), "pooling": "mean"}, False),
        ({"layers": ("blocks.2.mlp.fc1",), "pooling": "flatten"}, False),
        ({"layers": ("blocks.2",), "windows": True}, False),
    ],
)
def test_tokens_are_skipped_only_where_nothing_reads_them(changes, skips, monkeypatch):
    network = Network(**{"model": "untrained:timm:test_vit", "seed": 0} | changes)
    pixels = np.random.default_rng(0).integers(0, 256, (3, 160, 160, 3), np.uint8)

    def run():
        extractor = extraction.Extractor(network, Path("cache"), "cpu", "float32")
        extractor.prepare()
        with FlopCounterMode(display=False) as counter:
            return extractor.compute(pixels), counter.get_total_flops()

    found, fewer = run()
    monkeypatch.setattr(extraction, "skip_unread_tokens", lambda *_: None)
    expected, all_of_them = run()
    assert (fewer < 0.95 * all_of_them) == skips
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_pooling_follows_the_prefix_tokens_and_ignores_neighbours(images, two_blocks):
    for name, n_prefix, pooling in (
        ("vit_wee_patch16_reg1_gap_256", 1, "mean"),
        ("deit_tiny_distilled_patch16_224", 2, "cls"),
    ):
        model = seeded(lambda name=name: timm.create_model(name))
        tokens = model.forward_features(batch(images, timm_transform(model)))
        (default,) = extract(images, f"timm:{name}@norm")
        assert default.recipe.pooling == pooling
        assert_same(default, tokens[:, 0] if pooling == "cls" else tokens[:, n_prefix:].mean(1))
        assert_same(
            extract(images, f"timm:{name}@norm", "mean", pooling="mean")[0],
            tokens[:, n_prefix:].mean(1),
        )


@pytest.fixture
def forward_passes(monkeypatch):
    """How many images each pass through a network held."""
    sizes, add = [], filling.CacheFiller.add
    monkeypatch.setattr(
        filling.CacheFiller,
        "add",
        lambda self, x, *rest: sizes.append(len(x)) or add(self, x, *rest),
    )
    return sizes


def test_runs_are_identical_and_free_of_batch_size_and_threads(images, monkeypatch):
    seeded(lambda: timm.create_model("test_vit", drop_rate=0.5, drop_path_rate=0.5))
    results = []
    for index, (size, threads) in enumerate([(4, 1), (4, 1), (1, 2)]):
        monkeypatch.setenv("OBJDIMS_CACHE", f"cache{index}")
        monkeypatch.setitem(filling.BATCH_SIZE, "cpu", size)
        torch.set_num_threads(threads)
        results.append(extract(images, "timm:test_vit@blocks.1", f"out{index}")[0].values)
    torch.set_num_threads(1)
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_allclose(results[0], results[2], atol=1e-5)


def test_the_cache_is_keyed_by_content(images, forward_passes):
    model = seeded(lambda: timm.create_model("test_resnet"))

    def cost(spec="timm:test_resnet", **options):
        forward_passes.clear()
        extract(images, spec, **options)
        return sum(forward_passes)

    assert cost() == 5
    (images / "0.png").rename(images / "renamed.png")
    assert cost() == 0
    noise_image(77).save(images / "1.png")
    assert cost() == 1
    next(path for path in Path(".cache/features").rglob("*") if path.is_file()).write_bytes(b"half")
    assert cost() <= 1 and np.isfinite(read_network(Path("out"))[0].values).all()
    assert [cost(recipe="imagenet"), cost(precision="bfloat16"), cost(layers="layer1")] == [5, 5, 5]
    assert cost(fit="pad") == 5
    model.conv1[0].weight.data += 0.01
    save_file(model.state_dict(), "weights.safetensors")
    assert cost() == 5


def test_the_cache_trusts_no_zeros_and_no_other_code(images, forward_passes, monkeypatch):
    expected = extract(images, "pixels")[0].values.copy()
    for entry in [path for path in Path(".cache/features").rglob("*") if path.is_file()][:2]:
        entry.write_bytes(bytes(entry.stat().st_size))
    np.testing.assert_array_equal(extract(images, "pixels")[0].values, expected)
    assert sum(forward_passes) == 5 + 2

    def cost_after(file, addition):
        with Path("copy/objdims", file).open("a") as text:
            text.write(addition)
        source._imported.cache_clear(), source.code_key.cache_clear(), forward_passes.clear()
        extract(images, "pixels")
        return sum(forward_passes)

    shutil.copytree(source._SOURCE / "objdims", "copy/objdims")
    monkeypatch.setattr(source, "_SOURCE", Path("copy"))
    try:
        assert cost_after("io/pixels.py", "# A comment.\n") == 0
        assert cost_after("stats/ridge.py", "changed = 1\n") == 0
        assert cost_after("io/pixels.py", "changed = 1\n") == 5
        assert cost_after("networks/layers.py", "changed = 1\n") == 0
        assert cost_after("networks/baselines.py", "changed = 1\n") == 5
        assert Path("copy/objdims/networks/layers.py") in source.files_run_by(extraction.__name__)
    finally:
        source._imported.cache_clear(), source.code_key.cache_clear()


@pytest.mark.parametrize("fit", ["pad", "crop", "stretch"])
def test_pixels_are_what_torch_would_give(images, fit):
    network = Network(model="pixels", fit=fit)
    ours = baselines.Baseline(network, Path("cache"))
    theirs = extraction.Extractor(network, Path("cache"), "cpu", "auto")
    every_value = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
    np.testing.assert_array_equal(
        ours.compute(every_value), theirs.compute(every_value), strict=True
    )
    assert extract(images, "pixels", fit=fit)[0].recipe == theirs.caches[0].recipe


def test_a_network_is_reworked_only_if_it_has_images_to_run(images, monkeypatch):
    seeded(lambda: timm.create_model("test_vit"))
    (first,) = extract(images, "timm:test_vit")

    def fail(*_):
        raise MemoryError("no room")

    monkeypatch.setattr(extraction, "fold_batch_norms", fail)
    np.testing.assert_array_equal(extract(images, "timm:test_vit", "again")[0].values, first.values)
    with pytest.raises(ObjdimsError, match="no room"):
        extract(images, "timm:test_vit@norm", "other")


def test_an_interrupted_run_resumes(images, forward_passes, monkeypatch):
    def decode(path, digest, decode=filling.decode_image):
        if path.name == "4.png":
            raise KeyboardInterrupt
        return decode(path, digest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(filling, "decode_image", decode)
        extract(images, "pixels")
    assert len(extract(images, "pixels")[0].values) == 5 and sorted(forward_passes) == [1, 4]


def test_several_networks_decode_each_image_once(images, monkeypatch):
    seeded(lambda: timm.create_model("test_resnet"))
    decoded, decode = [], filling.decode_image
    monkeypatch.setattr(
        filling, "decode_image", lambda *given: decoded.append(given) or decode(*given)
    )
    folders = api.extract(
        images, ["pixels", "timm:test_resnet"], checkpoint="weights.safetensors", out="out"
    )
    assert len(decoded) == 5 and [
        len(read_network(folder)[0].values) for folder in folders.values()
    ] == [5, 5]


def test_memory_does_not_grow_with_the_number_of_images():
    folder = write_images("images", [f"{number}.png" for number in range(120)])
    seeded(lambda: timm.create_model("test_resnet"))
    extract(folder / "0.png", "timm:test_resnet@act1", "warm")
    tracemalloc.start()
    (features,) = extract(folder, "timm:test_resnet@act1", pooling="flatten")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.values.nbytes / 4


class Payload:
    def __reduce__(self):
        return Path("unpickled").touch, ()


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("resnet5", {}, "nearest: resnet50"),
        ("pixels@fc", {}, "does not exist"),
        ("timm:no_such_model", {}, "cannot be loaded"),
        ("torchvision:resnet18@layr1", {}, "nearest: layer1"),
        ("torchvision:resnet18@layer1.0.relu", {}, "does not give one output"),
        ("torchvision:resnet18@layer1", {"pooling": "cls"}, "does not allow pooling"),
        ("torchvision:resnet34", {}, "does not fit"),
        ("torchvision:resnet18", {"checkpoint": "payload.pth"}, "more than tensors"),
    ],
)
def test_mistakes_are_explained(images, spec, options, message):
    seeded(torchvision.models.resnet18)
    torch.save({"weight": Payload()}, "payload.pth")
    with pytest.raises(ObjdimsError, match=message):
        extract(images, spec, **options)
    assert not Path("unpickled").exists()


def test_networks_lists_presets_and_layers():
    assert "timm:resnet50.tv_in1k" in objdims("networks")
    assert "512 x 7 x 7" in objdims("networks", "resnet18")
