"""Every study key and setting survives `objdims init`. The keys come from the pydantic fields."""

import types
import typing
from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel, ValidationError

from objdims import api
from objdims.config.files import Params
from objdims.config.networks import Network
from objdims.config.settings import Settings
from objdims.config.study import Study
from objdims.core.errors import ObjdimsError
from objdims.core.names import slug
from objdims.project import init
from support import write_features, write_images

SEED_COUNT = 12
STRINGS = ["", "no", "1e-3", "null", "two words", "a: b # c", "ü"]
# Values for the keys whose type alone does not say what is valid.
EXAMPLES = {
    "name": ["study", "plain", "Two words"],
    "set_name": ["train"],
    "networks": [["mine", "pixels"], ["pixels", "mine"]],
    "combine": [["mine+pixels"]],
    "partial": [["pixels"]],
    "axes": [["target", "observation"]],
    "times": [[0, 0.5]],
    "scale": [[0, 7], [-3, 0]],
    "device": ["cpu", "cuda:0"],
    "model": ["timm:test_resnet"],
    "prompts": [["NAME", "a NAME"]],
}
REQUIRED_KEYS = ("images", "networks", "definitions", "ratings", "responses", "conditions")


@pytest.fixture(autouse=True)
def skip_input_checks_git_and_dvc(monkeypatch):
    monkeypatch.setattr(init, "check_study", lambda *_: None)
    monkeypatch.setattr(init, "call", lambda *_, **__: None)


def write_input(key, random):
    """Write an input with unique content, and return its path."""
    identifier = int(random.integers(10**9))
    if key == "images":
        return write_images(f"images-{identifier}", ["a/1.png"], identifier)
    if key == "features":
        return write_features(f"features-{identifier}", ["a/1.png"], [[identifier]])
    path = Path(f"{key}-{identifier}.csv")
    path.write_text(str(identifier))
    return path


def choose_item(items, random):
    return items[random.integers(len(items))]


def draw_value(key, annotation, random):
    """Return a random value of the type `annotation`. Falsy values are frequent."""
    if key in EXAMPLES:
        return choose_item(EXAMPLES[key], random)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return choose_item(arguments, random)
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        return draw_value(key, arguments[0], random)
    if origin is tuple:
        return [draw_value(key, arguments[0], random) for _ in range(random.integers(3))]
    if origin is dict:
        names = {"definitions": ["mine", "unused"], "test_sets": ["new"]}.get(key, ["D1"])
        return {name: draw_value(key, arguments[1], random) for name in names}
    if annotation is Path:
        return write_input(key, random)
    if issubclass(annotation, BaseModel):
        required_keys = [key for key in ("model", "images") if key in annotation.model_fields]
        return draw_fields(annotation, required_keys, random)
    values = {bool: [False, True], int: [0, 2, 30], float: [0.0, 1e-4, 2.5], str: STRINGS}
    return choose_item(values[annotation], random)


def is_valid(model, fields):
    try:
        model.model_validate(fields)
    except (ValidationError, ObjdimsError):
        return False
    return True


def draw_fields(model, required_keys, random):
    """Return valid fields of `model`: `required_keys`, and each other key whose draw fits them."""

    def draw_field(key):
        return {key: draw_value(key, model.model_fields[key].annotation, random)}

    fields = {}
    while not is_valid(model, fields):
        fields = {name: value for key in required_keys for name, value in draw_field(key).items()}
    for key in model.model_fields:
        candidate = fields | draw_field(key)
        if is_valid(model, candidate):
            fields = candidate
    return fields


