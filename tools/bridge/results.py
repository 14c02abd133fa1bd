"""Puts what a call gave into MindSpore's buffers, whose types come from MindSpore's inference."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ...vm.values import dtypes
from ...vm.values.meta import MetaTensor, Shape
from ...vm.values.tensor import Tensor
from ...vm.values.trees import leaves
from .buffers import Buffer
from .launches import Launch
from .offer import SIZED_BY_DATA

_CONVERTED = {("NLLLoss", 1)}
"""The results to which MindSpore's inference gives another dtype than its manual does."""


def deliver(launch: Launch, addresses: Any, args: Sequence[Any], result: Any) -> list[Shape]:
    """Write the results and the written arguments, and give the shapes of the results."""
    op, values = launch.op, leaves(result)
    if len(values) != len(launch.results):
        raise ValueError(f"{op.name}: opvm gives {len(values)} results, and MindSpore {len(launch.results)}")
    pairs = [_fitted(launch, i, value) for i, value in enumerate(values)]
    shapes = [buffer.shape for buffer, _ in pairs]
    if op.writes:
        homes, tensors = (leaves(op.access.written(each)) for each in (launch.args, args))
        written = [(home, x._array) for home, x in zip(homes, tensors) if isinstance(home, Buffer)]
        # A result that is a written input comes without that input's layout.
        taken = {addresses[home.index] for home, _ in written}
        pairs = written + [pair for pair in pairs if addresses[pair[0].index] not in taken]
    for buffer, array in pairs:
        buffer.at(addresses)[...] = array
    return shapes


def _fitted(launch: Launch, i: int, value: Any) -> tuple[Buffer, NDArray[Any]]:
    buffer, op = launch.results[i], launch.op
    array = value._array if isinstance(value, Tensor) else np.asarray(0 if value is None else value)
    if array.shape == buffer.shape and array.dtype == buffer.dtype:
        return buffer, array
    room = math.prod(buffer.shape)
    if value is None:
        return buffer, np.zeros((), buffer.dtype)
    if i in getattr(op, "unspecified", ()):  # scratch space, in which any use of a lost value must show
        kept = array.reshape(buffer.shape) if array.size == room else np.array(_unwritten(buffer))
        return buffer, dtypes.cast(kept, dtypes.dtype(buffer.dtype))
    if (op.name, i) in _CONVERTED and array.shape == buffer.shape:
        return buffer, dtypes.cast(array, dtypes.dtype(buffer.dtype))
    if op.name in SIZED_BY_DATA and array.dtype == buffer.dtype and array.size <= room:
        return attrs.evolve(buffer, shape=array.shape), array
    given = ", ".join(str(x.type if isinstance(x, Buffer) else x) for x in leaves(launch.args))
    raise ValueError(
        f"{op.name}: result {i} is {MetaTensor(array.dtype, array.shape)} on opvm, "
        f"but MindSpore infers {buffer.type}, for {op!r}({given})"
    )


def _unwritten(buffer: Buffer) -> float:
    return np.iinfo(buffer.dtype).max if buffer.dtype.kind in "iu" else np.nan
