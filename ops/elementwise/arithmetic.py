"""Signs, sums, differences and products."""

from functools import reduce

from ..base import *


@register
class Neg(Unary):
    """`-x`. Unsigned integers wrap."""

    signs_zero = True

    def compute(self, x: Array) -> Array:
        return -x


@register
class Abs(Unary):
    """`|x|`, in the dtype of `x` even if that is complex."""

    signs_zero = True
    dtypes = ALL

    def compute(self, x: Array) -> Array:
        return np.abs(x)


@register
class AbsGrad(ElementwiseGradient):
    """`dy * sign(x)`."""

    omits = BRANCHING
    of = Abs
    dtypes = SIGNED + FLOATS

    def compute(self, x: Array, dy: Array) -> Array:
        return dy * np.sign(x)


@register
class Sign(Unary):
    """-1, 0 or 1, and `x / |x|` if complex. As in MindSpore, NaN gives NaN in float64, and otherwise 0."""

    dtypes = ALL
    widens = False

    def compute(self, x: Array) -> Array:
        if x.dtype.kind == "c":
            return np.where(x == 0, x, x / np.abs(x.astype(np.complex128)))
        return np.sign(x) if x.dtype == np.float64 else (x > 0).astype(np.int8) - (x < 0)


@register
class Add(Binary):
    """`x + y`. On bools it is logical or."""

    aliases = ("TensorAdd",)
    dtypes = ALL

    def compute(self, x: Operand, y: Operand) -> Array:
        return x + y


@register
class AddV2(Add):
    """Add, which MindSpore offers under this name for tensors of one type."""

    form = "alike"


@register
class Sub(Binary):
    """`x - y`. On bools it is exclusive or."""

    dtypes = ALL

    def compute(self, x: Operand, y: Operand) -> Array:
        return _difference(x, y)


def _difference(x: Array, y: Array) -> Array:
    return x ^ y if x.dtype.kind == "b" else x - y


class ScaledSum(Binary):
    """A sum or difference whose second operand is first multiplied by the number `alpha`."""

    dtypes = ALL
    form = "tensors"

    def infer(self, x: MetaTensor, y: MetaTensor, alpha: MetaTensor) -> MetaTensor:
        require_rank(0, alpha=alpha)
        require(
            y.dtype in INEXACT or alpha.dtype not in INEXACT,
            f"`alpha` must be an int for {y.dtype.name} operands",
            TypeError,
        )
        return super().infer(x, y)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw(x.shape), *draw.choice((), (1,), (draw.number(),), (draw.number(),))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        y = draw.number() if cls.form == "scalar y" else draw((3,))
        yield refused("alpha is not one number", draw((3,)), y, draw((3,)))


def _scaled(x: Array, factor: Array) -> Array:
    return x if factor == 1 else x * factor.astype(x.dtype)


@register
class AddExt(ScaledSum):
    """`x + alpha * y`."""

    @full_range
    def compute(self, x: Operand, y: Operand, alpha: Coefficient = ONE) -> Array:
        return x + _scaled(y, alpha)


@register
class SubExt(ScaledSum):
    """`x - alpha * y`."""

    @full_range
    def compute(self, x: Operand, y: Operand, alpha: Coefficient = ONE) -> Array:
        return _difference(x, _scaled(y, alpha))


@register
class AddScalar(AddExt):
    """`x + alpha * y` for a Python number `y`."""

    form = "scalar y"


@register
class SubScalar(SubExt):
    """`x - alpha * y` for a Python number `y`."""

    form = "scalar y"


@register
class AddN(Op):
    """The sum of a sequence of tensors that have one shape and dtype."""

    aliases = ("AccumulateNV2", "SequenceAddN")

    def infer(self, tensors: tuple[MetaTensor, ...]) -> MetaTensor:
        require(len(tensors) > 0, "`tensors` must hold at least one tensor")
        require_shape(tensors[0].shape, **{f"tensors[{i}]": x for i, x in enumerate(tensors)})
        return tensors[0]

    def compute(self, tensors: tuple[Array, ...]) -> Array:
        return reduce(np.add, tensors)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            yield call(tuple(draw(shape) for _ in range(draw.integer(1, 4))))
        yield call([draw((3,)) for _ in range(33)])
        yield refused("the shapes differ", (draw((2, 3)), draw((4,))))
        yield refused("there is nothing to add", ())


@register
class Mul(Binary):
    """`x * y`. A 0-d tensor is promoted like a Python number."""

    dtypes = ALL
    zero_d_yields = True

    def compute(self, x: Operand, y: Operand) -> Array:
        return x * y


@register
class Muls(Mul):
    """`x * y` for a Python number `y`."""

    form = "scalar y"


@register
class MulNoNan(Binary):
    """`x * y`, but 0 where `y` is 0, even if `x` is infinite or NaN."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.where(y == 0, y, x * y)


@register
class SquaredDifference(Binary):
    """`|x - y|**2`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        difference = x - y
        return difference * difference.conj()


class Ternary(Elementwise):
    """A function of three operands, which broadcast, and perhaps of a factor."""

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        _, _, *rest = cls.sample(draw, draw((2, 3))).args
        yield call(draw((3,)), draw((2, 1)), *rest)  # the first operand is stretched too


@register
class Addcmul(Ternary):
    """`x + value * a * b`."""

    omits = ("huge", "tiny")  # the order of the products decides what overflows

    @full_range
    def compute(self, x: Promoted, a: Promoted, b: Promoted, value: Coefficient) -> Array:
        return x + value.astype(x.dtype) * a * b

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        a, b = draw(draw.broadcastable(x.shape)), draw(draw.broadcastable(x.shape))
        return a, b, draw.plain(draw.choice((), (1,), b.shape))


@register
class AddcmulExt(Addcmul):
    """`x + value * a * b` for a Python number `value`. Wider `a` and `b` do not widen the result."""

    def compute(self, x: Leading, a: Promoted, b: Promoted, value: Coefficient = ONE) -> Array:
        return super().compute(x, a, b, value)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return *super().sample_arguments(draw, x)[:2], *draw.choice((), (draw.number(),))


@register
class Lerp(Ternary):
    """`start + weight * (end - start)`, which is exactly `end` at weight 1."""

    dtypes = INEXACT

    @full_range
    def compute(self, start: Promoted, end: Promoted, weight: Operand) -> Array:
        span = end - start
        return np.where(
            (abs(weight) < 0.5) | np.isinf(span), start + weight * span, end - (1 - weight) * span
        )

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw(draw.broadcastable(x.shape)), draw.between(-0.5, 1.5, draw.broadcastable(x.shape))


@register
class LerpScalar(Lerp):
    """Lerp with a Python number for `weight`."""

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw(draw.broadcastable(x.shape)), draw.choice(0.0, 0.25, 0.5, 1.0, -1.5, 2.0)
