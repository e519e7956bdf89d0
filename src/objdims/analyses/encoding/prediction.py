"""A fitted population's responses to new images."""

from collections.abc import Mapping, Sequence

import numpy as np

from objdims.analyses.encoding.views import Views
from objdims.core.arrays import Floats
from objdims.core.encoder import Encoder
from objdims.core.errors import ObjdimsError
from objdims.core.features import Features
from objdims.stats.components import Scaling

_IMAGES_PER_BLOCK = 256


def apply_encoder(
    encoder: Encoder, layers: Mapping[int, Sequence[Features]], images: Sequence[str]
) -> Floats:
    """(images, targets), NaN for a target that was not fitted. A layer has its bands' features."""
    responses = np.full((len(images), len(encoder.targets)), np.nan, np.float32)
    for start in range(0, len(images), _IMAGES_PER_BLOCK):
        some = images[rows := slice(start, start + _IMAGES_PER_BLOCK)]
        views = {n: Views.of(own, some, np.arange(len(some))) for n, own in layers.items()}
        for field in encoder.fields:
            values, _ = views[field.layer].through(field.window)
            if values.shape[1] != len(field.unit_mean):
                raise ObjdimsError(
                    f"The encoding model of {encoder.network} takes {len(field.unit_mean)} values "
                    f"for each image, and these features have {values.shape[1]}. Give the images "
                    "themselves, or extract the features as before, with --windows if they had any."
                )
            if not np.isfinite(values).all():
                raise ObjdimsError("The features hold values that are not finite.")
            scores = Scaling(field.unit_mean, field.unit_gain, field.n_images).apply(values)
            scores = scores @ field.basis if field.basis.size else scores
            responses[rows, field.columns] = scores.astype("f4") @ field.weights + field.intercept
    return responses
