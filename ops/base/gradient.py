"""A gradient op names its forward op. That gives it samples, and a test by finite differences."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ...vm.calls.access import Argument
from ...vm.calls.attributes import attribute_types
from ...vm.calls.contract import unknown_arguments
from ...vm.calls.signature import signature_of
from ...vm.values import dtypes
from ...vm.values.tensor import Tensor
from ...vm.values.trees import leaves, mapped
from .case import Case, Samples, call
from .draw import Draw
from .op import Op

BRANCHING = ("nan", "special")
"""The flavours that a gradient omits if it branches on its input: NaN may take either branch."""


@attrs.frozen(eq=False)
class Forward:
    """A call of the forward op, its result `y`, and a gradient `dy` that flows back into that."""

    op: Any
    args: tuple[Any, ...]
    y: Any
    dy: Any


class Gradient(Op):
    """The product of `dy` and the Jacobian of another op."""

    dtypes = dtypes.FLOATS

    of: type[Op]
    """The forward op."""
    wrt: tuple[Argument | None, ...] = (0,)
    """For each result, the forward argument whose gradient it is, or None. A tuple has one for each item."""
    through: int | tuple[int, ...] = 0
    """If the forward op has several results: the one, or the ones, that `dy` belongs to."""

    @classmethod
    def _faults(cls) -> Iterator[str]:
        yield from super()._faults()
        if not hasattr(cls, "of"):
            yield "a gradient needs `of`, its forward op"
        yield from unknown_arguments("wrt", cls.wrt, cls.of.compute)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        """The call that differentiates `forward`, or None if there is no such call.

        By default attributes are copied by name, and so are arguments: `y`, `dy`, an argument or attribute
        of the forward op, or `x_shape` for the shape of its argument `x`.
        """
        named = dict(zip(signature_of(cls.of).names, forward.args)) | forward.op.attributes
        named |= {f"{name}_shape": value.shape for name, value in named.items() if hasattr(value, "shape")}
        named = {"y": forward.y} | named | {"dy": forward.dy}
        if unknown := [name for name in signature_of(cls).names if name not in named]:
            raise TypeError(
                f"{cls.__name__}: `{unknown[0]}` is none of {', '.join(named)}; write `from_forward`"
            )
        attributes = {name: named[name] for name in attribute_types(cls) if name in named}
        return call(*(named[name] for name in signature_of(cls).names), **attributes)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (backward for _, backward in pairs(cls, draw))
        yield from cls.refusals(draw)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        """A gradient that inherits its geometry from its forward op takes other arguments than that does."""
        yield from ()


def varied(op: type[Gradient]) -> list[int | None]:
    """`wrt` as positions."""
    return [signature_of(op.of).names.index(name) if isinstance(name, str) else name for name in op.wrt]


def differentiated(op: type[Gradient], y: Any) -> Any:
    """The part of the forward op's result that `dy` belongs to."""
    return mapped(y.__getitem__, op.through) if isinstance(y, tuple) else y


def pairs(op: type[Gradient], draw: Draw) -> Iterator[tuple[Forward, Case]]:
    """Each sample of the forward op that can be differentiated, with the call that does it."""
    for sample in op.of.samples(draw):
        if not sample.why and (found := pair(op, sample, draw)):
            yield found


def pair(op: type[Gradient], sample: Case, draw: Draw) -> tuple[Forward, Case] | None:
    """A valid call of the forward op, run, and the call that differentiates it, if there is one."""
    of, args = op.of(**sample.attributes), signature_of(op.of).filled(sample.args)
    inputs = leaves([args[i] for i in varied(op) if i is not None and args[i] is not None])
    if not all(isinstance(x, np.ndarray) and dtypes.dtype(x.dtype) in op.dtypes for x in inputs):
        return None
    with np.errstate(all="ignore"):
        result = of.builtin()(*sample.tensors(of))
    y = mapped(lambda leaf: leaf.asnumpy() if isinstance(leaf, Tensor) else leaf, result)
    dy = mapped(lambda part: draw.plain(part.shape, dtypes.dtype(part.dtype)), differentiated(op, y))
    forward = Forward(of, args, y, dy)
    backward = op.from_forward(forward)
    return (forward, backward) if backward else None
