"""Random ops that take their `seed` and `offset` as arguments. The same arguments give the same result."""

from typing import Any

from ..base import (
    FLOATS,
    REALS,
    AnyArray,
    Array,
    Coefficient,
    Draw,
    DType,
    MetaTensor,
    Promoted,
    Sample,
    Scalar,
    Shape,
    Sizes,
    broadcast,
    call,
    dtypes,
    register,
    require_dtype,
)
from . import random_laws as laws
from .random_base import SeedArguments, sampled
from .random_laws import Law

Seed = Coefficient


@register
class RandExt(SeedArguments):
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
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(shape, *cls.sample_state(draw), draw.dtype)


@register
class Randn(RandExt):
    """Standard normal numbers, by default in float32."""

    @sampled
    def compute(
        self, shape: Sizes, seed: Seed, offset: Seed, dtype: DType | None = None, device: Any = None
    ) -> Law:
        return laws.normal(0, 1)


@register
class RandInt(SeedArguments):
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
        return laws.integers(low, high)

    @classmethod
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(1, draw.integer(2, 6), shape, *cls.sample_state(draw), draw.dtype)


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
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(draw(shape), *cls.sample_state(draw), draw.choice(None, dtypes.float32))


@register
class RandnLike(RandLikeExt):
    """`Randn` in the shape of `input`, and by default in its dtype."""

    @sampled
    def compute(
        self, input: AnyArray, seed: Seed, offset: Seed, dtype: DType | None = None, device: Any = None
    ) -> Law:
        return laws.normal(0, 1)


@register
class RandIntLike(SeedArguments):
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
        return laws.integers(low, high)

    @classmethod
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(draw(shape), 1, draw.integer(2, 6), *cls.sample_state(draw))


class Filling(SeedArguments):
    """The result has the type of the first argument, and two numbers describe its distribution."""

    def infer(self, input: MetaTensor, *_: Any) -> MetaTensor:
        return input

    @classmethod
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(draw(shape), draw.choice(-2.0, 0.25), draw.choice(0.5, 3.0), *cls.sample_state(draw))


@register
class UniformExt(Filling):
    """A tensor like `tensor` that is uniform in [a, b)."""

    @sampled
    def compute(self, tensor: Array, a: Scalar, b: Scalar, seed: Seed, offset: Seed) -> Law:
        return laws.uniform(a, b)


@register
class InplaceUniform(Filling):
    """Fills `input` with numbers that are uniform in [from_, to)."""

    writes = (0,)
    returns = 0

    @sampled
    def compute(self, input: Array, from_: Scalar, to: Scalar, seed: Seed, offset: Seed) -> Law:
        return laws.uniform(from_, to)


@register
class InplaceNormal(Filling):
    """Fills `input` with normal numbers."""

    writes = (0,)
    returns = 0

    @sampled
    def compute(self, input: Array, mean: Scalar, std: Scalar, seed: Seed, offset: Seed) -> Law:
        return laws.normal(mean, std)


@register
class BernoulliExt(Filling):
    """1 with the probability that `input` holds, and else 0."""

    @sampled
    def compute(self, input: Array, seed: Seed, offset: Seed) -> Law:
        return laws.bernoulli(input)

    @classmethod
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(draw.between(0, 0.5, shape), *cls.sample_state(draw))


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
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(draw.number(), 3.0, shape, *cls.sample_state(draw))


@register
class NormalTensorTensor(SeedArguments):
    """A normal number for each `mean` and `std`, which broadcast."""

    def infer(self, mean: MetaTensor, std: MetaTensor, *_: Any) -> MetaTensor:
        return mean.like(broadcast(mean.shape, std.shape))

    @sampled
    def compute(self, mean: Promoted, std: Promoted, seed: Seed, offset: Seed) -> Law:
        return laws.normal(mean, std)

    @classmethod
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(draw(shape), draw.between(2, 4, draw.broadcastable(shape)), *cls.sample_state(draw))


@register
class NormalTensorFloat(Filling):
    """A normal number for each `mean`."""

    @sampled
    def compute(self, mean: Array, std: Scalar, seed: Seed, offset: Seed) -> Law:
        return laws.normal(mean, std)

    @classmethod
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(draw(shape), 3.0, *cls.sample_state(draw))


@register
class NormalFloatTensor(SeedArguments):
    """A normal number for each `std`."""

    def infer(self, mean: Any, std: MetaTensor, *_: Any) -> MetaTensor:
        return std

    @sampled
    def compute(self, mean: Scalar, std: Array, seed: Seed, offset: Seed) -> Law:
        return laws.normal(mean, std)

    @classmethod
    def sample(cls, draw: Draw, shape: Shape) -> Sample:
        return call(draw.number(), draw.between(2, 4, shape), *cls.sample_state(draw))
