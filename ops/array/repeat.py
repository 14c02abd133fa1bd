"""Ops that repeat elements: broadcasting, tiling and grids."""

from itertools import zip_longest

from ..base import *
from .moving import Moving, Stored
from .reshape import OpenSizes


def _stretched(x: Any, shape: Shape) -> Shape:
    """`shape`, which `x` must broadcast to, with the size of `x` in the place of each -1."""
    own = (UNKNOWN,) * len(shape) if x.shape is UNKNOWN else x.shape
    require(len(own) <= len(shape), f"`shape` {shape} has fewer axes than `x` of shape {own}")
    sizes = []
    for size, wanted in zip((None,) * (len(shape) - len(own)) + own, shape):
        if wanted is UNKNOWN:
            sizes.append(UNKNOWN if size is None or size is UNKNOWN or size == 1 else size)
        else:
            require(wanted != -1 or size is not None, f"`shape` {shape} has -1 for an axis that `x` lacks")
            sizes.append(size if wanted == -1 else wanted)
    if x.shape is not UNKNOWN:
        require_broadcasts_to(tuple(sizes), x=x)
    return tuple(sizes)


def _broadcast_to(op: "type[Broadcasting]", x: Array, shape: Shape) -> Case:
    other = np.zeros(_stretched(x, shape) if -1 in shape else shape, x.dtype)
    return by_name(op, call(x), shape=np.array(shape, np.int32) if op.takes_tensor else shape, other=other)


class Broadcasting(Moving):
    """Broadcasts `x` to a shape."""

    takes_tensor: ClassVar[bool] = False
    """Whether the samples give `shape` in a tensor."""

    def infer(self, x: MetaTensor, shape: Shape) -> MetaTensor:
        return x.like(_stretched(x, shape))

    def compute(self, x: Array, shape: OpenSizes) -> Array:
        return np.broadcast_to(x, _stretched(x, shape) if -1 in shape else shape)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            yield _broadcast_to(cls, draw(draw.broadcastable(shape)), shape)
        yield _broadcast_to(cls, draw((3, 1)), (2, -1, 4))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield _broadcast_to(cls, draw((2, 3)), (4, 3)).refused("the shapes do not broadcast")
        yield _broadcast_to(cls, draw((2, 3)), (3,)).refused("the target has a lower rank")


@register
class BroadcastTo(Broadcasting):
    """`x` broadcast to `shape`, in which -1 keeps the size that `x` has."""

    shape: OpenSizes

    views_eagerly = True

    def infer(self, x: MetaTensor) -> MetaTensor:
        return super().infer(x, self.shape)

    def compute(self, x: Array) -> Array:
        return super().compute(x, self.shape)


@register
class BroadcastToView(Broadcasting):
    """`BroadcastTo` as a view. A write that gives the copies of one element different values is refused."""

    views = True


@register
class DynamicBroadcastTo(Broadcasting):
    """`BroadcastTo`, with `shape` as an argument."""


@register
class Expand(Broadcasting):
    """`BroadcastTo`, with `shape` in a tensor."""

    takes_tensor = True


@register
class ExpandAs(Broadcasting):
    """`x` broadcast to the shape of `other`."""

    views_eagerly = True

    def infer(self, x: MetaTensor, other: MetaTensor) -> MetaTensor:
        return super().infer(x, other.shape)

    def compute(self, x: Array, other: Stored) -> Array:
        return np.broadcast_to(x, other.shape)


def _tiled_shape(shape: Shape, counts: Shape) -> Shape:
    return tuple(size * count for size, count in zip_longest(shape[::-1], counts[::-1], fillvalue=1))[::-1]


def _tiled(x: Array, counts: Shape) -> Array:
    # numpy would make the copies along the earlier axes before it finds that none is kept.
    return np.zeros(_tiled_shape(x.shape, counts), x.dtype) if 0 in counts else np.tile(x, counts)


@register
class Tile(Moving):
    """`dims[i]` copies of `x` along each axis `i`. The shorter of `dims` and the shape gets 1s in front."""

    sample_ranks = (0, 4)

    def infer(self, x: MetaTensor, dims: Shape) -> MetaTensor:
        return x.like(_tiled_shape(x.shape, dims))

    def compute(self, x: Array, dims: Sizes) -> Array:
        return _tiled(x, dims)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, draw.shape(draw.integer(0, 4), draw.choice(0, 1, 1, 1), 3))


@register
class Repeat(Tile):
    """`Tile`, with a count for every axis of `x`."""

    def infer(self, x: MetaTensor, repeats: Shape) -> MetaTensor:
        require(len(repeats) >= x.ndim, f"`repeats` {repeats} is too short for `x` of shape {x.shape}")
        return super().infer(x, repeats)

    def compute(self, x: Array, repeats: Sizes) -> Array:
        return _tiled(x, repeats)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, draw.shape(x.ndim + draw.flag(), 1, 3))