def read_contents(value, root):
    """Return `value` with each path replaced by the content that it has below `root`."""
    if isinstance(value, dict):
        return {key: read_contents(item, root) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(read_contents(item, root) for item in value)
    if isinstance(value, Path):
        path = root / value
        paths = sorted(path.rglob("*.*")) if path.is_dir() else [path]
        return [(file.suffix, file.read_bytes()) for file in paths]
    return value


def run_init(directory, study, settings):
    """Return the study and the settings that the new repository's stages read."""
    init.init_repository(directory, study, settings)
    params = Params.read(directory / "params.yaml")
    (key,) = params.declared
    (copied_study,) = params.studies(key).values()
    return copied_study, params.settings


def describe_study(study, root):
    """`init` writes presets out, so each network's definition is resolved before comparing."""
    networks = {name: study.network(name).model_dump() for name in (*study.networks, "unused")}
    fields = study.model_dump() | {"definitions": networks}
    for name, test_set in fields["test_sets"].items():
        # A test set's networks and features count only where the study has those networks.
        test_set |= {"networks": study.networks_of(name), "features": study.ready_made(name)}
    return read_contents(fields, root)


def list_changed_keys(block):
    fields = type(block).model_fields.items()
    defaults = {key: field.get_default(call_default_factory=True) for key, field in fields}
    return {key for key, default in defaults.items() if getattr(block, key) != default}


def test_every_study_key_and_setting_survives_init():
    changed_keys = {Study: set(), Settings: set(), Network: set()}
    for seed in range(SEED_COUNT):
        random = np.random.default_rng(seed)
        dimension_key = choose_item(["ratings", "ratings", "similarity"], random)
        required_keys = [dimension_key if key == "ratings" else key for key in REQUIRED_KEYS]
        study = Study.model_validate(draw_fields(Study, required_keys, random))
        settings = Settings.model_validate(draw_fields(Settings, [], random))
        directory = Path(f"repository-{seed}")
        copied_study, copied_settings = run_init(directory, study, settings)
        assert copied_settings == settings, seed
        assert describe_study(copied_study, directory) == describe_study(study, Path()), seed
        for block in (study, settings, *study.definitions.values()):
            changed_keys[type(block)] |= list_changed_keys(block)
    # A key that no draw changed was not tested. It needs an entry in EXAMPLES.
    for model, keys in changed_keys.items():
        assert keys == set(model.model_fields)


def test_false_and_empty_values_survive_init():
    options = {"reweight": False, "encode": False, "explain": False, "training": []}
    options |= {"stop_early": False, "n_permutations": 0, "k_grid": []}
    images = write_images("images", ["a/1.png"])
    configured = api.configure(images=images, networks="pixels", **options)
    study, settings = run_init(Path("lab"), *configured)
    actual = study.model_dump(mode="json") | settings.model_dump(mode="json")
    assert {key: actual[key] for key in options} == options
    assert study.name == "lab"


def test_labels_follow_a_network_that_init_renames():
    network = "timm:test_resnet"
    configured = api.configure(
        images=write_images("images", ["a/1.png"]),
        networks=[network],
        labels={network: "ResNet", "a + b": "Sum"},
        descriptions={network: "a small network"},
    )
    study, _ = run_init(Path("lab"), *configured)
    assert study.networks == (slug(network),)
    assert study.labels == {slug(network): "ResNet", "a + b": "Sum"}
    assert study.descriptions == {slug(network): "a small network"}


def test_a_feature_pattern_keeps_the_order_of_networks():
    write_features("stored/first", ["a/1.png"], [[1.0]])
    names = {"names": {"model": "text:transformers:bert-base-uncased"}}
    configured = api.configure(
        features="stored/{network}", networks=["first", "names"], definitions=names
    )
    study, _ = run_init(Path("lab"), *configured)
    assert study.all_networks == ("first", "names")
    assert np.load("lab" / study.ready_made("main")["first"] / "features.npy") == 1


def test_volumes_keep_the_directories_that_name_their_subject_and_run():
    relative_paths = [f"sub-01/run{run}/beta_{index}.nii" for run in (1, 2) for index in (1, 2)]
    paths = [Path("glm", name) for name in relative_paths]
    for path in (*paths, Path("trials.csv"), Path("model.csv")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))
    configured = api.configure(responses=paths, conditions="trials.csv", model_rdms="model.csv")
    study, _ = run_init(Path("lab"), *configured)
    assert study.responses == tuple(init.INPUTS / "main/responses" / own for own in relative_paths)
    assert [("lab" / path).read_text() for path in study.responses] == list(map(str, paths))
