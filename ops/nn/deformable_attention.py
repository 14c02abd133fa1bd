"""Attention over a few points that each query chooses in feature maps of several sizes."""

from ..array.indexing import summed_rows
from ..base import *
from ..image.sampling import neighbours

MapSizes = tuple[tuple[PositiveInt, PositiveInt], ...]

_BLOCK = 2**20
"""About how many elements of `value` the gradient copies at once."""


@attrs.frozen(eq=False)
class _Corners:
    """Each of the four pixels around each point, as far as they lie inside the point's map."""

    point: Array
    """The flat position of its point in `weight`."""
    source: Array
    """Its row in `value`, which has a row for each sample, key and head."""
    target: Array
    """Its row in the result, which has a row for each sample, query and head."""
    nearness: tuple[Array, Array]
    """The factors of its bilinear weight, along x and along y."""
    slopes: tuple[Array, Array]
    """The derivative of each factor by its coordinate."""

    @classmethod
    def of(cls, keys: int, sizes: MapSizes, offset: Shape, locations: Array) -> "_Corners":
        sample, query, head, level, _ = np.indices(locations.shape[:-1]).reshape(5, -1)
        (_, queries, heads, *_), (height, width) = locations.shape, np.array(sizes).T[:, level]
        u, v = double(locations).reshape(-1, 2).T
        (columns, past_x), (rows, past_y) = neighbours(u * width - 0.5, 2), neighbours(v * height - 0.5, 2)
        in_x, in_y = (columns >= 0) & (columns < width[:, None]), (rows >= 0) & (rows < height[:, None])
        point, i, j = np.nonzero(in_y[:, :, None] & in_x[:, None])
        first = (sample * keys + np.array(offset)[level]) * heads + head
        pixel = (rows[point, i] * width[point] + columns[point, j]).astype(np.int64)
        return cls(
            point,
            first[point] + pixel * heads,
            ((sample * queries + query) * heads + head)[point],
            (1 - abs(past_x[point, j]), 1 - abs(past_y[point, i])),
            ((2 * j - 1) * width[point], (2 * i - 1) * height[point]),
        )

    def weights(self, weight: Array) -> Array:
        return weight.ravel()[self.point] * self.nearness[0] * self.nearness[1]

    def by_point(self, terms: Array, shape: Shape) -> Array:
        return np.bincount(self.point, terms, math.prod(shape)).reshape(shape)


@register
class MultiScaleDeformableAttn(Op):
    """For each query and head, the sum over levels and points of `weight` times `value` at the point.

    `value` is (batch, keys, heads, depth). The map of each level has the height and width in `shape`, and
    its keys start at `offset`. `locations` is (batch, queries, heads, levels, points, 2) and holds x and y,
    from 0 to 1 across a map. Values are interpolated bilinearly between pixel centres, and are 0 outside.
    """

    dtypes = FLOATS
    omits = ("nan", "special")  # kernels differ in whether a neighbour of weight 0 spreads its NaN
    longest_axis = 300

    def infer(
        self, value: MetaTensor, sizes: MapSizes, offset: Shape, locations: MetaTensor, weight: MetaTensor
    ) -> MetaTensor:
        require_rank(4, value=value)
        batch, keys, heads, depth = value.shape
        require(depth > 0, f"`value` must have a depth, but has shape {value.shape}")
        require(len(offset) == len(sizes) > 0, f"there are {len(sizes)} levels, but `offset` is {offset}")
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
        at = _Corners.of(value.shape[1], shape, offset, locations)
        y = summed_rows(
            value.reshape(-1, depth), at.source, at.target, batch * queries * heads, at.weights(weight)
        )
        return y.reshape(batch, queries, heads * depth)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for levels, points, depth in (1, 1, 8), (2, 3, 8), (3, 4, 16), (2, 2, 32):
            sizes = np.array([draw.shape(2, 2, 6) for _ in range(levels)], draw.choice(np.int32, np.int64))
            ends, usual = np.cumsum([0, *sizes.prod(1)]).astype(sizes.dtype), (*draw.shape(2, 1, 3), 5)
            batch, heads, queries, depth, points = (draw.size(n, 20_000) for n in (*usual, depth, points))
            value, shape = draw((batch, int(ends[-1]), heads, depth)), (batch, queries, heads, levels, points)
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
        at, depth = _Corners.of(value.shape[1], shape, offset, locations), value.shape[3]
        rows, dy, step = value.reshape(-1, depth), dy.reshape(-1, depth), max(_BLOCK // depth, 1)
        dvalue = summed_rows(dy, at.target, at.source, len(rows), at.weights(weight))
        blocks = (slice(start, start + step) for start in range(0, len(at.point) + 1, step))
        dots = np.concatenate(
            [np.einsum("id,id->i", double(rows[at.source[i]]), dy[at.target[i]]) for i in blocks]
        )
        (near_x, near_y), (slope_x, slope_y) = at.nearness, at.slopes
        dweight, du, dv = (
            at.by_point(dots * factor, weight.shape)
            for factor in (near_x * near_y, slope_x * near_y, near_x * slope_y)
        )
        return dvalue.reshape(value.shape), np.stack([du * weight, dv * weight], -1), dweight
