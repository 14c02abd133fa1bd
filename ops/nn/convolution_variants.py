"""`Convolution` with its padding given by name, and with time as the first axis."""

from ..base import *
from .convolution_functional import Convolution, ConvolutionGrad, FunctionalConv
from .windows import Margins, Steps, Unpadded


@register
class ConvolutionStr(FunctionalConv):
    """`Convolution` along two axes with the padding "valid" or "same". Only "valid" can be transposed."""

    ranks = (2,)

    def compute(
        self,
        input: Array,
        weight: Array,
        bias: Array | None = None,
        stride: Steps = (1,),
        padding: Unpadded = "valid",
        dilation: Steps = (1,),
        transposed: bool = False,
        output_padding: Margins = (0,),
        groups: PositiveInt = 1,
    ) -> Array:
        return self.convolve(
            input, weight, bias, stride, padding, dilation, transposed, output_padding, groups
        )

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        same = {"padding": "same", "stride": (1, 1), "transposed": False}
        return draw.choice(same, {"padding": "valid", "transposed": draw.flag()})


@register
class ConvolutionStrGrad(ConvolutionGrad):
    """`ConvolutionGrad` for `ConvolutionStr`."""

    of = ConvolutionStr

    def compute(
        self,
        dout: Array,
        input: Array,
        weight: Array,
        bias: Array | None = None,
        stride: Steps = (1,),
        padding: Unpadded = "valid",
        dilation: Steps = (1,),
        transposed: bool = False,
        output_padding: Margins = (0,),
        groups: PositiveInt = 1,
        output_mask: tuple[int | bool, ...] = (),
    ) -> tuple[Array, ...]:
        options: Any = stride, padding, dilation, transposed, output_padding, groups
        return super().compute(dout, input, weight, bias, *options)


@register
class ConvTbc(Op):
    """`Conv1DExt` of an `input` of (time, batch, channels), by a `weight` of (width, channels, filters)."""

    dtypes = FLOATS
    refused_shapes = {"the channels do not match": [(4, 2, 3), (2, 2, 3), (3,)]}
    longest_axis = 4200  # the window is not among the last axes, so the tester would stretch it too

    def infer(self, x: MetaTensor, weight: MetaTensor, bias: MetaTensor, pad: int) -> MetaTensor:
        require_rank(3, input=x, weight=weight)
        operands = x.like((*x.shape[1:], x.shape[0])), weight.like(weight.shape[::-1]), bias
        batch, filters, time = Convolution().infer(*operands, (1,), (pad,), (1,), False, (0,), 1).shape
        return x.like((time, batch, filters))

    def compute(self, input: Array, weight: Array, bias: Array, pad: Count = 0) -> Array:
        y = Convolution().compute(np.moveaxis(input, 0, -1), weight.T, bias, padding=(pad,))
        return np.moveaxis(y, -1, 0)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for time, width, channels, pad in (5, 1, 3, 0), (6, 3, 2, 0), (2, 4, 5, 2), (67, 2, 19, 1):
            batch, filters = draw.shape(2)
            weight, bias = draw.plain((width, channels, filters)), draw.plain((filters,))
            yield call(draw((time, batch, channels)), weight, bias, pad)
