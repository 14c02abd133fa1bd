"""Ops that make a tensor of one value, or of two in a pattern."""

from ..base import *
from .moving import Moving

Size = Annotated[Ints, NOT_NEGATIVE]
"""A shape, or the length of a vector."""
Integers = Annotated[np.ndarray, Role(INTS)]
"""An integer tensor that keeps its dtype."""


def _full(shape: Shape, value: Any, dtype: Any) -> Array:
    dtype = dtypes.dtype(dtype)
    return np.full(shape, cast(value, dtype).reshape(()), dtype.numpy)


def _other_dtype(draw: Draw) -> DType | None:
    """A sample of a `dtype` that overrides that of a tensor."""
    return draw.choice(None, dtypes.int32, dtypes.float32)


class Creation(Moving):
    """Makes a tensor of a given shape. A sample takes only its shape from `x`."""

    sample_ranks = (0, 3)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dtype = draw.choice({}, {"dtype": None}, *[{"dtype": draw.dtype}] * 3)
        return by_name(cls, call(x.shape), fill_value=draw.number(), **dtype)


@register
class Zeros(Creation):
    """Zeros of shape `size`, in `dtype` or float32."""

    def infer(self, size: Shape, dtype: DType | None, *_: Any) -> MetaTensor:
        return MetaTensor(dtype or dtypes.float32, size)

    def compute(self, size: Size, dtype: AnyDType | None = None) -> Array:
        return _full(size, 0, dtype or float)


@register
class Ones(Zeros):
    """Ones of the given `shape`, in `dtype` or float32."""

    def compute(self, shape: Size, dtype: AnyDType | None = None) -> Array:
        return _full(shape, 1, dtype or float)


@register
class NewZeros(Creation):
    """Zeros of shape `size`, in `dtype` or that of `x`."""

    value: ClassVar[int] = 0

    def infer(self, x: MetaTensor, size: Shape, dtype: DType | None, *_: Any) -> MetaTensor:
        return x.like(size, dtype)

    def compute(self, x: Array, size: Size, dtype: AnyDType | None = None) -> Array:
        return _full(size, self.value, dtype or x.dtype)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return by_name(cls, call(draw((2,)), x.shape), fill_value=draw.number(), dtype=_other_dtype(draw))


@register
class NewOnes(NewZeros):
    """Ones of shape `size`, in `dtype` or that of `x`."""

    value = 1


@register
class NewFull(NewZeros):
    """`fill_value` throughout the shape `size`, in `dtype` or that of `x`."""

    def infer(self, x: MetaTensor, size: Shape, fill_value: Number, dtype: DType | None) -> MetaTensor:
        return x.like(size, dtype)

    def compute(self, x: Array, size: Size, fill_value: Number, dtype: AnyDType | None = None) -> Array:
        return _full(size, fill_value, dtype or x.dtype)


@register
class Fill(Creation):
    """`x` throughout the shape `dims`, in `dtype`."""

    def infer(self, dtype: DType, dims: Shape, x: MetaTensor) -> MetaTensor:
        require_single(x=x)
        return MetaTensor(dtype, dims)

    def compute(self, dtype: AnyDType, dims: Sizes, x: Coefficient) -> Array:
        return _full(dims, x, dtype)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw.dtype, x.shape, draw.number())


@register
class FillV2(Creation):
    """The only element of `value` throughout `shape`."""

    def infer(self, shape: Shape, value: MetaTensor, dtype: DType | None = None) -> MetaTensor:
        require_single(value=value)
        return value.like(shape, dtype)

    def compute(self, shape: Sizes, value: Array) -> Array:
        return _full(shape, value, value.dtype)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw.choice(x.shape, np.array(x.shape, np.int64)), draw())


@register
class FillTensor(FillV2):
    """The only element of `fill_value` throughout the shape `size`, in `dtype` or its own."""

    def compute(self, size: Size, fill_value: Array, dtype: AnyDType | None = None) -> Array:
        return _full(size, fill_value, dtype or fill_value.dtype)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x.shape, draw(), draw.choice(None, dtypes.float32))


@register
class FillScalar(Creation):
    """`fill_value` throughout the shape `size`. Without `dtype`, an int gives int64 and a float float32."""

    def infer(self, size: Shape, fill_value: Number, dtype: DType | None) -> MetaTensor:
        if not dtype and fill_value is UNKNOWN:
            return UNKNOWN
        return MetaTensor(dtype or dtypes.dtype(type(fill_value)), size)

    def compute(self, size: Size, fill_value: Number, dtype: AnyDType | None = None) -> Array:
        return _full(size, fill_value, dtype or type(fill_value))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield from (call((3,), value, draw.dtype) for value in (1, 1.0))  # `dtype` decides, and not the value


@register
class ZerosLike(Moving):
    """Zeros in the shape and dtype of `x`."""

    value: ClassVar[int] = 0

    def infer(self, x: MetaTensor, dtype: DType | None = None, *_: Any) -> MetaTensor:
        return x.like(dtype=dtype)

    def compute(self, x: Array) -> Array:
        return _full(x.shape, self.value, x.dtype)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return by_name(cls, call(x), fill_value=draw.number(), value=draw.number(), dtype=_other_dtype(draw))


@register
class OnesLike(ZerosLike):
    """Ones in the shape and dtype of `x`."""

    value = 1


@register
class ZerosLikeExt(ZerosLike):
    """Zeros in the shape of `x`, in `dtype` or that of `x`."""

    def compute(self, x: Array, dtype: AnyDType | None = None) -> Array:
        return _full(x.shape, self.value, dtype or x.dtype)


@register
class OnesLikeExt(ZerosLikeExt):
    """Ones in the shape of `x`, in `dtype` or that of `x`."""

    value = 1


