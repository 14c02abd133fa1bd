"""Conversions: between dtypes, and between tensors and Python values."""

from ..base import *
from .moving import Moving, Stored, StoredOrNumber


def _rounding_tests(draw: Draw, source: DType) -> Array:
    """Floats of dtype `source` that show how a cast to the 8-bit float `draw.dtype` rounds."""
    levels = as_numbers(np.arange(256, dtype=np.uint8).view(draw.dtype.numpy))
    levels = np.unique(abs(double(levels[np.isfinite(levels)])))
    if draw.flavour == "plain":
        return cast(np.concatenate([levels, -levels]), source)
    if draw.flavour == "special":
        beyond = levels[-1] * np.geomspace(1, 64, 25)
        return cast([np.inf, -np.inf, np.nan, 0.0, -0.0, *beyond, *-beyond], source)
    ladder = np.append(levels, 2 * levels[-1] - levels[-2])  # with the first value that overflows
    ties = (ladder[:-1] + ladder[1:]) / 2
    if draw.flavour == "ties":  # each tie, and its neighbours in `source`
        x = cast(np.concatenate([ties, -ties]), source)
        return np.concatenate([np.nextafter(x, cast(0, source)), x, np.nextafter(x, x + x)])
    return cast(draw.rng.uniform(ladder[:-1], ladder[1:]) * draw.rng.choice([-1, 1], ties.size), source)


@register
class Cast(Moving):
    """`x`, a tensor or a number, in `dtype`. As in C, floats are truncated toward zero and integers wrap.

    An imaginary part is dropped. A float that the integer dtype cannot hold gives an unspecified value.
    An 8-bit float overflows to infinity, or to NaN if it has none. qint4x2 trades its bytes with int8 alone.
    """

    error_scale = "none"
    probes_extra_dtypes = True

    def infer(self, x: MetaTensor, dtype: DType | None, *_: Any) -> MetaTensor:
        pair = {x.dtype, dtype or x.dtype}
        require(
            dtypes.qint4x2 not in pair or pair <= {dtypes.qint4x2, dtypes.int8},
            "an element of qint4x2 is a byte with two values, so it is cast only to and from int8",
            TypeError,
        )
        return x.like(dtype=dtype)

    def compute(self, x: StoredOrNumber, dtype: AnyDType) -> Array:
        return cast(x, dtype)

    def admits(self, result: Array, x: Any, *_: Any) -> bool | None:
        """A half or an 8-bit float may also be reached by way of float32, which rounds twice."""
        to = dtypes.dtype(result.dtype)
        is_short = to in dtypes.HALVES + FLOAT8
        return (is_short and result.tobytes() == cast(cast(x, dtypes.float32), to).tobytes()) or None

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        """In a quantised dtype, the casts go both ways."""
        if draw.dtype not in QUANTISED:
            yield from super().samples(draw)
            return
        codes = np.arange(256, dtype=np.uint8).view(draw.dtype.numpy)
        for other in FLOATS if draw.dtype in FLOAT8 else (dtypes.int8,):
            if other in FLOATS:
                yield cls._call(draw, _rounding_tests(draw, other), draw.dtype)
            yield cls._call(draw, cast(draw(draw.shape(2, 2, 9)), other), draw.dtype)
            yield cls._call(draw, codes if draw.flavour == "special" else draw(draw.shape(2, 2, 9)), other)

    @classmethod
    def _call(cls, draw: Draw, x: Array, to: DType) -> Case:
        return call(x, to)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        to = draw.choice(*ALL)
        if draw.dtype.kind in "fc" and to.kind in "iu":  # C leaves a float beyond the range undefined
            x = draw.between(0 if to in UNSIGNED else -120, 120, x.shape)
        return cls._call(draw, x, to)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a string is not a dtype", draw((2,)), "float")


@register
class ToDtype(Cast):
    """`Cast`, or `x` as it is without a `dtype`."""

    def compute(
        self, x: Array, dtype: AnyDType | None = None, non_blocking: bool = False, copy: bool = False
    ) -> Array:
        return cast(x, dtype) if dtype else x


@register
class TypeAs(Cast):
    """`Cast` to the dtype of `other`."""

    def infer(self, x: MetaTensor, other: MetaTensor) -> MetaTensor:
        return super().infer(x, other.dtype)

    def compute(self, x: Array, other: Stored) -> Array:
        return cast(x, dtypes.dtype(other.dtype))

    @classmethod
    def _call(cls, draw: Draw, x: Array, to: DType) -> Case:
        return call(x, draw.plain((2,), to))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`other` is not a tensor", draw((2,)), "float")


