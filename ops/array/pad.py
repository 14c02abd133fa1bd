"""Ops that extend a tensor at its edges, and their gradients."""

from ..base import *
from .moving import Moving

Widths = Sequence[tuple[int, ...]]
"""The amounts before and after each axis. A negative amount crops."""
Pairs = Annotated[tuple[tuple[int, int], ...], NOT_NEGATIVE]


def _padded_shape(shape: Shape, widths: Widths, mode: str = "constant") -> Shape:
    """The shape after padding in one of numpy's modes, or a refusal."""
    require(
        len(widths) == len(shape), f"the paddings must have a pair for each axis of {shape}, but are {widths}"
    )
    for axis, (size, (before, after)) in enumerate(zip(shape, widths)):
        amounts = f"the amounts ({before}, {after}) for axis {axis} of {shape}"
        require(size + before + after >= 0, f"{amounts} cut off more than there is")
        for amount in (before, after) if mode != "constant" else ():
            left = size + min(before, 0) + min(after, 0)
            most = {"reflect": size - 1, "symmetric": size, "wrap": left, "edge": size * amount}[mode]
            require(
                (amount <= 0) | (amount <= most), f"{amounts} need more elements than there are to repeat"
            )
    return tuple(size + before + after for size, (before, after) in zip(shape, widths))


def _unpadded_shape(shape: Shape, widths: Widths, mode: str) -> Shape:
    inner = _padded_shape(shape, [(-before, -after) for before, after in widths])
    _padded_shape(inner, widths, mode)
    return inner


def _padded(x: Array, widths: Widths, mode: Any = "constant", **options: Any) -> Array:
    """What is cropped still shows in a reflection or an edge, but it does not wrap around."""
    if not x.ndim:
        return x
    growth, kept = np.maximum(widths, 0), tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in widths)
    grown = math.prod(size + max(a, 0) + max(b, 0) for size, (a, b) in zip(x.shape, widths))
    allowed().check_elements(grown - x.size, "the padding")  # cropping may keep it out of the result's size
    return np.pad(x[kept], growth, mode) if mode == "wrap" else np.pad(x, growth, mode, **options)[kept]


def _gathered_back(dy: Array, widths: Widths, mode: str) -> Array:
    """The transpose of `_padded`: each copy of an element is added to its source."""
    for axis, (before, after) in enumerate(widths):
        if before or after:
            dx = _padded(dy, [(-before, -after) if i == axis else (0, 0) for i in range(dy.ndim)])
            positions = np.arange(-before, dx.shape[axis] + after)
            sources = _padded(np.arange(dx.shape[axis]), [(before, after)], mode)
            copies = sources != positions
            np.add.at(dx.swapaxes(0, axis), sources[copies], dy.swapaxes(0, axis)[copies])
            dy = dx
    return dy


def _last_axis_first(amounts: Shape, rank: int, paired: bool = True) -> Widths:
    """From amounts that start at the last axis. Unless `paired`, all that go before an axis come first."""
    count = len(amounts) // 2
    require(
        len(amounts) % 2 == 0 and count <= rank,
        f"the paddings must be at most {rank} pairs, but are {amounts}",
    )
    pairs = zip(amounts[::2], amounts[1::2]) if paired else zip(amounts[:count], amounts[count:])
    return [(0, 0)] * (rank - count) + list(pairs)[::-1]


def _sample_amounts(draw: Draw, sizes: Shape, mode: str, cut: bool = False) -> list[tuple[int, int]]:
    """A pair for each of `sizes`, often as much as the mode allows."""
    most = [{"reflect": size - 1, "wrap": size - 1, "symmetric": size}.get(mode, 3) for size in sizes]
    pairs = [(draw.choice(draw.integer(0, n), n), draw.integer(0, n)) for n in most]
    return [draw.choice((a, b), (a, b), (-1, b), (a, -1)) if cut else (a, b) for a, b in pairs]


@register
class Pad(Moving):
    """`x` with zeros before and after each axis. `paddings` has a pair for each."""

    paddings: Pairs

    sample_ranks = (1, 4)

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x.like(_padded_shape(x.shape, self.paddings))

    def compute(self, x: Array) -> Array:
        return _padded(x, self.paddings)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, paddings=tuple(_sample_amounts(draw, x.shape, "constant")))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a pair is missing", draw((2, 3)), paddings=((1, 1),))
        yield refused("an amount is negative", draw((3,)), paddings=((-1, 1),))


