"""Quantising with a scale that takes the largest magnitude of a row or a block to the end of the range."""

from ..array.groups import group_sizes
from ..base import *
from ..elementwise.sigmoid import sigmoid
from .scales import LARGEST, or_else, quantised, reconciled_levels, unit_of

Scaled = tuple[Array, Array]
"""The values, and the scales that they are multiplied by to give the input back."""


def _by_rows(x: Array) -> Scaled:
    largest = abs(x).max(-1, keepdims=True, initial=0)
    return x * 127 / np.where(largest == 0, 1, largest), largest[..., 0] / 127


def _rounded(exact: Scaled, dtype: DType = dtypes.int8) -> Scaled:
    return quantised(exact[0], dtype), exact[1]


def _reconciled(
    result: Scaled, answer: Scaled, exact: Scaled, error: float, scale_error: float = 2.0**-20
) -> Scaled:
    """The errors are relative. Where all values are zero, any finite scale gives them back."""
    (y, scale), (values, right) = result, exact
    is_right = np.where(right == 0, np.isfinite(scale), abs(scale - right) <= scale_error * right)
    return reconciled_levels(y, answer[0], values, error * abs(values)), np.where(is_right, answer[1], scale)


def _padded(x: Array) -> Array:
    """`x` with a last row of zeros, as a padding token has."""
    return np.concatenate([x, np.zeros_like(x[:1])])


class DynamicQuantiser(Op):
    dtypes = (dtypes.float16, dtypes.bfloat16, dtypes.float32)
    omits = ("nan", "special")
    error_scale = "element"


@register
class DynamicQuantExt(DynamicQuantiser):
    """Each row of `x * smooth_scales` in int8, and its float32 scale, `max(abs(row)) / 127`."""

    sample_ranks = (2, 4)
    refused_shapes = {"there is a smoothing scale for each row": [(2, 3), (2,)]}

    def infer(self, x: MetaTensor, smooth_scales: MetaTensor | None) -> tuple[MetaTensor, MetaTensor]:
        require_min_rank(1, x=x)
        require_shape(x.shape[-1:], smooth_scales=smooth_scales)
        return x.like(dtype=dtypes.int8), MetaTensor(dtypes.float32, x.shape[:-1])

    def compute(self, x: Array, smooth_scales: Array | None = None) -> tuple[Array, Array]:
        return _rounded(_by_rows(double(x) * or_else(1, smooth_scales)))

    def reconciled(self, result: Scaled, answer: Scaled, x: Array, smooth_scales: Array | None) -> Scaled:
        """A kernel may round the smoothed values to the dtype of `x`."""
        exact = _by_rows(double(x) * or_else(1, smooth_scales))
        return _reconciled(
            result, answer, exact, unit_of(x), 2.0**-20 + (smooth_scales is not None) * unit_of(x) / 2
        )

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(_padded(draw((2, 5))))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.choice((), (draw.between(0.25, 2, x.shape[-1:]),))


