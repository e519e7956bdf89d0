"""Read every input, join them by name, and gather all problems."""

from pathlib import Path

from objdims.config.study import Study
from objdims.core.errors import Problems
from objdims.core.inputs import Inputs
from objdims.inputs.comparisons import Comparisons
from objdims.inputs.covariates import Covariates
from objdims.inputs.design_summary import DesignSummary
from objdims.inputs.images import ImageSets
from objdims.inputs.kind import Kind
from objdims.inputs.matching import as_training_objects
from objdims.inputs.objects import Objects
from objdims.inputs.ratings import RatingSheets
from objdims.inputs.rdms import RdmFiles
from objdims.inputs.recordings import RecordingFiles
from objdims.inputs.scale import StatedScale
from objdims.inputs.trials import Trials
from objdims.io.files import content_key, file_sha256
from objdims.io.images import list_files
from objdims.io.worksheets import require_stated

# Where several name a set's objects, the first counts.
KINDS: list[type[Kind]] = [RatingSheets, RecordingFiles, RdmFiles, Trials, Objects]
KINDS += [StatedScale, Covariates, Comparisons, DesignSummary]


def read_inputs(study: Study, problems: Problems) -> Inputs:
    """As much as can be joined. Whatever cannot is added to `problems`."""
    inputs = Inputs(main := study.set_name, study.training)
    images = ImageSets(study, inputs, problems)
    kinds = [kind(study, inputs, problems) for kind in KINDS]
    for kind in (images, *kinds):
        kind.read()
    if books := [book for kind in kinds for book in kind.books]:
        with problems.catching():
            require_stated(study.stated, books)
    for name, found in images.found.items():
        if name != main and (main not in inputs.ratings or any(name in k.unread for k in kinds)):
            continue
        with problems.catching():
            labels = next(filter(None, (kind.labels(name, found.images) for kind in kinds)), ())
            if name == main or labels:
                images.arrange(name, labels)
            else:
                images.arrange(name, inputs.stimuli[main].objects)
                shown = inputs.stimuli.pop(name)
                inputs.stimuli[name] = as_training_objects(name, shown, inputs.stimuli[main])
            for kind in kinds:
                with problems.catching():
                    kind.join(name)
    for kind in (*kinds, images):
        with problems.catching():
            kind.finish()
    if not problems.messages:
        inputs.hashes |= {label: _hash(path) for label, path in study.files().items()}
    return inputs


def _hash(path: Path) -> str:
    if path.is_file():
        return file_sha256(path)
    return content_key({name: file_sha256(file) for name, file in list_files(path).items()})
