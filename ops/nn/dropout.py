"""Dropout: zero elements at random, and scale up the others so that the mean stays."""

from ..base import *
from ..random.fit import float_range, follows, stored, unit
from ..random.laws import bernoulli, wide
from ..random.seeded import (
    MANY,
    OfShape,
    Random,
    Seed,
    SeedArguments,
    sample_probability,
    sample_state,
    seeded_generator,
)


def _require_probability(keep_prob: float) -> None:
    require(0 <= keep_prob <= 1, f"a probability must be in [0, 1], but got {keep_prob}")


def draw_mask(rng: "np.random.Generator", shape: Shape, keep_prob: float) -> Array:
    _require_probability(keep_prob)
    return np.asarray(rng.random(shape, np.float32) < np.float32(keep_prob))


def masked(x: Array, mask: Array, keep_prob: float) -> Array:
    return x * mask * (1 / keep_prob if keep_prob else 0)


def is_mask(mask: Array, keep_prob: float, dtype: DType) -> bool:
    """Whether a kernel for `dtype` could have drawn it."""
    return follows(bernoulli(keep_prob, dtype), mask)


def _scales(keep_prob: float, dtype: DType) -> Array:
    """`1 / keep_prob` as kernels have it, which may round it, `keep_prob` or `1 - keep_prob` to the dtype."""
    kept = np.array([keep_prob, 1 - stored(1 - keep_prob, dtype)])
    kept = np.append(kept, stored(kept, dtype))
    scales = 1 / kept[kept > 0] if keep_prob else np.zeros(1)
    return np.append(scales, stored(scales, dtype))


def is_dropout(y: Array, mask: Array, x: Array, keep_prob: float) -> bool:
    """Whether `y` is `x` under this mask. Where a NaN or an infinity is dropped, both 0 and NaN will do."""
    if not y.shape == mask.shape == x.shape:
        return False
    dtype, got = dtypes.dtype(y.dtype), wide(y)
    with np.errstate(all="ignore"):
        if dtype not in FLOATS:
            return bool(np.isclose(got, masked(wide(x), mask, keep_prob).astype(y.dtype), 1e-5, 0).all())
        scales, (tiny, largest), kept = _scales(keep_prob, dtype), float_range(dtype), wide(x) * mask
        least, most = scales.min() * (1 - unit(dtype)), scales.max() * (1 + unit(dtype))
        size, found = abs(kept), got * np.copysign(1, kept)
        close = (found >= np.minimum(size * least, largest) - tiny * max(most, 1)) & (
            np.minimum(found, largest) <= size * most + tiny
        )
        rest = ~close  # a NaN is right where `x * mask` has one
        return bool(
            (np.isnan(kept[rest] * most) & (np.isnan(got[rest]) | (got[rest] == 0) & (mask[rest] == 0))).all()
        )


def _is_packed_mask(bits: Array, shape: Shape, keep_prob: float, dtype: DType) -> bool:
    return bits.shape == _bits_type(shape).shape and is_mask(_unpacked(bits, shape), keep_prob, dtype)


