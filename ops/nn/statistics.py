"""Means and variances over some axes, and the derivatives of standardising by them.

Every statistic keeps its axes, so that it broadcasts against the data.
"""

from ..base import *
from ..base.precision import rounding_error

__all__ = [
    "OutputMask", "Standardised", "average", "channel_axis", "given_or_neutral", "inverse_deviation",
    "other_axes", "per_channel", "require_channels", "sample_input", "standardise",
]  # fmt: skip

OutputMask = tuple[int | bool, ...]
"""Which of its gradients a caller needs."""


def channel_axis(data_format: str) -> int:
    return -1 if data_format == "NHWC" else 1


def other_axes(axis: int, rank: int) -> Axes:
    return tuple(i for i in range(rank) if i != axis % rank)


def per_channel(values: Array, rank: int, axis: int = 1) -> Array:
    """A vector, shaped to run along `axis` of a tensor of this rank. Below rank 2 there is one channel."""
    return values.reshape(values.shape + (1,) * (rank - 1 - axis % rank) if rank > 1 else ())


def require_channels(x: MetaTensor, axis: int, **vectors: MetaTensor | None) -> None:
    """Each of the named tensors that is given has one number for each channel of `x`."""
    require_min_rank(2, x=x)
    require_shape((x.shape[axis],), **vectors)


def given_or_neutral(x: Array, *vectors: tuple[Array | None, float]) -> list[Array]:
    """Each vector, or where it is None, the number beside it for each channel of `x`."""
    return [np.full(x.shape[1], neutral, x.dtype) if given is None else given for given, neutral in vectors]


def sample_input(draw: Draw, shape: Shape, group: int) -> Array:
    """Data whose statistics are over `group` elements each.

    A small group with a large offset would test little: rounding its mean alone can change the result.
    """
    return draw.plain(shape) if draw.flavour == "offset" and group < 16 else draw(shape)


def average(x: Array, axes: Axes) -> Array:
    return (total(x, axes, keepdims=True) / count(x.shape, axes)).astype(x.dtype)


def mean_square(x: Array, axes: Axes) -> Array:
    """In double precision, which holds the square of any float32."""
    return average(np.square(double(x)), axes)


def inverse_deviation(variance: Array, epsilon: float) -> Array:
    return 1 / np.sqrt(variance + epsilon)


def standardise(x: Array, axes: Axes, epsilon: float) -> tuple[Array, Array, Array]:
    """`(x - mean) / sqrt(variance + epsilon)`, the mean, and the biased variance."""
    mean = average(x, axes)
    centred = x - mean
    centred -= average(centred, axes)  # the mean's rounding error, which may exceed a small spread
    if np.any(error := rounding_error(mean)):
        centred = centred + error
    variance = mean_square(centred, axes)
    return centred * inverse_deviation(variance, epsilon).astype(x.dtype), mean, variance


def affine(x: Array, scale: Array | None, shift: Array | None) -> Array:
    x = x if scale is None else x * scale
    return x if shift is None else x + shift


@attrs.frozen(eq=False)
class Standardised:
    """The derivatives of `y = normal * scale + shift`, where `normal = (x - mean) * rstd`."""

    normal: Array
    rstd: Array
    axes: Axes | None
    """The axes that the statistics were taken over, or None if they do not depend on `x`."""
    shared: Axes
    """The axes along which the scale and the shift repeat."""

    @classmethod
    def at(cls, x: Array, mean: Array, rstd: Array, axes: Axes | None, shared: Axes) -> "Standardised":
        return cls((x - mean) * rstd, rstd, axes, shared)

    def to_x(self, dnormal: Array) -> Array:
        """The gradient of `x`, given that of `normal`. This linear map is its own transpose."""
        if self.axes is None:
            return self.rstd * dnormal
        along_normal = self.normal * average(dnormal * self.normal, self.axes)
        return self.rstd * (dnormal - average(dnormal, self.axes) - along_normal)

    def gradients(self, dy: Array, scale: Array) -> tuple[Array, Array, Array]:
        """The gradients of `x`, the scale and the shift."""
        return self.to_x(dy * scale), total(dy * self.normal, self.shared), total(dy, self.shared)

    def second_gradients(
        self, dy: Array, scale: Array, ddx: Array, ddscale: Array, ddshift: Array
    ) -> tuple[Array, Array, Array]:
        """The gradients of `x`, `dy` and the scale, given those of the three results of `gradients`."""
        normal, dnormal, back = self.normal, dy * scale, self.to_x(ddx)
        dx = self.to_x(ddscale * dy)
        if self.axes is not None:
            crossed = ddx * average(dnormal * normal, self.axes) + dnormal * average(ddx * normal, self.axes)
            dx = dx - self.rstd * (self.to_x(crossed) + normal * average(dnormal * back, self.axes))
        return dx, scale * back + ddscale * normal + ddshift, total(dy * back, self.shared)
