"""Attention over a few points that each query chooses in feature maps of several sizes."""

import itertools

from ..array.indexing import summed_rows
from ..base import *

MapSizes = tuple[tuple[PositiveInt, PositiveInt], ...]

_BLOCK = 2**20
"""About how many elements of `value` the gradient copies at once."""


@attrs.frozen(eq=False)
class _Corner:
    """One of the four pixels around each point, for the points at which it lies inside its map."""

    inside: Array
    source: Array
    """Its row in `value`, which has a row for each sample, key and head."""
    target: Array
    """The row of the result, which has a row for each sample, query and head."""
    share: Array
    """Its bilinear weight."""
    slope: Array
    """The derivative of that by the point's two coordinates."""


def _corners(value: Array, sizes: MapSizes, offset: Shape, locations: Array) -> Iterator[_Corner]:
    (_, keys, heads, _), queries = value.shape, locations.shape[1]
    extent = np.array(sizes, np.int64).reshape(-1, 1, 2)[..., ::-1]
    at = double(locations) * extent - 0.5
    for step in itertools.product((0, 1), repeat=2):
        pixel = np.floor(at) + step
        inside = ((pixel >= 0) & (pixel < extent)).all(-1)
        sample, query, head, level, _ = np.nonzero(inside)
        (column, row), nearness = pixel[inside].astype(np.int64).T, 1 - abs(at[inside] - pixel[inside])
        key = np.array(offset, np.int64)[level] + row * extent[level, 0, 0] + column
        slope = nearness[:, ::-1] * extent[level, 0] * (2 * np.array(step) - 1)
        source, target = (sample * keys + key) * heads + head, (sample * queries + query) * heads + head
        yield _Corner(inside, source, target, nearness.prod(1), slope)


def _rows(x: Array, depth: int) -> Array:
    return x.reshape(-1, depth)


@register
class MultiScaleDeformableAttn(Op):
    """For each query and head, the sum over levels and points of `weight` times `value` at the point.

    `value` is (batch, keys, heads, depth). The map of each level has the height and width in `shape`, and
    its keys start at `offset`. `locations` is (batch, queries, heads, levels, points, 2) and holds x and y,
    from 0 to 1 across a map. Values are interpolated bilinearly between pixel centres, and are 0 outside.
    """

    dtypes = FLOATS
    omits = ("nan", "special")  # kernels differ in whether a neighbour of weight 0 spreads its NaN
    longest_axis = 4200

    def infer(
        self, value: MetaTensor, sizes: MapSizes, offset: Shape, locations: MetaTensor, weight: MetaTensor
    ) -> MetaTensor:
        require_rank(4, value=value)
        batch, keys, heads, depth = value.shape
        require(depth > 0, f"`value` must have a depth, but has shape {value.shape}")
        require(len(offset) == len(sizes), f"there are {len(sizes)} levels, but `offset` is {offset}")
        for start, (height, width) in zip(offset, sizes):
            require(
                start + height * width <= keys, f"a {height} by {width} map at {start} exceeds {keys} keys"
            )
        require_shape((batch, UNKNOWN, heads, len(sizes), UNKNOWN), weight=weight)
        require_shape((*weight.shape, 2), locations=locations)
        return value.like((batch, weight.shape[1], heads * depth))

    def compute(
        self, value: Array, shape: MapSizes, offset: Sizes, locations: Floats, weight: Floats
    ) -> Array:
        (batch, queries, heads), depth = weight.shape[:3], value.shape[3]
        y = np.zeros((batch * queries * heads, depth))
        for at in _corners(value, shape, offset, locations):
            y += summed_rows(_rows(value, depth), at.source, at.target, len(y), at.share * weight[at.inside])
        return y.reshape(batch, queries, heads * depth)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for levels, points, depth in (1, 1, 8), (2, 3, 8), (3, 4, 16), (2, 2, 32):
            sizes = np.array([draw.shape(2, 2, 6) for _ in range(levels)], draw.choice(np.int32, np.int64))
            ends, (batch, heads) = np.cumsum([0, *sizes.prod(1)]).astype(sizes.dtype), draw.shape(2, 1, 3)
            value, shape = draw((batch, int(ends[-1]), heads, depth)), (batch, 5, heads, levels, points)
            yield call(
                value, sizes, ends[:-1], draw.between(-0.2, 1.2, (*shape, 2)), draw.between(0, 1, shape)
            )

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        points = draw.between(0, 1, (1, 1, 1, 1, 1, 2)), draw.between(0, 1, (1, 1, 1, 1, 1))
        yield refused(
            "a map exceeds the keys", draw((1, 5, 1, 8)), np.array([[2, 3]]), np.array([0]), *points
        )


@register
class MultiScaleDeformableAttnGrad(InferredGradient):
    """The gradients of MultiScaleDeformableAttn's `value`, `locations` and `weight`."""

    of = MultiScaleDeformableAttn
    wrt = ("value", "locations", "weight")
    omits = MultiScaleDeformableAttn.omits

    def compute(
        self, value: Array, shape: MapSizes, offset: Sizes, locations: Floats, weight: Floats, dy: Array
    ) -> tuple[Array, ...]:
        depth = value.shape[3]
        rows, dy, step = _rows(value, depth), _rows(dy, depth), max(_BLOCK // depth, 1)
        dvalue, dlocations, dweight = np.zeros(rows.shape), np.zeros(locations.shape), np.zeros(weight.shape)
        for at in _corners(value, shape, offset, locations):
            dvalue += summed_rows(dy, at.target, at.source, len(rows), at.share * weight[at.inside])
            blocks = (slice(start, start + step) for start in range(0, len(at.source) + 1, step))
            dots = np.concatenate([total(double(rows[at.source[i]]) * dy[at.target[i]], 1) for i in blocks])
            dweight[at.inside] += dots * at.share
            dlocations[at.inside] += (dots * weight[at.inside])[:, None] * at.slope
        return dvalue.reshape(value.shape), dlocations, dweight
