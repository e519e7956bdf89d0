"""Quadratic forms of very many vectors, and which of several is the least for each."""

from collections.abc import Callable

from objdims.stats.backend import Array, Backend

type Form = Callable[[Array], Array]  # From (vectors, n) to (vectors,).
_BAND = 256  # Columns. Narrower products run below the processor's full speed.


def quadratic_form(matrix: Array, backend: Backend) -> Form:
    """The matrix is symmetric, so its upper half is enough, for half the arithmetic."""
    xp, bands = backend.xp, []
    for start in range(0, len(matrix), _BAND):
        own = slice(start, start + _BAND)
        bands.append((own, xp.concat([2 * matrix[:start, own], matrix[own, own]])))
    return lambda rows: sum(xp.vecdot(rows[:, : c.stop] @ band, rows[:, c]) for c, band in bands)


def least_form(
    form_of: Callable[[int], Form], count: int, rows: Array, most_excess: float, backend: Backend
) -> tuple[Array, Array]:
    """Each row's least value, and the index of that form. A tie goes to the first.

    The forms are tried from the last to the first. A row tries no more once a form exceeds its
    least value by more than the share `most_excess`.
    """
    xp, least = backend.xp, form_of(count - 1)(rows)
    trying = xp.arange(len(rows), device=backend.device)
    choice = xp.full_like(trying, count - 1)
    for index in reversed(range(count - 1)):
        values, before = form_of(index)(rows), least[trying]
        choice[trying[values <= before]] = index
        least[trying] = xp.minimum(values, before)
        if xp.any(is_beaten := (values - before) / most_excess > before):
            rows, trying = rows[~is_beaten], trying[~is_beaten]
        if not len(trying):
            break
    return least, choice
