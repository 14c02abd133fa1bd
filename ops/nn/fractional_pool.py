"""Pooling in windows of one size whose step is a fraction, so that they lie at uneven distances."""

from ..base import *
from .bins import Bins, argmaxima, names_last_nan, scattered
from .windows import EitherFormat3D, Spatial, laid_out, repeated

Phases = Annotated[np.ndarray, Role(FLOATS, widens=False)]
"""Rounding down decides the bins, so they must not depend on how precisely the op is run."""


def _staggered(size: int, kernel: int, count: int, phases: Array) -> Bins:
    """Bins of one length for each channel. The last lies at the end of the axis."""
    phases = phases.astype(np.float64 if phases.itemsize == 8 else np.float32)[..., None]
    step = phases.dtype.type((size - kernel) / max(count - 1, 1))
    starts = np.floor((np.arange(count, dtype=phases.dtype) + phases) * step) - np.floor(phases * step)
    starts = np.minimum(starts.astype(np.int64), size - kernel)
    starts[..., -1] = size - kernel
    return Bins(size, starts, starts + kernel)


class FractionalMax(Spatial):
    ksize: Shape
    output_shape: Shape

    dtypes = REALS
    phase_order: tuple[int, ...]
    """For each spatial axis, which of a channel's random samples shifts its bins."""

    def infer(self, x: MetaTensor, random_samples: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_rank(self.rank + 2, x=x)
        require_shape((*self.channels_first(x).shape[:2], self.rank), random_samples=random_samples)
        for size, kernel, count in zip(self.spatial(x.shape), self.ksize, self.output_shape):
            require(
                count + kernel - 1 <= size,
                f"{count} bins of {kernel} do not fit a size of {size} (shape {x.shape})",
            )
        y = x.like(self.resized(x.shape, self.output_shape))
        return y, y.like(dtype=dtypes.int64)

    def compute(self, x: Array, random_samples: Phases) -> tuple[Array, Array]:
        require(((random_samples >= 0) & (random_samples <= 1)).all(), "`random_samples` must be in [0, 1]")
        phases = [
            random_samples[..., i].reshape(*random_samples.shape[:2], *[1] * axis)
            for axis, i in enumerate(self.phase_order)
        ]
        pools = list(map(_staggered, self.spatial(x.shape), self.ksize, self.output_shape, phases))
        y, positions = argmaxima(self.channels_first(x), pools)
        return self.formatted(y), self.formatted(positions)

    def admits(self, result: Any, x: Array, random_samples: Array) -> bool | None:
        return names_last_nan(lambda values: self.compute(values, random_samples), result, x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for data_format in ["NCHW"] * 5 if cls.rank == 2 else ["NCDHW"] * 4 + ["NDHWC"]:
            lead, kernel, count = draw.shape(2, 1, 3), draw.shape(cls.rank, 1, 3), draw.shape(cls.rank, 1, 4)
            sizes = tuple(k + n + draw.integer(0, 3) for k, n in zip(kernel, count))
            x = draw(laid_out(data_format, lead[0], lead[1], sizes))
            phases = draw.between(0.01, 0.99, (*lead, cls.rank), dtypes.float32)
            yield call(x, phases, ksize=kernel, output_shape=count, data_format=data_format)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, phases = draw((1, 1, *[3] * cls.rank)), np.zeros((1, 1, cls.rank), np.float32)
        yield refused("the bins do not fit", x, phases, ksize=2, output_shape=3)


class FractionalMaxGradient(Spatial, Gradient):
    dtypes = REALS

    def infer(self, x: MetaTensor, dy: MetaTensor, argmax: MetaTensor) -> MetaTensor:
        require_rank(self.rank + 2, x=x, dy=dy)
        require_shape(self.resized(x.shape, self.spatial(dy.shape)), dy=dy, argmax=argmax)
        return dy.like(x.shape)

    def compute(self, x: AnyArray, dy: Array, argmax: Indices) -> Array:
        x, dy, argmax = map(self.channels_first, (x, dy, argmax))
        return self.formatted(scattered(dy, argmax, x.shape, self.rank))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        """In two dimensions, MindSpore takes only an integer `x`."""
        x = forward.args[0] if cls.rank == 3 else np.zeros(forward.args[0].shape, np.int64)
        return call(x, forward.dy, forward.y[1], data_format=forward.op.data_format)


@register
class FractionalMaxPoolWithFixedKsize(FractionalMax):
    """The maxima of `output_shape` windows of `ksize`, and their flat positions in each channel.

    Window `i` starts at `floor((i + u) * step) - floor(u * step)`, for `step = (size - ksize) / (count - 1)`.
    `random_samples` gives `u` for each channel: first for the width, then for the height.
    """

    ksize: Annotated[Ints, POSITIVE, repeated(2)]
    output_shape: Annotated[Ints, POSITIVE, repeated(2)]
    data_format: DataFormat = "NCHW"

    phase_order = (1, 0)


@register
class FractionalMaxPoolGradWithFixedKsize(FractionalMaxGradient):
    """Each element of `dy`, added at the position `argmax` of its channel. `x` only gives the shape."""

    data_format: DataFormat = "NCHW"

    of = FractionalMaxPoolWithFixedKsize


@register
class FractionalMaxPool3DWithFixedKsize(FractionalMax):
    """`FractionalMaxPoolWithFixedKsize` for volumes. The random samples are for depth, height and width."""

    ksize: Annotated[
        tuple[int | float, ...], OneOrMany, Rule(lambda sizes: tuple(map(int, sizes))), POSITIVE, repeated(3)
    ]
    output_shape: Annotated[Ints, POSITIVE, repeated(3)]
    data_format: EitherFormat3D = "NCDHW"

    rank = 3
    phase_order = (0, 1, 2)


@register
class FractionalMaxPool3DGradWithFixedKsize(FractionalMaxGradient):
    """`FractionalMaxPoolGradWithFixedKsize` for volumes."""

    data_format: EitherFormat3D = "NCDHW"

    of = FractionalMaxPool3DWithFixedKsize
    rank = 3
