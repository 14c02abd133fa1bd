"""Ops that choose elements by a mask."""

from ..base import *
from .moving import Moving, StoredOrNumber


@register
class Select(Moving):
    """`input` where `condition` holds, and `other` elsewhere. All three broadcast."""

    aliases = ("SelectV2",)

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

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the shapes do not broadcast", draw.mask((3,)), draw((4,)), draw((4,)))


class ByMask(Moving):
    """Takes a tensor, and a mask that broadcasts with it."""

    takes_number: ClassVar[bool] = False
    """Whether `value` is a Python number in the samples, and not a 0-d tensor."""

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        value, source = draw.number() if cls.takes_number else draw(), draw((*x.shape, draw.integer(1, 2)))
        return by_name(cls, call(x, draw.mask(draw.broadcastable(x.shape))), value=value, source=source)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x = draw((3,))
        yield cls.sample(draw, x).refused("the shapes do not broadcast", x, draw.mask((4,)))


@register
class MaskedFill(ByMask):
    """`input_x` with the number `value` where `mask` holds. `input_x` and `mask` broadcast."""

    def infer(self, x: MetaTensor, mask: MetaTensor, value: MetaTensor) -> MetaTensor:
        require_rank(0, value=value)
        if self.writes:
            require_broadcasts_to(x.shape, mask=mask)
        return x.like(broadcast(x.shape, mask.shape))

    def compute(self, input_x: Array, mask: Mask, value: Operand) -> Array:
        return np.where(mask, value, input_x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        if not cls.writes:
            yield call(draw((3,)), draw.mask((2, 3)), draw.number())


@register
class MaskedFillScalar(MaskedFill):
    """`MaskedFill` with a Python number, which is converted to the dtype of `input`."""

    takes_number = True

    def compute(self, input: Array, mask: Mask, value: StoredOrNumber) -> Array:
        return super().compute(input, mask, cast_like(value, input))


@register
class InplaceMaskedFillScalar(WritesFirst, MaskedFillScalar):
    """`input[mask] = value`, for a Python number. `mask` broadcasts to `input`."""


@register
class InplaceMaskedFillTensor(InplaceMaskedFillScalar):
    """`input[mask] = value`, for a 0-d tensor. `mask` broadcasts to `input`."""

    takes_number = False


@register
class MaskedScatter(ByMask):
    """`input` with the first elements of `source`, in row-major order, where `mask` holds."""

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
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the source is too short", draw((3,)), np.ones(3, bool), draw((2,)))


@register
class InplaceMaskedScatter(WritesFirst, MaskedScatter):
    """`MaskedScatter`, written to `input`."""


@register
class MaskedSelect(ByMask):
    """The vector of the elements of `input` where `mask` holds, in row-major order. The two broadcast."""

    def infer(self, x: MetaTensor, mask: MetaTensor) -> MetaTensor:
        broadcast(x.shape, mask.shape)
        return x.like((UNKNOWN,))

    def compute(self, input: Array, mask: Mask) -> Array:
        x, stretched = np.broadcast_arrays(input, mask)
        allowed().check_elements(int(np.count_nonzero(mask)) * (x.size // max(mask.size, 1)))
        return x[stretched]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((3, 1)), draw.mask((2, 3, 4)))
        yield call(draw((4,)), np.zeros(4, bool))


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
