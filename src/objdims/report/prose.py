"""A study's findings and methods, gathered from its analyses."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from objdims.analyses import all_analyses
from objdims.analyses.analysis import Analysis
from objdims.analyses.material import Material
from objdims.config.networks import BASELINE_NAMES, DESCRIPTIONS
from objdims.core.errors import in_words
from objdims.core.kinds import HYPOTHESIS, IMAGE, OWN_TEXT, TEXT
from objdims.core.rdms import CROSSNOBIS, describe_distance
from objdims.core.recipe import POOLED

NOTHING_FOUND = (
    "Features were extracted, but there are no ratings, RDMs or exemplar sets to analyse."
)
_FITS = {
    "pad": "fitted whole inside that crop, on their border's colour",
    "stretch": "stretched to that crop",
}
_POOLINGS = {
    "cls": "its class token",
    "mean": "averaged over places",
    "flatten": "all places kept",
    "none": "with no further pooling",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _layer(layer: Mapping[str, Any]) -> str:
    recipe, units = layer["recipe"], counted(layer["n_units"], "unit")
    if not recipe:
        return f"{layer['layer']} ({units})"
    if layer["layer"] == POOLED:
        return f"its final pooled features ({units})"
    return f"layer {layer['layer']} ({_POOLINGS[recipe['pooling']]}; {units})"


def _preprocessing(recipe: Mapping[str, Any]) -> str:
    if not (steps := recipe["preprocessing"]):
        return "Images passed through a transform of our own."
    size = " x ".join(map(str, steps["resize"])) + " pixels"
    size += " on the shorter side" * (len(steps["resize"]) == 1)
    is_scaled = any(steps["mean"]) or set(steps["std"]) != {1}
    mean, sd = (", ".join(f"{own:.3g}" for own in steps[key]) for key in ("mean", "std"))
    start = (
        "Its preprocessing is not published. We assume that images"
        if recipe["assumed"]
        else "Images"
    )
    done = [f"resized to {size} ({steps['interpolation']})"]
    done += [f"centre-cropped to {' x '.join(map(str, steps['crop']))}"]
    done += [f"normalised (means {mean}; SDs {sd})"] * is_scaled
    said = f"{start} were {in_words(done)}."
    if not recipe["all_square"] and steps["fit"] in _FITS:
        said += f" Those that were not square were instead {_FITS[steps['fit']]}."
    return said


def _network(material: Material, name: str) -> str:
    layers = material.provenance["networks"][name]
    if not (recipe := layers[0]["recipe"]):
        units = counted(layers[0]["n_units"], "unit")
        held = in_words(list(map(_layer, layers))) if layers[1:] else units
        return f"The features of {name} were given ready-made, with {held}."
    model = recipe["model"]
    about = [f"checkpoint {model}"] * (model not in BASELINE_NAMES)
    if material.has_own_weights(name):
        about = [f"the architecture of {model}, with weights from our own file"]
    about += [f"random weights from seed {recipe['seed']}"] * (recipe["seed"] is not None)
    if about and recipe["weights_sha256"]:
        about.append(f"weights' SHA-256 beginning {recipe['weights_sha256'][:12]}")
    source = f"{name} ({'; '.join(about) or DESCRIPTIONS[model]})"
    if material.kind(name) == TEXT:
        texts = ("its own text" if f["layer"] == OWN_TEXT else f"'{f['layer']}'" for f in layers)
        units = counted(layers[0]["n_units"], "unit")
        return f"The text network {source} gave {units} for each object, from {' or '.join(texts)}."
    read = in_words(list(map(_layer, layers)))
    if model in BASELINE_NAMES:
        read = counted(layers[0]["n_units"], "value")
    return f"From {source} we took {read}, in {recipe['precision']}. {_preprocessing(recipe)}"


def _material(material: Material) -> Iterator[str]:
    study, inputs = material.provenance["study"], material.provenance["inputs"]
    said = []
    if main := inputs["sets"].get(study["set_name"]):
        said.append(f"We used {main['n_images']:,} images of {main['n_objects']:,} objects.")
    for name in material.provenance["networks"]:
        if material.kind(name) in (IMAGE, TEXT):
            said.append(_network(material, name))
    if how := inputs.get("distance"):
        cited = " (Walther et al., 2016)" * (how[0] == CROSSNOBIS)
        sizes = sorted({own["n_conditions"] for own in inputs["regions"].values()})
        between = f" to {' or '.join(map(str, sizes))} conditions" * bool(sizes)
        said.append(f"RDMs of the responses{between} were {describe_distance(*how)}{cited}.")
    if inputs["stress"] is not None:
        said.append(
            f"We derived {counted(study['n_dimensions'], 'dimension')} from the group's mean "
            f"dissimilarities by non-metric MDS (stress-1 = {inputs['stress']:.3f}). All objects, "
            "held-out ones included, helped to define them."
        )
    yield " ".join([*said, *inputs.get("scope", ())])


def _software(provenance: Mapping[str, Any]) -> str:
    versions = [f"{name} {own}" for name, own in provenance.get("versions", {}).items()]
    under = f" ({', '.join(versions)})" * bool(versions)
    seed = provenance["settings"]["seed"]
    return f"Analyses were run with objdims {provenance['objdims']}{under} and seed {seed}."


def _data(material: Material) -> Iterator[str]:
    provenance, tables = material.provenance, material.tables
    if main := provenance["inputs"]["sets"].get(material.main):
        yield f"{main['n_images']:,} images of {main['n_objects']:,} objects"
    if "dimensions" in tables:
        whence = "judgements of similarity" if provenance["study"]["similarity"] else "ratings"
        yield f"{counted(len(tables['dimensions']), 'dimension')} from people's {whence}"
    encoded = tables.get("encoding_summary", {}).get("region", ())
    if regions := list(dict.fromkeys([*provenance["inputs"]["regions"], *encoded])):
        yield f"data from {in_words(regions) if len(regions) < 5 else f'{len(regions)} regions'}"


def scope(material: Material) -> str:
    """What was studied, and what the claims generalise over."""
    kinds = map(material.kind, material.provenance["networks"])
    nouns = Counter("model" if kind == HYPOTHESIS else "network" for kind in kinds)
    tried = in_words([counted(count, noun) for noun, count in nouns.items()])
    data = in_words(list(_data(material)))
    sentence = f"This study has {tried}{f', with {data}' * bool(data)}."
    return " ".join([sentence, *material.provenance["inputs"].get("scope", ())])


def _with_results(material: Material) -> Iterable[Analysis]:
    return all_analyses(material.provenance["analyses"]).values()


def findings(material: Material) -> list[str]:
    said = [said for own in _with_results(material) for said in own.findings(material)]
    return said or [NOTHING_FOUND]


def methods(material: Material) -> list[str]:
    """A paragraph for each analysis."""
    paragraphs = (" ".join(own.methods(material)) for own in _with_results(material))
    return list(filter(None, (*_material(material), *paragraphs, _software(material.provenance))))
