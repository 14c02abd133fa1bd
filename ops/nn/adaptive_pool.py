"""Pooling to a given size. Of `m` bins over `n` elements, bin `i` is `floor(i n / m):ceil((i + 1) n / m)`."""

from ..base import *
from .bins import Bins, Pools, argmaxima, means, scattered, spread, sums, volumes
from .windows import Spatial, repeated

_Extents = Annotated[tuple[int | None, ...], OneOrMany, must("be at least -1", lambda size: size >= -1)]
"""None, and -1 in files, keep the input's size."""
Extents1D = Annotated[_Extents, repeated(1)]
Extents2D = Annotated[_Extents, repeated(2)]
Extents3D = Annotated[_Extents, repeated(3)]


class Adapting(Spatial):
    """The batch axis may be missing."""

    def y_shape(self, shape: Shape, extents: Extents2D) -> Shape:
        pairs = zip(self.spatial(shape), extents)
        return self.resized(
            shape, tuple(size if extent is None or extent == -1 else extent for size, extent in pairs)
        )

    def y_type(self, x: MetaTensor, extents: Extents2D) -> MetaTensor:
        require_rank((self.rank + 1, self.rank + 2), x=x)
        for size in self.spatial(x.shape):
            require(size > 0, f"`x` has nothing to pool (shape {x.shape})")
        return x.like(self.y_shape(x.shape, extents))

    def pools(self, shape: Shape, extents: Extents2D) -> Pools:
        return list(map(Bins.adaptive, self.spatial(shape), self.spatial(self.y_shape(shape, extents))))


class AdaptivePool(Adapting):
    def infer(self, x: MetaTensor, *args: Any) -> Any:
        return self.y_type(x, options_of(self, x, *args)["output_size"])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for _ in range(4):
            x = draw((*draw.shape(draw.integer(1, 2), 1, 3), *draw.shape(cls.rank, 2, 9 - cls.rank)))
            yield by_name(cls, call(x), output_size=draw.shape(cls.rank, 1, 5))
        x = draw((2, 2, *draw.shape(cls.rank - 1, 2, 3), 67))
        yield by_name(cls, call(x), output_size=(1,) * cls.rank)
        yield by_name(cls, call(x), output_size=(*x.shape[2:-1], 9))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        invalid = refused("the input has no channels", draw((3,) * cls.rank))
        yield by_name(cls, invalid, output_size=(1,) * cls.rank)


