"""Random ops that take their `seed` and `offset` as arguments. The same arguments give the same result."""

from ..base import *
from . import laws
from .integers import InRange, require_holds, whole_numbers
from .laws import Law
from .seeded import (
    OfShape,
    Seed,
    SeedArguments,
    sample_probabilities,
    sample_probability,
    sample_state,
    sampled,
)

ZERO: Any = 0
"""The default of a seed or an offset, which reaches `compute` as an array."""


def _integers(low: int, high: int, dtype: DType) -> Law:
    """A float dtype may round them, but not to infinity."""
    if dtype in FLOATS:
        largest = cast(float(max(-low, high - 1)), dtype)
        require(np.isfinite(largest), f"{dtype.name} does not hold the integers from {low} up to {high}")
    else:
        require_holds(dtype, low, high)
    return laws.integers(low, high)


@register
class RandExt(OfShape, SeedArguments):
    """Numbers that are uniform in [0, 1), by default in float32."""

    def infer(self, shape: Sizes, seed: Any, offset: Any, dtype: DType | None, device: Any) -> MetaTensor:
        require_dtype(dtype or dtypes.float32, FLOATS)
        return MetaTensor(dtype or dtypes.float32, shape)

    @sampled
    def compute(
        self, shape: Sizes, seed: Seed, offset: Seed, dtype: DType | None = None, device: Any = None
    ) -> Law:
        return laws.uniform(0, 1)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return *sample_state(draw), draw.dtype


@register
class Randn(RandExt):
    """Standard normal numbers, by default in float32."""

    @sampled
    def compute(
        self, shape: Sizes, seed: Seed, offset: Seed, dtype: DType | None = None, device: Any = None
    ) -> Law:
        return laws.normal(0, 1)


@register
class RandInt(InRange, SeedArguments):
    """Integers that are uniform from `low` up to, but without, `high`, by default in int64."""

    dtypes = REALS

    def infer(
        self, low: int, high: int, shape: Sizes, seed: Any, offset: Any, dtype: DType | None, _: Any
    ) -> MetaTensor:
        return MetaTensor(dtype or dtypes.int64, shape)

    @sampled
    def compute(
        self,
        low: int,
        high: int,
        shape: Sizes,
        seed: Seed,
        offset: Seed,
        dtype: DType | None = None,
        device: Any = None,
    ) -> Law:
        return _integers(low, high, dtype or dtypes.int64)

    @classmethod
    def _sample_between(cls, draw: Draw, x: Array, low: int, high: int) -> Case:
        return call(low, high, x.shape, *sample_state(draw), draw.dtype)


@register
class RandLikeExt(SeedArguments):
    """`RandExt` in the shape of `tensor`, and by default in its dtype."""

    def infer(
        self, tensor: MetaTensor, seed: Any, offset: Any, dtype: DType | None, device: Any
    ) -> MetaTensor:
        require_dtype(dtype or tensor.dtype, FLOATS)
        return tensor.like(dtype=dtype)

    @sampled
    def compute(
        self, tensor: AnyArray, seed: Seed, offset: Seed, dtype: DType | None = None, device: Any = None
    ) -> Law:
        return laws.uniform(0, 1)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return *sample_state(draw), draw.choice(None, dtypes.float32)


@register
class RandnLike(RandLikeExt):
    """`Randn` in the shape of `input`, and by default in its dtype."""

    @sampled
    def compute(
        self, input: AnyArray, seed: Seed, offset: Seed, dtype: DType | None = None, device: Any = None
    ) -> Law:
        return laws.normal(0, 1)


@register
class RandIntLike(InRange, SeedArguments):
    """`RandInt` in the shape of `input`, and by default in its dtype."""

    dtypes = REALS

    def infer(
        self, input: MetaTensor, low: int, high: int, seed: Any, offset: Any, dtype: DType | None, _: Any
    ) -> MetaTensor:
        return input.like(dtype=dtype)

    @sampled
    def compute(
        self,
        input: AnyArray,
        low: int,
        high: int,
        seed: Seed,
        offset: Seed,
        dtype: DType | None = None,
        device: Any = None,
    ) -> Law:
        return _integers(low, high, dtype or dtypes.dtype(input.dtype))

    @classmethod
    def _sample_between(cls, draw: Draw, x: Array, low: int, high: int) -> Case:
        other = dtypes.int32 if max(-low, high) < 2**31 else dtypes.int64
        return call(x, low, high, *sample_state(draw), draw.choice(None, other))


class Filling(SeedArguments):
    """The result has the type of the first argument."""

    typical = ((-2.0, 0.25), (0.5, 3.0))  # the ends of a range, or a mean and a standard deviation


@register
class UniformExt(Filling):
    """A tensor like `tensor` that is uniform in [a, b)."""

    @sampled
    def compute(self, tensor: Array, a: Scalar, b: Scalar, seed: Seed, offset: Seed) -> Law:
        return laws.uniform(a, b)


