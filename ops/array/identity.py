"""Ops that leave every element in its place."""

from ..base import *
from .moving import Moving, Stored


@register
class Identity(Moving):
    """A copy of `x`."""

    aliases = ("Copy", "Clone", "GpuConvertToDynamicShape")

    def infer(self, x: MetaTensor, *_: Any) -> MetaTensor:
        return x

    def compute(self, x: Array) -> Array:
        return x


@register
class Contiguous(Identity):
    """The value of `x`. The reference has no memory layout that a program could see."""


@register
class Detach(Identity):
    """A view of `x` through which no gradient flows."""

    views = True

    def compute(self, x: Array, sync: bool = False) -> Array:
        return x


@register
class StopGradient(Op):
    """The value of `x`, through which no gradient flows. It may also be a number or a tuple."""

    error_scale = "none"

    def infer(self, x: Any) -> Any:
        return x

    def compute(self, x: Any) -> Any:
        return x

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call((draw((2,)), draw(())))


@register
class IdentityN(Moving):
    """The tuple of the values of `tensors`, whose dtypes may differ."""

    def infer(self, tensors: tuple[MetaTensor, ...]) -> tuple[MetaTensor, ...]:
        return tensors

    def compute(self, tensors: tuple[Stored, ...]) -> tuple[Array, ...]:
        return tensors

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call([x, *(draw(draw.shape(rank)) for rank in range(draw.integer(0, 2)))])


@register
class CheckNumerics(Identity):
    """`x`, or a refusal if it holds a NaN or an infinity."""

    dtypes = FLOATS
    omits = ("nan", "special")

    def compute(self, x: Array) -> Array:
        require(np.isfinite(x).all(), "`x` holds a NaN or an infinity")
        return x

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x = draw((67,))
        x[draw.choice(0, 33, -1)] = draw.choice(np.nan, np.inf, -np.inf)
        yield refused("an element is not finite", x)
