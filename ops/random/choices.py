"""Random choices: positions by weight, and permutations."""

from ..base import *
from .integers import require_holds
from .laws import Categorical, wide
from .seeded import (
    MANY,
    Random,
    Seed,
    SeedArguments,
    SeedsFirst,
    TwoSeeds,
    sample_state,
    sampled,
    seeded_generator,
)
from .uniformity import is_permutation, is_shuffle, is_subset


def _picks_type(weights: MetaTensor, count: int, dtype: DType, replacement: bool = True) -> MetaTensor:
    require_dtype(dtype, INTS)
    require_rank((1, 2), weights=weights)
    classes = weights.shape[-1]
    require(classes > 0, "there are no weights to choose by")
    require_holds(dtype, 0, classes)
    require(replacement or count <= classes, f"cannot draw {count} of {classes} without replacement")
    return MetaTensor(dtype, (*weights.shape[:-1], count))


def _sample_count(draw: Draw, weights: Array) -> int:
    """How many positions a sample draws for each row."""
    return MANY[1] if len(weights) == MANY[0] else draw.integer(1, 5)


class Weighted(Random):
    """Its first argument is a row of weights, or a matrix of such rows."""

    refused_shapes = {"the weights have rank 3": [(2, 3, 5)]}

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        """Five uneven weights in each row, one of them 0."""
        rows = shape[:1] if len(shape) > 1 else ()
        return cast(draw.rng.uniform(0.5, 1, (*rows, 5)) * draw.rng.permutation([0, 1, 1, 2, 9]), draw.dtype)


@register
class Multinomial(Weighted, SeedsFirst):
    """For each row of weights, `num_samples` positions in proportion to those, with replacement."""

    dtype: DType = dtypes.int32

    def infer(self, x: MetaTensor, num_samples: int) -> MetaTensor:
        return _picks_type(x, num_samples, self.dtype)

    @sampled
    def compute(self, x: Array, num_samples: Count) -> Categorical:
        return Categorical(x)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(
            x, _sample_count(draw, x), dtype=draw.choice(*INDEX_DTYPES), **cls.sample_attributes(draw)
        )


@register
class MultinomialExt(Weighted, SeedArguments):
    """For each row of weights, `num_samples` positions in proportion to those."""

    def infer(self, input: MetaTensor, num_samples: int, replacement: bool, *_: Any) -> MetaTensor:
        return _picks_type(input, num_samples, dtypes.int64, replacement)

    @sampled
    def compute(
        self, input: Array, num_samples: Count, replacement: bool, seed: Seed, offset: Seed
    ) -> Categorical:
        return Categorical(input, replacement)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        count = _sample_count(draw, x)
        return count, count > 3, *sample_state(draw)


class OptionalSeed(Random):
    """Its last arguments are seeds, which alone decide the result unless they are all 0."""

    def generator(self, *args: Any) -> "np.random.Generator":
        seeds = args[signature_of(type(self)).names.index("seed") :]
        return seeded_generator(*seeds) if any(map(np.any, seeds)) else super().generator()


@register
class MultinomialWithReplacement(Weighted, OptionalSeed):
    """`MultinomialExt` with attributes. With 0 for `seed` and for `offset`, each call draws again."""

    numsamples: Count
    replacement: bool = False

    def infer(self, x: MetaTensor, *_: Any) -> MetaTensor:
        return _picks_type(x, self.numsamples, dtypes.int64, self.replacement)

    @sampled
    def compute(self, x: Array, seed: Seed, offset: Seed) -> Categorical:
        return Categorical(x, self.replacement)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        count = _sample_count(draw, x)
        return call(x, *sample_state(draw), numsamples=count, replacement=count > 3)


@register
class RandomCategorical(Weighted, OptionalSeed):
    """For each row, `num_sample` positions with the probabilities `softmax(logits)`. Seed 0 means none."""

    dtype: DType = dtypes.int64

    def infer(self, logits: MetaTensor, num_sample: int, seed: int) -> MetaTensor:
        require_rank(2, logits=logits)
        return _picks_type(logits, num_sample, self.dtype)

    @sampled
    def compute(self, logits: Array, num_sample: Count, seed: int = 0) -> Categorical:
        weights = np.exp(wide(logits) - wide(logits).max(1, keepdims=True))
        return Categorical(weights, dtype=dtypes.dtype(logits.dtype))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        middle = draw.choice(0, 100)
        return draw.between(middle - 3, middle + 3, (shape[0], 5))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, _sample_count(draw, x), draw.integer(0, 3), dtype=draw.choice(*INDEX_DTYPES))


