"""The layer pooled of a Hugging Face model is what its own classifier reads."""

import pytest
import torch

from objdims import ObjdimsError, api
from objdims.config.networks import Network
from objdims.io.features import read_network
from objdims.networks.loading import load_model
from support import write_images

transformers = pytest.importorskip("transformers")

TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 64}
CONFIGS = {
    "cvt": {"embed_dim": [8, 12, 48], "num_heads": [1, 1, 2], "depth": [1, 2, 3]},
    "data2vec-vision": TINY,
    "poolformer": {"hidden_sizes": [8, 8, 16, 24], "depths": [1, 1, 1, 1]},
    "swiftformer": {"embed_dims": [8, 8, 16, 24], "depths": [1, 1, 1, 1]},
    "dinov2": TINY,
    "siglip": {"vision_config": TINY, "text_config": {"hidden_size": 16, "num_attention_heads": 2}},
    "vit": TINY,
}


def save_model(kind, auto_class=transformers.AutoModelForImageClassification):
    """Save a model whose norms are far from the identity, and return it."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **CONFIGS[kind])
    model = auto_class.from_config(config).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            parameter.uniform_(0.5, 1.5)
    model.save_pretrained("model")
    transformers.ViTImageProcessor(size={"height": 64, "width": 64}).save_pretrained("model")
    return model


def extract_features(spec):
    images = write_images("images", ["a.png", "b.png", "c.png"])
    (directory,) = api.extract(images, spec, out="out", device="cpu", fit="crop").values()
    return read_network(directory)[-1]


@pytest.mark.parametrize("kind", CONFIGS)
def test_pooled_is_the_input_of_the_classifier(kind):
    model = save_model(kind)
    actual = extract_features("transformers:model")
    inputs = []
    classifier = model.head if kind == "swiftformer" else model.classifier
    classifier.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    processor = transformers.AutoImageProcessor.from_pretrained("model", backend="pil")
    model(**processor([f"images/{name}" for name in actual.images], return_tensors="pt"))
    torch.testing.assert_close(torch.tensor(actual.values), inputs[0], atol=1e-4, rtol=1e-4)
    untrained = extract_features("untrained:transformers:model")
    assert untrained.values.shape == actual.values.shape


@pytest.mark.parametrize("kind", ["cvt", "data2vec-vision", "poolformer"])
def test_pooled_is_refused_if_the_file_lacks_the_norm_before_the_classifier(kind):
    save_model(kind, transformers.AutoModel)
    with pytest.raises(ObjdimsError, match=r"input of its classifier, and the weights lack .*norm"):
        extract_features("transformers:model")
    assert extract_features("transformers:model@blocks").values.std(0).all()


@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_a_bare_model_gives_its_class_token(kind):
    model = save_model(kind, transformers.AutoModel)
    images = torch.rand(2, 3, 64, 64)
    actual = load_model(Network(model="transformers:model")).pooled(images)
    torch.testing.assert_close(actual, model(images).last_hidden_state[:, 0])


def test_the_weights_hash_covers_the_last_norm_and_is_repeatable():
    model = save_model("poolformer")
    network = Network(model="transformers:model")
    original_hash = load_model(network).weights_sha256()
    assert load_model(network).weights_sha256() == original_hash
    model.norm.bias += 1
    model.save_pretrained("model")
    assert load_model(network).weights_sha256() != original_hash
