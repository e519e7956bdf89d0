"""Sheets with a row for each image. Values stay per image, and the images keep their objects."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from objdims.core.errors import ObjdimsError
from objdims.core.layout import infer_objects
from objdims.core.names import name_key, without_image_suffix
from objdims.core.ratings import Ratings
from objdims.core.stimuli import Stimuli
from objdims.inputs.matching import FEWEST_RATED
from objdims.io.ratings import Reading, Sheet, read_ratings


def _list_stems(images: Sequence[str]) -> list[str]:
    return [without_image_suffix(image.rpartition("/")[2]) for image in images]


def _is_grouping(objects: Sequence[str]) -> bool:
    """Test whether `objects` (images,) joins some images, and leaves enough objects to hold out."""
    return FEWEST_RATED <= len(set(map(name_key, objects))) < len(objects)


def group_numbered_exemplars(stimuli: Stimuli) -> Stimuli:
    """Return hammer_01 and hammer_02 as one object, even where labels name them one by one."""
    is_ungrouped = len(stimuli.objects) == len(stimuli.images)
    if is_ungrouped and _is_grouping(infer_objects(_list_stems(stimuli.images))):
        objects = infer_objects(stimuli.images)
        if not _is_grouping(objects):  # The directories are a few categories.
            objects = infer_objects(_list_stems(stimuli.images))
        return Stimuli.arrange(stimuli.images, objects)
    return stimuli


def assign_to_images(ratings: Ratings, images: Sequence[str], stimuli: Stimuli) -> Ratings:
    """Return `ratings`, whose rows belong to `images`, in the order and objects of `stimuli`."""
    row_by_image = {image: row for row, image in enumerate(images)}
    rated = stimuli.without(set(stimuli.images) - set(images))
    rows = [row_by_image[image] for image in rated.images]
    return replace(
        ratings,
        objects=rated.image_objects,
        images=rated.images,
        values=ratings.values[rows],
        by_rater=None if ratings.by_rater is None else ratings.by_rater[:, rows],
        sheet_objects=None,
    )


def read_by_object_or_image(
    sheets: Sequence[Sheet], stimuli: Stimuli, complete: bool = True
) -> Reading:
    """Read a value for each object or, if the sheets do not give that, one for each image."""
    try:
        return read_ratings(sheets, stimuli.objects, complete)
    except ObjdimsError:
        if len(stimuli.objects) == len(stimuli.images):
            raise
        stems = _list_stems(stimuli.images)
        names = stems if len(set(map(name_key, stems))) == len(stems) else stimuli.images
        image_by_name = dict(zip(names, stimuli.images, strict=True))
        with suppress(ObjdimsError):  # The fault of the reading by object is the one to report.
            reading = read_ratings(sheets, names, complete)
            if len(reading.ratings.objects) > len(stimuli.objects):
                images = [image_by_name[name] for name in reading.ratings.objects]
                return reading._replace(ratings=assign_to_images(reading.ratings, images, stimuli))
        raise


def regroup_by_sheet(
    ratings: Ratings, sheets: Sequence[Sheet], stimuli: Stimuli
) -> tuple[Ratings, Stimuli]:
    """Join single images into objects, by the sheets' object column or else their directories.

    Directories count only if the sheets call their rows images. Otherwise they are categories.
    """
    if len(stimuli.objects) < len(stimuli.images):
        return ratings, stimuli
    objects = list(stimuli.image_objects)
    if ratings.sheet_objects:
        stated = dict(zip(ratings.objects, ratings.sheet_objects, strict=True))
        objects = [stated.get(name, name) for name in objects]
    elif any(sheet.image_labels() for sheet in sheets):
        objects = infer_objects(stimuli.images)
    if not _is_grouping(objects):
        return ratings, stimuli
    image_by_name = dict(zip(stimuli.image_objects, stimuli.images, strict=True))
    grouped = replace(Stimuli.arrange(stimuli.images, objects), twins=stimuli.twins)
    images = [image_by_name[name] for name in ratings.objects]
    return assign_to_images(ratings, images, grouped), grouped
