"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from objdims.core.sheets import SHEET_SUFFIXES

PATH = click.Path(path_type=Path)


def _together[Command](*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


class _SheetsOption(click.Option):
    """Takes all the sheets that follow it, but leaves a study file or a folder to the command."""

    suffixes: tuple[str, ...] = SHEET_SUFFIXES

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        super().add_to_parser(parser, ctx)
        parse, (flag,) = parser.parse_args, self.opts

        def with_flag_repeated(args: list[str]) -> Any:
            spread: list[str] = []
            for word in args:
                follows = spread[-2:-1] == [flag] or "".join(spread[-1:]).startswith(f"{flag}=")
                is_sheet = word.lower().endswith(self.suffixes) and not word.startswith("-")
                spread += [flag, word] if follows and is_sheet else [word]
            return parse(spread)

        parser.parse_args = with_flag_repeated


class _MatricesOption(_SheetsOption):
    suffixes = (*SHEET_SUFFIXES, ".npy", ".npz", ".mat", ".h5", ".hdf5", ".nii", ".nii.gz")


def _families(_context: Any, _option: Any, given: tuple[str, ...]) -> dict[str, str] | None:
    if odd := [own for own in given if "=" not in own]:
        raise click.BadParameter(f"write NAME=A,B, as in vision=V*, and not {odd[0]}.")
    families: dict[str, str] = {}
    for name, _, members in (own.partition("=") for own in given):
        families[name.strip()] = f"{families.get(name.strip(), '')},{members}"
    return families or None


def _words(_context: Any, _option: Any, given: tuple[str, ...]) -> dict[str, str] | None:
    if odd := [own for own in given if "=" not in own[1:]]:
        raise click.BadParameter(f"write NAME=TEXT, as in 'V1=Metal or not', and not {odd[0]}.")
    pairs = ((own[0], *own[1:].split("=", 1)) for own in given)  # A name may begin with one.
    texts: dict[str, str] = {}
    for first, rest, text in pairs:
        name = (first + rest).strip()
        if texts.setdefault(name, text) != text:
            raise click.BadParameter(f"{name} is given both '{texts[name]}' and '{text}'.")
    return texts or None


def _option(flags: str, text: str, kind: Any = None, **more: Any) -> Callable[[Any], Any]:
    """`flags` may go on with the name of its key."""
    return click.option(*flags.split(), type=kind, help=text, **more)


def _repeated(flags: str, text: str, kind: Any = None, **more: Any) -> Callable[[Any], Any]:
    return _option(flags, f"{text} Repeatable.", kind, multiple=True, **more)


def _listed(flags: str, metavar: str, text: str) -> Callable[[Any], Any]:
    """Its values are separated by commas, or the option is repeated."""
    return _repeated(flags, text, metavar=metavar, callback=lambda _, __, v: ",".join(v) or None)


_SPECS = (
    "A preset, timm:NAME, open_clip:NAME/TAG, torchvision:NAME/WEIGHTS, transformers:NAME, "
    "untrained:SPEC, text:SPEC, pixels, gabor, silhouette or colour."
)
_OBJECTS = "A sheet with the column object, and any of label, text and group."
_RATERS = "The column that names the raters; 'P*' for a column each; file for a file each."
_ARRAYS: dict[str, Any] = {"cls": _MatricesOption, "metavar": "FILE..."}
checkpoint_option = _option("--checkpoint", "Local weights instead of a download.", PATH)
objects_option = _option("--objects", _OBJECTS, PATH)
match_option = _listed("--match", "A,B", "The dimensions on which the sets are to be alike.")
_WORDS: dict[str, Any] = {"metavar": "NAME=TEXT", "callback": _words}
word_options = _together(
    _repeated("--label labels", "How to show a network, dimension or region.", **_WORDS),
    _repeated("--describe descriptions", "What one of those means, for readers.", **_WORDS),
)
device_option = _option("--device", "auto, cpu, cuda, cuda:N or mps.")
device_options = _together(
    device_option,
    _option("--precision", "auto, float32, float16 or bfloat16."),
)
network_options = _together(
    _repeated(
        "--network networks", f"{_SPECS} SPEC@one,two or SPEC@blocks picks layers.", metavar="SPEC"
    ),
    _repeated("--layer layers", "A layer of every network."),
    _option("--pooling", "auto, cls, mean or flatten."),
    _option("--recipe", "Preprocessing: model (its own) or imagenet."),
    _option("--fit", "Images that are not square: pad (the default), crop or stretch."),
    _option(
        "--windows/--no-windows",
        "Keep each layer's places for receptive fields (the default with --responses).",
        default=None,
    ),
    checkpoint_option,
    device_options,
    _option("--scheduler", "Spread the work over a Dask cluster.", metavar="ADDRESS"),
)
recording_options = _together(
    _repeated("--responses", "Observations x targets, or NIfTI.", PATH, **_ARRAYS),
    _repeated(
        "--conditions", "A row for each observation.", PATH, cls=_SheetsOption, metavar="FILE..."
    ),
    _repeated("--mask", "A binary or labelled NIfTI mask.", PATH, **_ARRAYS),
    _option("--condition-column", "The column that says what was shown.", metavar="NAME"),
    _option("--run-column", "The column that numbers the runs.", metavar="NAME"),
    _option("--responses-variable", "The variable that holds the responses.", metavar="NAME"),
    _listed("--targets", "A,B", "The columns of a sheet that are responses. A * is any text."),
    _option("--axes", "Their axes in order: observation, target, time, repeat.", metavar="A,B"),
    _option("--times", "The first bin's time, and the step.", metavar="FIRST,STEP"),
    _option("--distance", "Between responses: crossnobis, correlation, euclidean or none."),
    _option("--noise", "Noise normalisation: none, diagonal or shrinkage."),
    _option("--searchlight", "The radius of spheres of voxels.", float, metavar="MM"),
)
study_options = _together(
    click.argument("study", required=False, type=PATH),
    _option("--images", "A folder, a zip or a manifest.", PATH),
    _repeated("--features", "A feature folder.", PATH),
    network_options,
    _repeated("--ratings", "Sheets, merged by object.", PATH, cls=_SheetsOption, metavar="FILE..."),
    _listed("--dimensions", "A,B", "Use only these. A * stands for any text."),
    _listed("--missing", "CODE", "Codes for no answer, such as 999,-1; or none."),
    _option("--scale", "The rating scale's ends, which limit predictions.", metavar="LOW,HIGH"),
    _option("--object-column", "The column that names the objects.", metavar="NAME"),
    _option("--rater-column", _RATERS, metavar="NAME"),
    _option("--dimension-column", "The column that names dimensions.", metavar="NAME"),
    _option("--value-column", "The column that holds their values.", metavar="NAME"),
    _listed("--worksheet worksheets", "NAME", "A workbook's sheets to read."),
    _listed("--test-phase", "A,B", "The labels of the trials' test phase."),
    _option("--drop-unrated", "Leave out objects with no rating.", is_flag=True, default=None),
    objects_option,
    word_options,
    _option("--explain/--no-explain", "Map what the network looks at (the default).", default=None),
    _repeated("--prompt prompts", "What text networks read ('a photo of a NAME.')."),
    _repeated("--combine", "One read-out on several networks.", metavar="A+B"),
    _repeated(
        "--covariates", "Numbers for each object.", PATH, cls=_SheetsOption, metavar="FILE..."
    ),
    _listed("--covariate-columns", "A,B", "Use only these covariates."),
    _listed("--covariate-missing", "CODE", "Their codes for no value, such as 999; or none."),
    _option("--pairs", "Which networks' variance to partition: auto, all, first or none."),
    _repeated(
        "--family families", "Dimensions to average.", metavar="NAME=A,B", callback=_families
    ),
    _option("--similarity", "RDMs from which to derive dimensions by MDS.", PATH),
    _option("--n-dimensions", "How many dimensions to derive (5).", int),
    _repeated("--rdms", "RDMs of a brain region.", PATH),
    _option("--rdm-order", "The conditions of unlabelled RDMs, one on each line.", PATH),
    _option("--rdm-kind", "similarity or dissimilarity: what the RDMs hold."),
    _repeated("--model-rdms", "Hypotheses.", PATH, cls=_MatricesOption, metavar="FILE..."),
    _option("--model-rdm-kind", "similarity or dissimilarity: what the model RDMs hold."),
    _repeated("--partial", "A model RDM or network to control for; A+B for both.", metavar="NAME"),
    recording_options,
    _option(
        "--encode/--no-encode", "Fit encoding models to responses (the default).", default=None
    ),
    _option("--reweight/--no-reweight", "Reweight units to fit RDMs (the default).", default=None),
    _option("--network-distance", "In networks' RDMs: correlation (default), cosine or euclidean."),
    _option("--z-score-units", "Z-score units before that distance.", is_flag=True, default=None),
    _option("--trials", "Trials of the dimension-learning task.", PATH),
    _repeated("--training", "frozen (the default), head or full."),
    _repeated("--measure measures", "spearman (the default), pearson, tau_a or cosine."),
    _option("--k", "Components that the paper's read-out keeps (10).", int),
    _option("--n-components", "Components that it starts from (100).", int),
    _option("--n-permutations", "Permutations for p-values (5000).", int),
    _option(
        "--stop-early/--no-stop-early",
        "With 500 objects or more, run fewer if the verdicts are clear (the default).",
        default=None,
    ),
    _option("--n-bootstrap", "Bootstrap samples (2000).", int),
    _option("--n-folds", "Folds of cross-validation (10).", int),
    _option("--seed", "Seed of folds, permutations and training (0).", int),
    _option("--name", "The study's name, in the report and in MLflow."),
)