@register
class Padding(Moving):
    """`x`, whose last size is 1, with zeros after it up to a last size of `pad_dim_size`."""

    pad_dim_size: PositiveInt = 8

    sample_ranks = (1, 3)
    refused_shapes = {"the last size is not 1": [(2, 2)]}

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_min_rank(2, x=x)
        require_shape((*x.shape[:-1], 1), x=x)
        return x.like((*x.shape[:-1], self.pad_dim_size))

    def compute(self, x: Array) -> Array:
        return _padded(x, _last_axis_first((0, self.pad_dim_size - 1), x.ndim))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x[..., None], **draw.choice({}, {"pad_dim_size": draw.integer(1, 5)}))


@register
class MirrorPad(Moving):
    """`x` with its mirror image before and after each axis. Only "SYMMETRIC" repeats the edge."""

    mode: Literal["REFLECT", "SYMMETRIC"] = "REFLECT"

    def infer(self, x: MetaTensor, paddings: Pairs) -> MetaTensor:
        return x.like(_padded_shape(x.shape, paddings, self.mode.lower()))

    def compute(self, x: Array, paddings: Pairs) -> Array:
        return _padded(x, paddings, self.mode.lower())

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 4, empty=False):
            mode = draw.choice("reflect", "symmetric")
            paddings = np.array(_sample_amounts(draw, shape, mode), draw.choice(np.int32, np.int64))
            yield call(draw(shape), paddings, mode=mode.upper())
        yield call(draw((2, 3)), np.array([[1, 1], [2, 2]]))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the reflection is longer than the axis", draw((3,)), np.array([[3, 0]]))


@register
class MirrorPadGrad(Gradient):
    """The inside of `dy`, with each mirrored element added to its source."""

    mode: Literal["REFLECT", "SYMMETRIC"] = "REFLECT"

    of = MirrorPad
    dtypes = NUMBERS

    def infer(self, dy: MetaTensor, paddings: Pairs) -> MetaTensor:
        return dy.like(_unpadded_shape(dy.shape, paddings, self.mode.lower()))

    def compute(self, dy: Array, paddings: Pairs) -> Array:
        return _gathered_back(dy, paddings, self.mode.lower())

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`dy` is shorter than the paddings", draw((3,)), np.array([[2, 2]]))


def _numpy_mode(mode: str) -> str:
    return "wrap" if mode == "circular" else mode


@register
class PadV3(Moving):
    """`x` padded with a constant, its reflection, its edge or its other end. A negative amount crops.

    `paddings` starts at the last axis. It is (before, after, before, after, ...), or if not
    `paddings_contiguous`, (before, before, ..., after, after, ...).
    """

    mode: Literal["constant", "reflect", "edge", "circular"] = "constant"
    paddings_contiguous: bool = True

    def infer(self, x: MetaTensor, paddings: Shape, constant_value: MetaTensor | None) -> MetaTensor:
        require_single(constant_value=constant_value)
        widths = _last_axis_first(paddings, x.ndim, self.paddings_contiguous)
        return x.like(_padded_shape(x.shape, widths, _numpy_mode(self.mode)))

    def compute(self, x: Array, paddings: Ints, constant_value: Coefficient | None = None) -> Array:
        widths = _last_axis_first(paddings, x.ndim, self.paddings_contiguous)
        if self.mode == "constant" and constant_value is not None:
            return _padded(x, widths, constant_values=cast(constant_value, dtypes.dtype(x.dtype)).reshape(()))
        return _padded(x, widths, _numpy_mode(self.mode))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for mode in ("constant", "reflect", "edge", "circular") * 2:
            sizes, contiguous = draw.shape(draw.integer(1, 2 if mode == "reflect" else 3), 2, 4), draw.flag()
            pairs = np.array(_sample_amounts(draw, sizes[::-1], _numpy_mode(mode), cut=True))
            value = draw() if mode == "constant" else None
            paddings = (pairs if contiguous else pairs.T).ravel()
            yield call(draw((2, 2, *sizes)), paddings, value, mode=mode, paddings_contiguous=contiguous)
        yield call(draw((67,)), np.array([2, 1], np.int32), draw())

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the amounts are not pairs", draw((2, 3)), np.array([1, 1, 1]), draw())
        yield refused("the reflection is too long", draw((1, 2, 3)), np.array([3, 0]), None, mode="reflect")


