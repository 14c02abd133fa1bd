"""Colour. The last axis holds red, green and blue, or hue, saturation and value, each from 0 to 1."""

from ..base import *


def _decompose(rgb: Array) -> tuple[Array, Array, Array]:
    """The hue, the chroma (the largest channel minus the smallest) and the largest channel."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    sixths = np.where(
        value == red,
        (green - blue) / chroma,
        np.where(value == green, 2 + (blue - red) / chroma, 4 + (red - green) / chroma),
    )
    return np.where(chroma == 0, 0, sixths / 6 % 1), chroma, value


def _compose(hue: Array, chroma: Array, value: Array) -> Array:
    """The inverse of `_decompose`. A channel falls off with the distance of the hue from its own."""
    distances = [abs((6 * hue - own + 3) % 6 - 3) for own in (0, 2, 4)]
    return np.stack([value - chroma * np.clip(distance - 1, 0, 1) for distance in distances], -1)


def _saturation(chroma: Array, value: Array) -> Array:
    return np.where(value <= 0, 0, chroma / value)


class Recoloring(Op):
    """Changes each pixel's three channels."""

    dtypes = FLOATS
    omits = all_but("plain", "ties")  # colours are defined from 0 to 1
    least_rank: ClassVar[int] = 1
    amounts: tuple[float, float] | None = None
    """The range of samples of the second argument, if there is one."""

    refused_shapes = {"there are four channels": [(1, 2, 2, 4)]}

    def infer(self, image: MetaTensor, *_: Any) -> MetaTensor:
        require_min_rank(self.least_rank, **{signature_of(type(self)).names[0]: image})
        require(image.shape[-1] == 3, f"the last axis must have 3 channels, but the shape is {image.shape}")
        return image

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((1, 1, 1, 3), (*draw.shape(3, 2, 3), 3), (1, 2, 67, 3))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        image = draw.between(0, 1, shape)
        return (np.round(image * 4) / 4).astype(image.dtype) if draw.flavour == "ties" else image

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.between(*cls.amounts, (), dtypes.float32),) if cls.amounts else ()


@register
class RGBToHSV(Recoloring):
    """Hue, saturation and value from red, green and blue. Grey has hue 0."""

    def compute(self, images: Array) -> Array:
        hue, chroma, value = _decompose(images)
        return np.stack([hue, _saturation(chroma, value), value], -1)


@register
class HSVToRGB(Recoloring):
    """Red, green and blue from hue, saturation and value."""

    def compute(self, x: Array) -> Array:
        hue, saturation, value = np.moveaxis(x, -1, 0)
        return _compose(hue, saturation * value, value)


@register
class AdjustHue(Recoloring):
    """Turns the hue of an RGB image by `delta` full turns."""

    least_rank = 3
    amounts = (-1, 1)

    def compute(self, image: Array, delta: Scalar) -> Array:
        hue, chroma, value = _decompose(image)
        return _compose(hue + delta % 1, chroma, value)


@register
class AdjustSaturation(Recoloring):
    """Multiplies the saturation of an RGB image by `scale`, and keeps it within [0, 1]."""

    least_rank = 3
    amounts = (0, 3)

    def compute(self, image: Array, scale: Scalar) -> Array:
        hue, chroma, value = _decompose(image)
        return _compose(hue, np.clip(_saturation(chroma, value) * scale, 0, 1) * value, value)


@register
class AdjustContrastv2(Recoloring):
    """Multiplies each channel's distance from its mean over the image by `contrast_factor`."""

    least_rank = 3
    amounts = (0, 3)

    def compute(self, images: Array, contrast_factor: Scalar) -> Array:
        total = images.sum((-3, -2), np.float64, keepdims=True)
        mean = (total / (images.shape[-3] * images.shape[-2])).astype(images.dtype)
        return (images - mean) * contrast_factor + mean
