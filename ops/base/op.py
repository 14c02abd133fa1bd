"""What an op adds to a Primitive so that it can be tested: sample calls, and how to judge an answer."""

import zlib
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ...vm.primitive import Primitive
from ...vm.values.dtypes import DType
from ...vm.values.tensor import Parameter, Tensor
from ...vm.values.trees import mapped
from .draw import FLAVOURS, Draw


@attrs.frozen(eq=False)
class Sample:
    """A call, with numpy arrays for tensors. `why` is set if it is invalid."""

    args: tuple[Any, ...]
    attributes: dict[str, Any]
    why: str | None = None

    def refused(self, why: str, *leading: Any) -> "Sample":
        """This call as an invalid one, with `leading` in place of its first arguments."""
        return Sample((*leading, *self.args[len(leading) :]), self.attributes, why)

    def tensors(self, op: Primitive) -> tuple[Any, ...]:
        """The arguments in fresh cells: Parameters where `op` writes, and Tensors elsewhere."""
        args = mapped(
            lambda leaf: Tensor(leaf) if isinstance(leaf, np.ndarray | np.generic) else leaf, self.args
        )
        written = [i for i in op.writes if i < len(args) and isinstance(args[i], Tensor)]
        return tuple(Parameter(arg, name=f"p{i}") if i in written else arg for i, arg in enumerate(args))


Samples = Iterator[Sample]


def call(*args: Any, **attributes: Any) -> Sample:
    """A valid call."""
    return Sample(args, attributes)


def refused(why: str, /, *args: Any, **attributes: Any) -> Sample:
    """A call that every implementation should refuse."""
    return Sample(args, attributes, why)


class Op(Primitive):
    """The base of the built-in ops."""

    omits: tuple[str, ...] = ()
    """The flavours of data on which its result is undefined, or lost to rounding in any implementation."""
    unspecified: tuple[int, ...] = ()
    """The results that are scratch space, whose type and value an implementation may choose."""
    error_scale: str = "tensor"
    """What a rounding error in an element of a result is measured against: the "element" itself, the largest
    one of the "tensor", or that or 1 ("unit"), if the usual formula subtracts terms of order 1. An op
    whose very job is the last bit may make "none"."""
    signs_zero: bool = False
    """Whether the sign of a zero result is part of the answer."""

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        """Calls that between them use every attribute and every edge of the op, and some invalid ones."""
        raise NotImplementedError(f"{cls.__name__} has no samples")

    def admits(self, result: Any, *args: Any, **_: Any) -> bool | None:
        """Where several answers are right: whether `result` is one. None asks for the reference's answer.

        It gets numpy arrays for tensors, and the arguments in their normal form, as `compute` does.
        """
        return None


def draw_for(op: type[Op], dtype: DType, flavour: str, seed: int = 0) -> Draw:
    identity = zlib.crc32(f"{op.__name__}/{dtype.name}/{flavour}".encode())
    return Draw(dtype, flavour, np.random.default_rng([identity, seed]))


def flavours_of(op: type[Op], dtype: DType) -> list[str]:
    return [name for name, kinds in FLAVOURS.items() if dtype.kind in kinds and name not in op.omits]


def samples_of(op: type[Op], dtype: DType, flavour: str = "plain", seed: int = 0) -> list[Sample]:
    """The same calls whenever the arguments are the same."""
    with np.errstate(all="ignore"):
        return list(op.samples(draw_for(op, dtype, flavour, seed)))
