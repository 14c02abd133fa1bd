"""Ops that compare or classify values. Each comparison with NaN is false, except NotEqual."""

from ..base import *


class Predicate(Elementwise):
    """An op whose result is bool."""

    dtypes = ALL

    def infer(self, *args: Any) -> MetaTensor:
        return MetaTensor(dtypes.bool_, super().infer(*args).shape)


class Comparison(Predicate, Binary):
    """A relation between two operands, after promotion."""

    form = "tensor x"
    widens = False

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        if draw.flavour == "plain" and draw.dtype in REALS and cls.form in ("tensor x", "tensors", "alike"):
            yield call(draw.neighbours((19,)), draw.neighbours((19,)))


class Ordering(Comparison):
    """Complex numbers have no order."""

    dtypes = BOOL + REALS


@register
class Equal(Comparison):
    """`x == y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x == y


@register
class EqScalar(Equal):
    """`x == y` for a Python number `y`."""

    form = "scalar y"


@register
class NotEqual(Comparison):
    """`x != y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x != y


@register
class NeScalar(NotEqual):
    """`x != y` for a Python number `y`."""

    form = "scalar y"


@register
class Less(Ordering):
    """`x < y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x < y


@register
class LessScalar(Less):
    """`x < y` for a Python number `y`."""

    form = "scalar y"


@register
class LessEqual(Ordering):
    """`x <= y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x <= y


@register
class Greater(Ordering):
    """`x > y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x > y


@register
class GreaterEqual(Ordering):
    """`x >= y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x >= y


@register
class GreaterEqualScalar(GreaterEqual):
    """`x >= y` for a Python number `y`."""

    form = "scalar y"


@register
class EqualExt(Op):
    """Whether two tensors have the same shape and equal elements, as a tensor of shape (1,)."""

    widens = False

    def infer(self, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.bool_, (1,))

    def compute(self, x: Promoted, y: Promoted) -> Array:
        return np.array([np.array_equal(x, y)])

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.choice(x, x, draw(x.shape), x[None]),)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("None is not a tensor to compare with", draw((3,)), None)


def _distance(x: Array, y: Array) -> Array:
    """`|x - y|`, with integers subtracted exactly."""
    if x.dtype.kind in "fc":
        return np.abs(x - y)
    return np.maximum(x, y).astype(np.uint64) - np.minimum(x, y).astype(np.uint64)


@register
class IsClose(Predicate, Binary):
    """`|x - y| <= atol + rtol * |y|`. An infinity is close only to itself."""

    rtol: NonNegativeFloat = 1e-5
    atol: NonNegativeFloat = 1e-8
    equal_nan: bool = False

    def compute(self, x: Array, y: Array) -> Array:
        size = np.abs(y if y.dtype.kind in "fc" else y.astype(np.float64))
        near = (_distance(x, y) <= self.atol + self.rtol * size) & np.isfinite(x) & np.isfinite(y)
        return near | (x == y) | (self.equal_nan & np.isnan(x) & np.isnan(y))

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return draw.choice({}, {"equal_nan": True}, {"rtol": 0.5, "atol": 0.0}, {"rtol": 0.0, "atol": 1.0})


@register
class ApproximateEqual(Predicate, Binary):
    """`|x - y| < tolerance`."""

    tolerance: float = 1e-5

    dtypes = NUMBERS
    form = "alike"
    sample_options = {"tolerance": (..., 0.5, 2.0)}

    def compute(self, x: Promoted, y: Promoted) -> Array:
        return _distance(x, y) < self.tolerance


@register
class IsNan(Predicate, Unary):
    """Whether `x` is NaN."""

    def compute(self, x: Array) -> Array:
        return np.isnan(x)


@register
class IsInf(Predicate, Unary):
    """Whether `x` is an infinity of either sign."""

    def compute(self, x: Array) -> Array:
        return np.isinf(x)


@register
class IsNegInf(Predicate, Unary):
    """Whether `x` is minus infinity."""

    dtypes = BOOL + REALS

    def compute(self, x: Array) -> Array:
        return np.isneginf(x)


@register
class IsFinite(Predicate, Unary):
    """Whether `x` is neither infinite nor NaN."""

    def compute(self, x: Array) -> Array:
        return np.isfinite(x)


@register
class FloatStatus(Unary):
    """`[1]` in float32 if any element is infinite or NaN, and otherwise `[0]`."""

    dtypes = FLOATS

    def infer(self, x: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.float32, (1,))

    def compute(self, x: Array) -> Array:
        return np.array([not np.isfinite(x).all()])


@register
class Heaviside(Binary):
    """0 where `x` is negative, `values` where it is 0, and 1 where it is positive. NaN gives 0."""

    dtypes = REALS

    def compute(self, x: Array, values: Array) -> Array:
        return np.where(x == 0, values, x > 0)


@register
class CompareAndBitpack(Op):
    """`x > threshold`, with each 8 results along the last axis in one uint8, the first in its highest bit."""

    dtypes = BOOL + REALS
    widens = False

    def infer(self, x: MetaTensor, threshold: MetaTensor) -> MetaTensor:
        require_min_rank(1, x=x)
        require_rank(0, threshold=threshold)
        require(
            x.shape[-1] % 8 == 0, f"the last size of `x` must be a multiple of 8, but its shape is {x.shape}"
        )
        return MetaTensor(dtypes.uint8, replaced(x.shape, -1, x.shape[-1] // 8))

    def compute(self, x: Array, threshold: Array) -> Array:
        return np.packbits(x > threshold, axis=-1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 4):
            yield call(draw(replaced(shape, -1, 8 * shape[-1])), draw(()))
        yield refused("the last size is not a multiple of 8", draw((2, 6)), draw(()))
        yield refused("the threshold is not 0-d", draw((8,)), draw((8,)))