class FillingInPlace(Filling):
    writes = ("input",)
    returns = "input"


@register
class InplaceUniform(FillingInPlace):
    """Fills `input` with numbers that are uniform in [from_, to)."""

    @sampled
    def compute(self, input: Array, from_: Scalar, to: Scalar, seed: Seed, offset: Seed) -> Law:
        return laws.uniform(from_, to)


@register
class InplaceNormal(FillingInPlace):
    """Fills `input` with normal numbers."""

    @sampled
    def compute(self, input: Array, mean: Scalar, std: Scalar, seed: Seed, offset: Seed) -> Law:
        return laws.normal(mean, std)


@register
class InplaceExponential(FillingInPlace):
    """Fills `input` with numbers that have the density `lambd * exp(-lambd * x)`."""

    typical = ((0.25, 3.0),)

    @sampled
    def compute(self, input: Array, lambd: Scalar, seed: Seed, offset: Seed) -> Law:
        return laws.exponential(lambd)


@register
class InplaceRandom(InRange, FillingInPlace):
    """Fills `input` with integers that are uniform from `from_` up to, but without, `to`.

    With no `to`, they reach the largest integer up to which the dtype holds every one.
    """

    dtypes = BOOL + REALS

    @sampled
    def compute(
        self, input: Array, from_: int = 0, to: int | None = None, seed: Seed = ZERO, offset: Seed = ZERO
    ) -> Law:
        dtype = dtypes.dtype(input.dtype)
        return _integers(from_, whole_numbers(dtype)[1] + 1 if to is None else to, dtype)

    @classmethod
    def _sample_between(cls, draw: Draw, x: Array, low: int, high: int) -> Case:
        is_open = high == whole_numbers(draw.dtype)[1] and draw.flag()
        return call(x, low, None if is_open else high, *sample_state(draw))


@register
class InplaceBernoulliScalar(FillingInPlace):
    """Fills `input` with 1 where a draw with probability `p` succeeds, and with 0 elsewhere."""

    dtypes = BOOL + REALS

    @sampled
    def compute(self, input: Array, p: Fraction, seed: Seed, offset: Seed) -> Law:
        return laws.bernoulli(p)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return sample_probability(draw), *sample_state(draw)


@register
class InplaceBernoulliTensor(InplaceBernoulliScalar):
    """`InplaceBernoulliScalar` with probabilities that broadcast to `input`."""

    def infer(self, input: MetaTensor, p: MetaTensor, *_: Any) -> MetaTensor:
        require_broadcasts_to(input.shape, p=p)
        return input

    @sampled
    def compute(self, input: Array, p: Floats, seed: Seed, offset: Seed) -> Law:
        return laws.bernoulli(p)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return sample_probabilities(draw, draw.broadcastable(x.shape), dtypes.float32), *sample_state(draw)


@register
class BernoulliExt(Filling):
    """1 with the probability that `input` holds, and else 0."""

    @sampled
    def compute(self, input: Array, seed: Seed, offset: Seed) -> Law:
        return laws.bernoulli(input)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(sample_probabilities(draw, x.shape), *sample_state(draw))


@register
class NormalFloatFloat(SeedArguments):
    """A float32 tensor of normal numbers, of shape `size`."""

    dtypes = (dtypes.float32,)

    def infer(self, mean: Any, std: Any, size: Sizes, *_: Any) -> MetaTensor:
        return MetaTensor(dtypes.float32, size)

    @sampled
    def compute(self, mean: Scalar, std: Scalar, size: Sizes, seed: Seed, offset: Seed) -> Law:
        return laws.normal(mean, std)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw.number(), draw.choice(0.25, 3.0), x.shape, *sample_state(draw))


@register
class NormalTensorTensor(SeedArguments):
    """A normal number for each `mean` and `std`, which broadcast."""

    def infer(self, mean: MetaTensor, std: MetaTensor, *_: Any) -> MetaTensor:
        return mean.like(broadcast(mean.shape, std.shape))

    @sampled
    def compute(self, mean: Promoted, std: Promoted, seed: Seed, offset: Seed) -> Law:
        return laws.normal(mean, std)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.between(2, 4, draw.broadcastable(x.shape)), *sample_state(draw)


@register
class NormalTensorFloat(Filling):
    """A normal number for each `mean`."""

    typical = ((0.25, 3.0),)

    @sampled
    def compute(self, mean: Array, std: Scalar, seed: Seed, offset: Seed) -> Law:
        return laws.normal(mean, std)


@register
class NormalFloatTensor(SeedArguments):
    """A normal number for each `std`."""

    def infer(self, mean: Any, std: MetaTensor, *_: Any) -> MetaTensor:
        return std

    @sampled
    def compute(self, mean: Scalar, std: Array, seed: Seed, offset: Seed) -> Law:
        return laws.normal(mean, std)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw.number(), draw.between(2, 4, x.shape), *sample_state(draw))
