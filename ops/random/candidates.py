"""Candidate classes for sampled losses."""

from ..base import *
from .fit import follows, steps_fit
from .laws import integers
from .seeded import Random
from .uniformity import is_subset


@family
class CandidateSampler(Random):
    """Draws classes, and gives how often the true ones and the drawn ones were expected to come up."""

    num_true: PositiveInt
    num_sampled: PositiveInt
    unique: bool
    range_max: PositiveInt
    seed: Count = 0

    dtypes = INDEX_DTYPES
    refused_shapes = {"a row does not have `num_true` classes": [(2, 4)]}

    def below(self, classes: Array) -> Array:
        """The probability of a class below each of these."""
        raise NotImplementedError

    def quantile(self, probabilities: Array) -> Array:
        """The inverse of `below`."""
        raise NotImplementedError

    def banned(self, true_classes: Array) -> Array:
        return np.empty(0, np.int64)

    @property
    def seeds(self) -> tuple[int, ...]:
        return (self.seed,)

    def infer(self, true_classes: MetaTensor) -> tuple[MetaTensor, ...]:
        require_rank(2, true_classes=true_classes)
        require_shape((true_classes.shape[0], self.num_true), true_classes=true_classes)
        candidates = true_classes.like((self.num_sampled,))
        return candidates, true_classes.like(dtype=dtypes.float32), candidates.like(dtype=dtypes.float32)

    def expected(self, classes: Array, tries: int) -> Array:
        """The expected count of each class, or if some draws were rejected the chance that it came up."""
        p = self.below(classes + 1.0) - self.below(classes + 0.0)
        return p * self.num_sampled if tries == self.num_sampled or not self.unique else 1 - (1 - p) ** tries

    def compute(self, true_classes: Array) -> tuple[Array, Array, Array]:
        in_range(true_classes, self.range_max, what="a true class")
        banned, needed = self.banned(true_classes), self.num_sampled if self.unique else 1
        available = self.range_max - len(banned)
        require(needed <= available, f"needs {needed} classes to draw from, but has {available}")
        rng, drawn, accepted = self.generator(), np.empty(0, np.int64), np.empty(0, np.int64)
        while len(accepted) < self.num_sampled:
            more = self.quantile(rng.random(len(drawn) + self.num_sampled)).astype(np.int64)
            drawn = np.concatenate([drawn, np.minimum(more, self.range_max - 1)])
            fresh = np.sort(np.unique(drawn, return_index=True)[1]) if self.unique else np.arange(len(drawn))
            accepted = fresh[~np.isin(drawn[fresh], banned)][: self.num_sampled]
        candidates, tries = drawn[accepted], int(accepted[-1]) + 1
        return candidates, self.expected(true_classes, tries), self.expected(candidates, tries)

    def admits(self, result: tuple[Array, Array, Array], true_classes: Array) -> bool:
        candidates, *counts = result
        banned = self.banned(true_classes)
        if ((candidates < 0) | (candidates >= self.range_max) | np.isin(candidates, banned)).any():
            return False
        if self.unique:  # the expected counts depend on the number of tries, which is not a result
            counts_fit = all((count > 0).all() for count in counts)
        else:
            expected = (self.expected(classes, self.num_sampled) for classes in (true_classes, candidates))
            counts_fit = all(np.allclose(*pair, rtol=1e-3) for pair in zip(counts, expected))
        return counts_fit and self.is_likely(candidates, banned)

    def is_likely(self, candidates: Array, banned: Array) -> bool:
        """Whether the candidates follow the distribution. Of unique ones, only that they differ is known."""
        if self.unique:
            return bool(np.diff(np.sort(candidates)).all())
        return steps_fit(candidates, self.below(candidates + 0.0), self.below(candidates + 1.0))

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from (draw.shape(2, 1, 3), draw.shape(2, 2, 5), (40, 100))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw.between(0, 19, shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        sizes = {"num_true": x.shape[1], "num_sampled": x.size + 1, "range_max": 20}
        return call(x, unique=x.size < 10, seed=draw.integer(0, 3), **sizes)


@register
class UniformCandidateSampler(CandidateSampler):
    """`num_sampled` equally likely classes, and the expected counts of the true and the drawn ones.

    `unique` rejects repeats, and `remove_accidental_hits` the true classes.
    """

    remove_accidental_hits: bool = False

    def below(self, classes: Array) -> Array:
        return classes / self.range_max

    def quantile(self, probabilities: Array) -> Array:
        return probabilities * self.range_max

    def banned(self, true_classes: Array) -> Array:
        return np.unique(true_classes) if self.remove_accidental_hits else super().banned(true_classes)

    def is_likely(self, candidates: Array, banned: Array) -> bool:
        ranks, total = candidates - np.searchsorted(banned, candidates), self.range_max - len(banned)
        return is_subset(ranks, total) if self.unique else follows(integers(0, total), ranks)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        sample = super().sample(draw, x)
        remove = sample.attributes["unique"] and draw.flag()
        return call(*sample.args, **sample.attributes, remove_accidental_hits=remove)


@register
class LogUniformCandidateSampler(CandidateSampler):
    """`UniformCandidateSampler` with the chance `log((c + 2) / (c + 1)) / log(range_max + 1)` for `c`."""

    num_true: PositiveInt = 1
    num_sampled: PositiveInt = 5
    unique: bool = True
    range_max: PositiveInt = 5
    seed: Count = 0

    def below(self, classes: Array) -> Array:
        return np.log1p(classes) / math.log1p(self.range_max)

    def quantile(self, probabilities: Array) -> Array:
        return np.expm1(probabilities * math.log1p(self.range_max))
