"""Sliding windows in any number of dimensions, for convolution, pooling and patches."""

from functools import lru_cache
from typing import TypeVar

from ..base import *

__all__ = [
    "EitherFormat3D", "Format3D", "Margins2D", "Margins3D", "Padding", "Pads2D", "Pads3D", "Spatial",
    "Steps2D", "Steps3D", "Unpadded", "Windows", "both_sides", "counts", "covered", "fold", "laid_out",
    "remembered", "repeated", "require_unpadded", "sliding", "unfold",
]  # fmt: skip

Shaped = TypeVar("Shaped", Array, MetaTensor)
Padding = str | tuple[int, ...]
"""Either "valid", "same", or the amounts before and after each axis in turn."""

remembered = lru_cache(maxsize=512)
"""For a method from shapes to windows, which take longer to lay out than a small layer takes to run."""


@attrs.frozen
class Slide:
    """How a window moves along one axis of `size` elements, which is padded `before` and `after`.

    A negative `after` leaves the last elements out.
    """

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int = 0
    after: int = 0
    ceil_mode: bool = attrs.field(default=False, kw_only=True)
    """Whether a last window may overhang the padding, if it starts before the data ends."""

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def count(self) -> int:
        room = self.before + self.size + self.after - self.span
        if not self.ceil_mode:
            return room // self.stride + 1
        last = -(-room // self.stride)
        return last + (last * self.stride < self.before + self.size)

    @property
    def starts(self) -> Array:
        """Where each window begins. A position in the padding before the data is negative."""
        return np.arange(self.count) * self.stride - self.before

    def tap(self, offset: int) -> slice:
        """The element at this offset of every window, in the padded axis."""
        first = offset * self.dilation
        return slice(first, first + self.count * self.stride, self.stride)

    def window(self, number: int) -> slice:
        """The elements of one window, in the padded axis."""
        first = number * self.stride
        return slice(first, first + self.span, self.dilation)

    def part(self, first: int, count: int) -> tuple[slice, "Slide"]:
        """The elements under `count` windows from the `first` on, and how those windows slide over them."""
        start, length = first * self.stride - self.before, (count - 1) * self.stride + self.span
        low, high = (min(max(edge, 0), self.size) for edge in (start, start + length))
        size, before = high - low, max(-start, 0)
        return slice(low, high), attrs.evolve(self, size=size, before=before, after=length - before - size)

    def same(self) -> "Slide":
        """Padded so that there are `ceil(size / stride)` windows. An odd amount has its larger half after."""
        lack = self.span - 1 - (self.size - 1) % self.stride
        total = (lack + abs(lack)) // 2  # `max` would branch on an open size
        return attrs.evolve(self, before=total // 2, after=total - total // 2)


Windows = tuple[Slide, ...]


def sliding(
    sizes: Shape,
    kernel: Shape,
    stride: Shape,
    dilation: Shape | None = None,
    padding: Padding = "valid",
    ceil_mode: bool = False,
) -> Windows:
    """The windows over axes of these sizes. At least one must fit."""
    amounts = (0, 0) * len(sizes) if isinstance(padding, str) else padding
    axes = zip(sizes, kernel, stride, dilation or (1,) * len(sizes), amounts[::2], amounts[1::2], strict=True)
    windows = tuple(
        Slide(*axis).same() if padding == "same" else Slide(*axis, ceil_mode=ceil_mode) for axis in axes
    )
    for slide in windows:
        require(slide.kernel > 0, f"the kernel must not be empty, but has sizes {kernel}")
        require(
            slide.count > 0,
            f"the kernel spans {slide.span} elements, more than the input's {slide.size} and its padding",
        )
    return windows


def covered(sizes: Shape, kernel: Shape, stride: Shape, dilation: Shape, pads: Shape) -> Shape:
    """The smallest input over which there are `sizes` windows."""
    axes = zip(sizes, kernel, stride, dilation, pads[::2], pads[1::2], strict=True)
    return tuple((n - 1) * s + (k - 1) * d + 1 - before - after for n, k, s, d, before, after in axes)


def counts(windows: Windows) -> Shape:
    return tuple(slide.count for slide in windows)


def both_sides(amounts: Shape) -> Shape:
    return tuple(amount for amount in amounts for _ in range(2))


def unfold(x: Array, windows: Windows, fill: Any = 0, innermost: int = -1) -> Array:
    """The windows over the last axes of `x`, as a view of shape (..., *kernel, *counts).

    `innermost` is the axis whose elements are to be neighbours in memory. numpy is slow along a short one.
    """
    lead = x.ndim - len(windows)
    if innermost != -1 or any(slide.before or slide.after for slide in windows):
        padded, inside = _padded(x.shape[:lead], windows, fill, x.dtype, innermost)
        padded[inside] = x
        x = padded
    steps = list(zip(x.strides[lead:], windows))
    # A step that is never taken may be too large for numpy.
    within = [step * slide.dilation * (slide.kernel > 1) for step, slide in steps]
    between = [step * slide.stride * (slide.count > 1) for step, slide in steps]
    shape = (*x.shape[:lead], *(slide.kernel for slide in windows), *counts(windows))
    return np.lib.stride_tricks.as_strided(x, shape, (*x.strides[:lead], *within, *between), writeable=False)


def fold(patches: Array, windows: Windows, innermost: int = -1) -> Array:
    """The transpose of `unfold`: each element of (..., *kernel, *counts) is added to where it came from."""
    rank = len(windows)
    total, inside = _padded(patches.shape[: -2 * rank], windows, 0, patches.dtype, innermost)
    kernel = patches.shape[-2 * rank : -rank]
    if math.prod(kernel) > math.prod(counts(windows)):  # the loop with fewer steps
        for numbers in np.ndindex(*counts(windows)):
            total[(..., *map(Slide.window, windows, numbers))] += patches[(..., *numbers)]
    else:
        for offsets in np.ndindex(*kernel):
            total[(..., *map(Slide.tap, windows, offsets))] += patches[(..., *offsets, *[slice(None)] * rank)]
    return total[inside]


def _padded(
    lead: Shape, windows: Windows, fill: Any, dtype: Any, innermost: int
) -> tuple[Array, tuple[Any, ...]]:
    """A filled array with room for the padding, and the index of the data in it."""
    sizes = [slide.before + slide.size + max(slide.after, 0) for slide in windows]
    inside = [slice(slide.before, slide.before + slide.size) for slide in windows]
    shape = [*lead, *sizes]
    data = math.prod(lead) * math.prod(slide.size for slide in windows)
    allowed().check_elements(math.prod(shape) - data, "the padding")
    shape.append(shape.pop(innermost))
    return np.moveaxis(np.full(shape, fill, dtype), -1, innermost), (..., *inside)


def repeated(*lengths: int) -> Rule:
    """The rule for a tuple of one of these lengths. A single number is repeated to the first of them."""

    def normal(values: Shape) -> Shape:
        require(len(values) in (1, *lengths), f"must be one number or {' or '.join(map(str, lengths))}")
        return values * lengths[0] if len(values) == 1 else values

    return Rule(normal)


def per_axis(rank: int, **options: Shape) -> Iterator[Shape]:
    """Each of the named arguments with a number for each axis."""
    for name, values in options.items():
        require(len(values) in (1, rank), f"`{name}` must be one number or {rank}, but got {values}")
        yield values * rank if len(values) == 1 else values


Steps = Annotated[Ints, POSITIVE]
"""A kernel size, a stride or a dilation."""
Margins = Annotated[Ints, NOT_NEGATIVE]
"""For each axis, the padding of both its ends."""
# Files also give a number for each axis of the tensor, the batch and the channels included.
Steps2D = Annotated[Steps, repeated(2, 4)]
Steps3D = Annotated[Steps, repeated(3, 5)]
Margins2D = Annotated[Margins, repeated(2, 4)]
Margins3D = Annotated[Margins, repeated(3, 5)]
Pads2D = Annotated[Ints, NOT_NEGATIVE, repeated(4)]
Pads3D = Annotated[Ints, NOT_NEGATIVE, repeated(6)]
"""For each axis, the padding before it and the padding after it."""
Unpadded = Annotated[Literal["valid", "same"], Codes({1: "same", 2: "valid"})]
Format3D = Annotated[Literal["NCDHW"], FORMAT_CODES, Alias("format")]
EitherFormat3D = Annotated[Literal["NCDHW", "NDHWC"], FORMAT_CODES, Alias("format")]


def require_unpadded(pad_mode: str, pads: Shape) -> None:
    require(
        pad_mode == "pad" or not any(pads), f"the padding {pads} needs `pad_mode` 'pad', not {pad_mode!r}"
    )


class Spatial(Op):
    """An op on a batch of images with `rank` spatial axes. The channels come before those, or last."""

    rank: ClassVar[int] = 2
    data_format: ClassVar[str] = "NCHW"
    steps_channels_last: bool = False
    """Whether MindSpore stores a stride as (1, height, width, 1). That seldom follows the data's format."""

    @property
    def channels_last(self) -> bool:
        return self.data_format.endswith("C")

    def spatial(self, shape: Shape) -> Shape:
        return shape[1:-1] if self.channels_last else shape[-self.rank :]

    def steps(self, values: Shape) -> Shape:
        """The spatial entries of an attribute that may also have a 1 for the batch and for the channels."""
        framed = len(values) > self.rank and values[0] == values[-1] == 1
        is_last = framed and (values[1] != 1 or self.steps_channels_last)
        return values[1:-1] if is_last else values[-self.rank :]

    def resized(self, shape: Shape, sizes: Shape) -> Shape:
        """`shape` with other spatial sizes."""
        return (shape[0], *sizes, shape[-1]) if self.channels_last else (*shape[: -self.rank], *sizes)

    def channels_first(self, x: Shaped) -> Shaped:
        """`x`, which is in the op's format, as (batch, channels, *sizes)."""
        return _moved(x, -1, 1) if self.channels_last else x

    def formatted(self, x: Shaped) -> Shaped:
        """The inverse of `channels_first`."""
        return _moved(x, 1, -1) if self.channels_last else x


def _moved(x: Shaped, source: int, target: int) -> Shaped:
    if isinstance(x, np.ndarray):
        return np.moveaxis(x, source, target)
    sizes = list(x.shape)
    sizes.insert(target % x.ndim, sizes.pop(source))
    return x.like(sizes)


def laid_out(data_format: str, batch: int, channels: int, sizes: Shape) -> Shape:
    return (batch, *sizes, channels) if data_format.endswith("C") else (batch, channels, *sizes)