@register
class FullLike(ZerosLike):
    """`fill_value` in the shape of `x`, in `dtype` or that of `x`."""

    refused_shapes = {"the value has two elements": [(3,), (2,)]}

    def infer(self, x: MetaTensor, fill_value: MetaTensor, dtype: DType | None = None) -> MetaTensor:
        require_single(fill_value=fill_value)
        return x.like(dtype=dtype)

    def compute(self, x: Array, fill_value: Coefficient, dtype: AnyDType | None = None) -> Array:
        return _full(x.shape, fill_value, dtype or x.dtype)


@register
class Fills(FullLike):
    """`value` in the shape and dtype of `x`."""

    def compute(self, x: Array, value: Coefficient) -> Array:
        return _full(x.shape, value, x.dtype)


@register
class Eps(ZerosLike):
    """In the shape of `x`, the gap between 1 and the next number of its dtype."""

    dtypes = FLOATS

    def compute(self, x: Array) -> Array:
        one = np.ones((), x.dtype)
        return _full(x.shape, np.nextafter(one, one + one) - one, x.dtype)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the data is not floating point", draw((2,), dtypes.int32))


class Uninitialised(Moving):
    """Any values are right. The reference gives zeros."""

    def admits(self, result: Any, *args: Any) -> bool:
        return True


@register
class Empty(Uninitialised, Zeros):
    """A tensor like that of `Zeros`, whose values are unspecified."""

    def compute(
        self, size: Size, dtype: AnyDType | None = None, device: Any = None, pin_memory: bool = False
    ) -> Array:
        return super().compute(size, dtype)


@register
class EmptyLike(Uninitialised, ZerosLikeExt):
    """A tensor like that of `ZerosLikeExt`, whose values are unspecified."""

    def compute(
        self, x: Array, dtype: AnyDType | None = None, device: Any = None, pin_memory: bool = False
    ) -> Array:
        return super().compute(x, dtype)


@register
class NewEmpty(Uninitialised, NewZeros):
    """A tensor like that of `NewZeros`, whose values are unspecified."""

    def compute(self, x: Array, size: Size, dtype: AnyDType | None = None, device: Any = None) -> Array:
        return super().compute(x, size, dtype)


@register
class Eye(Moving):
    """The `n` by `m` matrix with ones on its diagonal and zeros elsewhere."""

    def infer(self, n: int, m: int, dtype: DType) -> MetaTensor:
        return MetaTensor(dtype, (n, m))

    def compute(self, n: Count, m: Count, dtype: AnyDType) -> Array:
        return cast(np.eye(n, m, dtype=bool), dtype)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(*shape, draw.dtype) for shape in (*draw.shapes(2, 2), (5, 2), (3, 3)))


@register
class OneHot(Moving):
    """`on_value` where the position along a new `axis` of size `depth` is the index, and else `off_value`.

    An index that is negative or too large gives only `off_value`.
    """

    axis: int = -1

    sample_ranks = (0, 3)
    inserts_axis = True

    def infer(
        self, indices: MetaTensor, depth: int, on_value: MetaTensor, off_value: MetaTensor
    ) -> MetaTensor:
        require_single(on_value=on_value, off_value=off_value)
        axis = axis_of(self.axis, indices.ndim + 1)
        return on_value.like((*indices.shape[:axis], depth, *indices.shape[axis:]))

    def compute(self, indices: Indices, depth: Count, on_value: Array, off_value: Array) -> Array:
        result = np.full((indices.size, depth), off_value.reshape(()))
        known = np.flatnonzero((indices >= 0) & (indices < depth))
        result[known, indices.flat[known]] = on_value.reshape(())
        return np.moveaxis(result.reshape(*indices.shape, depth), -1, self.axis)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        depth, axis = draw.integer(1, 5), draw.integer(-1, x.ndim)
        inside, beyond = draw.indices(x.shape, depth), draw.indices(x.shape, depth + 2) - 1
        return call(draw.choice(inside, beyond), depth, draw(), draw(), axis=axis)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the indices are not integers", draw((2,), dtypes.float32), 3, draw(()), draw(()))


@register
class OneHotExt(OneHot):
    """`OneHot` with `num_classes` as its depth, where -1 stands for one more than the largest index.

    As in MindSpore, the result has the dtype of the indices, which must be able to hold the two values.
    """

    extra_dtypes = ()

    def infer(self, indices: MetaTensor, num_classes: int, *values: MetaTensor) -> MetaTensor:
        depth = UNKNOWN if num_classes is UNKNOWN or num_classes == -1 else num_classes
        return super().infer(indices, depth, *values).like(dtype=indices.dtype)

    def compute(self, indices: Integers, num_classes: int, on_value: Array, off_value: Array) -> Array:
        for name, value in ("on_value", on_value), ("off_value", off_value):
            held = not dtypes.misfits(value, dtypes.dtype(indices.dtype)).size
            require(held, f"`{name}` is {value.item()}, which the result's {indices.dtype} cannot hold")
        depth = int(indices.max(initial=0)) + 1 if num_classes == -1 else num_classes
        allowed().check_elements(indices.size * depth)
        return super().compute(indices, depth, on_value, off_value)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        on, off = cast(1, draw.dtype), cast(0, draw.dtype)
        for shape in draw.shapes(max_rank=3, empty=False):
            axis, indices = draw.integer(-1, len(shape)), draw.indices(shape, 4)
            indices = cast(indices, draw.dtype) if draw.dtype in INTS else indices
            yield call(indices, draw.choice(-1, 4, 6), on, off, axis=axis)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused(
            "the number of classes is negative", draw.indices((2,), 2), -2, *cast((1, 0), draw.dtype)
        )