class AdaptiveMean(AdaptivePool):
    dtypes = REALS

    def mean(self, x: Array, extents: Extents2D) -> Array:
        pools = self.pools(x.shape, extents)
        if x.dtype.kind == "f":
            return means(x, pools, volumes(pools))
        totals = sums(x.astype(object if x.itemsize == 8 else np.int64), pools)  # they must not overflow
        return (np.sign(totals) * (abs(totals) // volumes(pools))).astype(x.dtype)


class AdaptiveMeanByAttribute(AdaptiveMean):
    output_size: Extents2D

    def compute(self, x: Array) -> Array:
        return self.mean(x, self.output_size)


@register
class AdaptiveAvgPool2D(AdaptiveMeanByAttribute):
    """The means of `output_size` bins that cover the last two axes. None keeps a size. Integers truncate."""

    output_size: Extents2D


@register
class AdaptiveAvgPool3D(AdaptiveMeanByAttribute):
    """`AdaptiveAvgPool2D` over the last three axes."""

    output_size: Extents3D

    rank = 3


@register
class AdaptiveAvgPool1D(AdaptiveMean):
    """The means of `output_size` bins that cover the last axis."""

    rank = 1

    def compute(self, input: Array, output_size: Extents1D) -> Array:
        return self.mean(input, output_size)


@register
class AdaptiveAvgPool2DExt(AdaptiveMean):
    """`AdaptiveAvgPool2D` with the size as an argument."""

    def compute(self, input: Array, output_size: Extents2D) -> Array:
        return self.mean(input, output_size)


@register
class AdaptiveAvgPool3DExt(AdaptiveMean):
    """`AdaptiveAvgPool3D` with the size as an argument."""

    rank = 3

    def compute(self, input: Array, output_size: Extents3D) -> Array:
        return self.mean(input, output_size)


@register
class AdaptiveAvgPool2DGrad(Adapting, Gradient):
    """Each element of `dy`, shared equally within its bin of an input of shape `x_shape`."""

    of = AdaptiveAvgPool2D

    def infer(self, dy: MetaTensor, x_shape: Shape) -> MetaTensor:
        require_rank(len(x_shape), dy=dy)
        require_shape(self.y_type(dy.like(x_shape), self.spatial(dy.shape)).shape, dy=dy)
        return dy.like(x_shape)

    def compute(self, dy: Array, x_shape: Sizes) -> Array:
        pools = self.pools(x_shape, self.spatial(dy.shape))
        return spread(dy, pools, volumes(pools))


@register
class AdaptiveAvgPool3DGrad(AdaptiveAvgPool2DGrad):
    """`AdaptiveAvgPool2DGrad` over the last three axes."""

    of = AdaptiveAvgPool3D
    rank = 3

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.dy, np.array(forward.args[0].shape, np.int32))


@register
class AdaptiveAvgPool2DGradExt(AdaptiveAvgPool2DGrad):
    """`AdaptiveAvgPool2DGrad` with the input in place of its shape."""

    def infer(self, dy: MetaTensor, x: MetaTensor) -> MetaTensor:
        return super().infer(dy, x.shape)

    def compute(self, dy: Array, x: Array) -> Array:
        return super().compute(dy, x.shape)


@register
class AdaptiveAvgPool3DGradExt(AdaptiveAvgPool2DGradExt):
    """`AdaptiveAvgPool3DGrad` with the input in place of its shape."""

    of = AdaptiveAvgPool3D
    rank = 3


class AdaptiveMax(AdaptivePool):
    argmax_type: ClassVar[DType] = dtypes.int64
    dtypes = REALS
    result_names = ("y", "argmax")

    def infer(self, x: MetaTensor, *args: Any) -> tuple[MetaTensor, MetaTensor]:
        y = super().infer(x, *args)
        return y, y.like(dtype=self.argmax_type)


@register
class AdaptiveMaxPool1D(AdaptiveMax):
    """The maxima of `output_size` bins that cover the last axis, and the position of each first one."""

    rank = 1

    def compute(self, input: Array, output_size: Extents1D) -> tuple[Array, Array]:
        return argmaxima(input, self.pools(input.shape, output_size))


@register
class AdaptiveMaxPool2D(AdaptiveMax):
    """The maxima of `output_size` bins that cover the last two axes, and their flat positions in those."""

    output_size: Extents2D

    def compute(self, x: Array) -> tuple[Array, Array]:
        return argmaxima(x, self.pools(x.shape, self.output_size))


@register
class AdaptiveMaxPool3D(AdaptiveMax):
    """`AdaptiveMaxPool2D` over the last three axes, with the size as an argument. The positions are int32."""

    rank = 3
    argmax_type = dtypes.int32

    def compute(self, x: Array, output_size: Extents3D) -> tuple[Array, Array]:
        return argmaxima(x, self.pools(x.shape, output_size))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        """MindSpore takes the size as a tensor."""
        for case in super().samples(draw):
            yield attrs.evolve(case, args=(case.args[0], np.array(case.args[1], np.int32)))


@register
class AdaptiveMaxPool2DGrad(Adapting, Gradient):
    """Each element of `dy`, added at its flat position `argmax` in the last two axes of `x`."""

    of = AdaptiveMaxPool2D

    def infer(self, dy: MetaTensor, x: MetaTensor, argmax: MetaTensor) -> MetaTensor:
        require_rank(x.ndim, dy=dy)
        require_shape(self.y_type(x, self.spatial(dy.shape)).shape, dy=dy, argmax=argmax)
        return x

    def compute(self, dy: Array, x: Array, argmax: Indices) -> Array:
        return scattered(dy, argmax, x.shape, self.rank)


@register
class AdaptiveMaxPool3DGrad(AdaptiveMaxPool2DGrad):
    """`AdaptiveMaxPool2DGrad` over the last three axes."""

    of = AdaptiveMaxPool3D
    rank = 3
