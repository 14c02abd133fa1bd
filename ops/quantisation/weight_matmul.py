"""The product of float activations and quantised weights."""

from itertools import product

from ..base import *
from ..linalg.matmul import BatchMatMul, matmul
from .scales import (
    Scale,
    dequantised,
    draw_scale,
    factors,
    or_else,
    quantised,
    reconciled_levels,
    require_per_column,
    unit_of,
)

Weight = Annotated[np.ndarray, Role((dtypes.int8, dtypes.qint4x2))]


def unpacked_type(weight: MetaTensor) -> MetaTensor:
    """The type of `unpacked(weight)`."""
    if weight.dtype is not dtypes.qint4x2:
        return weight
    return MetaTensor(dtypes.int8, replaced(weight.shape, -1, 2 * weight.shape[-1]))


def unpacked(weight: Array) -> Array:
    """An int8 for each integer. A byte of qint4x2 holds two neighbours, the first in its low bits."""
    if weight.dtype != dtypes.qint4x2.numpy:
        return weight
    pairs = as_numbers(weight)
    return np.stack([pairs << 4 >> 4, pairs >> 4], -1).reshape(*weight.shape[:-1], 2 * weight.shape[-1])


@register
class WeightQuantBatchMatmul(Op):
    """`x @ ((weight + antiquant_offset) * antiquant_scale) + bias`, for a weight of int8 or qint4x2.

    The scales and offsets follow the result's columns, with a row for each `antiquant_group_size` steps of
    the inner axis. With `quant_scale`, the result `y` becomes `y * quant_scale + quant_offset` in int8.
    """

    transpose_x: bool = False
    transpose_weight: bool = False
    antiquant_group_size: Count = 0

    dtypes = FLOATS
    omits = ("huge", "special")  # a kernel may apply the offset and the scale after the product
    fixed_options = ("antiquant_group_size",)

    def infer(
        self,
        x: MetaTensor,
        weight: MetaTensor,
        antiquant_scale: MetaTensor,
        antiquant_offset: MetaTensor | None,
        quant_scale: MetaTensor | None,
        quant_offset: MetaTensor | None,
        bias: MetaTensor | None,
    ) -> MetaTensor:
        require_min_rank(2, x=x, weight=weight)
        shape = BatchMatMul(self.transpose_x, self.transpose_weight).infer(x, unpacked_type(weight)).shape
        if self.antiquant_group_size:
            groups = -(-x.shape[-2 if self.transpose_x else -1] // self.antiquant_group_size)
            require_shape((groups, shape[-1]), antiquant_scale=antiquant_scale)
        else:
            require_per_column(shape, antiquant_scale=antiquant_scale)
        require_shape(antiquant_scale.shape, antiquant_offset=antiquant_offset)
        require_per_column(shape, quant_scale=quant_scale, quant_offset=quant_offset, bias=bias)
        require(quant_scale or not quant_offset, "`quant_offset` needs a `quant_scale`")
        return x.like(shape, dtypes.int8 if quant_scale else None)

    def compute(
        self,
        x: Array,
        weight: Weight,
        antiquant_scale: Array,
        antiquant_offset: Array | None = None,
        quant_scale: Scale | None = None,
        quant_offset: Floats | None = None,
        bias: Floats | None = None,
    ) -> Array:
        y = matmul(*self._operands(x, weight, antiquant_scale, antiquant_offset)) + or_else(0, bias)
        return y if quant_scale is None else quantised(y * factors(quant_scale) + or_else(0, quant_offset))

    def _operands(self, x: Array, weight: Array, scale: Array, offset: Array | None) -> tuple[Array, Array]:
        """`x` and the dequantised weight, as they meet in the product."""
        weight = unpacked(weight).astype(x.dtype)
        weight = weight.swapaxes(-1, -2) if self.transpose_weight else weight
        size = self.antiquant_group_size
        groups = np.arange(weight.shape[-2]) // size if size else ...
        weight = dequantised(weight, scale[groups], None if offset is None else offset[groups])
        return x.swapaxes(-1, -2) if self.transpose_x else x, weight

    def reconciled(self, result: Array, answer: Array, x: Array, *args: Any) -> Array:
        """Before int8, a kernel may round the dequantised weight and the product to the dtype of `x`."""
        *antiquant, quant_scale, quant_offset, bias = args
        if quant_scale is None:
            return result
        left, right = self._operands(double(x), *antiquant)
        y, scale, offset = matmul(left, right), factors(quant_scale), or_else(0, quant_offset)
        spread = 3 * np.sqrt(matmul(left**2, right**2)) + abs(y) + abs(or_else(0, bias))
        error = max(unit_of(x), 2.0**-16) * (spread * abs(scale) + abs(offset))
        return reconciled_levels(result, answer, (y + or_else(0, bias)) * scale + offset, error)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for dtype in dtypes.int8, dtypes.qint4x2:
            yield cls._sample(draw, dtype, 5, 14, 6)
            yield cls._sample(draw, dtype, *draw.choice((1, 64, 32), (17, 70, 38), (2, 1030, 6)))
            for group, transposes in product((32, 64, 128), [(False, False), (False, True)]):
                if draw.flavour == "plain" or group == 32:
                    yield cls._sample(draw, dtype, 5, 2 * group, 6, group, transposes)
            yield cls._sample(draw, dtype, 3, *draw.choice((80, 4, 32), (192, 10, 64), (300, 2, 128)))
        if draw.flavour != "nan":
            valid = cls._sample(draw, dtypes.int8, 5, 14, 6)
            scale = draw_scale(
                draw, 4, 32, draw.choice((6,), (1,)), draw.choice(dtypes.float32, dtypes.uint64)
            )
            offset = draw.between(-20, 20, scale.shape, dtypes.float32) if scale.dtype.kind == "f" else None
            yield by_name(cls, valid, quant_scale=scale, quant_offset=offset)
        yield call(
            draw((2, 3, 7)), draw.between(-128, 127, (7, 5), dtypes.int8), draw.between(0.01, 0.1, (5,))
        )
        yield cls._sample(draw, dtypes.int8, 0, 4, 2)

    @classmethod
    def _sample(
        cls,
        draw: Draw,
        dtype: DType,
        m: int,
        k: int,
        n: int,
        group: int = 0,
        transposes: tuple[bool, ...] = (),
    ) -> Case:
        a, b = transposes or (draw.choice(False, False, True), draw.flag())
        rows, columns = (n, k) if b else (k, n)
        if dtype is dtypes.int8:
            weight, reach = draw.between(-128, 127, (rows, columns), dtype), 128
        else:
            weight, reach = draw.plain((rows, columns // 2), dtype), 8
        shape = (-(-k // group), n) if group else draw.choice((n,), (n,), (1, n), (1,))
        scale, offset = (
            draw.between(0.1 / reach, 1 / reach, shape),
            draw.between(-reach / 4, reach / 4, shape),
        )
        args = scale, draw.choice(None, offset, offset), None, None, draw.choice(None, draw.plain((n,)))
        x = draw((k, m) if a else (m, k))
        return call(x, weight, *args, transpose_x=a, transpose_weight=b, antiquant_group_size=group)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, weight = draw((2, 64)), draw((64, 4), dtypes.int8)
        yield refused("the inner sizes differ", draw((2, 32)), weight, draw((4,)))
        yield refused("the scale is too short", x, weight, draw((3,)))
        yield refused("a group has no scale", x, weight, draw((1, 4)), antiquant_group_size=32)
