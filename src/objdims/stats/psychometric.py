"""The cumulative Gaussian of Walbrin et al.: y = erfc(-slope (x - midpoint) / sqrt 2) / 2."""

import numpy as np
import scipy

from objdims.core.arrays import Floats

_STEEPEST = 10.0  # Per bin. Beyond this the curve is a step, and the data cannot tell how steep.
_N_STEPS = 100


def cumulative_gaussian(x: Floats, midpoint: Floats | float, slope: Floats | float) -> Floats:
    return scipy.special.ndtr(slope * (x - midpoint))


def fit_cumulative_gaussians(x: Floats, shares: Floats) -> Floats:
    """The least-squares (midpoint, slope) for each row of (fits, bins), where NaN is left out.

    Levenberg-Marquardt on all rows at once, because a bootstrap asks for thousands of them.
    """
    seen = ~np.isnan(shares)
    lower = np.array([x.min() - np.ptp(x), -_STEEPEST])
    upper = np.array([x.max() + np.ptp(x), _STEEPEST])

    def residuals(guess: Floats) -> Floats:
        return np.where(seen, cumulative_gaussian(x, guess[:, :1], guess[:, 1:]) - shares, 0)

    centres = seen @ x / seen.sum(1)
    rising = np.nansum((x - centres[:, None]) * shares, axis=1) >= 0
    guess, damping = np.column_stack([centres, np.where(rising, 0.5, -0.5)]), np.ones(len(shares))
    errors = residuals(guess)
    for _ in range(_N_STEPS):
        distance, slope = x - guess[:, :1], guess[:, 1:]
        density = seen * np.exp(-((slope * distance) ** 2) / 2) / np.sqrt(2 * np.pi)
        jacobian = np.stack([-slope * density, distance * density], axis=1)
        descent = -np.vecdot(jacobian, errors[:, None])
        # A parameter that presses against its bound stays there, and the other moves alone.
        free = np.where(descent > 0, guess < upper, guess > lower)[..., None]
        curvature = (jacobian * free) @ (jacobian * free).mT + damping[:, None, None] * np.eye(2)
        step = np.linalg.solve(curvature, descent[..., None] * free)[..., 0]
        trial = np.clip(guess + step, lower, upper)
        trial_errors = residuals(trial)
        better = np.vecdot(trial_errors, trial_errors) < np.vecdot(errors, errors)
        guess[better], errors[better] = trial[better], trial_errors[better]
        damping = np.maximum(np.where(better, damping / 3, damping * 4), 1e-12)
    return guess
