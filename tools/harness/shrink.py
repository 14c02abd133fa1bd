"""From a failing call to a small one that fails in the same way."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import attrs
import numpy as np

from ...ops.base import Elementwise, Gradient
from ...ops.base.case import Case
from ...registry import reference
from ...vm.values import dtypes
from ...vm.values.trees import leaves, mapped
from .judging.oracle import Oracle

Axes = frozenset[tuple[int, int]]
"""Axes that change together, each as the number of a tensor and an axis of it."""
Step = Callable[[Case], Iterator[Case]]

MOST_CANDIDATES = 3000


def shrink(case: Case, still_fails: Callable[[Case], bool], tries: int) -> Case:
    """The smallest valid variant that `still_fails`, which is asked at most `tries` times.

    Values are only cut away or rounded, never invented, so that the call stays inside the op's domain.
    """
    steps, candidates, progress = _steps(case), MOST_CANDIDATES, True
    while progress:
        progress = False
        for step in steps:
            variants = step(case)
            while tries and candidates and (variant := next(variants, None)):
                candidates -= 1
                if Oracle(variant).is_valid():
                    tries -= 1
                    if still_fails(variant):
                        case, variants, progress = variant, step(variant), True
    return case


def _steps(case: Case) -> list[Step]:
    op = reference.primitive(case.op)
    if issubclass(op, Gradient) and not issubclass(op, Elementwise) and len(case.arrays()) > 2:
        # Its inputs were computed from each other, and only whole items of the batch keep that true.
        return [_fewer_items]
    return [_default_attributes, _shorter, _fewer_axes, _rounder]


def _default_attributes(case: Case) -> Iterator[Case]:
    for name in case.attributes:
        yield attrs.evolve(case, attributes={key: x for key, x in case.attributes.items() if key != name})


def _with_arrays(case: Case, change: Callable[[int, Any], Any]) -> Case:
    numbers = iter(range(len(case.arrays())))

    def changed(leaf: Any) -> Any:
        return np.array(change(next(numbers), leaf), order="C") if isinstance(leaf, np.ndarray) else leaf

    return attrs.evolve(case, args=mapped(changed, case.args))


def _with_ints(case: Case, change: Callable[[int], int]) -> Iterator[Case]:
    """The case as it is, and with its ints changed, since those may be sizes or axes of its tensors."""
    yield case
    constants = case.args, case.attributes
    if any(type(leaf) is int and change(leaf) != leaf for leaf in leaves(constants)):
        args, attributes = mapped(lambda leaf: change(leaf) if type(leaf) is int else leaf, constants)
        yield attrs.evolve(case, args=args, attributes=attributes)


def _groups(case: Case, size: int) -> list[Axes]:
    """The sets of axes of this size that may be tied to each other, the likeliest first."""
    arrays = case.arrays()
    axes = [(i, axis) for i, array in enumerate(arrays) for axis, n in enumerate(array.shape) if n == size]
    from_end = [[(j, b) for j, b in axes if b - arrays[j].ndim == a - arrays[i].ndim] for i, a in axes]
    from_start = [[(j, b) for j, b in axes if b == a] for _, a in axes]
    pairs = combinations(axes, 2) if len(axes) <= 6 else []
    return list(
        dict.fromkeys(map(frozenset, [*from_end, *from_start, axes, *([one] for one in axes), *pairs]))
    )


def _windows(size: int) -> Iterator[slice]:
    """Each half, and then ever more, so that a fault which needs a minimum length shrinks to it."""
    cut = (size + 1) // 2
    while cut:
        yield slice(0, size - cut)
        yield slice(cut, size)
        cut //= 2


def _indexed(case: Case, axes: Axes, index: slice | int) -> Case:
    return _with_arrays(
        case, lambda i, x: x[tuple(index if (i, axis) in axes else slice(None) for axis in range(x.ndim))]
    )


def _cuts(case: Case, size: int, groups: list[Axes]) -> Iterator[Case]:
    for window in _windows(size):
        length = window.stop - window.start
        for axes in groups:
            yield from _with_ints(_indexed(case, axes, window), lambda n, new=length: new if n == size else n)


def _shorter(case: Case) -> Iterator[Case]:
    for size in sorted({n for array in case.arrays() for n in array.shape if n > 1}):
        yield from _cuts(case, size, _groups(case, size))


def _fewer_items(case: Case) -> Iterator[Case]:
    arrays = case.arrays()
    if arrays[0].ndim > 1 and (size := len(arrays[0])) > 1:
        batched = frozenset((i, 0) for i, x in enumerate(arrays) if x.ndim > 1 and len(x) == size)
        yield from _cuts(case, size, [batched])


def _fewer_axes(case: Case) -> Iterator[Case]:
    arrays = case.arrays()
    for axes in filter(None, _groups(case, 1)):
        i, axis = min(axes)
        if all(arrays[j].ndim > sum(k == j for k, _ in axes) for j, _ in axes):  # 0-d is a case of its own
            back = axis - arrays[i].ndim
            yield from _with_ints(_indexed(case, axes, 0), lambda n, a=axis, b=back: n - (n > a) + (n < b))


def _rounder(case: Case) -> Iterator[Case]:
    """Floats with fewer digits. They keep their sign and size, and distinct ones stay distinct."""
    for i, array in enumerate(case.arrays()):
        if dtypes.dtype(array.dtype).kind != "f" or array.size > 4096:
            continue
        for digits in (1, 2, 3, 5):
            numbers = [float(f"{number:.{digits}g}") for number in array.astype(np.float64).ravel()]
            with np.errstate(all="ignore"):
                rounded = np.array(numbers).reshape(array.shape).astype(array.dtype)
            if rounded.tobytes() == array.tobytes():
                break
            if len(set(map(repr, numbers))) == np.unique(array.view(f"u{array.itemsize}")).size:
                yield _with_arrays(case, lambda j, x, i=i, new=rounded: new if j == i else x)
