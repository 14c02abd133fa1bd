"""The window functions of signal processing."""

from ..base import *

_DTYPE_CODES = Codes({0: "float32", 1: "float16", 11: "float64"})
"""The numbers that an export has for the dtype of `HammingWindow`, unlike those of any other op."""


class Window(Op):
    """Samples `curve` at `length` points from 0 to 1. A `periodic` window stops one step short of 1.

    A subclass has the attributes `periodic` and `dtype`. A window of one point is 1.
    """

    dtypes = FLOATS

    periodic: bool
    dtype: DType

    length_shape: ClassVar[Shape] = ()
    """The shape of the tensor that MindSpore takes the length in."""

    def curve(self, t: Array) -> Array:
        raise NotImplementedError

    def validate(self) -> None:
        require_dtype(self.dtype, FLOATS)

    def infer(self, length: int) -> MetaTensor:
        return MetaTensor(self.dtype, (length,))

    def compute(self, length: Count) -> Array:
        if length <= 1:
            return np.ones(length)
        return self.curve(np.arange(length) / (length if self.periodic else length - 1))

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return {"periodic": draw.flag(), "dtype": draw.dtype}

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for length in (0, 1, 2, 7, 8, 131):
            yield call(np.full(cls.length_shape, length, np.int32), **cls.sample_attributes(draw))
        yield call(np.full(cls.length_shape, 5, np.int64))


@register
class BartlettWindow(Window):
    """`1 - |2 t - 1|` at `t = i / length`, or at `i / (length - 1)` unless `periodic`."""

    periodic: bool = True
    dtype: DType = dtypes.float32

    def curve(self, t: Array) -> Array:
        return 2 * np.minimum(t, 1 - t)


@register
class BlackmanWindow(BartlettWindow):
    """`0.42 - 0.5 cos(2 pi t) + 0.08 cos(4 pi t)`, with `t` as in `BartlettWindow`."""

    def curve(self, t: Array) -> Array:
        square = np.sin(np.pi * np.minimum(t, 1 - t)) ** 2  # the cosines would cancel near the ends
        return square * (0.36 + 0.64 * square)


@register
class HammingWindow(Window):
    """`alpha - beta cos(2 pi t)`, with `t` as in `BartlettWindow`."""

    periodic: bool = True
    alpha: float = 0.54
    beta: float = 0.46
    dtype: Annotated[DType | Literal["float16", "float32", "float64"], _DTYPE_CODES, Rule(dtypes.dtype)] = (
        dtypes.float32
    )

    length_shape = (1,)

    def curve(self, t: Array) -> Array:
        return self.alpha - self.beta * np.cos(2 * np.pi * t)

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return super().sample_attributes(draw) | draw.choice({}, {"alpha": 0.75, "beta": 0.5})
