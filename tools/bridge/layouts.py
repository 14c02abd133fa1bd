"""The layouts of a case file that are nearest to those of a launch's tensors."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import attrs

from ...ops.base.case import Case
from ...vm.primitive import Primitive
from ...vm.values.layout import Layout
from ...vm.values.meta import Shape
from ...vm.values.trees import leaves
from ..harness.cases.layouts import STRIDED, steps_of
from ..harness.cases.values import main_dtype, plain
from .buffers import Buffer
from .launches import Launch


def case_of(op: Primitive, args: Sequence[Any], layouts: dict[int, str]) -> Case:
    values = plain(tuple(args))
    return Case(values, plain(op.attributes), op=op.name, dtype=main_dtype(values), layouts=layouts)


def layouts_of(launch: Launch, addresses: Any) -> dict[int, str]:
    """By the number of the tensor. A case cannot write an element twice, so what it writes never repeats."""
    written = {x.index for x in leaves(launch.op.access.written(launch.args)) if isinstance(x, Buffer)}
    buffers = [x for x in leaves(launch.args) if isinstance(x, Buffer)]
    firsts: dict[Buffer, int] = {}
    found = {}
    for i, x in enumerate(buffers):
        if 0 in x.shape:
            continue
        first = firsts.setdefault(attrs.evolve(x, index=addresses[x.index]), i)
        if first < i and not {buffers[first].index, x.index} <= written:
            found[i] = f"same as {first}"
        elif layout := _nearest(x, may_repeat=x.index not in written):
            found[i] = layout
    return found


@lru_cache(4096)
def _nearest(x: Buffer, may_repeat: bool) -> str | None:
    """None if it is packed, from the start of its storage."""
    strides = tuple(n // x.dtype.itemsize for n in x.strides) if x.strides else Layout.packed(x.shape).strides
    if Layout(x.shape, strides, 0).is_contiguous:
        return "offset" if x.offset else None
    repeated = [axis for axis, size in enumerate(x.shape) if size > 1 and not strides[axis]]
    if repeated and may_repeat:
        return f"broadcast {repeated[0]}"
    wanted = _traits(x.shape, strides, x.offset)
    return max(
        STRIDED, key=lambda name: [a == b for a, b in zip(_traits(x.shape, *steps_of(x.shape, name)), wanted)]
    )


def _traits(shape: Shape, strides: Shape, offset: int) -> tuple[Any, ...]:
    """What a kernel may get wrong, the most important first."""
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    order = sorted(axes, key=lambda axis: -strides[axis])
    is_dense = Layout(tuple(shape[i] for i in order), tuple(strides[i] for i in order), 0).is_contiguous
    is_contiguous = is_dense and order == axes
    return is_contiguous, order, order == axes, strides[axes[-1]] == 1, is_dense, offset > 0
