"""The partial inverse of max pooling: each value goes back to its position, and the rest is zero."""

from ..base import *
from .bins import flat_positions, gathered
from .pooling import centred
from .sampling import Geometry, geometries
from .windows import *


def _unpooled(x: Array, positions: Array, sizes: Shape) -> Array:
    """Of several values for one position, the last stays."""
    y = np.zeros((*x.shape[: -len(sizes)], *sizes), x.dtype)
    y.put(flat_positions(positions, y.shape, len(sizes)), x)
    return y


def _unpooled_sizes(sizes: Shape, kernel: Shape, stride: Shape, margins: Shape, wanted: Shape) -> Shape:
    """The smallest sizes that pool to `sizes`, or the `wanted` ones if within a stride of those."""
    least = covered(sizes, kernel, stride, (1,) * len(sizes), both_sides(margins))
    for size, near, step in zip(wanted, least, stride):
        require(abs(size - near) <= step, f"the output sizes {wanted} are more than a stride from {least}")
    return wanted or least


def _sample_unpoolings(draw: Draw, rank: int) -> Iterator[tuple[Geometry, Shape, Array, Array]]:
    """A geometry, the output's sizes or none, pooled values, and distinct positions for them."""
    for at in geometries(draw, rank, "pad", dilated=False):
        at = attrs.evolve(at, pads=tuple(pad * (k == 3) for pad, k in zip(at.pads, both_sides(at.kernel))))
        pooled = counts(centred(at.sizes, at.kernel, at.stride, at.margins, None, False))
        wanted = draw.choice((), at.sizes)
        area = math.prod(_unpooled_sizes(pooled, at.kernel, at.stride, at.margins, wanted))
        shape = draw.size(2), draw.size(3), *pooled
        positions = draw.rng.random((*shape[:2], area)).argsort()[..., : math.prod(pooled)]
        yield at, wanted, draw(shape), positions.reshape(shape)


class Unpooling(Spatial):
    ksize: Shape
    strides: Shape
    pads: Shape
    output_shape: Shape

    widens = False

    @property
    def steps_channels_last(self) -> bool:
        return self.channels_last

    def validate(self) -> None:
        strides = self.steps(self.strides)
        require(
            all(strides) or not any(strides), f"`strides` must be positive or all zero, but got {strides}"
        )

    def y_shape(self, x_shape: Shape) -> Shape:
        kernel, strides, pads = map(self.steps, (self.ksize, self.strides, self.pads))
        strides = strides if any(strides) else kernel
        sizes = _unpooled_sizes(self.spatial(x_shape), kernel, strides, pads, self.spatial(self.output_shape))
        return self.resized(x_shape, sizes)

    def y_type(self, x: MetaTensor, argmax: MetaTensor) -> MetaTensor:
        require_rank(self.rank + 2, x=x)
        require_shape(x.shape, argmax=argmax)
        wanted = self.output_shape
        require(
            not wanted or fits(wanted, self.resized(x.shape, self.spatial(wanted))),
            f"`output_shape` {wanted} must have the rank, the batch and the channels of `x` {x.shape}",
        )
        return x.like(self.y_shape(x.shape))


@family
class Unpooling2D(Unpooling):
    ksize: Steps2D
    strides: Margins2D = (0, 0)
    pads: Margins2D = (0, 0)
    output_shape: Sizes = ()
    data_format: DataFormat = "NCHW"


@family
class Unpooling3D(Unpooling):
    ksize: Steps3D
    strides: Margins3D = (0, 0, 0)
    pads: Margins3D = (0, 0, 0)
    output_shape: Sizes = ()
    data_format: EitherFormat3D = "NCDHW"

    rank = 3


