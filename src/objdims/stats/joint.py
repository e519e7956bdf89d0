"""Least squares on two networks' selected components together."""

from collections.abc import Sequence

import numpy as np

from objdims.core.arrays import Floats, Ints


def joint_predictions(
    train: Floats, test: Floats, targets: Floats, choices: Sequence[Ints]
) -> Floats:
    """(test images, dimensions, choices)

    `train` and `test` are centred scores side by side, `targets` is (training images, dimensions),
    and each choice holds (dimensions, some) columns.
    """
    gram = train.T @ train
    lengths = np.sqrt(np.diag(gram) + (np.diag(gram) == 0))
    # The tiny ridge splits the weight evenly between components that the networks share.
    gram = gram / np.outer(lengths, lengths) + 1e-10 * np.eye(len(gram))
    cross = targets.T @ train / lengths
    predictions = []
    for chosen in choices:
        sides = np.take_along_axis(cross, chosen, axis=1)[..., None]
        solved = np.linalg.solve(gram[chosen[:, :, None], chosen[:, None, :]], sides)[..., 0]
        weights = np.zeros_like(cross)
        np.put_along_axis(weights, chosen, solved, axis=1)
        predictions.append(test @ (weights / lengths).T + targets.mean(0))
    return np.stack(predictions, axis=-1)
