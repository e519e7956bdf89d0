"""Partial correlations between RDMs, and their null."""

import numpy as np
import scipy

from objdims.core.arrays import Floats, Ints
from objdims.stats.backend import map_rows
from objdims.stats.rdm import by_cells_present, standardised, unit_rows
from objdims.stats.rdm_permutation import moved_cells

_NOTHING_LEFT = 1e-10  # Of an RDM's variance.


def _basis(controls: Floats) -> Floats:
    """Orthonormal rows that span a constant and the controls."""
    constant = np.full((1, controls.shape[1]), controls.shape[1] ** -0.5)
    return scipy.linalg.orth(np.vstack([constant, controls]).T, 1e-9).T


def _curved_basis(controls: Floats, measure: str) -> Floats:
    """Two RDMs that follow a control in the same curve would still correlate beyond a line."""
    straight = standardised(controls, measure)
    return _basis(unit_rows(np.vstack([controls, straight, straight**2, straight**3])))


def _beyond(rdms: Floats, basis: Floats) -> Floats:
    """Unit rows, or zeros where the controls explain all."""
    left = rdms - rdms @ basis.T @ basis
    return unit_rows(left, centre=False) * (np.vecdot(left, left) > _NOTHING_LEFT)[:, None]


def remove_controls(models: Floats, controls: Floats, measure: str) -> Floats:
    """Return what the test permutes: the standardised (models, pairs) beyond the controls."""
    return _beyond(standardised(models, measure), _curved_basis(controls, measure))


def compute_subject_statistics(
    models: Floats, data: Floats, controls: Floats, measure: str
) -> Floats:
    """Return (models, subjects) partial correlations, with the controls' curves removed too."""
    result = np.empty((len(models), len(data)))
    for subjects, present in by_cells_present(data):
        first = remove_controls(models[:, present], controls[:, present], measure)
        second = remove_controls(data[subjects][:, present], controls[:, present], measure)
        result[:, subjects] = first @ second.T
    return result


def partial_correlations(models: Floats, data: Floats, controls: Floats, measure: str) -> Floats:
    """(models, subjects) from RDMs as (some, pairs). Each subject counts on their own cells."""
    result = np.empty((len(models), len(data)))
    for subjects, present in by_cells_present(data):
        given = (models, data[subjects], controls)
        first, second, third = (standardised(own[:, present], measure) for own in given)
        basis = _basis(third)
        result[:, subjects] = _beyond(first, basis) @ _beyond(second, basis).T
    return result


def relabelled_partial(
    models: Floats, data: Floats, controls: Floats, measure: str, orders: Ints
) -> Floats:
    """(permutations, models) The subjects' mean, with the conditions of each model's residual
    shuffled and the controls taken out of it anew (Dekker et al. 2007).
    """
    residuals = remove_controls(models, controls, measure)
    total, inverse = np.zeros((len(orders), len(models))), np.argsort(orders, axis=1)
    for subjects, present in by_cells_present(data):
        basis = _curved_basis(controls[:, present], measure)
        left = _beyond(standardised(data[subjects][:, present], measure), basis)
        fixed = np.zeros((len(basis) + 2, len(present)))
        fixed[:, present] = np.vstack([np.ones(present.sum()), left.sum(0) / len(data), basis])
        total += _against(residuals, fixed, inverse)
    return total


def _against(residuals: Floats, fixed: Floats, inverse: Ints) -> Floats:
    """`fixed` holds the cells present, the data and the controls. Shuffling those the opposite
    way serves every model at once."""
    cells_of, squares = moved_cells(inverse.shape[1]), (residuals**2).T

    def of_block(block: Ints) -> Floats:
        moved = fixed.take(cells_of(block), axis=1)
        products = moved[1:] @ residuals.T
        left = moved[0] @ squares - (products[1:] ** 2).sum(0)
        return products[0] / np.sqrt(np.where(left > _NOTHING_LEFT, left, np.inf))

    return map_rows(of_block, inverse, fixed.size)
