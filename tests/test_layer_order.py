"""The order in which layers are listed changes no result."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from torchvision import transforms

from networks import seeded
from objdims import api
from objdims.core.recipe import Recipe
from objdims.io.features import plan_layers, read_network, write_layer
from objdims.runner.memory import extract_modules
from support import QUICK, object_name, write_images


def list_layer_names(directory):
    return [features.layer for features in read_network(Path(directory))]


def test_extracted_layers_follow_the_forward_pass_and_pooled_is_last():
    seeded(lambda: timm.create_model("test_resnet"))
    images = write_images("images", ["a.png", "b.png"])
    spec = "timm:test_resnet@pooled,fc,layer2,maxpool,bn1,conv1"
    api.extract(images, spec, checkpoint="weights.safetensors", out="out")
    assert list_layer_names("out") == ["conv1", "bn1", "maxpool", "layer2", "fc", "pooled"]


def test_layers_of_a_custom_module_follow_the_forward_pass():
    module = torch.nn.Sequential()
    module.add_module("V1", torch.nn.Conv2d(3, 4, 3))
    module.add_module("IT", torch.nn.Conv2d(4, 4, 3))
    transform = transforms.Compose([transforms.Resize((8, 8)), transforms.ToTensor()])
    images = write_images("images", ["a.png", "b.png"])
    (directory,) = extract_modules({"mine@IT,V1": (module, transform)}, images, Path("out"), {})
    assert list_layer_names(directory) == ["V1", "IT"]


@pytest.mark.parametrize(
    "expected",
    [
        ["layer2", "layer10", "avgpool", "fc"],
        ["features.3", "features.10", "classifier.1", "classifier.4"],
        ["stage1", "stage2", "norm", "pooled"],
        ["a NAME", "the NAME", "text"],
    ],
)
def test_layers_without_recorded_depths_are_ordered_by_name(expected):
    for index, listed in enumerate(permutations(expected)):
        root = Path(f"network{index}")
        for layer, directory in zip(listed, plan_layers(root, listed), strict=True):
            recipe = Recipe("model", None, layer, "none", None)
            write_layer(directory, ["a", "b"], np.eye(2), recipe)
        assert list_layer_names(root) == expected


def test_permuting_the_listed_layers_changes_no_table():
    seeded(lambda: timm.create_model("test_resnet"))
    objects = [object_name(index) for index in range(10)]
    images = write_images("images", [f"{name}/{n}.png" for name in objects for n in range(2)])
    ratings = pd.DataFrame({"size": np.random.default_rng(0).random(10)}, index=objects)
    first, second = (
        api.run(
            images=images,
            networks=f"timm:test_resnet@{layers}",
            checkpoint="weights.safetensors",
            ratings=ratings,
            out=f"out{index}",
            track=False,
            **QUICK,
        ).read_all()
        for index, layers in enumerate(["layer1,pooled", "pooled,layer1"])
    )
    assert set(first["geometry"]["layer"]) == {"pooled"}
    assert first.keys() == second.keys()
    for name in first:
        pd.testing.assert_frame_equal(first[name], second[name], obj=name)
