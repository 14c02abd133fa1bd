"""Runs a function of our ops on the reference: for its types alone, as it is written, or in a wider dtype."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...vm import context
from ...vm.errors import Undecided
from ...vm.primitive import Primitive
from ...vm.values import dtypes
from ...vm.values.dtypes import FLOATS, DType
from ...vm.values.meta import MetaTensor, is_known
from ...vm.values.tensor import Tensor, meta_of, wrap
from ...vm.values.trees import mapped

Function = Callable[..., Any]
Step = Callable[[Primitive, Sequence[Any]], Any]
Noise = Callable[[NDArray[Any]], Any]
"""What to add to a float result, for a rounding error."""


def composed(function: Function, tensors: Sequence[Tensor], step: Step) -> Any:
    """`step` makes each call, so that no registered kernel and no other hook sees one."""
    with context.setting(context.tracing, None), context.intercept(lambda _, op, args, __: step(op, args)):
        return function(*tensors)


def types_of(function: Function, inputs: Sequence[MetaTensor], seen: Callable[[Primitive], object]) -> Any:
    """The types of the results. With an input in float64, all floats are in float64."""
    to = dtypes.float64 if any(x.dtype is dtypes.float64 for x in inputs) else None

    def step(op: Primitive, args: Sequence[Any]) -> Any:
        seen(op)
        types = mapped(lambda x: meta_of(x) if isinstance(x, Tensor) and x._pending else x, args)
        return mapped(_blank, op.result_type(*mapped(lambda x: _widened(x, to), types)))

    return mapped(meta_of, composed(function, list(map(_blank, inputs)), step))


def as_written(function: Function, arrays: Sequence[NDArray[Any]]) -> Any:
    """Each result is rounded to its own dtype, as by a kernel for each op."""
    return _arrays(composed(function, list(map(wrap, arrays)), lambda op, args: op.builtin()(*args)))


def in_dtype(function: Function, arrays: Sequence[NDArray[Any]], to: DType, noise: Noise) -> Any:
    """All floats are in the dtype `to`, so a cast from one float to another does nothing."""

    def noisy(x: Any) -> Any:
        """A whole number stays exact, or a cast after `Round` would lose 1."""
        if isinstance(x := _widened(x, to), Tensor) and x.dtype is to and np.any(error := noise(x._array)):
            return wrap(np.asarray(x._array + error * (x._array != np.rint(x._array)), to.numpy))
        return x

    def step(op: Primitive, args: Sequence[Any]) -> Any:
        result = op.builtin(to is dtypes.float64)(*mapped(lambda x: _widened(x, to), args))
        return mapped(noisy, result) if op.widens else result

    return _arrays(composed(function, [noisy(wrap(x)) for x in arrays], step))


def _blank(kind: Any) -> Any:
    if not is_known(kind):
        raise Undecided
    return Tensor(dtype=kind.dtype, shape=kind.shape) if isinstance(kind, MetaTensor) else kind


def _widened(x: Any, to: DType | None) -> Any:
    """A float tensor, type or dtype in `to`."""
    dtype = x if isinstance(x, DType) else x.dtype if isinstance(x, Tensor | MetaTensor) else None
    if to is None or dtype is to or dtype not in FLOATS:
        return x
    if isinstance(x, Tensor):
        return wrap(dtypes.cast(x._array, to))
    return x.like(dtype=to) if isinstance(x, MetaTensor) else to


def _arrays(result: Any) -> Any:
    return mapped(lambda x: x._array, result)
