"""The report's terms, each explained where a reader first meets it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from objdims.analyses.material import Material
from objdims.config.networks import DESCRIPTIONS, UNTRAINED
from objdims.core.errors import in_words
from objdims.core.kinds import COMBINATION, TEXT

# Each term, the words that call for it, and its meaning. A meaning stands by itself.
_TERMS = (
    (
        "Network",
        "networks?",
        "A program that turns an image into many numbers, its activations, which are compared here "
        "with what people or brains do",
    ),
    ("Dimension", "dimensions?", "A property that gives each object one number, such as its size"),
    ("Held out", "held.out", "Set aside while the prediction was fitted, and then used to test it"),
    (
        "R²",
        "R²",
        "The share of the variance that is predicted. It is 1 if predictions are perfect, 0 if "
        "they are as good as the average, and negative if they are worse",
    ),
    ("95% interval", "95% (interval|from)", "How far the score might move with other data"),
    (
        "Chance",
        "chance",
        "What the same analysis gives when the data are shuffled, so that there is nothing to find",
    ),
    (
        "Corrected p",
        "corrected p|p, corrected|p is corrected",
        "The probability of so strong a result by luck, in any of the tests that were made "
        "together. At most .05 counts as significant",
    ),
    (
        "p over subjects",
        "p over subjects",
        "The same probability for other people instead of other stimuli. It is small only if "
        "the subjects agree",
    ),
    (
        "Read-out",
        "read-outs?",
        "A linear regression from a network's activations to the values that it should predict",
    ),
    ("Ridge", "ridge", "A regression on all activations, with a penalty that keeps weights small"),
    (
        "Fold, draw",
        "folds?",
        "The data are dealt into parts, the folds, and each is predicted from the others. One "
        "such dealing is a draw",
    ),
    ("Unit", "units?", "One of the numbers that a network computes for an image, like a neuron"),
    ("Layer", "layers?", "One stage of a network. Late ones are furthest from the pixels"),
    ("Block", "blocks?", "One of the repeated stages that a deep network is built of"),
    ("Exemplar", "exemplars?", "One picture of an object. Ten different hammers are ten exemplars"),
    ("Exemplar set", "exemplar sets?", "One picture of every object"),
    ("Test set", "test sets?", "Further images that are predicted, and never fitted to"),
    (
        "Component",
        "components?",
        "A principal component: one of the main directions in which a network's activations vary",
    ),
    ("k", "(?-i:k)", "How many principal components of a network a prediction may use"),
    ("SE", "(?-i:SE)", "Standard error: the typical error of an estimate"),
    ("SD", "(?-i:SD)", "Standard deviation: the typical distance of values from their mean"),
    (
        "Error of one prediction",
        "error of one prediction",
        "In the ratings' own scale. Nine in ten predictions for new images should be off by less, "
        "and the next column says how many were. It is not the uncertainty of the score",
    ),
    ("Family", "famil(y|ies)", "Rated properties that belong together, and are averaged"),
    ("Influential", "influential", "The objects whose removal lowers the score most"),
    ("Covariates", "covariates", "Other numbers about each object that might explain the data"),
    (
        "Unique, shared, joint",
        "unique",
        "Of two sources: what only one predicts, what either predicts, and what both do together",
    ),
    (
        "RDM",
        "RDMs?",
        "A representational dissimilarity matrix: for each pair of stimuli, how different they "
        "are to a brain region, a person or a network",
    ),
    ("Model RDM", "model RDMs?", "A hypothesis about how different each pair of stimuli should be"),
    ("r", "(?-i:r)", "A correlation, from -1 to 1. Spearman's and Kendall's tau-a compare ranks"),
    (
        "Noise ceiling",
        "ceilings?",
        "The score that a perfect model would reach, given how much subjects, raters or repeats "
        "disagree. Where it is a range, the truth lies between its ends",
    ),
    ("Crossnobis", "crossnobis", "A distance between two responses in which noise cancels out"),
    ("Condition", "conditions?", "One stimulus of the experiment: an image, or an object"),
    ("Partial", "partial", "Computed after another explanation was taken out of both sides"),
    ("Reweighted", "reweighted", "With a fitted weight for each of a network's activations"),
    ("Target", "targets?", "One voxel, neuron or sensor"),
    ("Reliable", "reliable", "Responding alike enough across repeats to be predictable"),
    (
        "Window",
        "windows?",
        "The patch of the image from which a response is best predicted: its receptive field",
    ),
    (
        "Searchlight",
        "searchlight|spheres?",
        "The same analysis for a small sphere around each voxel",
    ),
    (
        "Identification",
        "identifi(cation|es)",
        "How often a picture's most similar one, among other pictures of all objects, shows the "
        "same object",
    ),
    (
        "Training level",
        "training level",
        "How far a network was trained on these objects: not at all (frozen), only a classifier "
        "on top (head), or throughout (full)",
    ),
    (
        "Validation accuracy",
        "validation accuracy",
        "How often the trained network names an image correctly that it was not trained on",
    ),
    ("MDS", "MDS", "Multidimensional scaling, which places similar things near each other"),
    ("Decile", "deciles?", "A tenth of the objects, in the order of their ratings"),
)


@dataclass(frozen=True)
class Term:
    name: str
    meaning: str
    pattern: re.Pattern[str]


def _about_network(material: Material, name: str) -> str:
    recipe, kind = material.provenance["networks"][name][0]["recipe"], material.kind(name)
    if kind == COMBINATION:
        return f"one prediction from {in_words(name.split('+'))} together"
    if kind == TEXT:
        return "a language model that reads each object's name or text, and sees no image"
    if recipe and recipe["model"].startswith(UNTRAINED):
        return "a network with random weights, which has learned nothing"
    if material.has_own_weights(name):
        return "a network whose weights came from the study's own file"
    return DESCRIPTIONS.get(recipe["model"], "") if recipe else ""


def _names(material: Material) -> Iterator[tuple[str, str]]:
    """The dimensions have a list of their own."""
    known = {name: _about_network(material, name) for name in material.provenance["networks"]}
    listed = set(material.tables.get("dimensions", {}).get("dimension", ())) - set(known)
    for name, meaning in {**known, **material.descriptions}.items():
        if meaning and name not in listed:
            is_plain = meaning.split()[0].islower()  # fMRI stays as it is.
            yield name, (meaning[0].upper() if is_plain else meaning[0]) + meaning[1:].rstrip(".")


class Glossary:
    """The terms that a reader has not met yet."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self._unmet = list(terms)

    @classmethod
    def of(cls, material: Material | None = None) -> "Glossary":
        own = (
            [(n, f"(?-i:{re.escape(n)})", text) for n, text in _names(material)] if material else []
        )
        return cls(
            Term(name, meaning, re.compile(rf"(?<![\w+-])(?:{words})(?![\w+-])", re.IGNORECASE))
            for name, words, meaning in (*own, *_TERMS)
        )

    def aside(self) -> "Glossary":
        """For a folded part. A reader may skip it, and so meets its terms again."""
        return Glossary(self._unmet)

    def meet(self, texts: Iterable[str]) -> list[Term]:
        """The new terms of these texts, in the order in which they appear."""
        text = "\n".join(texts)
        starts = {own: hit.start() for own in self._unmet if (hit := own.pattern.search(text))}
        self._unmet = [own for own in self._unmet if own not in starts]
        return sorted(starts, key=starts.__getitem__)
