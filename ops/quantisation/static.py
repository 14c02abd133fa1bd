"""Quantising and dequantising with a scale that is given."""

from ..base import *
from .scales import (
    Rounding,
    Scale,
    draw_scale,
    factors,
    quantised,
    reconciled_levels,
    require_per_column,
    unit_of,
)

_IS_INT8 = must("be int8", lambda dtype: dtype is dtypes.int8)


def _scaled(x: Array, scale: Any, sqrt_mode: bool) -> Array:
    return double(x) * scale * scale if sqrt_mode else double(x) * scale


def _reconciled(
    result: Array, answer: Array, x: Array, scale: Any, offset: Any, sqrt_mode: bool, rounding: str
) -> Array:
    if rounding.upper() != "ROUND":
        return result
    scaled = _scaled(x, scale, sqrt_mode)
    return reconciled_levels(result, answer, scaled + offset, unit_of(x) * (abs(scaled) + abs(offset)))


def _columns(draw: Draw, x: Array) -> Shape:
    """The shape of a scale for `x`."""
    return draw.choice(x.shape[-1:], x.shape[-1:], (1,) * (x.ndim - 1) + x.shape[-1:], (1,))


class Quantiser(Op):
    dtypes = FLOATS
    omits = ("nan", "special")  # int8 has no NaN
    sample_ranks = (1, 4)


@register
class QuantV2(Quantiser):
    """`x * scale + offset` by columns, rounded to int8, saturating. `sqrt_mode` applies `scale` twice."""

    sample_options = {
        "sqrt_mode": (False, False, True),
        "rounding_mode": (..., "ROUND", "TRUNC", "FLOOR", "CEIL"),
        "dst_type": (..., dtypes.int8),
    }
    refused_shapes = {"there is a scale for each row": [(2, 3), (2, 1), (3,)]}

    def infer(self, x: MetaTensor, scale: MetaTensor, offset: MetaTensor, *_: Any) -> MetaTensor:
        require_min_rank(1, x=x)
        require_per_column(x.shape, scale=scale, offset=offset)
        return x.like(dtype=dtypes.int8)

    def compute(
        self,
        x: Array,
        scale: Floats,
        offset: Floats,
        sqrt_mode: bool = False,
        rounding_mode: Rounding = "ROUND",
        dst_type: Annotated[AnyDType, _IS_INT8] = dtypes.int8,
    ) -> Array:
        return quantised(_scaled(x, scale, sqrt_mode) + offset, dst_type, rounding_mode)

    def reconciled(
        self, result: Array, answer: Array, x: Array, scale: Array, offset: Array, *options: Any
    ) -> Array:
        return _reconciled(result, answer, x, double(scale), double(offset), *options[:2])

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        shape = _columns(draw, x)
        return draw.between(0.5, draw.choice(8, 100), shape), draw.between(-20, 20, shape)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the result is a float", *map(draw, [(2,)] * 3), False, "ROUND", dtypes.float16)


@register
class Quant(Quantiser):
    """`QuantV2` with one `scale` and one `offset`."""

    scale: float
    offset: float
    sqrt_mode: bool = False
    round_mode: Literal["Round", "Floor", "Ceil", "Trunc"] = "Round"

    sample_options = {
        "scale": (0.75, 7.0, 60.0),
        "offset": (0.0, -3.0, 10.25),
        "sqrt_mode": (False, False, True),
        "round_mode": (..., "Round", "Floor", "Ceil", "Trunc"),
    }

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x.like(dtype=dtypes.int8)

    def compute(self, x: Array) -> Array:
        return quantised(_scaled(x, self.scale, self.sqrt_mode) + self.offset, rounding=self.round_mode)

    def reconciled(self, result: Array, answer: Array, x: Array) -> Array:
        return _reconciled(result, answer, x, self.scale, self.offset, self.sqrt_mode, self.round_mode)


@register
class Dequant(Op):
    """`x * deq_scale` by columns, and then ReLU if `relu_flag`. `sqrt_mode` applies the scale twice."""

    sqrt_mode: bool = False
    relu_flag: bool = False
    dtype: Annotated[DType, must("be float16", lambda dtype: dtype is dtypes.float16)] = dtypes.float16

    dtypes = (dtypes.int32,)
    omits = ONLY_PLAIN
    error_scale = "element"
    sample_ranks = (1, 3)
    sample_options = {"sqrt_mode": (False, True), "relu_flag": (False, True)}

    def infer(self, x: MetaTensor, deq_scale: MetaTensor) -> MetaTensor:
        require_min_rank(1, x=x)
        require_per_column(x.shape, deq_scale=deq_scale)
        is_image = x.ndim > 3 and deq_scale.size != 1
        require(
            not is_image, "several scales are not supported from rank 4 on: they may be meant by channels"
        )
        return x.like(dtype=self.dtype)

    def compute(self, x: Array, deq_scale: Scale) -> Array:
        y = _scaled(x, factors(deq_scale), self.sqrt_mode)
        return np.maximum(y, 0) if self.relu_flag else y

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw.between(-(2**20), 2**20, shape)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (
            draw_scale(draw, 2**-8, 2**-5, _columns(draw, x), draw.choice(dtypes.float16, dtypes.uint64)),
        )

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the scale is too short", draw((2, 3)), draw((2,), dtypes.float16))


@register
class AntiQuant(Op):
    """`(x + offset) * scale` by columns, in `dtype`. `sqrt_mode` applies `scale` twice."""

    sqrt_mode: bool = False
    dtype: Annotated[DType, must("be a float dtype", lambda dtype: dtype in FLOATS)] = dtypes.float16

    dtypes = (dtypes.int8,)
    error_scale = "element"
    sample_ranks = (1, 4)

    def infer(self, x: MetaTensor, scale: MetaTensor, offset: MetaTensor) -> MetaTensor:
        require_min_rank(1, x=x)
        require_per_column(x.shape, scale=scale, offset=offset)
        return x.like(dtype=self.dtype)

    def compute(self, x: Array, scale: Floats, offset: Floats) -> Array:
        return _scaled(double(x) + offset, scale, self.sqrt_mode)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        shape, dtype = _columns(draw, x), draw.choice(dtypes.float16, dtypes.bfloat16, dtypes.float32)
        scale, offset = draw.between(0.05, 2, shape, dtype), draw.between(-20, 20, shape, dtype)
        return call(x, scale, offset, sqrt_mode=draw.flag(), dtype=dtype)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the scale is too short", draw((2, 3)), *(draw((n,), dtypes.float16) for n in (2, 3)))
