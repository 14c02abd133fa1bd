"""The families of ops that work element by element."""

from typing import Any

from ...vm.signature import signature_of
from ...vm.values import dtypes
from ...vm.values.meta import MetaTensor
from .draw import Draw
from .gradient import Gradient
from .op import Op, Samples, call, refused
from .shapes import broadcast


class Elementwise(Op):
    """Its tensors broadcast, and the result has the dtype of the first."""

    dtypes = dtypes.NUMBERS

    def infer(self, *args: Any) -> MetaTensor:
        tensors = [arg for arg in args if isinstance(arg, MetaTensor)]
        return tensors[0].like(broadcast(*(x.shape for x in tensors)))


class Unary(Elementwise):
    """A function of one tensor."""

    domain: tuple[float, float] | None = None
    """Where plain samples lie, if the function is not defined everywhere. Other flavours go beyond it."""

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return {}

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            inside = cls.domain if draw.flavour == "plain" and draw.dtype.kind != "c" else None
            yield call(draw.between(*inside, shape) if inside else draw(shape), **cls.sample_attributes(draw))
        yield refused("None is not a tensor", None, **cls.sample_attributes(draw))


class FloatUnary(Unary):
    """A function whose values are not integers: integer and bool data becomes float32."""

    dtypes = dtypes.ALL
    to_float = True


class Binary(Elementwise):
    """A function of two operands, which broadcast and are promoted."""

    @classmethod
    def second(cls, draw: Draw, shape: tuple[int, ...]) -> Any:
        """A sample of the second operand."""
        return draw(shape)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            x, y = (draw.broadcastable(shape) if len(shape) > 1 else shape for _ in range(2))
            yield call(draw(x), cls.second(draw, y))
        yield call(draw((2, 67)), cls.second(draw, ()))
        if signature_of(cls).annotations[1].__metadata__[0].numbers:
            yield call(draw((5,)), draw.number())
        yield refused("the shapes do not broadcast", draw((2, 3)), cls.second(draw, (3, 2)))


class ElementwiseGradient(Gradient, Elementwise):
    """`dy` times a derivative."""

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        valid = list(super().samples(draw))
        yield from valid
        yield refused("None is not a tensor", None, *valid[0].args[1:], **valid[0].attributes)
