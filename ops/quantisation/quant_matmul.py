"""Matrix products of two quantised operands."""

from ..base import *
from ..linalg.matmul import BatchMatMul, matmul, sample_sizes
from .scales import (
    Scale,
    draw_scale,
    factors,
    or_else,
    quantised,
    reconciled_levels,
    require_per_column,
)

Bias = Annotated[np.ndarray, Role((dtypes.int32, *FLOATS))]
_RESULTS = (dtypes.float16, dtypes.bfloat16, dtypes.int8)
_BATCHES = (((), ()), ((), ()), ((2,), ()), ((2,), (2,)), ((2, 1), (1, 3)))


def _scaled_product(x1: Array, x2: Array, scale: Array, bias: Array | None, by_row: Array | None) -> Array:
    """An integer bias is added before the scales, and a float bias after them."""
    is_early = bias is not None and bias.dtype.kind == "i"
    product = matmul(double(x1), double(x2)) + or_else(0, bias if is_early else None)  # exact for int8
    scaled = product * factors(scale) * (1 if by_row is None else double(by_row)[..., None])
    return scaled if bias is None or is_early else scaled + double(bias)


def _require_fit(shape: Shape, scale: MetaTensor, bias: MetaTensor | None, **by_row: Any) -> None:
    require_per_column(shape, scale=scale)
    require_broadcasts_to(replaced(shape, -2, 1), bias=bias)
    require_broadcasts_to(shape[:-1], **by_row)


@register
class QuantBatchMatmul(Op):
    """`(x1 @ x2 + bias) * scale * pertoken_scale` in `dtype`, with the scales by columns and by rows.

    A float `bias` is added last. An int8 result gets `offset` added, and is rounded, saturating.
    """

    transpose_x1: bool = False
    transpose_x2: bool = False
    dtype: DType = dtypes.float16

    dtypes = (dtypes.int8,)

    def validate(self) -> None:
        require_dtype(self.dtype, _RESULTS)

    def infer(
        self,
        x1: MetaTensor,
        x2: MetaTensor,
        scale: MetaTensor,
        offset: MetaTensor | None,
        bias: MetaTensor | None,
        pertoken_scale: MetaTensor | None,
    ) -> MetaTensor:
        require_min_rank(2, x1=x1, x2=x2)
        shape = BatchMatMul(self.transpose_x1, self.transpose_x2).infer(x1, x2).shape
        _require_fit(shape, scale, bias, pertoken_scale=pertoken_scale)
        require_per_column(shape, offset=offset)
        is_plain = self.dtype is dtypes.int8 and not pertoken_scale and not (bias and bias.dtype in FLOATS)
        require(
            is_plain or not offset,
            "`offset` is supported only for an int8 result, with no per-token scale and no float bias",
        )
        return MetaTensor(self.dtype, shape)

    def compute(
        self,
        x1: Array,
        x2: Array,
        scale: Scale,
        offset: Floats | None = None,
        bias: Bias | None = None,
        pertoken_scale: Floats | None = None,
    ) -> Array:
        y = self._product(x1, x2, scale, bias, pertoken_scale)
        return quantised(y + or_else(0, offset)) if self.dtype is dtypes.int8 else y

    def _product(self, x1: Array, x2: Array, *rest: Any) -> Array:
        x1 = x1.swapaxes(-1, -2) if self.transpose_x1 else x1
        x2 = x2.swapaxes(-1, -2) if self.transpose_x2 else x2
        return _scaled_product(x1, x2, *rest)

    def reconciled(
        self, result: Array, answer: Array, x1: Array, x2: Array, scale: Array, offset: Any, *rest: Any
    ) -> Array:
        """On its way to int8, a value may pass through float16."""
        if self.dtype is not dtypes.int8:
            return result
        y, offset = self._product(x1, x2, scale, *rest), or_else(0, offset)
        return reconciled_levels(result, answer, y + offset, 2.0**-10 * (abs(y) + abs(offset)))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for i, sizes in enumerate([(3, 7, 5), (5, 11, 3), (7, 5, 3), *sample_sizes(draw)]):
            yield cls._sample(draw, _RESULTS[i % 3], *sizes)
        yield call(
            draw((3, 3)), draw.between(-128, 127, (3, 3)), draw.between(0.01, 0.1, (3,), dtypes.float32)
        )

    @classmethod
    def _sample(cls, draw: Draw, dtype: DType, m: int, k: int, n: int) -> Case:
        (left, right), a, b = draw.choice(*_BATCHES), draw.flag(), draw.flag()
        shape = (*left, *(m, k)[:: -1 if a else 1])
        x1 = draw.between(-128, 127, shape) if draw.flavour == "plain" else draw(shape)
        x2 = draw.between(-128, 127, (*right, *(k, n)[:: -1 if b else 1]))
        # The dtypes that Ascend's kernel takes together.
        by_row = draw.choice(None, draw.between(0.25, 1, (m,), dtypes.float32)) if dtype in FLOATS else None
        if dtype is dtypes.bfloat16:
            kinds = dtypes.float32, dtypes.bfloat16
        else:
            kinds = (dtypes.float32, dtypes.int64, dtypes.uint64) if by_row is None else (dtypes.float32,)
        top = 2**-8 if dtype in FLOATS else 2**-5  # a long sum stays within float16, and int8 saturates
        scale = draw_scale(draw, top / 8, top, draw.choice((n,), (n,), (1,)), draw.choice(*kinds))
        offset = draw.choice(None, *[draw.between(-20, 20, scale.shape, dtypes.float32)] * 2)
        biases = [None, *[draw.between(-30_000, 30_000, (n,), dtypes.int32)] * 2]
        biases += [draw.between(-20, 20, (n,), dtype)] * 2 * (dtype is dtypes.bfloat16)
        args = x1, x2, scale, None if dtype in FLOATS else offset, draw.choice(*biases), by_row
        return call(*args, transpose_x1=a, transpose_x2=b, dtype=dtype)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x1, x2, three, four = draw((2, 3)), draw((3, 4)), *(draw((n,), dtypes.float32) for n in (3, 4))
        yield refused("the inner sizes differ", x1, draw((4, 4)), four)
        yield refused("the scale is too short", x1, x2, three)
        yield refused("there are more per-token scales than rows", x1, x2, four, None, None, three)


