"""Checkpoints as training scripts save them."""

import argparse
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from objdims import ObjdimsError
from objdims.config.networks import Network
from objdims.networks import checkpoints
from objdims.networks.layers import plan_taps
from objdims.networks.loading import load_model


def create_state(seed, name="test_resnet", **options):
    torch.manual_seed(seed)
    return timm.create_model(name, **options).state_dict()


def add_prefix(prefix, state):
    return {prefix + key: value for key, value in state.items()}


def remove_keys(state, prefix):
    return {key: value for key, value in state.items() if not key.startswith(prefix)}


def load_content(content, model="timm:test_resnet"):
    torch.save(content, "checkpoint.pt")
    return load_model(Network(model=model, checkpoint="checkpoint.pt"))


def assert_has_weights(model, expected):
    actual = model.module.state_dict()
    torch.testing.assert_close({key: actual[key] for key in expected}, expected, rtol=0, atol=0)


METADATA = {
    "epoch": 3,
    "args": argparse.Namespace(rate=0.1, output=Path("runs")),
    "best_accuracy": np.float64(0.9),
    "losses": np.arange(3.0),
    "rng_state": torch.zeros(3),
    "optimizer": {"state": {0: {"exp_avg": torch.zeros(3)}}, "param_groups": [{"lr": 0.1}]},
}


@pytest.mark.parametrize(
    "wrapper", ["model_state_dict", "state_dict", "model", "net", "ema", "teacher", "anything"]
)
def test_weights_load_from_under_any_wrapper(wrapper):
    state = create_state(0)
    assert_has_weights(load_content(METADATA | {wrapper: state}), state)


@pytest.mark.parametrize(
    "prefix", ["module.", "_orig_mod.", "model.", "backbone.", "module._orig_mod.encoder.", "0."]
)
def test_weights_load_from_under_any_prefix(prefix):
    state = create_state(0)
    prefixed = add_prefix(prefix, state) | {"criterion.weight": torch.ones(3)}
    assert_has_weights(load_content({"ema": {"module": prefixed}}), state)
    save_file(prefixed, "weights.safetensors")
    network = Network(model="timm:test_resnet", checkpoint="weights.safetensors")
    assert_has_weights(load_model(network), state)


def test_weights_load_from_a_list_and_from_a_wrapped_submodule():
    module = timm.create_model("test_resnet")
    expected = module.state_dict()
    module.layer2 = torch.nn.DataParallel(module.layer2)
    assert_has_weights(load_content([module.state_dict(), 90]), expected)


def test_moco_gives_its_query_encoder_and_refuses_the_missing_classifier():
    query, key = (remove_keys(create_state(seed), "fc.") for seed in (0, 1))
    projection = {"fc.0.weight": torch.ones(4, 96), "fc.2.weight": torch.ones(2, 4)}
    state = add_prefix("module.encoder_k.", key | projection)
    state |= add_prefix("module.encoder_q.", query | projection) | {"module.queue": torch.ones(2)}
    model = load_content({"state_dict": state})
    assert_has_weights(model, query)
    assert model.weights_sha256() == load_content(query).weights_sha256()
    assert [tap.layer.name for tap in plan_taps(model, ["pooled"], "auto")] == ["pooled"]
    with pytest.raises(ObjdimsError, match="holds no weights for the classifier fc"):
        plan_taps(model, ["fc"], "auto")


@pytest.mark.parametrize(
    ("wrap", "labels"),
    [
        (lambda a, b: {"model": a, "model_ema": b}, r"\['model'\], \['model_ema'\]"),
        (lambda a, b: b | add_prefix("module.", a), r"the top level, module\.\*"),
        (
            lambda a, b: {"net": add_prefix("student.", a) | add_prefix("teacher.", b)},
            r"\['net'\] student\.\*, \['net'\] teacher\.\*",
        ),
    ],
)
def test_two_different_networks_are_refused_with_a_remedy_that_works(wrap, labels):
    first = create_state(0)
    with pytest.raises(ObjdimsError, match=f"2 different sets of weights.*{labels}") as raised:
        load_content(wrap(first, create_state(1)))
    exec(str(raised.value).partition("in Python: ")[2], {"torch": torch})
    network = Network(model="timm:test_resnet", checkpoint="weights.pt")
    assert_has_weights(load_model(network), first)
    assert_has_weights(load_content(wrap(first, first)), first)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: remove_keys(state, "blocks.3.mlp."), r"it lacks blocks\.3\.mlp"),
        (lambda state: remove_keys(state, "head.bias"), r"it lacks head\.bias"),
        (lambda state: state | {"blocks.9.norm1.bias": torch.ones(1)}, r"has no blocks\.9"),
        (lambda state: state | {"reg_token": torch.ones(1, 4, 64)}, "has no reg_token"),
        (lambda state: state | {"norm.bias": torch.ones(7)}, r"norm\.bias has the shape \(7,\)"),
        (lambda state: {"other": torch.ones(1)}, "it lacks cls_token"),
        (lambda state: {}, "holds no named tensors"),
    ],
)
def test_weights_never_load_in_part(change, message):
    state = change(create_state(0, "test_vit"))
    with pytest.raises(ObjdimsError, match=message):
        load_content({"net": add_prefix("backbone.", state)}, "timm:test_vit")


def test_an_unknown_part_is_named(monkeypatch):
    lines = []
    monkeypatch.setattr(checkpoints._log, "warning", lambda text, *args: lines.append(text % args))
    load_content(create_state(0) | {"readout.weight": torch.ones(2), "aux.bias": torch.ones(2)})
    assert lines == ["checkpoint.pt also holds readout, which timm:test_resnet does not use."]


def test_a_convolutional_classifier_may_have_other_classes():
    state = torchvision.models.squeezenet1_1(num_classes=7).state_dict()
    assert_has_weights(load_content(state, "torchvision:squeezenet1_1"), state)
