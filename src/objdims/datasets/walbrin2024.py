"""The files that Walbrin et al. published, as an ordinary study's inputs."""

import re
import shutil
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from objdims.config.networks import PRESETS
from objdims.core.layout import infer_objects
from objdims.core.recipe import IMAGENET, Recipe
from objdims.core.stimuli import Stimuli
from objdims.datasets.fetch import fetch
from objdims.io.features import NAMES, RECIPE, VALUES
from objdims.io.files import replacing, write_record, write_text
from objdims.io.grid import read_names
from objdims.io.manifest import MANIFEST, write_manifest

RAW, OUT = Path("data/raw/walbrin2024"), Path("data/walbrin2024")
SETS = ("tools800", "things630", "unseen200")
# The 20 unseen objects were published in Portuguese only. These translations are model-labelled.
_IN_ENGLISH = {
    "bisturi": "scalpel", "cadeado": "padlock", "caneca": "mug", "caneta": "pen",
    "cesto": "basket", "compasso": "drawing compass", "espada": "sword",
    "espanador": "feather duster", "ferro_de_engomar": "clothes iron", "fita_cola": "adhesive tape",
    "frigideira": "frying pan", "lixa": "sandpaper", "machado": "axe", "mata_moscas": "fly swatter",
    "motosserra": "chainsaw", "palhinha": "drinking straw", "pente": "comb",
    "piacaba": "toilet brush", "regador": "watering can", "vaso": "flower pot",
}  # fmt: skip


def _sheet(name: str) -> pd.DataFrame:
    """Objects by dimensions in the paper's order, V_DL_1 being its V1. Numbers stay as written."""
    sheet = pd.read_csv(RAW / name, index_col=0, dtype=str)
    sheet.columns = sheet.columns.str.replace("_DL_", "")
    return sheet[sorted(sheet.columns, key=lambda title: "VMF".index(title[0]))]


def published_stimuli(set_name: str) -> Stimuli:
    """The authors' list of files, with objects in English where their sheet has it."""
    images = read_names(RAW / f"{set_name}.txt")
    labels = _sheet("proxy.csv" if set_name == "unseen200" else "dimensions.csv").index
    if set_name == "tools800":
        english = dict(label.split("|") for label in labels)
        return Stimuli.arrange(images, [english[name] for name in infer_objects(images, english)])
    # Class_NNN is the row of the sheet, and the next number the exemplar. The words after them
    # often differ from the sheet's.
    numbers = [re.findall(r"\d+", image)[:2] for image in images]
    objects = [labels[int(row) - 1].rpartition("|")[2] for row, _ in numbers]
    return Stimuli.arrange(images, objects, [exemplar for _, exemplar in numbers])


def _recipe(network: str) -> Recipe | None:
    """The images were probably preprocessed the ImageNet way. EcoSet's networks have no preset."""
    if preset := PRESETS.get(network):
        return Recipe(preset.model, None, preset.layers[0], "none", IMAGENET, assumed=True)
    return None


def provide(networks: Collection[str]) -> None:
    fetch("walbrin2024", RAW)
    for network in networks:
        fetch(network, RAW / network)
    with replacing(OUT) as out:
        for name in ("dimensions.csv", "proxy.csv"):
            sheet = _sheet(name).rename(index=lambda label: label.rpartition("|")[2])
            write_text(out / name, sheet.to_csv(index_label="object", lineterminator="\n"))
        labels = pd.Series(_IN_ENGLISH, name="label")
        write_text(out / "objects.csv", labels.to_csv(index_label="object", lineterminator="\n"))
        for network in networks:
            for set_name in SETS:
                source = RAW / network / f"{set_name}.npy"
                folder = out / "features" / set_name / network
                if source.exists():
                    write_manifest(folder / MANIFEST, published_stimuli(set_name))
                    shutil.copyfile(source, folder / VALUES)
                    shutil.copyfile(RAW / f"{set_name}.txt", folder / NAMES)
                    if recipe := _recipe(network):
                        write_record(folder / RECIPE, "recipe", recipe.to_dict())
