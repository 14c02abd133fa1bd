"""Resizing with a choice of filter, a free scale and a shift."""

from functools import partial

from ..base import *
from .resize import ChannelsLast, Size, sample_resizes
from .sampling import Taps, as_float, keys_cubic, neighbours, normalised, resample

Pair = tuple[float, float]
Scale = Annotated[Pair, POSITIVE]


def _lanczos(lobes: int, distance: Array) -> Array:
    return np.where(distance < lobes, np.sinc(distance) * np.sinc(distance / lobes), 0)


def _mitchell(distance: Array) -> Array:
    near = (7 / 6 * distance - 2) * distance**2 + 8 / 9
    far = (distance - 2) ** 2 * (8 - 7 * distance) / 18
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


_FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "lanczos1": (1, partial(_lanczos, 1)),
    "lanczos3": (3, partial(_lanczos, 3)),
    "lanczos5": (5, partial(_lanczos, 5)),
    "gaussian": (1.5, lambda distance: np.where(distance < 1.5, np.exp(-2 * distance**2), 0)),
    "box": (1, lambda distance: np.heaviside(0.5 - distance, 0.5)),
    "triangle": (1, lambda distance: np.maximum(1 - distance, 0)),
    "keyscubic": (2, keys_cubic),
    "mitchellcubic": (2, _mitchell),
}
"""The radius of each filter, and its weight at a distance."""


@register
class ScaleAndTranslate(ChannelsLast):
    """Moves the point `p` of an NHWC image to `p * scale + translation`. The result is float32.

    What comes from beyond the image is 0. `antialias` widens the filter when shrinking.
    """

    omits = ("nan", "special", "huge")  # the result is float32, whatever the image is

    kernel_type: Literal[
        "lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"
    ] = "lanczos3"
    antialias: bool = True

    def taps(self, source: int, target: int, scale: float = 1, shift: float = 0) -> Taps:
        radius, kernel = _FILTERS[self.kernel_type]
        stretch = max(1 / scale, 1) if self.antialias else 1
        at = (np.arange(target) + 0.5 - shift) / scale
        index, offset = neighbours(at - 0.5, 2 * min(math.ceil(radius * stretch), source) + 2)
        inside = (at >= 0) & (at <= source)
        return normalised(index, kernel(abs(offset) / stretch) * inside[:, None], source)

    def infer(self, images: MetaTensor, size: Size, scale: Scale, translation: Pair) -> MetaTensor:
        return self.resized_type(images, size)

    def compute(self, images: Array, size: Size, scale: Scale, translation: Pair) -> Array:
        return resample(as_float(images), map(self.taps, images.shape[1:3], size, scale, translation), 1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x, size in sample_resizes(draw, 2):
            scale, shift = (draw.between(*limits, (2,), dtypes.float32) for limits in ((0.4, 2), (-1, 1)))
            filter_ = {"kernel_type": draw.choice(*_FILTERS), "antialias": draw.flag()}
            yield call(np.moveaxis(x, 1, -1), np.array(size, np.int32), scale, shift, **filter_)


@register
class ScaleAndTranslateGrad(Gradient, ScaleAndTranslate):
    """The gradient of `ScaleAndTranslate` for its images."""

    of = ScaleAndTranslate

    def infer(self, grads: MetaTensor, original_image: MetaTensor, *_: Pair) -> MetaTensor:
        require_shape(self.resized_type(original_image, grads.shape[1:3]).shape, grads=grads)
        return grads.like(original_image.shape)

    def compute(self, grads: Array, original_image: AnyArray, scale: Scale, translation: Pair) -> Array:
        taps = map(self.taps, original_image.shape[1:3], grads.shape[1:3], scale, translation)
        return resample(grads, map(Taps.transposed, taps), 1)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        images, _, *motion = forward.args
        return call(forward.dy.astype(images.dtype), images, *motion, **forward.op.attributes)