@register
class QuantMatmul(Op):
    """`x1 @ x2 * scale * pertoken_scale + bias` for 8-bit floats, with the scales by columns and by rows."""

    dtypes = FLOAT8
    omits = ("special",)

    def infer(
        self,
        x1: MetaTensor,
        x2: MetaTensor,
        scale: MetaTensor,
        offset: None,
        pertoken_scale: MetaTensor | None,
        bias: MetaTensor | None,
        output_dtype: DType | None,
        *_: None,
    ) -> MetaTensor:
        require(pertoken_scale, "`pertoken_scale` must be given", TypeError)
        is_float = output_dtype in FLOATS
        require(is_float, f"`output_dtype` must be one of {dtypes.names(FLOATS)}; int8 is not supported")
        require_min_rank(2, x1=x1, x2=x2)
        require_rank(1, scale=scale, pertoken_scale=pertoken_scale)
        shape = BatchMatMul().infer(x1, x2).shape
        _require_fit(shape, scale, bias, pertoken_scale=pertoken_scale)
        return x1.like(shape, output_dtype)

    def compute(
        self,
        x1: Array,
        x2: Array,
        scale: Floats,
        offset: None = None,
        pertoken_scale: Floats | None = None,
        bias: Floats | None = None,
        output_dtype: DType | None = None,
        x1_dtype: None = None,
        x2_dtype: None = None,
        pertoken_scale_dtype: None = None,
        scale_dtype: None = None,
        group_sizes: None = None,
    ) -> Array:
        return _scaled_product(x1, x2, scale, bias, pertoken_scale)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for m, k, n in (3, 7, 5), *sample_sizes(draw):
            left, right = draw.choice(*_BATCHES)
            scale, by_row = (
                draw.between(0.05, 0.5, (size,), dtypes.float32) for size in (draw.choice(n, 1), m)
            )
            bias = draw.choice(None, draw.plain((n,), dtypes.float32))
            dtype = draw.choice(dtypes.float16, dtypes.bfloat16, dtypes.float32)
            yield call(draw((*left, m, k)), draw.plain((*right, k, n)), scale, None, by_row, bias, dtype)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        valid = next(cls.samples(draw))
        yield valid.refused("the inner sizes differ", draw((3, 6)))
        yield valid.refused("the per-token scale is missing", *valid.args[:4], None)
