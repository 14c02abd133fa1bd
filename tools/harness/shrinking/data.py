"""Shrinks a case that holds its data. Values are only cut away or rounded, so they stay in the domain."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice
from typing import Any

import attrs
import numpy as np

from ....ops.base import Elementwise, Gradient
from ....ops.base.case import Case
from ....registry import reference
from ....vm.values import dtypes
from ....vm.values.trees import leaves, mapped
from ..cases.recipes import with_tensors
from .search import Search

Axes = frozenset[tuple[int, int]]
"""Axes that change together, each as the number of a tensor and an axis of it."""
Step = Callable[[Case], Iterator[Case]]


def smaller_data(search: Search, is_thorough: bool) -> None:
    """A large case is only halved, until it is small."""
    op = reference.primitive(search.case.op)
    # The inputs of a gradient were computed from each other, and only whole batch items keep that true.
    is_tied = issubclass(op, Gradient) and not issubclass(op, Elementwise) and len(search.case.arrays()) > 2
    cut = _fewer_items if is_tied else _shorter
    if not is_thorough and (not search.repeat(partial(cut, windows=2)) or search.case.size > 4096):
        return
    axes = [] if getattr(op, "keeps_ranks", False) else [_fewer_axes]
    steps: list[Step] = [cut] if is_tied else [_default_attributes, cut, *axes, _rounder]
    while any([search.repeat(step) for step in steps]):  # noqa: C419  (each step gets its turn)
        pass


def _default_attributes(case: Case) -> Iterator[Case]:
    for name in case.attributes:
        yield attrs.evolve(case, attributes={key: x for key, x in case.attributes.items() if key != name})


def _with_arrays(case: Case, change: Callable[[int, Any], Any]) -> Case:
    """The earlier calls that have the same shapes change too."""
    shapes = [x.shape for x in case.arrays()]

    def changed(call: Case) -> Case:
        is_alike = [x.shape for x in call.arrays()] == shapes
        arrays = (np.array(change(i, x), order="C") for i, x in enumerate(call.arrays()))
        return with_tensors(call, arrays) if is_alike else call

    return attrs.evolve(changed(case), before=tuple(map(changed, case.before)))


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
    few = axes[:16]
    from_end = [[(j, b) for j, b in axes if b - arrays[j].ndim == a - arrays[i].ndim] for i, a in few]
    from_start = [[(j, b) for j, b in axes if b == a] for _, a in few]
    pairs = combinations(axes, 2) if len(axes) <= 6 else []
    return list(
        dict.fromkeys(map(frozenset, [*from_end, *from_start, axes, *([one] for one in few), *pairs]))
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


def _cuts(case: Case, size: int, groups: list[Axes], windows: int | None) -> Iterator[Case]:
    for window in islice(_windows(size), windows):
        length = window.stop - window.start
        for axes in groups:
            yield from _with_ints(_indexed(case, axes, window), lambda n, new=length: new if n == size else n)


def _shorter(case: Case, windows: int | None = None) -> Iterator[Case]:
    for size in sorted({n for array in case.arrays() for n in array.shape if n > 1}):
        yield from _cuts(case, size, _groups(case, size), windows)


def _fewer_items(case: Case, windows: int | None = None) -> Iterator[Case]:
    arrays = case.arrays()
    if arrays[0].ndim > 1 and (size := len(arrays[0])) > 1:
        batched = frozenset((i, 0) for i, x in enumerate(arrays) if x.ndim > 1 and len(x) == size)
        yield from _cuts(case, size, [batched], windows)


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