class Permutation(Random):
    dtypes = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)

    def infer(self, n: int, *args: Any) -> MetaTensor:
        dtype = options_of(self, n, *args)["dtype"]
        require_holds(dtype, 0, n)
        return MetaTensor(dtype, (n,))

    def admits(self, result: Array, n: int, *_: Any) -> bool:
        return result.shape == (n,) and is_permutation(wide(result))

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((1,), (7,), (2000,))


@register
class Randperm(Permutation):
    """0 to `n - 1` in random order, followed by `pad` up to `max_length`."""

    max_length: PositiveInt = 1
    pad: int = -1
    dtype: DType = dtypes.int32

    def infer(self, n: int) -> MetaTensor:
        require(n <= self.max_length, f"`n` must be at most {self.max_length}, but is {n}")
        return super().infer(n).like((self.max_length,))

    def compute(self, n: Count) -> Array:
        return np.concatenate([self.generator().permutation(n), np.full(self.max_length - n, self.pad)])

    def admits(self, result: Array, n: int) -> bool:
        padding = cast(np.full(self.max_length - n, self.pad), self.dtype)
        return is_permutation(wide(result[:n])) and np.array_equal(result[n:], padding)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        length, pad = len(x) + draw.integer(0, 3), draw.choice(-1, 99)
        return call(np.array(x.shape, np.int32), max_length=length, pad=pad, dtype=draw.dtype)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`n` is above `max_length`", np.array([4], np.int32), max_length=3, dtype=draw.dtype)


@register
class RandpermV2(Permutation):
    """0 to `n - 1` in random order. The seed -1 means none."""

    seed: int = 0
    offset: Count = 0
    dtype: DType = dtypes.int64

    @property
    def seeds(self) -> tuple[int, ...]:
        return () if self.seed == -1 else (self.seed, self.offset)

    def compute(self, n: Count) -> Array:
        return self.generator().permutation(n)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(len(x), seed=draw.integer(-1, 3), offset=draw.choice(0, 5), dtype=draw.dtype)


@register
class RandpermExt(Permutation, SeedArguments):
    """0 to `n - 1` in random order."""

    def compute(self, n: Count, seed: Seed, offset: Seed, dtype: DType = dtypes.int64) -> Array:
        return seeded_generator(seed, offset).permutation(n)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(len(x), *sample_state(draw), draw.dtype)


@register
class RandomShuffle(SeedsFirst):
    """The rows of `x` in random order."""

    dtypes = ALL

    def compute(self, x: Array) -> Array:
        return x[self.generator().permutation(len(x))] if x.ndim else x

    def one_per_draw(self, result: Array) -> Array:
        return result[(..., *[slice(1)] * (result.ndim - 1))]

    def admits(self, result: Array, x: Array) -> bool:
        is_alike = (result.dtype, result.shape) == (x.dtype, x.shape)
        return is_alike and is_shuffle(np.atleast_1d(result), np.atleast_1d(x))

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from (*(draw.shape(rank, 1, 5) for rank in cls.sample_ranks), (2000, 3))


@register
class RandomChoiceWithMask(TwoSeeds):
    """The coordinates of `count` distinct true elements, padded with zeros, and which rows hold one."""

    count: PositiveInt = 256
    seed: Count = 0
    seed2: Count = 0

    dtypes = BOOL
    refused_shapes = {"the mask has rank 0": [()]}

    def infer(self, input_x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_min_rank(1, input_x=input_x)
        return MetaTensor(dtypes.int32, (self.count, input_x.ndim)), input_x.like((self.count,))

    def compute(self, input_x: Array) -> tuple[Array, Array]:
        true = np.argwhere(input_x)
        found = min(len(true), self.count)
        chosen = true[self.generator().choice(len(true), found, replace=False)]
        return np.pad(chosen, ((0, self.count - found), (0, 0))), np.arange(self.count) < found

    def admits(self, result: tuple[Array, Array], input_x: Array) -> bool:
        index, valid = result
        points, flat = index[valid], input_x.ravel()
        total = np.count_nonzero(flat)
        if len(points) != min(total, self.count) or ((points < 0) | (points >= input_x.shape)).any():
            return False
        places = np.ravel_multi_index(tuple(points.T), input_x.shape) if len(points) else np.empty(0, np.intp)
        return bool(flat[places].all()) and is_subset(flat.cumsum()[places] - 1, int(total))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, count=min(4 * x.shape[-1], 256), **cls.sample_attributes(draw))
