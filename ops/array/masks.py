"""Ops that choose elements by a mask, and that find the elements that are not zero."""

from ..base import *


@register
class Select(Op):
    """`input` where `condition` holds, and `other` elsewhere. All three broadcast."""

    widens = False

    def infer(self, condition: MetaTensor, x: MetaTensor, other: MetaTensor) -> MetaTensor:
        return x.like(broadcast(condition.shape, x.shape, other.shape))

    def compute(self, condition: Mask, input: Operand, other: Operand) -> Array:
        return np.where(condition, input, other)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            condition, x, other = (draw.broadcastable(shape) if len(shape) > 1 else shape for _ in range(3))
            yield call(draw.mask(condition), draw(x), draw(other))
        yield call(draw.mask((5,)), draw((5,)), draw.number())
        yield call(draw.mask((5,)), draw.number(), draw((5,)))
        yield refused("the shapes do not broadcast", draw.mask((3,)), draw((4,)), draw((4,)))


@register
class SelectV2(Select):
    """`Select` under another name."""


@register
class MaskedFill(Op):
    """`input_x` with the number `value` where `mask` holds. `input_x` and `mask` broadcast."""

    widens = False

    def infer(self, x: MetaTensor, mask: MetaTensor, value: MetaTensor) -> MetaTensor:
        require_rank(0, value=value)
        if self.writes:
            require_broadcasts_to(x.shape, mask=mask)
        return x.like(broadcast(x.shape, mask.shape))

    def compute(self, input_x: Array, mask: Mask, value: Operand) -> Array:
        return np.where(mask, value, input_x)

    @classmethod
    def sample_value(cls, draw: Draw) -> Array | float:
        return draw(())

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            yield call(draw(shape), draw.mask(draw.broadcastable(shape)), cls.sample_value(draw))
        if not cls.writes:
            yield call(draw((3,)), draw.mask((2, 3)), draw.number())
        yield refused("the shapes do not broadcast", draw((3,)), draw.mask((4,)), cls.sample_value(draw))


@register
class MaskedFillScalar(MaskedFill):
    """`MaskedFill` with a Python number, which is converted to the dtype of `input`."""

    def compute(self, input: Array, mask: Mask, value: Coefficient) -> Array:
        return super().compute(input, mask, cast_like(value, input))

    @classmethod
    def sample_value(cls, draw: Draw) -> Array | float:
        return draw.number()


@register
class InplaceMaskedFillScalar(WritesFirst, MaskedFillScalar):
    """`input[mask] = value`, for a Python number. `mask` broadcasts to `input`."""


@register
class InplaceMaskedFillTensor(InplaceMaskedFillScalar):
    """`input[mask] = value`, for a 0-d tensor. `mask` broadcasts to `input`."""

    @classmethod
    def sample_value(cls, draw: Draw) -> Array | float:
        return draw(())


@register
class MaskedScatter(Op):
    """`input` with the first elements of `source`, in row-major order, where `mask` holds."""

    widens = False

    def infer(self, x: MetaTensor, mask: MetaTensor, source: MetaTensor) -> MetaTensor:
        require_broadcasts_to(x.shape, mask=mask)
        return x

    def compute(self, input: Array, mask: Mask, source: Array) -> Array:
        mask = np.broadcast_to(mask, input.shape)
        count = np.count_nonzero(mask)
        require(count <= source.size, f"`mask` asks for {count} elements, but `source` has {source.size}")
        result = input.copy()
        result[mask] = source.ravel()[:count]
        return result

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            yield call(draw(shape), draw.mask(draw.broadcastable(shape)), draw((*shape, draw.integer(1, 2))))
        yield refused("the source is too short", draw((3,)), np.ones(3, bool), draw((2,)))


@register
class InplaceMaskedScatter(WritesFirst, MaskedScatter):
    """`MaskedScatter`, written to `input`."""


