"""Tensors of independent random numbers, from ops that are seeded by their attributes."""

from ..base import *
from . import laws
from .integers import InRange
from .laws import Law
from .seeded import MANY, OfShape, Random, SeedsFirst, TwoSeeds, sample_probabilities, sample_rates, sampled


class Standard(OfShape, SeedsFirst):
    """A float32 tensor of the given shape."""

    dtypes = (dtypes.float32,)

    def infer(self, shape: Sizes) -> MetaTensor:
        return MetaTensor(dtypes.float32, shape)


@register
class StandardNormal(Standard):
    """Normal numbers with mean 0 and variance 1."""

    @sampled
    def compute(self, shape: Sizes) -> Law:
        return laws.normal(0, 1)


@register
class StandardLaplace(Standard):
    """Numbers with the density `exp(-|x|) / 2`."""

    @sampled
    def compute(self, shape: Sizes) -> Law:
        return laws.laplace()


@register
class UniformReal(Standard):
    """Numbers that are uniform in [0, 1)."""

    @sampled
    def compute(self, shape: Sizes) -> Law:
        return laws.uniform(0, 1)


@register
class UniformInt(InRange, OfShape, SeedsFirst):
    """Integers that are uniform from `minval` up to, but without, `maxval`."""

    dtypes = INTS

    def infer(self, shape: Sizes, minval: MetaTensor, maxval: MetaTensor) -> MetaTensor:
        require_single(minval=minval, maxval=maxval)
        return minval.like(shape)

    @sampled
    def compute(self, shape: Sizes, minval: Array, maxval: Array) -> Law:
        return laws.integers(minval.item(), maxval.item())

    @classmethod
    def _sample_between(cls, draw: Draw, x: Array, low: int, high: int) -> Case:
        return call(x.shape, cast(low, draw.dtype), cast(high, draw.dtype), **cls.sample_attributes(draw))


class OfDType(OfShape):
    """A tensor of the given shape, whose dtype is the attribute `dtype`."""

    shape_is_tensor = True
    sample_ranks = (2, 4)

    def infer(self, shape: Sizes) -> MetaTensor:
        require_dtype(self.attributes["dtype"], self.dtypes)
        return MetaTensor(self.attributes["dtype"], shape)

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return super().sample_attributes(draw) | {"dtype": draw.dtype}


@register
class NonDeterministicInts(OfDType):
    """Integers that are uniform over the whole range of `dtype`. Here they follow the global seed."""

    dtype: DType = dtypes.int64

    dtypes = INTS

    @sampled
    def compute(self, shape: Sizes) -> Law:
        limits = np.iinfo(self.dtype.numpy)
        return laws.integers(limits.min, limits.max + 1)


@register
class TruncatedNormal(OfDType, TwoSeeds):
    """Standard normal numbers, given that they are in [-2, 2]."""

    dtype: DType = dtypes.float32
    seed: Count = 0
    seed2: Count = 0

    @sampled
    def compute(self, shape: Sizes) -> Law:
        return laws.truncated_normal(0, 1, -2, 2)


@register
class ParameterizedTruncatedNormal(OfShape, SeedsFirst):
    """Normal numbers, given that they are in [min, max]. A parameter is one number, or one for each row."""

    shape_is_tensor = True
    sample_ranks = (2, 4)

    def infer(
        self, shape: Sizes, mean: MetaTensor, stdevs: MetaTensor, low: MetaTensor, high: MetaTensor
    ) -> MetaTensor:
        require_broadcasts_to(shape[:1], mean=mean, stdevs=stdevs, min=low, max=high)
        return mean.like(shape)

    @sampled
    def compute(self, shape: Sizes, mean: Array, stdevs: Array, min: Array, max: Array) -> Law:
        trailing = (1,) * (len(shape) - 1)
        return laws.truncated_normal(
            *(each.reshape(each.shape + trailing) for each in (mean, stdevs, min, max))
        )

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        rows = draw.choice((), x.shape[:1])
        # Samplers have a method each for a range around the mean, a narrow one and one in a tail.
        ends = draw.choice(((-2, 0), (1, 3)), ((-9, -6), (6, 9)), ((0, 0.25), (0.5, 1)), ((3, 4), (6, 9)))
        return tuple(draw.between(*limits, rows) for limits in ((-1, 1), (0.5, 2), *ends))


@register
class Cauchy(Random):
    """Numbers with a Cauchy distribution, half of which are within `sigma` of `median`."""

    size: Sizes
    median: float = 0.0
    sigma: PositiveFloat = 1.0

    dtypes = (dtypes.float32,)

    def infer(self) -> MetaTensor:
        return MetaTensor(dtypes.float32, self.size)

    @sampled
    def compute(self) -> Law:
        return laws.cauchy(self.median, self.sigma)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(size=list(x.shape), median=draw.number(), sigma=draw.choice(0.5, 3.0))


