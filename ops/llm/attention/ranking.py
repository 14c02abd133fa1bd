"""Choosing the keys with the highest scores."""

from ...base import *

_UNITS = {dtypes.float16: 2.0**-8, dtypes.bfloat16: 2.0**-5}
"""Two scores that differ by this share of the largest in their row may come in either order."""
_SINGLE_UNIT = 2.0**-15


def highest(scores: Array, count: int) -> tuple[Array, Array]:
    """The positions of the `count` highest of each row, the first of equals first, and those scores.

    Where a row has too few that are not minus infinity, the positions are -1.
    """
    scores = _lengthened(scores, max(count - scores.shape[-1], 0))
    order = np.argsort(-scores, -1, kind="stable")[..., :count]
    values = np.take_along_axis(scores, order, -1)
    return np.where(values == -np.inf, -1, order), values


def reconciled_picks(picks: Array, best: Array, scores: Array, dtype: DType) -> Array:
    """`picks`, with `best` for each row that has distinct positions and, up to rounding, the same scores."""
    padded, ordered = _lengthened(scores, 1), np.sort(picks, -1)
    theirs, ours = (np.take_along_axis(padded, x.clip(-1, scores.shape[-1]), -1) for x in (picks, best))
    largest = abs(np.where(np.isfinite(padded), padded, 0)).max(-1, keepdims=True)
    is_near = (theirs == ours) | (abs(theirs - ours) <= _UNITS.get(dtype, _SINGLE_UNIT) * largest)
    is_distinct = (ordered[..., 1:] != ordered[..., :-1]) | (ordered[..., 1:] == -1)
    is_right = (is_near & (picks >= -1)).all(-1, keepdims=True) & is_distinct.all(-1, keepdims=True)
    return np.where(is_right, best, picks)


def in_double(x: Any) -> Any:
    """An argument of a call, as `compute` gets it under `vm.precise`."""
    return double(x) if isinstance(x, np.ndarray) and dtypes.dtype(x.dtype) in FLOATS else x


def _lengthened(scores: Array, count: int) -> Array:
    return np.concatenate([scores, np.full((*scores.shape[:-1], count), -np.inf, scores.dtype)], -1)
