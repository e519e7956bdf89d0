"""Text, untrained and Hugging Face networks, blocks, and a researcher's own module."""

import copy
import random
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import open_clip
import pytest
import timm
import torch
import torchvision
from PIL import Image
from torch import nn
from torchvision import transforms

from networks import assert_same, seeded, timm_transform
from objdims import ObjdimsError, api
from objdims.config.networks import PRESETS, Network, customise_networks, resolve_network
from objdims.io.features import read_network
from objdims.networks.blocks import find_blocks
from objdims.networks.loading import load_model
from objdims.networks.own import extract_module
from objdims.networks.text import embed_texts
from support import noise_image, objdims

SENTENCES = ["a photo of a saw.", "a hammer", "a photo of a pair of kitchen tongs!", "a key"]
TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture
def paths():
    Path("images").mkdir()
    for seed, size in enumerate([(300, 200), (201, 333), (224, 224), (97, 90), (400, 400)]):
        noise_image(seed, (9, 9)).resize(size).save(f"images/{seed}.png")
    return sorted(Path("images").iterdir())


def extract(spec, **options):
    (folder,) = api.extract("images", spec, out="out", device="cpu", fit="crop", **options).values()
    return read_network(folder)


def batch(paths, transform):
    return torch.stack([transform(Image.open(path).convert("RGB")) for path in paths])


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


@torch.no_grad()
def test_the_b16_presets_and_clips_text_equal_their_libraries(hub, paths):
    paths = paths[:3]
    for path in sorted(Path("images").iterdir())[3:]:
        path.unlink()
    clip, _, transform = open_clip.create_model_and_transforms("ViT-B-16-quickgelu", "openai")
    clip.eval().visual.proj = None
    (features,) = extract("clip-b16")
    assert features.values.shape == (3, 768)
    assert_same(features, clip.encode_image(batch(paths, transform)))

    network = resolve_network("text:open_clip:ViT-B-16/openai")
    (recipe, values), (other, last) = embed_texts(network, {"all": SENTENCES, "one": ["a key"]})
    np.testing.assert_allclose(values, clip.encode_text(open_clip.tokenize(SENTENCES)), atol=2e-5)
    assert (recipe.model, recipe.layer, other.layer) == (network.model, "all", "one")
    assert values.dtype == np.float32 and np.array_equal(last[0], values[3])

    vit = timm.create_model(PRESETS["in21k-b16"].model[5:], pretrained=True, num_classes=0).eval()
    assert_same(extract("in21k-b16")[0], vit(batch(paths, timm_transform(vit))))


def test_clips_text_from_a_checkpoint_up_to_its_limit(monkeypatch):
    towers = {
        "vision_cfg": {"layers": 1, "patch_size": 32, "width": 64},
        "text_cfg": {"layers": 1, "width": 32},
    }
    monkeypatch.setattr(open_clip, "create_model", partial(open_clip.create_model, **towers))
    clip = seeded(lambda: open_clip.create_model("ViT-B-32-quickgelu"))
    network = Network(model="text:open_clip:ViT-B-32/openai", checkpoint="weights.safetensors")
    longest = ["saw " * 75, "a saw"]
    ((_, values),) = embed_texts(network, {"text": longest})
    expected = clip.encode_text(open_clip.tokenize(longest)).detach()
    np.testing.assert_allclose(values, expected, atol=1e-5)
    for text, message in {
        "saw " * 76: "'saw saw.* has 78 tokens.* at most 77",
        " ": "empty",
    }.items():
        with pytest.raises(ObjdimsError, match=message):
            embed_texts(network, {"text": [text]})
    assert "a photo of a NAME." in objdims("networks", network.model)