@register
class RepeatInterleaveInt(Moving):
    """Each element `repeats` times in a row along `dim`, or in the flattened `x` without it.

    `output_size`, if given, must be the size that results.
    """

    sample_ranks = (1, 4)

    def infer(self, x: MetaTensor, repeats: int, dim: int | None, output_size: int | None) -> MetaTensor:
        shape, dim = ((x.size,), 0) if dim is None else (x.shape or (1,), dim)
        replaced(shape, dim)
        total = shape[dim] * repeats
        require(output_size is None or output_size == total, f"`output_size` must be {total}")
        return x.like(replaced(shape, dim, total))

    def compute(
        self, x: Array, repeats: Count, dim: int | None = None, output_size: int | None = None
    ) -> Array:
        return np.repeat(x, repeats, dim)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dim, repeats = draw.axis(x.ndim), draw.integer(1, 3)
        return call(x, repeats, *(dim, x.shape[dim] * repeats)[: draw.integer(0, 2)])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`output_size` is wrong", draw((2,)), 2, 0, 5)


@register
class RepeatInterleaveTensor(RepeatInterleaveInt):
    """`RepeatInterleaveInt` with a count for each position along `dim`, or one for all."""

    def infer(self, x: MetaTensor, repeats: Any, dim: int | None, output_size: int | None) -> MetaTensor:
        once = super().infer(x, 1, dim, None)
        require_broadcasts_to((once.shape[dim or 0],), repeats=repeats)
        return x.like(replaced(once.shape, dim or 0, UNKNOWN if output_size is None else output_size))

    def compute(
        self, x: Array, repeats: Indices, dim: int | None = None, output_size: int | None = None
    ) -> Array:
        require((repeats >= 0).all(), "`repeats` must not be negative")
        x, dim = (x.ravel(), 0) if dim is None or not x.ndim else (x, dim)
        size = int(np.broadcast_to(repeats, x.shape[dim]).sum(dtype=np.float64))
        require(output_size in (None, size), f"`output_size` must be {size}")
        allowed().check_elements(size * max(math.prod(replaced(x.shape, dim)), 1))
        return np.repeat(x, repeats, dim)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dim = draw.choice(None, draw.axis(x.ndim), draw.axis(x.ndim))
        count = x.size if dim is None else x.shape[dim]
        return call(x, draw.indices((draw.choice(1, count, count),), 4), dim)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a count is negative", draw((2,)), np.array([1, -1]))
        yield refused("`output_size` is wrong", draw((2,)), np.array([1, 2]), 0, 5)


@register
class RepeatInterleaveGrad(Gradient):
    """The sum of each run of `dy` along `dim`. `repeats` has the length of each run, or one for all."""

    of = RepeatInterleaveTensor

    def infer(self, dy: MetaTensor, repeats: MetaTensor, dim: int) -> MetaTensor:
        require_rank((0, 1), repeats=repeats)
        require_min_rank(1, dy=dy)
        return dy.like(replaced(dy.shape, dim, UNKNOWN if repeats.size == 1 else repeats.size))

    def compute(self, dy: Array, repeats: Indices, dim: int) -> Array:
        size = dy.shape[dim]
        if repeats.size == 1:
            require(repeats.item() > 0, "a count for all must be positive")
            repeats = np.full(size // repeats.item(), repeats.item())
        fits = (repeats >= 0).all() and repeats.sum(dtype=np.float64) == size
        require(fits, f"`repeats` must be counts that add up to {size}, the size of `dy` along `dim`")
        dx = np.zeros((len(repeats), *replaced(dy.shape, dim)))
        np.add.at(dx, np.repeat(np.arange(len(repeats)), repeats), np.moveaxis(dy, dim, 0))
        return np.moveaxis(dx, 0, dim)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        _, repeats, dim, _ = forward.args
        return None if dim is None or not repeats.any() else call(forward.dy, repeats, dim)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the counts do not add up to the size of `dy`", draw((4,)), np.array([1, 2]), 0)


@register
class Meshgrid(Moving):
    """A grid for each vector, in which it varies along its own axis. "xy" swaps the first two axes."""

    indexing: Annotated[Literal["xy", "ij"], Codes({0: "ij", 1: "xy"})] = "xy"

    def infer(self, vectors: tuple[MetaTensor, ...]) -> tuple[MetaTensor, ...]:
        require(vectors, "`vectors` is empty")
        require_rank((0, 1), **{f"vectors[{i}]": x for i, x in enumerate(vectors)})
        sizes = [x.size for x in vectors]
        if self.indexing == "xy":
            sizes[:2] = sizes[:2][::-1]
        return tuple(x.like(sizes) for x in vectors)

    def compute(self, vectors: tuple[Array, ...]) -> tuple[Array, ...]:
        return tuple(np.meshgrid(*vectors, indexing=self.indexing, copy=False))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(2, 4):
            yield call(tuple(draw((size,)) for size in shape), indexing=draw.choice("xy", "ij"))
        yield call((draw((2,)), draw((3,))))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a matrix is not a vector", (draw((2, 2)), draw((3,))))