@register
class PadV3Grad(Gradient):
    """The inside of `dy`, with each repeated element added to its source."""

    mode: Literal["reflect", "edge", "circular"] = "reflect"
    paddings_contiguous: bool = True

    of = PadV3
    dtypes = NUMBERS

    def infer(self, dy: MetaTensor, paddings: Shape) -> MetaTensor:
        widths = _last_axis_first(paddings, dy.ndim, self.paddings_contiguous)
        return dy.like(_unpadded_shape(dy.shape, widths, _numpy_mode(self.mode)))

    def compute(self, dy: Array, paddings: Ints) -> Array:
        widths = _last_axis_first(paddings, dy.ndim, self.paddings_contiguous)
        return _gathered_back(dy, widths, _numpy_mode(self.mode))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return None if forward.op.mode == "constant" else super().from_forward(forward)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`dy` is shorter than the paddings", draw((1, 2, 3)), np.array([2, 2]))


@register
class ConstantPadND(Moving):
    """`input` padded with `value`. The pairs in `padding` start at the last axis. A negative amount crops."""

    def infer(self, x: MetaTensor, padding: Shape, value: Number) -> MetaTensor:
        return x.like(_padded_shape(x.shape, _last_axis_first(padding, x.ndim)))

    def compute(self, input: Array, padding: Ints, value: Number = 0.0) -> Array:
        value_array = cast(value, dtypes.dtype(input.dtype))
        return _padded(input, _last_axis_first(padding, input.ndim), constant_values=value_array)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 4, empty=False):
            pairs = _sample_amounts(draw, shape[: draw.integer(1, len(shape))], "constant", cut=True)
            yield call(draw(shape), sum(pairs, ()), *draw.choice((), (draw.number(),)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("there are more pairs than axes", draw((3,)), (1, 1, 1, 1))


class RepeatingPad(Moving):
    """Repeats elements along the last `rank` axes of an image, with or without a batch axis."""

    rank: ClassVar[int] = 1
    mode: ClassVar[str] = "reflect"

    def infer(self, x: MetaTensor, padding: Shape) -> MetaTensor:
        require_rank((self.rank + 1, self.rank + 2), input=x)
        require(len(padding) == 2 * self.rank, f"`padding` must have {2 * self.rank} items, but is {padding}")
        return x.like(_padded_shape(x.shape, _last_axis_first(padding, x.ndim), self.mode))

    def compute(self, input: Array, padding: Ints) -> Array:
        return _padded(input, _last_axis_first(padding, input.ndim), self.mode)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for lead in ((2,), (1, 2), (2, 3), (3,), (2, 1)):
            sizes = draw.shape(cls.rank, 2, 5)
            yield call(draw((*lead, *sizes)), sum(_sample_amounts(draw, sizes[::-1], cls.mode, cut=True), ()))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the amounts are not pairs", draw((1, *[3] * cls.rank)), (1,) * (2 * cls.rank + 1))


class RepeatingPadGradient(InferredGradient):
    of: type[RepeatingPad]

    dtypes = NUMBERS

    def compute(self, dy: Array, input: Array, padding: Ints) -> Array:
        return _gathered_back(dy, _last_axis_first(padding, dy.ndim), self.of.mode)


@register
class ReflectionPad1D(RepeatingPad):
    """`input` extended by its reflection. `padding` is before and after the last axis."""


@register
class ReflectionPad1DGrad(RepeatingPadGradient):
    """The gradient of `ReflectionPad1D`."""

    of = ReflectionPad1D


@register
class ReflectionPad2D(RepeatingPad):
    """`input` extended by its reflection. `padding` is before and after the last two axes, last first."""

    rank = 2


@register
class ReflectionPad2DGrad(RepeatingPadGradient):
    """The gradient of `ReflectionPad2D`."""

    of = ReflectionPad2D


@register
class ReflectionPad3D(RepeatingPad):
    """`input` extended by its reflection. `padding` is before and after the last three axes, last first."""

    rank = 3


@register
class ReflectionPad3DGrad(RepeatingPadGradient):
    """The gradient of `ReflectionPad3D`."""

    of = ReflectionPad3D


@register
class ReplicationPad1D(RepeatingPad):
    """`input` extended by its edge. `padding` is before and after the last axis."""

    mode = "edge"


@register
class ReplicationPad1DGrad(RepeatingPadGradient):
    """The gradient of `ReplicationPad1D`."""

    of = ReplicationPad1D


@register
class ReplicationPad2D(ReplicationPad1D):
    """`input` extended by its edge. `padding` is before and after the last two axes, last first."""

    rank = 2


@register
class ReplicationPad2DGrad(RepeatingPadGradient):
    """The gradient of `ReplicationPad2D`."""

    of = ReplicationPad2D


@register
class ReplicationPad3D(ReplicationPad1D):
    """`input` extended by its edge. `padding` is before and after the last three axes, last first."""

    rank = 3


@register
class ReplicationPad3DGrad(RepeatingPadGradient):
    """The gradient of `ReplicationPad3D`."""

    of = ReplicationPad3D