@register
class MaskedSelect(Op):
    """The vector of the elements of `input` where `mask` holds, in row-major order. The two broadcast."""

    widens = False

    def infer(self, x: MetaTensor, mask: MetaTensor) -> MetaTensor:
        broadcast(x.shape, mask.shape)
        return x.like((UNKNOWN,))

    def compute(self, input: Array, mask: Mask) -> Array:
        x, stretched = np.broadcast_arrays(input, mask)
        allowed().check_elements(int(np.count_nonzero(mask)) * (x.size // max(mask.size, 1)))
        return x[stretched]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            yield call(draw(shape), draw.mask(draw.broadcastable(shape)))
        yield call(draw((3, 1)), draw.mask((2, 3, 4)))
        yield call(draw((4,)), np.zeros(4, bool))
        yield refused("the shapes do not broadcast", draw((3,)), draw.mask((4,)))


@register
class MaskedSelectGrad(Gradient):
    """The gradient of `MaskedSelect`: `grad` where `mask` holds, in the shape to which the two broadcast."""

    of = MaskedSelect
    dtypes = NUMBERS
    widens = False

    def infer(self, x: MetaTensor, mask: MetaTensor, grad: MetaTensor) -> MetaTensor:
        require_rank(1, grad=grad)
        return x.like(broadcast(x.shape, mask.shape))

    def compute(self, input: Array, mask: Mask, grad: Array) -> Array:
        mask = np.broadcast_arrays(input, mask)[1]
        require(mask.sum() == grad.size, f"`mask` selects {mask.sum()} elements, but `grad` has {grad.size}")
        result = np.zeros(mask.shape, grad.dtype)
        result[mask] = grad
        return result

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        x, mask = forward.args
        return call(x, mask, forward.dy) if np.broadcast_shapes(x.shape, mask.shape) == x.shape else None

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((3, 1)), np.eye(3, 2, dtype=bool), draw((2,)))
        yield refused("the gradient is too short", draw((3,)), np.ones(3, bool), draw((2,)))


def _coordinates(x: Array) -> Array:
    """A row for each element that is not zero."""
    allowed().check_elements(int(np.count_nonzero(x)) * x.ndim)
    return np.argwhere(x)


@register
class NonZero(Op):
    """The coordinates of the elements that are not zero, a row for each, in row-major order."""

    def infer(self, x: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.int64, (UNKNOWN, x.ndim))

    def compute(self, input: Array) -> Array:
        return _coordinates(input)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(min_rank=1):
            yield call(_with_zeros(draw, shape))
        yield call(np.zeros_like(draw((2, 3))))


def _with_zeros(draw: Draw, shape: tuple[int, ...]) -> Array:
    x = draw(shape)
    return np.where(draw.mask(shape), x, np.zeros_like(x))


@register
class InnerNonZero(NonZero):
    """The transpose of `NonZero`: a row for each axis."""

    def infer(self, x: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.int64, (x.ndim, UNKNOWN))

    def compute(self, input: Array) -> Array:
        return _coordinates(input).T


@register
class NonZeroExt(NonZero):
    """The columns of `NonZero`, as a tuple of a vector for each axis. A 0-d tensor counts as a vector."""

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, ...]:
        return (MetaTensor(dtypes.int64, (UNKNOWN,)),) * max(x.ndim, 1)

    def compute(self, input: Array) -> tuple[Array, ...]:
        return tuple(_coordinates(np.atleast_1d(input)).T)


@register
class CountNonZero(Op):
    """How many elements are not zero along `dim`, or in all if that is empty or None, as int64.

    MindSpore has two classes of this name, so the axes may be the attribute `dims` instead.
    """

    dims: Ints | None = None

    def axes(self, dim: Ints | None, rank: int) -> tuple[int, ...]:
        require(not (dim and self.dims), "takes either `dim` or the attribute `dims`")
        return axes_of(dim or self.dims or range(rank), rank)[:rank]

    def infer(self, x: MetaTensor, dim: Ints | None) -> MetaTensor:
        axes = self.axes(dim, x.ndim)
        return x.like((size for axis, size in enumerate(x.shape) if axis not in axes), dtypes.int64)

    def compute(self, x: Array, dim: Ints | None = None) -> Array:
        return np.count_nonzero(x, self.axes(dim, x.ndim))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            yield call(_with_zeros(draw, shape), draw.choice(None, draw.axes(len(shape))))
        yield call(_with_zeros(draw, (3, 4, 5)), dims=draw.axes(3))
        yield refused("the axis is out of range", draw((2, 3)), 2)
