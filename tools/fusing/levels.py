"""Which levels of a quantised result are wrong by more than the rounding of the steps before it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...vm.values import dtypes
from ...vm.values.dtypes import as_numbers

_MOST_TRIES = 24
_BY_CHANCE = 16
"""A row or a column may have so many misses more than twice those of the noise."""


def is_quantised(x: NDArray[Any]) -> bool:
    return (dtype := dtypes.dtype(x.dtype)) in dtypes.FLOAT8 or (dtype.kind in "iu" and dtype.itemsize < 4)


def wrong_levels(
    got: NDArray[Any], want: NDArray[Any], noisy: Callable[[int], Sequence[NDArray[Any]]]
) -> NDArray[Any]:
    """A mask. `noisy` gives, for a seed, the results when each step has the largest rounding error.

    An element may be one level further off than the noise takes it. The whole, each row and each column
    may be off about as often as with the noise. The errors of one seed cancel in some elements, so it goes
    on while another seed explains more.
    """
    rows = (-1, want.shape[-1] if want.size and want.ndim else 1)
    misses = _levels_apart(got, want).reshape(rows)
    is_off = wrong = misses > 0
    own, reach, most, fruitless = _counts(is_off), 0, [0, 0, 0], 0
    for seed in range(_MOST_TRIES):
        left = np.count_nonzero(wrong)
        if not left or fruitless >= (2 if left > 32 else 8):
            break
        noise = np.maximum(*(_levels_apart(each, want) for each in noisy(seed))).reshape(rows)
        reach, most = np.maximum(reach, noise), list(map(np.maximum, most, _counts(noise > 0)))
        in_row, in_column = (own[i] > 2 * most[i] + _BY_CHANCE for i in (1, 2))
        wrong = (misses > reach + 1) | (is_off & ((own[0] > most[0]) | in_row | in_column))
        fruitless = fruitless + 1 if np.count_nonzero(wrong) > 0.95 * left else 0
    return wrong.reshape(want.shape)


def _counts(mask: NDArray[Any]) -> list[Any]:
    """In the whole, in each row and in each column."""
    return [np.count_nonzero(mask, axis, keepdims=True) for axis in (None, 1, 0)]


def _levels_apart(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    if x.dtype.kind not in "iu":
        levels = np.unique(as_numbers(np.arange(256, dtype=np.uint8).view(x.dtype)))
        x, y = (np.searchsorted(levels, as_numbers(each)) for each in (x, y))
    return abs(x.astype(np.int32) - y)