@register
class LogNormalReverse(Random):
    """A tensor like `input`, whose logarithms are normal with this `mean` and `std`."""

    mean: float = 1.0
    std: PositiveFloat = 2.0

    sample_options = {"mean": (-1.0, 2.0), "std": (0.5,)}

    @sampled
    def compute(self, input: Array) -> Law:
        return laws.log_normal(self.mean, self.std)


@register
class Bernoulli(Random):
    """A tensor like `x` that is 1 with probability `p`, and else 0. The seed -1 means none."""

    seed: int = -1
    offset: int = 0

    dtypes = BOOL + REALS
    refused_shapes = {"`p` does not broadcast to `x`": [(3,), (2,)]}

    @property
    def seeds(self) -> tuple[int, ...]:
        return () if self.seed == -1 else (self.seed + 1, self.offset)

    def infer(self, x: MetaTensor, p: MetaTensor) -> MetaTensor:
        require_broadcasts_to(x.shape, p=p)
        return x

    @sampled
    def compute(self, x: Array, p: Coefficient | float = 0.5) -> Law:
        return laws.bernoulli(p)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        p = sample_probabilities(draw, draw.choice(x.shape, (1,)), dtypes.float32)
        return call(x, p, seed=draw.choice(-1, 0, 7), offset=draw.choice(0, 5))


@register
class Gamma(OfShape, SeedsFirst):
    """Numbers with a density in proportion to `x**(alpha - 1) * exp(-x / beta)`. The shapes broadcast."""

    def infer(self, shape: Sizes, *parameters: MetaTensor) -> MetaTensor:
        return parameters[0].like(broadcast(shape, *(each.shape for each in parameters)))

    @sampled
    def compute(self, shape: Sizes, alpha: Array, beta: Array) -> Law:
        return laws.gamma(alpha, beta)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return sample_rates(draw, draw.broadcastable(x.shape), 1, 5), draw.between(2, 4, (1,))


class ForEachParameter(OfShape, SeedsFirst):
    """The axes of its parameter follow `shape`."""

    shape_is_tensor = True

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        """The few parameters of a sample make its result `MANY` again."""
        return ((MANY[0], MANY[1] // 3) if shape == MANY else shape for shape in super().sample_shapes(draw))


@register
class RandomGamma(ForEachParameter):
    """For each of `alpha`, gamma-distributed numbers of scale 1, in the shape `shape + alpha.shape`."""

    def infer(self, shape: Sizes, alpha: MetaTensor) -> MetaTensor:
        return alpha.like((*shape, *alpha.shape))

    @sampled
    def compute(self, shape: Sizes, alpha: Array) -> Law:
        return laws.gamma(alpha, 1)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (sample_rates(draw, (3,), 1),)


@register
class Poisson(OfShape, SeedsFirst):
    """int32 counts with a Poisson distribution. `shape` and `mean` broadcast."""

    def infer(self, shape: Sizes, mean: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.int32, broadcast(shape, mean.shape))

    @sampled
    def compute(self, shape: Sizes, mean: Array) -> Law:
        return laws.poisson(mean)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (sample_rates(draw, draw.broadcastable(x.shape), 1, 10, 30),)


@register
class RandomPoisson(ForEachParameter):
    """For each of `rate`, counts with a Poisson distribution. The result's shape is `shape + rate.shape`."""

    dtype: DType = dtypes.int64

    dtypes = REALS

    def infer(self, shape: Sizes, rate: MetaTensor) -> MetaTensor:
        require_dtype(self.dtype, FLOATS + INDEX_DTYPES)
        return MetaTensor(self.dtype, (*shape, *rate.shape))

    @sampled
    def compute(self, shape: Sizes, rate: Array) -> Law:
        return laws.poisson(rate)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (np.append(sample_rates(draw, (1,), 1, 3), sample_rates(draw, (2,), 10, 40)),)

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return super().sample_attributes(draw) | {"dtype": draw.choice(dtypes.int64, dtypes.float32)}


@register
class Uniform(Random):
    """A tensor like `x` that is uniform in [minval, maxval)."""

    minval: Annotated[NonNegativeFloat, Alias("from")] = 0.0
    maxval: Annotated[NonNegativeFloat, Alias("to")] = 1.0
    seed: int = 0
    offset: int = 0

    sample_options = {"minval": (..., 0.5), "maxval": (..., 3.0), "seed": (..., 7), "offset": (..., 12)}

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.seed, self.offset

    def validate(self) -> None:
        laws.uniform(self.minval, self.maxval)

    @sampled
    def compute(self, x: Array) -> Law:
        return laws.uniform(self.minval, self.maxval)
