"""Keeping half-precision features from the paper's read-out.

That read-out selects components by rank, so a rounding error can change an R² by 0.06.
"""

from collections.abc import Sequence

import numpy as np

from objdims.core.errors import ObjdimsError
from objdims.core.features import Features

HALF_PRECISIONS = ("float16", "bfloat16")


def check_feature_precision(network: str, layers: Sequence[Features]) -> list[str]:
    """Raise if a recipe records half-precision extraction. Return a note for float16 files.

    Features with a recipe can be extracted again. Those from elsewhere may exist in no other form.
    """
    for features in layers:
        if features.recipe and features.recipe.precision in HALF_PRECISIONS:
            raise ObjdimsError(
                f"The features of {network} were extracted in {features.recipe.precision}, whose "
                "rounding changes which components the paper's read-out selects. Extract them "
                "again with --precision float32, or give the images and --network."
            )
    if any(features.values.dtype == np.float16 for features in layers):
        return [
            f"The features of {network} are stored in float16. The paper's read-out may select "
            "other components than it would from float32; the ridge read-out is not affected."
        ]
    return []
