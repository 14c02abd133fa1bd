"""The families of ops that work element by element."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from ...vm.calls.signature import signature_of
from ...vm.errors import require
from ...vm.values import dtypes
from ...vm.values.dtypes import DType, DTypes, Number
from ...vm.values.meta import MetaTensor, Shape
from .case import Samples, call, refused
from .draw import Draw
from .gradient import Gradient
from .op import Op
from .shapes import broadcast, fits


class Elementwise(Op):
    """Its tensors broadcast, and the result has the dtype of the first."""

    dtypes = dtypes.NUMBERS
    error_scale = "element"

    def infer(self, *args: Any) -> MetaTensor:
        tensors = [arg for arg in args if isinstance(arg, MetaTensor)]
        return tensors[0].like(broadcast(*(x.shape for x in tensors)))

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return {}

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from draw.shapes()
        if draw.is_main:
            yield (4099,)  # longer than the blocks that kernels work in


class Unary(Elementwise):
    """A function of one tensor."""

    domain: tuple[float, float] | None = None
    """Where plain samples lie, if the function is not defined everywhere. Other flavours go beyond it."""

    @classmethod
    def argument(cls, draw: Draw, shape: Shape) -> Any:
        """A sample of the tensor."""
        if draw.dtype.kind == "c":  # back ends differ at a complex pole, on which ties may fall
            return draw.plain(shape) if cls.to_float else draw(shape)
        return draw.between(*cls.domain, shape) if cls.domain and draw.flavour == "plain" else draw(shape)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in cls.sample_shapes(draw):
            yield call(cls.argument(draw, shape), **cls.sample_attributes(draw))


class FloatUnary(Unary):
    """A function whose values are not integers: integer and bool data becomes float32."""

    dtypes = dtypes.ALL
    to_float = True


class Binary(Elementwise):
    """A function of two operands, which broadcast and are promoted."""

    form: Literal["any", "tensor x", "tensors", "alike", "scalar x", "scalar y"] = "any"
    """The operands that MindSpore takes, and so those of the samples. The reference takes them all.

    "alike" stands for tensors of one type.
    """

    @classmethod
    def first(cls, draw: Draw, shape: Shape) -> Any:
        """A sample of the first operand."""
        return draw(shape)

    @classmethod
    def second(cls, draw: Draw, shape: Shape) -> Any:
        return draw(shape)

    @classmethod
    def rest(cls, draw: Draw) -> tuple[Any, ...]:
        """A sample of the arguments that follow the operands."""
        return ()

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x, y in cls._operand_samples(draw):
            yield call(x, y, *cls.rest(draw), **cls.sample_attributes(draw))
        if cls.form.startswith("scalar"):
            yield refused("None is not an operand", None, None)
        else:
            yield refused("the shapes do not broadcast", cls.first(draw, (2, 3)), cls.second(draw, (3, 2)))
        if draw.is_main and cls.form in ("any", "tensor x", "tensors"):
            x, y = cls.first(draw, (1, 4)), cls.second(draw, (3, 1))  # each is stretched along another axis
            yield call(x, y, *cls.rest(draw), **cls.sample_attributes(draw))

    @classmethod
    def _operand_samples(cls, draw: Draw) -> Iterator[tuple[Any, Any]]:
        role = signature_of(cls).annotations[1].__metadata__[0]
        other = _other_kind(draw, cls.dtypes) if role.promotes else None
        for shape in cls.sample_shapes(draw):
            if cls.form == "alike":
                yield cls.first(draw, shape), cls.second(draw, shape)
            elif cls.form == "scalar x":
                yield _number(cls.first(draw, ())), cls.second(draw, shape)
            elif cls.form == "scalar y":
                yield cls.first(draw, shape), _number(cls.second(draw, ()))
            else:
                x, y = (draw.broadcastable(shape) if len(shape) > 1 else shape for _ in range(2))
                yield cls.first(draw, x), cls.second(draw, y)
        if cls.form in ("any", "tensor x", "tensors"):
            yield cls.first(draw, (2, 67)), cls.second(draw, ())
            if other:
                yield cls.first(draw, (2, 5)), cls.second(other, (5,))
                yield cls.first(draw, (5,)), cls.second(other, ())
        # An unsigned tensor holds no negative number, so there the number is of its own dtype.
        numbers = other if other and draw.dtype.kind != "u" else draw
        if role.numbers and cls.form in ("any", "tensor x", "scalar y"):
            yield cls.first(draw, (5,)), _number(cls.second(numbers, ()))
        if role.numbers and cls.form in ("any", "scalar x"):
            yield _number(cls.first(numbers, ())), cls.second(draw, (5,))


def _number(x: Any) -> Number:
    """`x` as a Python number. MindSpore keeps a float in float32, so it is one that float32 holds."""
    return x.item() if x.dtype.kind in "biu" else x.real.astype(np.float32).item()


def _other_kind(draw: Draw, among: DTypes) -> Draw | None:
    """A source of plain data in another dtype, which MindSpore can promote with that of `draw`."""
    lonely = (dtypes.uint16, dtypes.uint32, dtypes.uint64)
    others = [each for each in among if each not in (draw.dtype, dtypes.bfloat16, *lonely, *dtypes.COMPLEX)]
    return Draw(draw.choice(*others), "plain", draw.rng) if others and draw.dtype not in lonely else None


class WritesFirst:
    """Put before an op's class, it writes the result to the first argument and returns that cell."""

    writes = (0,)
    returns = 0


class InPlace(WritesFirst, Op):
    """`WritesFirst` for an op whose result may have another type than its first argument.

    The cell keeps its shape and dtype. A wider result is rounded, and one of a higher kind is refused.
    """

    def infer(self, *args: Any) -> MetaTensor:
        x, result = args[0], super().infer(*args)
        require(fits(result.shape, x.shape), f"cannot write shape {result.shape} to shape {x.shape}")
        operands = [arg.dtype for arg in args[1:] if isinstance(arg, MetaTensor)]
        for dtype in (result.dtype, *operands[:1]):  # the next operand has the promoted dtype
            require(_holds(x.dtype, dtype), f"cannot write {dtype.name} to {x.dtype.name}", TypeError)
        return x

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for sample in super().samples(draw):
            x, *rest = sample.args
            arrays = [arg for arg in sample.args if isinstance(arg, np.ndarray)]
            if sample.why:
                yield sample
            elif isinstance(x, np.ndarray) and all(_holds(draw.dtype, _dtype_of(y)) for y in rest[:1]):
                whole = np.broadcast_to(x, broadcast(*(array.shape for array in arrays)))
                yield call(whole.copy(), *rest, **sample.attributes)


def _holds(cell: DType, value: DType) -> bool:
    """Whether `value` is of no higher kind than `cell`."""
    return dtypes.promote(cell, weak=[value]) is cell


def _dtype_of(operand: Any) -> DType:
    return dtypes.dtype(getattr(operand, "dtype", bool if operand is None else type(operand)))


class ElementwiseGradient(Gradient, Elementwise):
    """`dy` times a derivative."""

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        valid = list(super().samples(draw))
        yield from valid
