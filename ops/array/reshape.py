"""Ops that give the same elements, in the same order, another shape."""

from ..base import *
from .moving import Moving, MovingGradient, Stored

OpenSizes = Annotated[tuple[int, ...], must("have no entry below -1", lambda size: size >= -1)]
"""Sizes among which -1 stands for one that the op infers."""


class Reshaping(Moving):
    """A subclass writes `new_shape`, which both `infer` and `compute` use."""

    views_eagerly = True

    def new_shape(self, x: Any, *args: Any, **_: Any) -> Shape:
        raise NotImplementedError

    def infer(self, x: MetaTensor, *args: Any) -> MetaTensor:
        return x.like(self.new_shape(x, *args))


@register
class Reshape(Reshaping):
    """`x` in the given `shape`, one of whose sizes may be -1 for whatever is left (0 beside a 0)."""

    aliases = ("View",)

    def new_shape(self, x: Any, shape: Shape) -> Shape:
        size = UNKNOWN if x.shape is UNKNOWN else x.size
        left = [i for i, n in enumerate(shape) if n is not UNKNOWN and n == -1]
        given = math.prod(n for i, n in enumerate(shape) if i not in left)
        misfit = f"`x` of shape {x.shape} does not fit `shape` {shape}"
        require(len(left) <= 1, f"`shape` may have only one -1, but is {shape}")
        if not left:
            require(given == size, misfit)
            return shape
        rest = 0 if given is not UNKNOWN and given == 0 else size // given
        require(given * rest == size, misfit)
        return replaced(shape, left[0], rest)

    def compute(self, x: Array, shape: OpenSizes) -> Array:
        return x.reshape(shape if x.size else self.new_shape(x, shape))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        cut = draw.integer(0, x.ndim)
        sizes = draw.rng.permutation([math.prod(x.shape[:cut]), *x.shape[cut:]]).tolist()
        if x.size and draw.flag():
            sizes[draw.axis(len(sizes))] = -1
        return call(x, tuple(sizes))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the sizes differ", draw((2, 3)), (4, 2))
        yield refused("two sizes are -1", draw((2, 3)), (-1, -1))


@register
class ViewAs(Reshape):
    """`x` in the shape of `other`."""

    refused_shapes = {"the sizes differ": [(2, 3), (4, 2)]}

    def infer(self, x: MetaTensor, other: MetaTensor) -> MetaTensor:
        return super().infer(x, other.shape)

    def compute(self, x: Array, other: Stored) -> Array:
        return x.reshape(other.shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, draw.mask((1, *x.shape[::-1])))


@register
class Flatten(Reshaping):
    """`x` as a matrix with a row for each index of its first axis."""

    views_eagerly = False
    sample_ranks = (1, 5)
    refused_shapes = {"a 0-d tensor has no first axis": [()]}

    def new_shape(self, x: Array) -> Shape:
        require_min_rank(1, x=x)
        return x.shape[0], math.prod(x.shape[1:])

    def compute(self, x: Array) -> Array:
        return x.reshape(self.new_shape(x))


@register
class FlattenGrad(MovingGradient):
    """`dy` in the shape that Flatten's input had."""

    of = Flatten

    def infer(self, dy: MetaTensor, x_shape: Shape) -> MetaTensor:
        require(dy.size == math.prod(x_shape), f"`dy` of shape {dy.shape} cannot take the shape {x_shape}")
        return dy.like(x_shape)

    def compute(self, dy: Array, x_shape: Sizes) -> Array:
        return dy.reshape(x_shape)


@register
class FlattenExt(Reshaping):
    """`x` with the axes from `start_dim` to `end_dim`, both included, merged into one."""

    def new_shape(self, x: Array, start_dim: int, end_dim: int) -> Shape:
        start, stop = axis_of(start_dim, x.ndim, "start_dim"), axis_of(end_dim, x.ndim, "end_dim") + 1
        require(start < stop, f"`start_dim` {start_dim} comes after `end_dim` {end_dim}")
        return *x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]

    def compute(self, x: Array, start_dim: int = 0, end_dim: int = -1) -> Array:
        return x.reshape(self.new_shape(x, start_dim, end_dim))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dims = sorted((draw.axis(x.ndim), draw.axis(x.ndim)), key=lambda dim: axis_of(dim, x.ndim))
        return call(x, *dims[: draw.choice(0, 1, 2, 2)])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the start is after the end", draw((2, 3, 2)), 2, 0)


@register
class ExpandDims(Reshaping):
    """`x` with a new axis of size 1, which is at `axis` of the result."""

    inserts_axis = True

    def new_shape(self, x: Array, axis: int) -> Shape:
        if axis is UNKNOWN:
            return (UNKNOWN,) * (x.ndim + 1)
        axis = axis_of(axis, x.ndim + 1)
        return *x.shape[:axis], 1, *x.shape[axis:]

    def compute(self, x: Array, axis: int) -> Array:
        return x.reshape(self.new_shape(x, axis))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, draw.axis(x.ndim + 1))


@register
class ExpandDimsView(ExpandDims):
    """`ExpandDims` as a view."""

    views = True

    def compute(self, x: Array, dim: int) -> Array:
        return super().compute(x, dim)


@register
class Squeeze(Reshaping):
    """`x` without those axes of `axis`, or of all if it is empty, that have size 1. The others stay."""

    axis: Ints = ()

    def new_shape(self, x: Array) -> Shape:
        axes = [axis_of(axis, x.ndim) for axis in self.axis] or range(x.ndim)
        return tuple(size for i, size in enumerate(x.shape) if i not in axes or size != 1)

    def compute(self, x: Array) -> Array:
        return x.reshape(self.new_shape(x))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        x = x.reshape(draw.rng.permutation([*x.shape[:3], 1, 1, math.prod(x.shape[3:])]))
        return call(x, axis=draw.choice((), draw.axis(x.ndim), draw.axes(x.ndim)))
