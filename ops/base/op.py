"""What an op adds to a Primitive so that it can be tested: sample calls, and how to judge an answer."""

from collections.abc import Iterable
from typing import Any, Literal

from ...vm.calls.annotations import Array
from ...vm.primitive import Primitive
from ...vm.values.meta import Shape
from .case import Case, Samples, call
from .draw import Draw, Flavour


class Op(Primitive):
    """The base of the built-in ops."""

    omits: tuple[Flavour, ...] = ()
    """The flavours of data on which its result is undefined, or lost to rounding in any implementation."""
    unspecified: tuple[int, ...] = ()
    """The results that are scratch space, whose type and value an implementation may choose."""
    after_attributes: int = 0
    """How many of its arguments an exported call has after the attributes."""
    error_scale: Literal["tensor", "element", "unit", "none"] = "tensor"
    """What a rounding error in an element of a result is measured against: the "element" itself, the largest
    one of the "tensor", or that or 1 ("unit"), if the usual formula subtracts terms of order 1. An op
    whose very job is the last bit may make "none"."""
    signs_zero: bool = False
    """Whether the sign of a zero result is part of the answer."""

    sample_ranks: tuple[int, int] = (0, 5)
    """The lowest and the highest rank of the samples."""

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        """Calls that between them use every attribute and every edge of the op, and some invalid ones."""
        for shape in cls.sample_shapes(draw):
            yield cls.sample(draw, cls.sample_data(draw, shape))
        yield from cls.refusals(draw)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterable[Shape]:
        return draw.shapes(*cls.sample_ranks)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        """The tensor that a sample is built around, which is usually its first argument."""
        return draw(shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        """One valid call on `x`."""
        return call(x, *cls.sample_arguments(draw, x), **cls.sample_attributes(draw))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        """The arguments that follow `x`."""
        return ()

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return {}

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        """Invalid calls, one for each rule that the op checks."""
        yield from ()

    def admits(self, result: Any, *args: Any, **_: Any) -> bool | None:
        """Where several answers are right: whether `result` is one. None asks for the reference's answer.

        It gets numpy arrays for tensors, and the arguments in their normal form, as `compute` does.
        """
        return None