@register
class ViewDtype(Moving):
    """The bytes of `x` read as `dtype`, little-endian. The last size changes with the element size."""

    sample_ranks = (1, 4)

    def infer(self, x: MetaTensor, dtype: DType) -> MetaTensor:
        if dtype.itemsize == x.dtype.itemsize:
            return x.like(dtype=dtype)
        require(x.shape, f"a 0-d tensor of {x.dtype.name} does not have the size of one {dtype.name}")
        row = x.shape[-1] * x.dtype.itemsize
        require(
            row % dtype.itemsize == 0,
            f"the last axis has {row} bytes, which is not a multiple of {dtype.itemsize}",
        )
        return x.like((*x.shape[:-1], row // dtype.itemsize), dtype)

    def compute(self, x: Array, dtype: AnyDType) -> Array:
        y = np.asarray(x, order="C").view(np.uint8 if dtype is dtypes.bool_ else dtype.numpy)
        return cast(y, dtype)  # numpy's bools must be the bytes 0 and 1

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw((*x.shape[:-1], 8 * x.shape[-1])), draw.choice(*dtypes.INTS))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the bytes do not add up", draw((3,), dtypes.int8), dtypes.int32)


@register
class ScalarToTensor(Moving):
    """The number `x` as a 0-d tensor of `dtype`."""

    extra_dtypes = ()

    def infer(self, x: Number, dtype: DType) -> MetaTensor:
        return MetaTensor(dtype, ())

    def compute(self, x: Number, dtype: DType = dtypes.float32) -> Array:
        return cast(x, dtype)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (by_name(cls, call(x), dtype=draw.dtype) for x in (True, 7, 2.75, draw.number()))
        yield call(draw.number())

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield by_name(cls, call("x"), dtype=draw.dtype).refused("a string is not a number")


def _require_int32(*numbers: Number) -> None:
    for number in numbers:
        require(type(number) is not int or -(2**31) <= number < 2**31, f"{number} does not fit in int32")


@register
class ScalarToArray(ScalarToTensor):
    """The number `x` as a 0-d tensor: of float32 for a float, and of int32 for an int."""

    def infer(self, x: Number) -> MetaTensor:
        _require_int32(x)
        return UNKNOWN if x is UNKNOWN else MetaTensor(dtypes.int32 if type(x) is int else type(x), ())

    def compute(self, x: Number) -> Array:
        return np.array(x)


def _common_type(numbers: tuple[Number, ...]) -> type:
    if any(number is UNKNOWN for number in numbers):
        raise Undecided
    types = set(map(type, numbers))
    require(len(types) == 1, f"`x` must hold numbers of one type, but is {numbers}", TypeError)
    return types.pop()


@register
class TupleToTensor(Moving):
    """The numbers `x` as a vector of `dtype`. Without that, ints give int64 and floats float32."""

    kind: ClassVar[type] = tuple
    extra_dtypes = ()

    def infer(self, x: tuple[Number, ...], dtype: DType | None) -> MetaTensor:
        return MetaTensor(dtype or _common_type(x), (len(x),))

    def compute(self, x: tuple[Number, ...], dtype: DType | None = None) -> Array:
        dtype = dtype or dtypes.dtype(_common_type(x))
        # One by one, since a float among them would take the ints through float64.
        return np.array([cast(item, dtype) for item in x], dtype.numpy)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x in ((True, False), (7,), (0.5, 2.75, 3.0), (1, 0, 100)):
            yield call(cls.kind(x), draw.dtype)
        yield call(cls.kind((draw.number(), draw.number())))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a string is not a number", ("x",), draw.dtype)


@register
class ListToTensor(TupleToTensor):
    """`TupleToTensor` of a list."""

    kind = list


@register
class TupleToArray(Moving):
    """The numbers `x`, which are of one type, as a vector: of int32 for ints, and otherwise of float32."""

    dtypes = (dtypes.int32, dtypes.float32)

    def infer(self, x: tuple[Number, ...]) -> MetaTensor:
        is_float = _common_type(x) is float
        _require_int32(*x)
        return MetaTensor(dtypes.float32 if is_float else dtypes.int32, (len(x),))

    def compute(self, x: tuple[bool | int | float, ...]) -> Array:
        return np.array(x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(tuple(draw.plain((count,)).tolist())) for count in (1, 5))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the types differ", (1, 2.5))


@register
class TensorToScalar(Moving):
    """The only element of `x`, as a Python number."""

    refused_shapes = {"there are two elements": [(2,)]}

    def infer(self, x: MetaTensor) -> Any:
        require_single(x=x)
        return UNKNOWN

    def compute(self, x: Array) -> Any:
        return as_numbers(x).item()

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return (), (1,)


@register
class TensorToTuple(Moving):
    """The elements of the vector `x`, as a tuple of Python numbers."""

    kind: ClassVar[type] = tuple
    refused_shapes = {"a matrix is not a vector": [(2, 2)]}

    def infer(self, x: MetaTensor) -> Any:
        require_rank((0, 1), x=x)
        return self.kind([UNKNOWN] * x.size)

    def compute(self, x: Array) -> Any:
        return self.kind(as_numbers(x).reshape(-1).tolist())

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return (1,), (5,)


@register
class TensorToList(TensorToTuple):
    """`TensorToTuple`, with a list as its result."""

    kind = list
