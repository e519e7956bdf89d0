"""Joining images with ratings by name, and refusing joins that would mislead."""

from collections.abc import Sequence
from dataclasses import replace

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import listing_with_nearest, match_labels, with_nearest
from objdims.core.ratings import Ratings
from objdims.core.stimuli import Stimuli

FEWEST_RATED = 6


def unmatched_notes(
    missing: Sequence[str], spare_labels: Sequence[str], where: str, may_drop: bool
) -> list[str]:
    if not missing:
        return []
    names = listing_with_nearest(missing, spare_labels)
    if may_drop:
        return [f"Not in {where}, so left out of its analyses: {names}."]
    raise ObjdimsError(
        f"These objects have images but are not in {where}: {names}. Correct the names, or leave "
        "them out with --drop-unrated (drop_unrated: true)."
    )


def as_training_objects(name: str, test: Stimuli, train: Stimuli) -> Stimuli:
    """A test set with no ratings of its own, its objects spelt as in training."""
    found = match_labels(train.objects, test.objects, f"test set {name}")
    if unknown := [label for label in test.objects if label not in found]:
        new = listing_with_nearest(unknown, train.objects)
        raise ObjdimsError(
            f"Test set {name} shows objects that training does not: {new}. Correct the "
            "names, or put new objects in a test set with its own ratings."
        )
    objects = [found[label] for label in test.image_objects]
    return Stimuli.arrange(test.images, objects, [str(rank) for rank in test.exemplar_index])


def as_new_objects(name: str, ratings: Ratings, trained: Ratings) -> Ratings:
    """A test set's own ratings, their dimensions spelt as in training."""
    if seen := match_labels(trained.objects, ratings.objects, f"test set {name}"):
        raise ObjdimsError(
            f"Test set {name} has its own ratings, so its objects must be new, but training has "
            f"{listing(seen)}. Remove those, or remove its ratings."
        )
    found = match_labels(trained.dimensions, ratings.dimensions, f"test set {name}")
    if odd := [with_nearest(d, trained.dimensions) for d in ratings.dimensions if d not in found]:
        raise ObjdimsError(f"Test set {name} rates dimensions that training lacks: {listing(odd)}.")
    return replace(ratings, dimensions=tuple(found[label] for label in ratings.dimensions))