def _bits_type(shape: Shape) -> MetaTensor:
    """A mask of one bit for each element, lowest bit first, padded to a multiple of 16 bytes."""
    return MetaTensor(dtypes.uint8, ((math.prod(shape) + 127) // 128 * 16,))


def _require_bits(mask: MetaTensor, shape: Shape) -> None:
    require(mask.dtype is dtypes.uint8, f"`mask` must be uint8, but is {mask.dtype.name}", TypeError)
    require_shape(_bits_type(shape).shape, mask=mask)


def _packed(mask: Array) -> Array:
    return np.packbits(np.pad(mask.ravel(), (0, -mask.size % 128)), bitorder="little")


def _unpacked(bits: Array, shape: Shape) -> Array:
    return np.unpackbits(bits, count=math.prod(shape), bitorder="little").reshape(shape)


class Dropping(Random):
    widens = True
    omits = ("large", "offset", "huge", "tiny")
    result_names = ("y", "mask")

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        valid = cls.sample(draw, cls.sample_data(draw, (2, 3)))
        yield by_name(cls, valid, keep_prob=1.5, p=1.5).refused("the probability is above 1")
        yield from super().refusals(draw)


@register
class Dropout(Dropping):
    """`x * mask / keep_prob`, and the mask, in the dtype of `x`, which is 1 with probability `keep_prob`."""

    keep_prob: Fraction = 0.5
    Seed0: int = 0
    Seed1: int = 0

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.Seed0, self.Seed1

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        return x, x

    def compute(self, x: Array) -> tuple[Array, Array]:
        mask = draw_mask(self.generator(), x.shape, self.keep_prob).astype(x.dtype)
        return masked(x, mask, self.keep_prob), mask

    def admits(self, result: tuple[Array, Array], x: Array) -> bool:
        y, mask = result
        likely = is_mask(mask, self.keep_prob, dtypes.dtype(y.dtype))
        return likely and is_dropout(y, mask != 0, x, self.keep_prob)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        keep_prob = sample_probability(draw) if x.shape == MANY else draw.choice(0.3, 0.5, 1.0)
        return call(x, keep_prob=keep_prob, Seed0=draw.integer(1, 99), Seed1=draw.integer(0, 99))


@register
class DropoutGrad(Gradient):
    """`dy * mask / keep_prob`."""

    keep_prob: Fraction = 0.5

    of = Dropout

    def infer(self, dy: MetaTensor, mask: MetaTensor) -> MetaTensor:
        require_shape(dy.shape, mask=mask)
        return dy

    def compute(self, dy: Array, mask: AnyArray) -> Array:
        return masked(dy, mask, self.keep_prob)


@register
class Dropout2D(Dropping):
    """`Dropout` of whole channels of an NCHW tensor. The mask is bool, and has the shape of `x`."""

    keep_prob: Fraction = 0.5

    dtypes = REALS
    omits = (*Dropping.omits, "wide")
    spatial_rank: ClassVar[int] = 2
    refused_shapes = {"the input has no spatial axes": [(2, 3)]}

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_rank(self.spatial_rank + 2, x=x)
        return x, x.like(dtype=dtypes.bool_)

    def compute(self, x: Array) -> tuple[Array, Array]:
        mask = draw_mask(self.generator(), x.shape[:2] + (1,) * self.spatial_rank, self.keep_prob)
        y = x if self.keep_prob == 1 else masked(x, mask, self.keep_prob)
        return y, np.broadcast_to(mask, x.shape).copy()

    def one_per_draw(self, result: tuple[Array, Array]) -> Array:
        return result[1][(..., *[slice(1)] * self.spatial_rank)]

    def admits(self, result: tuple[Array, Array], x: Array) -> bool:
        (y, mask), channels = result, self.one_per_draw(result)
        likely = bool((mask == channels).all()) and is_mask(channels, self.keep_prob, dtypes.dtype(y.dtype))
        return likely and is_dropout(y, mask, x, self.keep_prob)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        sizes = (2, *[1] * (cls.spatial_rank - 1)) if shape == MANY else draw.shape(cls.spatial_rank)
        return draw((*(*shape, 3)[:2], *sizes))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, keep_prob=0.25 if x.shape[:2] == MANY else draw.choice(0.5, 1.0))


@register
class Dropout3D(Dropout2D):
    """`Dropout2D` for an NCDHW tensor."""

    spatial_rank = 3


@register
class DropoutGenMask(OfShape):
    """A mask for `DropoutDoMask`: a bit for each element, lowest bit first, in a multiple of 16 bytes."""

    Seed0: int = 0
    Seed1: int = 0

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.Seed0, self.Seed1

    def infer(self, shape: Sizes, keep_prob: Any) -> MetaTensor:
        return _bits_type(shape)

    def compute(self, shape: Sizes, keep_prob: Scalar) -> Array:
        return _packed(draw_mask(self.generator(), shape, keep_prob))

    def admits(self, result: Array, shape: Sizes, keep_prob: Scalar) -> bool:
        return _is_packed_mask(result, shape, keep_prob, dtypes.float32)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(
            x.shape,
            cast(draw.choice(1, 8, 24, 31) / 32, draw.dtype),
            Seed0=draw.integer(0, 3),
            Seed1=draw.integer(0, 3),
        )


@register
class DropoutDoMask(Op):
    """`input_x / keep_prob` where its bit in the mask from `DropoutGenMask` is set, and 0 elsewhere."""

    dtypes = FLOATS
    omits = ("nan", "special")  # kernels either select or multiply
    sample_ranks = (1, 3)

    def infer(self, input_x: MetaTensor, mask: MetaTensor, keep_prob: Any) -> MetaTensor:
        _require_bits(mask, input_x.shape)
        return input_x

    def compute(self, input_x: Array, mask: AnyArray, keep_prob: Scalar) -> Array:
        _require_probability(keep_prob)
        return masked(input_x, _unpacked(mask, input_x.shape), keep_prob)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return _packed(draw.mask(x.shape)), cast(0.75, draw.dtype)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, mask = draw((9,)), _packed(draw.mask((9,)))
        yield refused("the mask is too short", draw((200,)), mask, cast(0.75, draw.dtype))
        yield refused("the probability is above 1", x, mask, cast(1.5, draw.dtype))


@register
class DropoutExt(Dropping, SeedArguments):
    """Drops each element with probability `p`. The mask is packed as in `DropoutGenMask`."""

    def infer(self, input: MetaTensor, *_: Any) -> tuple[MetaTensor, MetaTensor]:
        return input, _bits_type(input.shape)

    def compute(self, input: Array, p: Fraction, seed: Seed, offset: Seed) -> tuple[Array, Array]:
        mask = draw_mask(seeded_generator(seed, offset), input.shape, 1 - p)
        return masked(input, mask, 1 - p), _packed(mask)

    def admits(self, result: tuple[Array, Array], input: Array, p: float, *_: Any) -> bool:
        y, bits = result
        likely = _is_packed_mask(bits, input.shape, 1 - p, dtypes.dtype(y.dtype))
        return likely and is_dropout(y, _unpacked(bits, input.shape), input, 1 - p)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(
            x,
            sample_probability(draw) if x.shape == MANY else draw.choice(0.0, 0.7, 1.0),
            *sample_state(draw),
        )


@register
class DropoutGenMaskExt(OfShape, SeedArguments):
    """The mask of `DropoutExt` for a tensor of this shape and dtype."""

    def infer(self, shape: Sizes, *_: Any) -> MetaTensor:
        return _bits_type(shape)

    def compute(self, shape: Sizes, p: Fraction, seed: Seed, offset: Seed, dtype: DType) -> Array:
        return _packed(draw_mask(seeded_generator(seed, offset), shape, 1 - p))

    def admits(self, result: Array, shape: Sizes, p: float, seed: Any, offset: Any, dtype: DType) -> bool:
        return _is_packed_mask(result, shape, 1 - p, dtype)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return sample_probability(draw), *sample_state(draw), draw.dtype


@register
class DropoutDoMaskExt(DropoutDoMask):
    """`input / (1 - p)` where its bit in the mask from `DropoutGenMaskExt` is set, and 0 elsewhere."""

    def compute(self, input: Array, mask: AnyArray, p: Fraction) -> Array:
        return super().compute(input, mask, 1 - p)


@register
class DropoutGradExt(Gradient, DropoutDoMaskExt):
    """The gradient of `DropoutExt`: `input / (1 - p)` where its bit in the mask is set, and 0 elsewhere."""

    of = DropoutExt

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.dy, forward.y[1], forward.args[1])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from DropoutDoMaskExt.refusals(draw)
