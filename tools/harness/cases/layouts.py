"""How a case's tensors lie in memory. docs/test-files.md lists the layouts."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....ops.base.case import Case
from ....registry import reference
from ....vm.errors import require
from ....vm.primitive import Primitive
from ....vm.values import dtypes
from ....vm.values.meta import Shape
from ....vm.values.tensor import Tensor, wrap
from ....vm.values.trees import mapped

STRIDED = ("transposed", "reversed axes", "channels last", "every other", "narrowed", "offset")
"""The layouts that can hold any data. `broadcast AXIS` and `same as TENSOR` need data that repeats."""
_NUMBERED = re.compile(r"(broadcast|same as) (\d{1,3})")


def parsed(layout: Any) -> tuple[str, int]:
    """A layout's name, and its number if it has one."""
    if found := _NUMBERED.fullmatch(str(layout)):
        return found[1], int(found[2])
    known = ", ".join([*STRIDED, "broadcast AXIS", "same as TENSOR"])
    require(layout in STRIDED, f"{layout!r} is not a layout; the layouts are {known}")
    return layout, 0


def check_layouts(layouts: Mapping[int, Any], tensors: Sequence[Any]) -> None:
    """Refuse what a user wrote and cannot apply."""
    for i, layout in layouts.items():
        name, number = parsed(layout)
        require(
            i < len(tensors),
            f"there is a layout for tensor {i}, but the call has {len(tensors)}, counted from 0",
        )
        x = tensors[i]
        require(name != "broadcast" or number < len(x.shape), f"tensor {i} has no axis {number}")
        is_alike = number < i and (tensors[number].dtype, tensors[number].shape) == (x.dtype, x.shape)
        require(
            name != "same as" or is_alike, f"tensor {i} can be the same only as an earlier one of its type"
        )
        if isinstance(x, np.ndarray) and all(isinstance(each, np.ndarray) for each in tensors):
            is_so = consistent(tensors, {i: layout})[i].tobytes() == x.tobytes()
            require(is_so, f"the data of tensor {i} does not repeat as its layout `{layout}` needs")


def applicable(case: Case) -> Case:
    """`case` without the layouts that its tensors no longer fit."""

    def fits(i: int, layout: str) -> bool:
        try:
            check_layouts({i: layout}, case.arrays())
        except ValueError:
            return False
        return True

    return attrs.evolve(case, layouts={i: layout for i, layout in case.layouts.items() if fits(i, layout)})


def consistent(arrays: Sequence[NDArray[Any]], layouts: Mapping[int, str]) -> list[NDArray[Any]]:
    """The arrays, with the repeats that their layouts need. A layout that cannot apply does nothing."""
    arrays = list(arrays)
    for i, x in enumerate(arrays):
        name, number = parsed(layouts[i]) if i in layouts else ("", 0)
        if name == "broadcast" and number < x.ndim and x.size:
            arrays[i] = np.ascontiguousarray(np.broadcast_to(x.take([0], number), x.shape))
        elif (
            name == "same as"
            and number < i
            and (arrays[number].dtype, arrays[number].shape) == (x.dtype, x.shape)
        ):
            arrays[i] = arrays[number]
    return arrays


def laid_out(case: Case, op: Primitive) -> tuple[Any, ...]:
    """The arguments that a back end gets. The gaps of a view hold NaN, or an integer that is far off."""
    done: list[Tensor] = []
    arrays = case.arrays()

    def placed(tensor: Any) -> Any:
        if not isinstance(tensor, Tensor):
            return tensor
        name, number = parsed(case.layouts[len(done)]) if len(done) in case.layouts else ("", 0)
        if name == "same as":
            tensor = done[number] if number < len(done) and arrays[number] is arrays[len(done)] else tensor
        elif name and tensor.size:
            tensor = _view(tensor._array, *steps_of(tensor.shape, name, number))
        done.append(tensor)
        return tensor

    return mapped(placed, case.tensors(op)) if case.layouts else case.tensors(op)


def steps_of(shape: Shape, name: str, number: int = 0) -> tuple[Shape, int]:
    """The strides and the offset, in elements."""
    axes, sizes = list(range(len(shape))), list(shape)
    order = {
        "transposed": axes[:-2] + axes[-2:][::-1],
        "reversed axes": axes[::-1],
        "channels last": axes[:1] + axes[2:] + axes[1:2],
    }.get(name, axes)
    if name == "narrowed" and shape:
        sizes[-1] += 3
    if name == "broadcast" and number < len(shape):
        sizes[number] = 1
    steps = {axis: math.prod(sizes[later] for later in order[i + 1 :]) for i, axis in enumerate(order)}
    factor = 2 if name == "every other" else 1
    strides = tuple(0 if (name, number) == ("broadcast", axis) else steps[axis] * factor for axis in axes)
    return strides, {"offset": 3, "narrowed": 1}.get(name, 0)


def misread(x: NDArray[Any], layout: str) -> NDArray[Any]:
    """What a kernel sees that takes one of the `STRIDED` views of `x` for a packed tensor."""
    return _storage(x, *steps_of(x.shape, layout))[: x.size].reshape(x.shape)


def _view(x: NDArray[Any], strides: Shape, offset: int) -> Tensor:
    storage = wrap(_storage(x, strides, offset))
    return reference.primitive("AsStridedView")().builtin()(storage, x.shape, strides, offset)


def _storage(x: NDArray[Any], strides: Shape, offset: int) -> NDArray[Any]:
    dtype = dtypes.dtype(x.dtype)
    gap = dtypes.cast(np.nan if dtype.kind in "fc" else 101, dtype)
    storage = np.full(offset + sum((n - 1) * step for n, step in zip(x.shape, strides)) + 1, gap, x.dtype)
    bits = storage.view(f"V{x.itemsize}")  # numpy's striding does not know bfloat16
    np.lib.stride_tricks.as_strided(bits[offset:], x.shape, [n * x.itemsize for n in strides])[...] = x.view(
        bits.dtype
    )
    return storage
