"""A linear layer that may be quantised, and a stack of them of which each takes its own group of rows."""

from ..array.groups import spans
from ..base import *
from ..linalg.matmul import matmul, product_shape
from ..quantisation.scales import dequantised
from ..quantisation.weight_matmul import unpacked, unpacked_type


@attrs.frozen(eq=False)
class Layer:
    """`(x @ ((weight + antiquant_offset) * antiquant_scale) + bias) * scale`, on tensors or on their types.

    All but the weight are optional, and have a value for each column. A stack has one more axis in front.
    """

    weight: Any
    bias: Any = None
    antiquant_scale: Any = None
    antiquant_offset: Any = None
    scale: Any = None

    def infer(self, x: MetaTensor, *stack: int) -> MetaTensor:
        """The type of the result, if the parameters have the sizes `stack` in front."""
        weight, *vectors = attrs.astuple(self, recurse=False)
        require_rank(len(stack) + 2, weight=weight)
        weight = unpacked_type(weight)
        require_shape(stack + weight.shape[-2:], weight=weight)
        names = "bias", "antiquant_scale", "antiquant_offset", "scale"
        require_shape((*stack, weight.shape[-1]), **dict(zip(names, vectors)))
        return MetaTensor(self._dtype(x), product_shape(x.shape, weight.shape[-2:]))

    def _dtype(self, x: MetaTensor) -> DType:
        is_quantised = x.dtype is dtypes.int8
        is_dequantised = self.weight.dtype not in FLOATS and not is_quantised
        mixed = f"`x` is {x.dtype.name}, and `weight` is {self.weight.dtype.name}"
        require(is_dequantised or self.weight.dtype is x.dtype, mixed, TypeError)
        has_scale = self.antiquant_scale is not None
        needs = "a float `x` with an integer weight needs `antiquant_scale`, and nothing else takes it"
        require(has_scale == is_dequantised, needs, TypeError)
        require(has_scale or not self.antiquant_offset, "`antiquant_offset` needs its scale", TypeError)
        if self.bias:
            needs = "`bias` must be int32 for an int8 `x`, and else a float"
            require((self.bias.dtype is dtypes.int32) == is_quantised, needs, TypeError)
        if not self.scale:
            return dtypes.int32 if is_quantised else x.dtype
        require(is_quantised, "`scale` needs an int8 `x`", TypeError)
        return dtypes.bfloat16 if self.scale.dtype is dtypes.bfloat16 else dtypes.float16

    def __call__(self, x: Array) -> Array:
        x = x if x.dtype.kind == "f" else double(x)  # which holds each sum of int8 products exactly
        weight = unpacked(self.weight).astype(x.dtype, copy=False)
        weight = dequantised(weight, self.antiquant_scale, self.antiquant_offset)
        y = matmul(x, weight) if self.bias is None else matmul(x, weight) + self.bias
        return y if self.scale is None else y * self.scale

    def by_rows(self, x: Array, sizes: Array) -> Array:
        """Each layer of the stack on its group of rows. A row that is in no group gives zeros."""
        columns = unpacked(self.weight[:0]).shape[-1]
        y = np.zeros((len(x), columns), x.dtype if x.dtype.kind == "f" else np.float64)
        stacked = attrs.astuple(self, recurse=False)
        for i, rows in spans(sizes):
            y[rows] = Layer(*(None if each is None else each[i] for each in stacked))(x[rows])
        return y


def sample_layer(draw: Draw, shape: Shape, has_bias: bool, stored: DType | None = None) -> Layer:
    """A layer for an `x` of the present dtype. Its weight has this shape, and may be `stored` as integers."""
    columns = (*shape[:-2], shape[-1] * (2 if stored is dtypes.qint4x2 else 1))
    if draw.dtype is dtypes.int8:
        bias = draw.between(-999, 999, columns, dtypes.int32)
        return Layer(draw.plain(shape), bias if has_bias else None)
    bias = (
        draw.plain(columns, dtypes.float32 if draw.dtype is dtypes.bfloat16 else None) if has_bias else None
    )
    if not stored:
        return Layer(draw.plain(shape), bias)
    weight = draw.between(-128, 127, shape, stored) if stored is dtypes.int8 else draw.plain(shape, stored)
    return Layer(weight, bias, draw.between(0.002, 0.02, columns), draw.between(-8, 8, columns))
