"""Ops that translate axes and sizes from one data format to another."""

from itertools import cycle, product

from ..base import *

FORMATS = ("NHWC", "NCHW")


@family
class FormatChange(Op):
    """Relates the axes of two data formats."""

    src_format: Literal["NHWC", "NCHW"] = "NHWC"
    dst_format: Literal["NHWC", "NCHW"] = "NCHW"

    dtypes = SIGNED

    @property
    def sources(self) -> list[int]:
        """Where each axis of `dst_format` lies in `src_format`."""
        return [self.src_format.index(axis) for axis in self.dst_format]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        shapes = cycle(cls.sample_shapes(draw))
        yield call(cls.sample_data(draw, next(shapes)))
        for (source, destination), shape in zip(product(FORMATS, FORMATS), shapes):
            yield call(cls.sample_data(draw, shape), src_format=source, dst_format=destination)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the format is unknown", cls.sample_data(draw, (4,)), src_format="XYZW")


@register
class DataFormatDimMap(FormatChange):
    """For each axis `x` of `dst_format`, its place in `src_format`. This direction is MindSpore's.

    Axes count modulo 4.
    """

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x

    def compute(self, x: Array) -> Array:
        return np.take(self.sources, x % 4)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return (9,), (), (3, 4)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw.between(-4, 3, shape)


@register
class DataFormatVecPermute(FormatChange):
    """The four numbers, or pairs of numbers, of `x`, taken from the order `src_format` to `dst_format`."""

    refused_shapes = {"there are 3 numbers for 4 axes": [(3,)]}

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_shape((4, 2) if x.ndim > 1 else (4,), x=x)
        return x

    def compute(self, x: Array) -> Array:
        return x[self.sources]

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return (4,), (4, 2)
