"""Cutting a window of whole pixels out of each image."""

from ...vm.values.streams import next_generator
from ..base import *
from ..random.fit import follows
from ..random.laws import normal, uniform
from .crop import Size


@register
class ExtractGlimpse(Op):
    """A window of each NHWC image around its offset (y, x), with noise or zeros beyond the image.

    `normalized` offsets are in units of the image. `centered` ones are halved and counted from its middle.
    The window's corner is found in float32, and rounded towards zero. Uniform noise is in [-1, 1). Gaussian
    noise is standard here, and a kernel's may have any mean and spread.
    """

    centered: bool = True
    normalized: bool = True
    uniform_noise: bool = True
    noise: Literal["uniform", "gaussian", "zero"] = "uniform"

    dtypes = FLOATS
    widens = False
    refused_shapes = {"the image has too few axes": [(3, 3)]}

    @property
    def random(self) -> bool:
        return self.noise != "zero"

    def validate(self) -> None:
        if self.uniform_noise:
            require(self.noise == "uniform", "`uniform_noise` needs the noise 'uniform'")

    def infer(self, x: MetaTensor, size: Size, offsets: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        require((x.shape[1] > 0) & (x.shape[2] > 0), f"the images have no pixel (shape {x.shape})")
        require_shape((x.shape[0], 2), offsets=offsets)
        return x.like((x.shape[0], *size, x.shape[3]))

    def windows(self, x: Array, size: Size, offsets: Array) -> tuple[Array, Array]:
        """The windows, and where they are inside the image."""
        require(np.isfinite(offsets).all(), "`offsets` must be finite")
        lengths = np.array(x.shape[1:3])
        centre = offsets.astype(np.float32) * np.float32(lengths if self.normalized else 1)
        centre = (centre + np.float32(lengths)) / 2 if self.centered else centre
        corner = (centre - np.array(size, np.float32) / 2).clip(-(2.0**62), 2.0**62)
        top, left = corner.astype(np.int64).T[..., None, None]
        rows, columns = top + np.arange(size[0])[:, None], left + np.arange(size[1])
        near_rows, near_columns = rows.clip(0, lengths[0] - 1), columns.clip(0, lengths[1] - 1)
        inside = (rows == near_rows) & (columns == near_columns)
        return x[np.arange(len(x))[:, None, None], near_rows, near_columns], inside

    def compute(self, x: Array, size: Size, offsets: Floats) -> Array:
        windows, inside = self.windows(x, size, offsets)
        windows[~inside] = self.draw_noise(MetaTensor(x.dtype, windows[~inside].shape)) if self.random else 0
        return windows

    def draw_noise(self, noise: MetaTensor) -> Array:
        law = uniform(-1, 1) if self.noise == "uniform" else normal(0, 1)
        return law.draw(next_generator(self.stream, self.seeds), noise)

    def admits(self, result: Array, x: Array, size: Size, offsets: Array) -> bool | None:
        if not self.random:
            return None
        windows, inside = self.windows(x.astype(np.float64), size, offsets)
        if result.shape != windows.shape:
            return False
        copied = np.array_equal(double(result[inside]), windows[inside], equal_nan=True)
        return copied and self.is_noise(result[~inside])

    def is_noise(self, values: Array) -> bool:
        if self.noise == "uniform":
            return follows(uniform(-1, 1), values)
        exact = double(values)
        if exact.size < 16 or not np.isfinite(exact).all():  # too few to have a spread
            return bool(np.isfinite(exact).all())
        # Less than once in 1e10 is either estimate further off.
        law = attrs.evolve(normal(exact.mean(), exact.std()), doubt=8 / math.sqrt(exact.size))
        return bool(law.scale > 0) and follows(law, values)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for centered in False, True:
            for normalized, reach in (False, 4), (True, 1):
                x, size = draw((2, *draw.shape(2, 3, 6), 2)), np.array(draw.shape(2), np.int32)
                offsets = draw.between(-reach * centered, reach, (2, 2), dtypes.float32)
                flags = {"centered": centered, "normalized": normalized, "uniform_noise": False}
                yield call(x, size, offsets, noise="zero", **flags)
        size, offsets = np.array([5, 2], np.int32), np.full((1, 2), 0.1, np.float32)
        yield call(draw((1, 3, 4, 2)), size, offsets)
        for noise in "uniform", "gaussian":  # enough of it to tell its distribution
            wide = np.array([64, 64], np.int32)
            yield call(draw((1, 3, 4, 2)), wide, offsets, noise=noise, uniform_noise=noise == "uniform")
