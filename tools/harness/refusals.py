"""Finds out whether a back end refuses a call only because of its sizes, by trying other sizes."""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any

import attrs
import numpy as np

from ...ops.base.case import Case
from ...vm.values.trees import leaves, mapped
from .cases.sizes import is_valid

TILE = 16
"""Kernels that want aligned sizes take multiples of this."""
_MOST_ELEMENTS = 1 << 22


def form_of(case: Case) -> str:
    """Equal for calls that differ only in their data and their sizes other than 0 and 1."""

    def kind(leaf: Any) -> Any:
        return (leaf.dtype.name, *(min(n, 2) for n in leaf.shape)) if isinstance(leaf, np.ndarray) else leaf

    return repr((case.op, case.attributes, mapped(kind, case.args)))


def accepted_resized(case: Case, accepts: Callable[[Case], bool]) -> Case | None:
    """A valid call that `accepts` takes, and that differs from the refused `case` in its sizes alone."""
    for sizes in _other_sizes(case):
        variant = next(filter(is_valid, _resized(case, sizes)), None)
        if variant and accepts(variant):
            # A cut may have dropped the value that was refused, so the rest is repeated to the old sizes.
            shapes = (array.shape for array in case.arrays())
            again = _with_arrays(case, (_tiled(array, next(shapes)) for array in variant.arrays()))
            if is_valid(again) and not accepts(again):
                return variant
    return None


def _other_sizes(case: Case) -> Iterator[dict[int, int]]:
    """From old sizes to new ones. Equal sizes stay equal and 1 stays 1, so what broadcasts still does."""
    shapes = {array.shape for array in case.arrays() if array.ndim}
    sizes = sorted({n for shape in shapes for n in shape} - {1})
    unused = next(n for n in count(2) if n not in sizes)
    changes = [
        dict(zip(sizes, count(2))),
        *({size: unused} for size in sizes),
        {size: -(-max(size, 1) // TILE) * TILE for size in sizes},
        *[dict.fromkeys(sizes, 1), dict.fromkeys((*sizes, 1), 2)] * (len(shapes) == 1),
    ]
    seen = {tuple(shapes)}
    for change in changes:
        new = tuple(tuple(change.get(n, n) for n in shape) for shape in shapes)
        if new not in seen and max(map(np.prod, new)) <= max(_MOST_ELEMENTS, 2 * case.size):
            seen.add(new)
            yield change


def _resized(case: Case, sizes: Mapping[int, int]) -> Iterator[Case]:
    """With its other arguments as they are, and then with the shapes among them changed too."""

    def changed(arg: Any) -> Any:
        is_shape = isinstance(arg, tuple) and all(type(leaf) is int for leaf in leaves(arg))
        return mapped(lambda n: sizes.get(n, n), arg) if is_shape else arg

    arrays = (_tiled(array, tuple(sizes.get(n, n) for n in array.shape)) for array in case.arrays())
    variant = _with_arrays(case, arrays)
    yield variant
    yield attrs.evolve(variant, args=tuple(map(changed, variant.args)))


def _tiled(array: Any, shape: tuple[int, ...]) -> Any:
    if not array.size:  # 0 is an index into anything, and 1 is in the domain of most functions
        return np.full(shape, array.dtype.kind not in "iu", array.dtype)
    for axis, size in enumerate(shape):
        array = array.take(np.arange(size) % array.shape[axis], axis)
    return array


def _with_arrays(case: Case, arrays: Iterator[Any]) -> Case:
    args = mapped(lambda leaf: next(arrays) if isinstance(leaf, np.ndarray) else leaf, case.args)
    return attrs.evolve(case, args=args)
