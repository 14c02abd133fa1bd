"""A gradient op names its forward op. That gives it samples, and a test by finite differences."""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import attrs
import numpy as np

from ...vm.calls.access import Argument
from ...vm.calls.contract import unknown_arguments
from ...vm.calls.signature import signature_of
from ...vm.values import dtypes
from ...vm.values.meta import Shape
from ...vm.values.tensor import Tensor
from ...vm.values.trees import leaves, mapped
from .case import Case, Samples, call
from .draw import Draw
from .naming import attributes_among, by_name, named, options_of, with_synonyms
from .op import Op
from .shapes import require_shape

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
    refused_shapes = {}  # and not those of a forward op that it derives from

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

        By default its attributes and arguments are found by name among `dy`, the arguments, attributes and
        results of the forward op, and `x_shape` for the shape of an argument `x`.
        """
        known = dict(zip(signature_of(cls.of).names, forward.args)) | forward.op.attributes
        known |= {f"{name}_shape": value.shape for name, value in known.items() if hasattr(value, "shape")}
        known |= dict(_results(cls.of, forward.y)) | _incoming(cls, forward.dy)
        for name in signature_of(cls).names[: signature_of(cls).least]:
            if name not in with_synonyms(known):
                raise TypeError(
                    f"{cls.__name__}: `{name}` is none of {', '.join(known)}; write `from_forward`"
                )
        return by_name(cls, call(), **known)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (backward for _, backward in pairs(cls, draw))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        """Override this if the other arguments leave the shape of `dy` open."""
        for forward, backward in islice(pairs(cls, draw), 1):
            name = next(iter(_incoming(cls, forward.dy)))
            if isinstance(dy := with_synonyms(named(cls, backward)).get(name), np.ndarray):
                longer = np.resize(dy, (len(dy) + 1, *dy.shape[1:]) if dy.ndim else 2)
                yield by_name(cls, backward, **{name: longer}).refused("`dy` is not like the forward result")


class InferredGradient(Gradient):
    """A gradient that takes the inputs of its forward op, or their shapes, so that its `infer` follows."""

    def infer(self, *args: Any) -> Any:
        """The types of the arguments in `wrt`, given that `dy` and any saved results fit the forward op."""
        cls, forward = type(self), self.of(**attributes_among(self.of, self.attributes))
        inputs = _forward_inputs(self.of, options_of(self, *args))
        y = forward.infer(*inputs)
        saved = (pair for i, pair in enumerate(_results(self.of, y)) if i not in forward.unspecified)
        wanted = with_synonyms(dict(saved) | _incoming(cls, differentiated(cls, y)))
        for name, tensor in zip(signature_of(cls).names, args):
            if name in wanted:
                self.require_like_result(wanted[name].shape, **{name: tensor})
        # The gradient of an input that is not given, such as a bias, is like the one before it.
        results = tuple(accumulate((inputs[i or 0] for i in varied(cls)), lambda last, x: x or last))
        return results[0] if len(self.wrt) == 1 else results

    def require_like_result(self, shape: Shape, **tensors: Any) -> None:
        require_shape(shape, **tensors)


def _forward_inputs(op: type[Op], known: dict[str, Any]) -> list[Any]:
    """The arguments for `op.infer`, with None for those that are not known."""
    known = {name: value for name, value in known.items() if name not in op.result_names}
    return [
        known["dy"].like(known[f"{name}_shape"]) if f"{name}_shape" in known else known.get(name)
        for name in signature_of(op).names
    ]


def _results(op: type[Op], y: Any) -> list[tuple[str, Any]]:
    """Each result of a forward op that has a name. By default the first is `y`, unless an operand is."""
    default = () if "y" in signature_of(op).names else ("y",)
    return list(zip(op.result_names or default, y if isinstance(y, tuple) else (y,)))


def _incoming(op: type[Gradient], dy: Any) -> dict[str, Any]:
    """`dy` by name. If it has several parts, that of the result `h` is called `dh`."""
    if isinstance(op.through, int) or not op.of.result_names:
        return {"dy": dy}
    return {f"d{op.of.result_names[i]}": part for i, part in zip(op.through, dy)}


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
