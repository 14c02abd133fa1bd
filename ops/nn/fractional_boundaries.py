"""Fractional pooling of NHWC images, in bins of two sizes whose boundaries are drawn at random."""

from ..base import *
from ..random.fit import unit
from ..random.seeded import TwoSeeds, seeded_generator
from ..random.uniformity import is_subset
from .bins import Bins, Pools, argmaxima, maxima, scattered, spread, sums, volumes
from .windows import Spatial


class _Dividing(Spatial):
    """Bins that lie between given boundaries."""

    overlapping: bool

    data_format = "NHWC"

    def pools(self, shape: Shape, *boundaries: Array) -> Pools:
        pools = []
        for size, edges in zip(self.spatial(shape), boundaries):
            rising = edges[0] >= 0 and edges[-1] <= size and (np.diff(edges) > 0).all()
            require(rising, f"the boundaries must rise from 0 to at most {size}, but are {edges.tolist()}")
            pools.append(Bins(size, edges[:-1], np.minimum(edges[1:] + self.overlapping, size)))
        return pools

    def means(self, x: Array, rows: Array, columns: Array) -> Array:
        """A mean of integers is rounded towards zero."""
        pools = self.pools(x.shape, rows, columns)
        totals = sums(widest(self.channels_first(x)), pools)
        sizes = volumes(pools).astype(totals.dtype)
        is_whole = totals.dtype.kind in "iu"
        return self.formatted(np.sign(totals) * (abs(totals) // sizes) if is_whole else totals / sizes)

    def maxima(self, x: Array, rows: Array, columns: Array) -> Array:
        return self.formatted(maxima(self.channels_first(x), self.pools(x.shape, rows, columns)))


@family
class _FractionalPool(_Dividing, TwoSeeds):
    pooling_ratio: Annotated[tuple[float, ...], must("be at least 1", lambda ratio: ratio >= 1)]
    pseudo_random: bool = False
    overlapping: bool = False
    deterministic: bool = False
    seed: int = 0
    seed2: int = 0

    dtypes = REALS
    widens = True
    omits = all_but("plain", "ties", "large")
    fixed_options = ("pooling_ratio",)
    refused_shapes = {"an image has four axes": [(4, 4, 1)], "no bin fits": [(1, 1, 1, 1)]}

    def one_per_draw(self, result: Any) -> Any:
        return ()  # a few choices decide all boundaries

    def validate(self) -> None:
        ratio = self.pooling_ratio
        is_framed = len(ratio) == 4 and ratio[0] == ratio[3] == 1
        require(is_framed, f"`pooling_ratio` must be (1, rows, columns, 1), but is {ratio}")

    def pooled(self, x: Array, rows: Array, columns: Array) -> Array:
        raise NotImplementedError

    def counts(self, shape: Shape) -> Shape:
        """MindSpore divides in float32, which decides how many bins there are."""
        return tuple(
            size if size is UNKNOWN else int(np.float32(size) / np.float32(ratio))
            for size, ratio in zip(self.spatial(shape), self.pooling_ratio[1:3])
        )

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, ...]:
        require_rank(4, x=x)
        counts = self.counts(x.shape)
        for count in counts:
            require(count > 0, f"`pooling_ratio` {self.pooling_ratio} leaves no bin in shape {x.shape}")
        return x.like(self.resized(x.shape, counts)), *(x.like((n + 1,), dtypes.int64) for n in counts)

    def compute(self, x: Array) -> tuple[Array, ...]:
        rng = seeded_generator(*self.seeds) if self.deterministic else self.generator()
        axes = zip(self.spatial(x.shape), self.counts(x.shape))
        rows, columns = (self.boundaries(rng, size, count) for size, count in axes)
        return self.pooled(x, rows, columns), rows, columns

    def boundaries(self, rng: "np.random.Generator", size: int, count: int) -> Array:
        narrow, wide_ones = divmod(size, count)
        if not (self.pseudo_random and wide_ones):
            return np.append(0, np.cumsum(narrow + (rng.permutation(count) < wide_ones)))
        # In integers, `ceil(size / count * (i + u)) - 1` is this, for the `u` that keep the end bins in size.
        shift = rng.integers(min((narrow + 2) * count - size, size + (1 - narrow) * count))
        return np.concatenate([[0], (size * np.arange(1, count) + shift) // count, [size]])

    def could_draw(self, edges: Array, size: int, count: int) -> bool:
        extra = np.diff(edges) - size // count
        if (len(edges), edges[0], edges[-1]) != (count + 1, 0, size) or not np.isin(extra, (0, 1)).all():
            return False
        if self.pseudo_random:
            return count < 3 or bool(np.ptp(edges[1:-1] * count - size * np.arange(1, count)) <= count)
        return is_subset(np.flatnonzero(extra), count)

    def admits(self, result: Any, x: Array) -> bool:
        y, *boundaries = result
        if not all(map(self.could_draw, boundaries, self.spatial(x.shape), self.counts(x.shape))):
            return False
        error = abs(widened(y) - self.pooled(widened(x), *boundaries))
        return bool((error <= self.tolerance(x, *boundaries)).all())

    def tolerance(self, x: Array, rows: Array, columns: Array) -> Array | int:
        return 0

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for sizes in (4, 4), (7, 9), (11, 5), (3, 67), (131, 10), (13, 14):
            ratio = [1.0, draw.choice(1.25, 1.5, 2.0, 2.75), draw.choice(1.0, 1.375, 2.5), 1.0]
            seeds = cls.sample_attributes(draw)
            flags = {"pseudo_random": draw.flag(), "overlapping": draw.flag(), "deterministic": bool(seeds)}
            yield call(draw((2, *sizes, draw.integer(1, 3))), pooling_ratio=ratio, **flags, **seeds)


@register
class FractionalMaxPool(_FractionalPool):
    """The maxima of `floor(size / ratio)` bins along each axis, and the boundaries of the rows and columns.

    Bins differ in size by at most 1. The larger ones lie anywhere, or with `pseudo_random` evenly spread from
    a random start. If `overlapping`, a bin also holds the boundary that ends it. If `deterministic`, each
    call has the same boundaries.
    """

    def pooled(self, x: Array, rows: Array, columns: Array) -> Array:
        return self.maxima(x, rows, columns)


@register
class FractionalAvgPool(_FractionalPool):
    """`FractionalMaxPool` with the mean of each bin. That of integers is rounded towards zero."""

    def pooled(self, x: Array, rows: Array, columns: Array) -> Array:
        return self.means(x, rows, columns)

    def tolerance(self, x: Array, rows: Array, columns: Array) -> Array | int:
        if (dtype := dtypes.dtype(x.dtype)) not in FLOATS:
            return 0
        terms = (np.diff(rows).max() + 1) * (np.diff(columns).max() + 1)
        summing = 2.0**-23 if dtype.itemsize < 8 else 2.0**-52
        return (unit(dtype) + terms * summing) * self.means(abs(double(x)), rows, columns) + 2.0**-24


@family
class _MeanBetweenBoundaries(_Dividing):
    """What FractionalAvgPool computes once it has drawn its boundaries."""

    overlapping: bool = False

    def infer(self, x: MetaTensor, rows: MetaTensor, columns: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        require_rank(1, rows=rows, columns=columns)
        return x.like(self.resized(x.shape, (rows.size - 1, columns.size - 1)))

    def compute(self, x: Array, rows: Indices, columns: Indices) -> Array:
        return self.means(x, rows, columns)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for _ in range(5):
            rows, columns = (np.cumsum((0, *draw.shape(draw.integer(1, 4), 1, 3))) for _ in range(2))
            x = draw((draw.choice(1, 2), rows[-1], columns[-1], 3))
            yield call(x, rows, columns, overlapping=draw.flag())


class _MaximumBetweenBoundaries(_MeanBetweenBoundaries):
    def compute(self, x: Array, rows: Indices, columns: Indices) -> Array:
        return self.maxima(x, rows, columns)


@register
class FractionalAvgPoolGrad(_Dividing, InferredGradient):
    """Each element of `dy`, shared equally within its bin of an NHWC input of shape `x_shape`.

    `rows` and `columns` are the boundaries. If `overlapping`, a bin also holds the boundary that ends it.
    """

    overlapping: bool = False

    of = _MeanBetweenBoundaries

    def compute(self, x_shape: Sizes, dy: Array, rows: Indices, columns: Indices) -> Array:
        pools = self.pools(x_shape, rows, columns)
        return self.formatted(spread(self.channels_first(dy), pools, volumes(pools)))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        x, *boundaries = forward.args
        return call(np.array(x.shape, np.int64), forward.dy, *boundaries, **forward.op.attributes)


@register
class FractionalMaxPoolGrad(_Dividing, InferredGradient):
    """Each element of `dy`, added where its bin of `x` first has its maximum. `y` only gives the shape."""

    overlapping: bool = False

    of = _MaximumBetweenBoundaries
    dtypes = REALS
    omits = BRANCHING

    def compute(self, x: Array, y: Array, dy: Array, rows: Indices, columns: Indices) -> Array:
        pools, x = self.pools(x.shape, rows, columns), self.channels_first(x)
        return self.formatted(scattered(self.channels_first(dy), argmaxima(x, pools)[1], x.shape, 2))