class Unpool(Unpooling):
    def infer(self, x: MetaTensor, argmax: MetaTensor) -> MetaTensor:
        return self.y_type(x, argmax)

    def compute(self, x: Array, argmax: Indices) -> Array:
        sizes = self.spatial(self.y_shape(x.shape))
        return self.formatted(_unpooled(self.channels_first(x), self.channels_first(argmax), sizes))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for at, wanted, x, argmax in _sample_unpoolings(draw, cls.rank):
            data_format = draw.choice("NC{}", "N{}C").format("DHW"[-cls.rank :])
            shape = laid_out(data_format, x.shape[0], x.shape[1], wanted) if wanted else ()
            if data_format.endswith("C"):
                x, argmax = np.moveaxis(x, 1, -1), np.moveaxis(argmax, 1, -1)
            yield by_name(cls, call(x, argmax, output_shape=shape, data_format=data_format), **at.named)
        x = draw((1, 1, *[2] * cls.rank))
        yield call(x, draw.indices(x.shape, 4**cls.rank, unique=True), ksize=2)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x = draw((1, 1, *[2] * cls.rank))
        yield refused("a position is out of range", x, np.full(x.shape, 4**cls.rank), ksize=2)


class UnpoolGradient(Unpooling, InferredGradient):
    dtypes = ALL

    def compute(self, x: Array, dy: Array, argmax: Indices) -> Array:
        return self.formatted(gathered(self.channels_first(dy), self.channels_first(argmax), self.rank))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        """MindSpore's gradient ops take these attributes only with a number for each axis of the tensor."""
        op, (x, argmax) = forward.op, forward.args
        steps = {"ksize": op.ksize, "strides": op.strides if any(op.strides) else op.ksize, "pads": op.pads}
        steps = {name: laid_out(op.data_format, 1, 1, values) for name, values in steps.items()}
        return call(x, forward.dy, argmax, **(op.attributes | steps))


@register
class MaxUnpool2D(Unpooling2D, Unpool):
    """Zeros, with each element of `x` at the position `argmax` of its channel. `strides` 0 means `ksize`."""


@register
class MaxUnpool2DGrad(Unpooling2D, UnpoolGradient):
    """The elements of `dy` at the flat positions `argmax` of each channel."""

    of = MaxUnpool2D


@register
class MaxUnpool3D(Unpooling3D, Unpool):
    """`MaxUnpool2D` for volumes."""


@register
class MaxUnpool3DGrad(Unpooling3D, UnpoolGradient):
    """`MaxUnpool2DGrad` for volumes."""

    of = MaxUnpool3D


@register
class MaxUnpool2DExt(Op):
    """`MaxUnpool2D` with its geometry as arguments. The batch axis may be missing."""

    widens = False

    def sizes(
        self, shape: Shape, kernel: Shape, stride: Shape | None, padding: Shape, wanted: Shape | None
    ) -> Shape:
        require(
            len(wanted or ()) in (0, 2, len(shape)), f"`output_size` {wanted} does not fit the shape {shape}"
        )
        return _unpooled_sizes(
            *(values[-2:] for values in (shape, kernel, stride or kernel, padding, wanted or ()))
        )

    def infer(self, x: MetaTensor, indices: MetaTensor, *options: Any) -> MetaTensor:
        require_rank((3, 4), input=x)
        require_shape(x.shape, indices=indices)
        return x.like((*x.shape[:-2], *self.sizes(x.shape, *options)))

    def compute(
        self,
        input: Array,
        indices: Indices,
        kernel_size: Steps2D,
        stride: Steps2D | None = None,
        padding: Margins2D = (0, 0),
        output_size: Sizes | None = None,
    ) -> Array:
        return _unpooled(input, indices, self.sizes(input.shape, kernel_size, stride, padding, output_size))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for at, wanted, x, indices in _sample_unpoolings(draw, 2):
            yield call(x, indices, at.kernel, at.stride, at.margins, wanted or None)
        yield call(draw((1, 2, 3)), draw.indices((1, 2, 3), 24, unique=True), 2)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a position is negative", draw((1, 1, 1)), np.full((1, 1, 1), -1), 2)
