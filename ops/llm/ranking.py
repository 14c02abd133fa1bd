"""Choosing the keys or the experts with the highest scores. Of equal scores, the earlier one comes first."""

from ..base import *

_UNITS = {dtypes.float16: 2.0**-8, dtypes.bfloat16: 2.0**-5}
"""Two scores that differ by this share of the largest in their row may come in either order."""
_SINGLE_UNIT = 2.0**-15


def ranked(scores: Array) -> Array:
    """The positions along the last axis, the highest score first."""
    return (-scores).argsort(kind="stable")


def highest(scores: Array, count: int) -> tuple[Array, Array]:
    """The positions of the `count` highest of each row, and those scores.

    Where a row has too few that are not minus infinity, the positions are -1.
    """
    scores = _lengthened(scores, max(count - scores.shape[-1], 0))
    order = ranked(scores)[..., :count]
    values = np.take_along_axis(scores, order, -1)
    return np.where(values == -np.inf, -1, order), values


def are_distinct(picks: Array) -> Array:
    """For each row, whether no position comes twice. -1 is no position."""
    ordered = np.sort(picks, -1)
    return ((ordered[..., 1:] != ordered[..., :-1]) | (ordered[..., 1:] == -1)).all(-1, keepdims=True)


def reconciled_picks(picks: Array, best: Array, scores: Array, dtype: DType) -> Array:
    """`picks`, with `best` for each row that has distinct positions and, up to rounding, the same scores."""
    padded = _lengthened(scores, 1)  # the score of any position out of range
    theirs, ours = (np.take_along_axis(padded, x.clip(-1, scores.shape[-1]), -1) for x in (picks, best))
    largest = abs(np.where(np.isfinite(padded), padded, 0)).max(-1, keepdims=True)
    floor = 2.0**-14 if dtype is dtypes.float16 else 2.0**-116  # what may be flushed to zero
    is_near = (theirs == ours) | (abs(theirs - ours) <= _UNITS.get(dtype, _SINGLE_UNIT) * largest + floor)
    is_right = np.where(best == -1, picks == -1, is_near).all(-1, keepdims=True)
    return np.where(is_right & are_distinct(picks), best, picks)


def _lengthened(scores: Array, count: int) -> Array:
    return np.concatenate([scores, np.full((*scores.shape[:-1], count), -np.inf, scores.dtype)], -1)