def save_tokenizer(transformers):
    """Whole words, an end token, and no token for padding."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = ["?", "end", *sorted(set(" ".join(SENTENCES).split()))]
    inner = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    inner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    inner.post_processor = processors.TemplateProcessing("$A end", special_tokens=[("end", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=inner, model_max_length=12)
    tokenizer.save_pretrained("model")
    return transformers.AutoTokenizer.from_pretrained("model")


def tiny_clip(transformers):
    text = {**TINY, "vocab_size": 20, "eos_token_id": 1, "bos_token_id": 0}
    config = transformers.CLIPConfig(text_config=text, vision_config=TINY)
    return transformers.CLIPModel(config).eval()


@pytest.mark.parametrize("kind", ["bert", "gpt2", "t5", "clip"])
@torch.no_grad()
def test_hugging_face_text_equals_one_sentence_at_a_time(transformers, kind):
    if kind == "clip":
        model = tiny_clip(transformers)
    else:
        config = transformers.AutoConfig.for_model(kind, vocab_size=20, **TINY)
        model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained("model")
    tokenizer, expected = save_tokenizer(transformers), []
    for sentence in SENTENCES:
        tokens = tokenizer(sentence, return_tensors="pt")["input_ids"]
        if kind == "clip":
            expected.append(model.get_text_features(tokens).pooler_output)
        else:
            expected.append((model.encoder if kind == "t5" else model)(tokens)[0].mean(1))
    network = resolve_network("text:transformers:model")
    np.testing.assert_allclose(
        embed_texts(network, {"text": SENTENCES})[0][1], torch.cat(expected), atol=1e-5
    )
    with pytest.raises(ObjdimsError, match=r"has 13 tokens.* at most 12"):
        embed_texts(network, {"text": ["a " * 12]})
    if kind != "clip":
        with pytest.raises(ObjdimsError, match="write text:transformers:model"):
            load_model(Network(model="transformers:model"))


def processed(transformers, name, paths):
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    return processor([Image.open(path) for path in paths], return_tensors="pt")["pixel_values"]


@torch.no_grad()
def test_real_dinov2_equals_its_library(hub, transformers, paths):
    name = "facebook/dinov2-small"
    model = transformers.AutoModel.from_pretrained(name)
    expected = model(processed(transformers, name, paths), output_hidden_states=True)
    *blocks, pooled = extract(f"transformers:{name}@blocks,pooled")
    assert_same(pooled, expected.pooler_output)
    for block, tokens in zip(blocks, expected.hidden_states[1:], strict=True):
        assert_same(block, tokens[:, 0])


@pytest.mark.parametrize("kind", ["vit", "resnet", "clip", "vit_mae"])
@torch.no_grad()
def test_hugging_face_vision_gives_what_the_classifier_reads(transformers, paths, kind):
    processor, seen = transformers.ViTImageProcessor(), []
    if kind == "clip":
        model, processor = tiny_clip(transformers), transformers.CLIPImageProcessor()
        forward, reader = model.get_image_features, model.visual_projection
    elif kind == "vit_mae":
        model = transformers.ViTMAEModel(transformers.ViTMAEConfig(**TINY))
    elif kind == "vit":
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**TINY))
        forward, reader = model, model.classifier
    else:
        config = transformers.ResNetConfig(hidden_sizes=[16, 32], depths=[2, 1], embedding_size=8)
        model = seeded(lambda: transformers.ResNetForImageClassification(config))
        processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 224})
        forward, reader = model, model.classifier
    model.eval().save_pretrained("model"), processor.save_pretrained("model")
    if kind == "vit_mae":
        model.config.mask_ratio = 0.0
        seen.append(model(processed(transformers, "model", paths))[0][:, 0])
    else:
        reader.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        forward(processed(transformers, "model", paths))
    *blocks, pooled = extract("transformers:model@blocks,pooled")
    assert_same(pooled, seen[0])
    pooling = ["mean"] * 3 if kind == "resnet" else ["cls"] * 2
    assert [block.recipe.pooling for block in blocks] == pooling
    assert extract("transformers:model")[0].recipe == pooled.recipe
    Path("model/model.safetensors").unlink()
    (untrained,) = extract("untrained:transformers:model")
    assert untrained.values.shape == pooled.values.shape and untrained.values.std(0).any()


def test_a_model_that_pads_by_its_convolutions_strides(transformers, paths):
    transformers.MobileNetV2Config(depth_multiplier=0.35).save_pretrained("model")
    transformers.MobileNetV2ImageProcessor().save_pretrained("model")
    plain = load_model(Network(model="untrained:transformers:model")).module
    expected = plain(processed(transformers, "model", paths)).pooler_output
    assert_same(extract("untrained:transformers:model")[0], expected)


def test_hugging_face_mistakes_are_explained(transformers, monkeypatch):
    model = transformers.ViTModel(transformers.ViTConfig(**TINY))
    state = {key: value for key, value in model.state_dict().items() if "cls_token" not in key}
    model.save_pretrained("model", state_dict=state)
    transformers.ViTImageProcessor().save_pretrained("model")
    network = Network(model="transformers:model")
    with pytest.raises(ObjdimsError, match=r"lack embeddings\.cls_token"):
        load_model(network)
    with pytest.raises(ObjdimsError, match="not a text model"):
        embed_texts(Network(model="text:transformers:model"), {"text": SENTENCES})
    with pytest.raises(ObjdimsError, match="takes no checkpoint"):
        load_model(Network(model=network.model, checkpoint="weights.pth"))
    transformers.ViTImageProcessor(rescale_factor=1 / 127.5).save_pretrained("model")
    with pytest.raises(ObjdimsError, match="prepares its images in a way that is not supported"):
        load_model(network)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ObjdimsError, match=r"extra \[transformers\]"):
        load_model(network)


def test_untrained_names():
    clip = resolve_network("untrained:clip-b16")
    assert (clip.model, clip.layers) == ("untrained:open_clip:ViT-B-16/openai", ("ln_post",))
    assert clip == Network(model="untrained:clip-b16")
    assert resolve_network("untrained:in1k-vgg16").recipe == "imagenet"
    assert resolve_network("untrained:resnet50").depth is None
    defined = {"mine": {"model": "timm:resnet18", "checkpoint": "mine.pth"}}
    (mine,) = customise_networks(("untrained:mine@layer1",), defined).values()
    assert mine == Network(model="untrained:timm:resnet18", layers=("layer1",))
    for name in ("untrained:pixels", "untrained:gabor", "untrained:untrained:resnet50"):
        with pytest.raises(ObjdimsError, match="a model is"):
            resolve_network(name)
    with pytest.raises(ObjdimsError, match="nearest: resnet50"):
        resolve_network("untrained:resnet5")
    with pytest.raises(ObjdimsError, match="takes no checkpoint"):
        Network.parse({"model": "untrained:resnet18", "checkpoint": "mine.pth"}, "network")


def test_a_recipe_rebuilds_untrained_weights_and_no_other_draw_is_moved(paths):
    before = torch.get_rng_state()
    (features,) = extract("untrained:timm:test_resnet")
    recipe = features.recipe
    assert torch.equal(before, torch.get_rng_state())
    assert (recipe.model, recipe.seed) == ("untrained:timm:test_resnet.r160_in1k", 0)
    torch.rand(1), torch.set_num_threads(2)
    same, other = (load_model(Network(model=recipe.model, seed=n, as_named=True)) for n in (0, 1))
    torch.set_num_threads(1)
    assert same.weights_sha256() == recipe.weights_sha256 != other.weights_sha256()


@pytest.mark.parametrize(
    "spec", ["resnet18", "mobilenetv2", "timm:convnext_atto", "timm:resnetv2_18"]
)
def test_every_untrained_block_does_something(paths, spec):
    blocks = [block.values for block in extract(f"untrained:{spec}@blocks")]
    for previous, block in zip([np.empty(0), *blocks], blocks, strict=False):
        assert 1e-3 < block.std(0).mean() < 1e2
        if previous.shape == block.shape:
            assert np.linalg.norm(block - previous) > 0.01 * np.linalg.norm(block)


@pytest.mark.parametrize(
    ("library", "name", "count", "last"),
    [
        ("timm", "resnet50", 16, "layer4.2"),
        ("timm", "vit_base_patch16_224", 12, "blocks.11"),
        ("timm", "convnext_tiny", 18, "stages.3.blocks.2"),
        ("timm", "mobilenetv2_100", 17, "blocks.6.0"),
        ("timm", "swin_tiny_patch4_window7_224", 12, "layers.3.blocks.1"),
        ("timm", "inception_v3", 11, "Mixed_7c"),
        ("timm", "vgg16", 15, "pre_logits.act2"),
        ("torchvision", "alexnet", 7, "classifier.5"),
        ("torchvision", "efficientnet_b0", 16, "features.7.0"),
        ("torchvision", "densenet121", 4, "features.denseblock4"),
        ("torchvision", "vit_b_16", 12, "encoder.layers.encoder_layer_11"),
        ("open_clip", "ViT-B-16", 12, "transformer.resblocks.11"),
        ("open_clip", "RN50", 16, "layer4.2"),
    ],
)
def test_blocks_are_found(library, name, count, last):
    with torch.device("meta"):
        if library == "open_clip":
            module = open_clip.create_model(name, device="meta").visual
        else:
            module = (timm.create_model if library == "timm" else torchvision.models.get_model)(
                name
            )
    blocks = find_blocks(module, [name for name, _ in module.named_modules()])
    assert (len(blocks), blocks[-1]) == (count, last)


@torch.no_grad()
def test_blocks_are_read_through_folded_and_packed_convolutions(paths):
    model, expected = seeded(lambda: timm.create_model("mobilenetv2_050")), []
    for block in (block for stage in model.blocks for block in stage):
        block.register_forward_hook(lambda _, __, output: expected.append(output.mean((2, 3))))
    model(batch(paths, timm_transform(model)))
    spec = "timm:mobilenetv2_050@pooled,blocks,blocks.0.0"
    *blocks, pooled = extract(spec, checkpoint="weights.safetensors")
    assert pooled.layer == "pooled"
    for block, values in zip(blocks, expected, strict=True):
        np.testing.assert_allclose(block.values, values, atol=1e-4 * values.abs().max())
    assert "block 17" in objdims("networks", "untrained:timm:mobilenetv2_050")


RESIZED = transforms.Compose([transforms.Resize((40, 56)), transforms.ToTensor()])


def own(module, paths, transform=RESIZED, layers=("pooled",), pooling="auto"):
    return extract_module("mine", module, transform, paths, layers, pooling, "cpu")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_own_module_is_read_and_left_as_it_was(paths, dtype):
    module = seeded(lambda: timm.create_model("test_resnet", drop_rate=0.5))
    reference, inputs = copy.deepcopy(module), batch(paths, RESIZED)
    module.to(dtype).train().layer2.eval().requires_grad_(False)
    module.steps = nn.Buffer(torch.zeros(()))
    module.register_forward_pre_hook(lambda module, _: setattr(module, "steps", module.steps + 1))

    def state():
        parts = [(part.training, len(part._forward_hooks)) for part in module.modules()]
        tensors = module.state_dict(keep_vars=True).values()
        return parts, [(id(t), t.dtype, t.requires_grad, t.stride(), t.tolist()) for t in tensors]

    before = state()
    *blocks, (recipe, values) = own(module, paths, layers=["blocks", "pooled"])
    with pytest.raises(ObjdimsError, match=r"nearest: layer1.* Its layers are conv1"):
        own(module, paths, layers=["layr1"])
    assert state() == before
    assert_same(SimpleNamespace(values=values), reference(inputs))
    last = reference.forward_features(inputs).mean((2, 3))
    assert len(blocks) == 4 and blocks[-1][0].layer == "layer4.0"
    assert_same(SimpleNamespace(values=blocks[-1][1]), last)
    assert (recipe.model, recipe.preprocessing) == ("module:mine", None)
    assert own(module, paths[:1])[0][0] == recipe
    inverted = own(module, paths[:1], lambda image: 1 - RESIZED(image))[0][0]
    with pytest.raises(ObjdimsError, match="the transform is"):
        recipe.require_compatible(inverted, "They")


@torch.no_grad()
def test_an_own_module_may_give_maps_or_tokens(paths):
    def grey(image):
        return RESIZED(image.convert("L"))

    convolution = nn.Conv2d(1, 38, 3)  # As many channels as rows.
    ((recipe, values),) = own(convolution, paths, grey)
    np.testing.assert_allclose(values, convolution(batch(paths, grey)).mean((2, 3)), atol=1e-5)
    assert recipe.pooling == "mean"
    vit = timm.create_model("test_vit", num_classes=0).eval()
    (norm, token), (_, output) = own(vit, paths, timm_transform(vit), ["norm", "pooled"])
    assert norm.pooling == "cls" and np.array_equal(token, output)


class Giving(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def then(*steps):
    return transforms.Compose([RESIZED, *steps])


@pytest.mark.parametrize(
    ("module", "transform", "message"),
    [
        (len, RESIZED, "not a torch.nn.Module"),
        (nn.Flatten(), None, "is a NoneType"),
        (nn.Flatten(), np.asarray, "returns a ndarray, not a tensor"),
        (nn.Flatten(), transforms.ToTensor(), "1.png the size .* Resize or crop"),
        (nn.Flatten(), transforms.Normalize(0, 1), "failed on a test picture"),
        (nn.Flatten(), then(transforms.RandomCrop(30)), "is random"),
        (nn.Flatten(), then(transforms.RandomHorizontalFlip(1e-6)), "is random"),
        (nn.Flatten(), then(lambda x: x + random.SystemRandom().random()), "is random"),
        (nn.Conv2d(1, 2, 3), RESIZED, r"failed on what its transform gives.*\(3, 40, 56\)"),
        (nn.LazyConv2d(2, 3), RESIZED, "has no weights yet"),
        (Giving(torch.log), then(torch.zeros_like), "not finite for images/0.png"),
        (Giving(torch.sum), RESIZED, "a row for each image"),
        (Giving(nn.functional.dropout), RESIZED, "different outputs"),
    ],
)
def test_mistakes_with_an_own_module_are_explained(paths, module, transform, message):
    with pytest.raises(ObjdimsError, match=message):
        own(module, paths, transform)
