"""A gradient op names its forward op. That gives it samples, and a test by finite differences."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ...vm.attributes import attribute_types
from ...vm.signature import signature_of
from ...vm.values import dtypes
from ...vm.values.tensor import Tensor
from ...vm.values.trees import leaves, mapped
from .draw import Draw
from .op import Op, Sample, Samples, call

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
    wrt: tuple[int | None, ...] = (0,)
    """For each result, the forward argument whose gradient it is, or None. A tuple has one for each item."""
    through: int | tuple[int, ...] = 0
    """If the forward op has several results: the one, or the ones, that `dy` belongs to."""

    @classmethod
    def from_forward(cls, forward: Forward) -> Sample | None:
        """The call that differentiates `forward`, or None if there is no such call.

        By default attributes are copied by name, and so are arguments: `y`, `dy`, an argument or attribute
        of the forward op, or `x_shape` for the shape of its argument `x`.
        """
        named = dict(zip(signature_of(cls.of).names, forward.args)) | forward.op.attributes
        named |= {f"{name}_shape": value.shape for name, value in named.items() if hasattr(value, "shape")}
        named = {"y": forward.y} | named | {"dy": forward.dy}
        attributes = {name: named[name] for name in attribute_types(cls) if name in named}
        return call(*(named[name] for name in signature_of(cls).names), **attributes)

    @classmethod
    def pairs(cls, draw: Draw) -> Iterator[tuple[Forward, Sample]]:
        """Each sample of the forward op that can be differentiated, with the call that does it."""
        for sample in cls.of.samples(draw):
            if not sample.why and (pair := cls.pair(sample, draw)):
                yield pair

    @classmethod
    def pair(cls, sample: Sample, draw: Draw) -> tuple[Forward, Sample] | None:
        """A valid call of the forward op, run, and the call that differentiates it, if there is one."""
        op, args = cls.of(**sample.attributes), signature_of(cls.of).filled(sample.args)
        varied = leaves([args[i] for i in cls.wrt if i is not None and args[i] is not None])
        if not all(isinstance(x, np.ndarray) and dtypes.dtype(x.dtype) in cls.dtypes for x in varied):
            return None
        with np.errstate(all="ignore"):
            result = op.builtin()(*sample.tensors(op))
        y = mapped(lambda leaf: leaf.asnumpy() if isinstance(leaf, Tensor) else leaf, result)
        dy = mapped(lambda part: draw.plain(part.shape, dtypes.dtype(part.dtype)), cls.differentiated(y))
        forward = Forward(op, args, y, dy)
        backward = cls.from_forward(forward)
        return (forward, backward) if backward else None

    @classmethod
    def differentiated(cls, y: Any) -> Any:
        """The part of the forward op's result that `dy` belongs to."""
        if not isinstance(y, tuple):
            return y
        return y[cls.through] if isinstance(cls.through, int) else tuple(y[i] for i in cls.through)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for _, backward in cls.pairs(draw):
            yield backward