@register
class DynamicBlockQuant(DynamicQuantiser):
    """The matrix `x` in `dst_type`, and a float32 scale for each block: `max(abs(block))` over the largest
    value of that dtype. The last blocks may be smaller."""

    fixed_options = ("min_scale", "row_block_size", "col_block_size")
    refused_shapes = {"a vector is not a matrix": [(128,)]}

    def infer(
        self, x: MetaTensor, min_scale: float, round_mode: str, dst_type: DType, rows: int, columns: int
    ) -> tuple[MetaTensor, MetaTensor]:
        require_rank(2, x=x)
        require_dtype(dst_type, tuple(LARGEST))
        require(min_scale == 0, "a `min_scale` other than 0 is not supported: its meaning is not established")
        own = "round" if dst_type is dtypes.hifloat8 else "rint"
        require(round_mode == own, f"`round_mode` must be {own!r} for {dst_type.name}, but is {round_mode!r}")
        blocks = -(-x.shape[0] // rows), -(-x.shape[1] // columns)
        return x.like(dtype=dst_type), MetaTensor(dtypes.float32, blocks)

    def compute(
        self,
        x: Array,
        min_scale: float = 0.0,
        round_mode: Literal["rint", "round"] = "rint",
        dst_type: AnyDType = dtypes.float8_e5m2,
        row_block_size: PositiveInt = 1,
        col_block_size: PositiveInt = 128,
    ) -> tuple[Array, Array]:
        return _rounded(self._by_blocks(x, dst_type, row_block_size, col_block_size), dst_type)

    @staticmethod
    def _by_blocks(x: Array, dtype: DType, *block: int) -> Scaled:
        largest = abs(double(x))
        for axis, size in enumerate(block):
            largest = np.maximum.reduceat(largest, np.arange(x.shape[axis])[::size], axis)
        own = largest[np.ix_(*(np.arange(count) // size for count, size in zip(x.shape, block)))]
        return double(x) * LARGEST[dtype] / np.where(own == 0, 1, own), largest / LARGEST[dtype]

    def reconciled(self, result: Scaled, answer: Scaled, x: Array, *options: Any) -> Scaled:
        return _reconciled(result, answer, self._by_blocks(x, *options[2:]), 2.0**-20)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw((3, 131)))
        for dtype in LARGEST:
            mode = "round" if dtype is dtypes.hifloat8 else "rint"
            yield call(draw(draw.choice((2, 7), (3, 256), (5, 300))), 0.0, mode, dtype, 1, 128)
            yield call(draw(draw.choice((3, 70), (130, 5))), 0.0, mode, dtype, 128, draw.choice(64, 128))
        yield call(_padded(draw((2, 5))))
        yield call(draw((0, 128)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`min_scale` is negative", draw((2, 128)), -1.0)
        yield refused("the result is not quantised", draw((2, 128)), 0.0, "rint", dtypes.float16)


@register
class DequantSwigluQuant(DynamicQuantiser):
    """`DynamicQuantExt` of `silu(gate) * other`, the halves of `x * weight_scale * activation_scale`.

    The gate is the right half unless `activate_left`, and `quant_scale` smooths. `group_index` counts the
    rows of each expert, which has its own row of `weight_scale` and of `quant_scale`.
    """

    dtypes = (dtypes.int32,)
    omits = ONLY_PLAIN

    def infer(
        self,
        x: MetaTensor,
        weight_scale: MetaTensor,
        activation_scale: MetaTensor,
        bias: None,
        quant_scale: MetaTensor | None,
        quant_offset: None,
        group_index: MetaTensor | None,
        activate_left: bool,
        quant_mode: str,
    ) -> tuple[MetaTensor, MetaTensor]:
        require(
            quant_mode == "dynamic", "`quant_mode` 'static' is not supported: its meaning is not established"
        )
        require_rank(2, x=x)
        require_rank(1, group_index=group_index)
        (rows, width), groups = x.shape, group_index.size if group_index else 1
        require(width % 2 == 0, f"`x` must have an even number of columns, but has {width}")
        require_shape((rows, 1), activation_scale=activation_scale)
        for name, scale, size in (
            ("weight_scale", weight_scale, width),
            ("quant_scale", quant_scale, width // 2),
        ):
            is_vector = scale and not group_index and scale.ndim == 1
            require_shape((size,) if is_vector else (groups, size), **{name: scale})
        return MetaTensor(dtypes.int8, (rows, width // 2)), MetaTensor(dtypes.float32, (rows,))

    def compute(
        self,
        x: Array,
        weight_scale: Floats,
        activation_scale: Floats,
        bias: None = None,
        quant_scale: Floats | None = None,
        quant_offset: None = None,
        group_index: Indices | None = None,
        activate_left: bool = False,
        quant_mode: Annotated[Literal["static", "dynamic"], Codes({0: "static", 1: "dynamic"})] = "static",
    ) -> tuple[Array, Array]:
        return _rounded(
            self._exact(x, weight_scale, activation_scale, quant_scale, group_index, activate_left)
        )

    @staticmethod
    def _exact(
        x: Array, by_column: Array, by_row: Array, smooth: Array | None, counts: Array | None, is_left: bool
    ) -> Scaled:
        if counts is not None:
            counts = group_sizes(counts, len(x), are_totals=False, name="group_index")
            by_column = by_column.repeat(counts, 0)
            smooth = None if smooth is None else smooth.repeat(counts, 0)
        left, right = np.split(double(x) * by_column * by_row, 2, -1)
        gate, other = (left, right) if is_left else (right, left)
        return _by_rows(gate * sigmoid(gate) * other * or_else(1, smooth))

    def reconciled(self, result: Scaled, answer: Scaled, *args: Any) -> Scaled:
        x, weight_scale, activation_scale, _, quant_scale, _, group_index, activate_left, _ = args
        exact = self._exact(x, weight_scale, activation_scale, quant_scale, group_index, activate_left)
        return _reconciled(
            result, answer, exact, 2.0**-16, 2.0**-16
        )  # the exponential magnifies the gate's error

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        def scales(low: float, *shape: int) -> Array:
            return draw.between(low, 4 * low, shape, dtypes.float32)

        for rows, half, experts in (3, 7, 0), (1, 64, 0), (5, 67, 0), (7, 5, 3), (0, 4, 0):
            for is_left in False, True:
                lead = (experts,) if experts else draw.choice((), (1,))
                x, smooth = draw.between(-20_000, 20_000, (rows, 2 * half)), scales(0.5, *lead, half)
                dequantising = scales(2**-8, *lead, 2 * half), scales(2**-7, rows, 1)
                groups = draw.groups(experts, rows, totals=False) if experts else None
                smoothing = smooth if experts else draw.choice(smooth, None)
                yield call(x, *dequantising, None, smoothing, None, groups, is_left, "dynamic")

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        valid = next(case for case in cls.samples(draw) if case.args[6] is not None)
        yield valid.refused("the number of columns is odd", draw((7, 9)))
        yield valid.refused("a count is negative", *valid.args[:6], np.array([-1, 3, 5]))
