"""Arithmetic on Python numbers, such as sizes and loop counters. It is Python's: ints are exact."""

import operator

from ..base import *

Real = bool | int | float
_PLAIN = (int, float, bool)


def scalar(value: Any, name: str) -> Any:
    """`value`, or the only element of a tensor. It is unknown if `value` is only a type."""
    return value if type(value) in _PLAIN else convert(value, Real, name)


class ScalarUnary(Structural, Op):
    """`function` of a Python number."""

    dtypes = (dtypes.int64, dtypes.float32)

    function: Callable[[Any], Any]

    def compute(self, x: Any) -> Any:
        x = scalar(x, "x")
        return x if x is UNKNOWN else type(self).function(x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(abs(draw.number())) for _ in range(3))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a string is not a number", "x", *[1] * (signature_of(cls).least - 1))


class ScalarBinary(ScalarUnary):
    """`function` of two Python numbers."""

    function: Callable[[Any, Any], Any]

    def compute(self, x: Any, y: Any) -> Any:
        x, y = scalar(x, "x"), scalar(y, "y")
        return UNKNOWN if x is UNKNOWN or y is UNKNOWN else type(self).function(x, y)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw.number(), y) for y in (2, -3, 7))
        yield from (call(x, draw.number()) for x in (2, 7))


class BitBinary(ScalarBinary):
    """`function` of two ints or bools."""

    dtypes = (dtypes.int64,)

    def compute(self, x: Any, y: Any) -> Any:
        return super().compute(convert(x, bool | int, "x"), convert(y, bool | int, "y"))


class Shift(BitBinary):
    """A shift by a count in [0, 64)."""

    def compute(self, x: Any, y: Any) -> Any:
        count = scalar(y, "y")
        require(count is UNKNOWN or 0 <= count < 64, f"`y` must be in [0, 64), but is {count}")
        return super().compute(x, y)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(37 * draw.number(), y) for y in (0, 1, 5))
        yield refused("the count is negative", 1, -1)


class Logical(ScalarBinary):
    """`function` of the truth of two numbers."""

    dtypes = dtypes.BOOL

    def compute(self, x: Any, y: Any) -> Any:
        return super().compute(scalar(x, "x") != 0, scalar(y, "y") != 0)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(x, y) for x in (False, True) for y in (False, True))


class Division(ScalarBinary):
    """A quotient or a remainder."""

    def compute(self, x: Any, y: Any) -> Any:
        require(scalar(y, "y") != 0, "`y` must not be 0")
        return super().compute(x, y)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the divisor is 0", draw.number(), 0)


def _power(x: Real, y: Real) -> Real:
    if isinstance(x, int) and isinstance(y, int) and y >= 0:
        require(abs(x) < 2 or y < 64, f"{x} to the power of {y} is too large for int64")
        return x**y
    return float(np.float64(x) ** y)  # Python would make a root of a negative number complex


def _greater(x: Real, y: Real) -> Real:
    return y if y > x or math.isnan(y) else x


def _lesser(x: Real, y: Real) -> Real:
    return y if y < x or math.isnan(y) else x


def _log(x: Real) -> float:
    return math.log(x) if x > 0 else -math.inf if x == 0 else math.nan


@register
class ScalarAdd(ScalarBinary):
    """`x + y`."""

    function = operator.add


@register
class ScalarSub(ScalarBinary):
    """`x - y`."""

    function = operator.sub


@register
class ScalarMul(ScalarBinary):
    """`x * y`."""

    function = operator.mul


@register
class ScalarDiv(Division):
    """`x / y`, a float. A divisor of 0 is refused."""

    function = operator.truediv


@register
class ScalarFloorDiv(Division):
    """`x / y`, rounded down. A divisor of 0 is refused."""

    function = operator.floordiv


@register
class ScalarMod(Division):
    """`x % y`, which has the sign of `y`. A divisor of 0 is refused."""

    function = operator.mod


@register
class ScalarPow(ScalarBinary):
    """`x ** y`. It is an int only for ints, and a `y` that is not negative."""

    function = _power


@register
class ScalarMax(ScalarBinary):
    """The greater of `x` and `y`. NaN propagates."""

    function = _greater


@register
class ScalarMin(ScalarBinary):
    """The lesser of `x` and `y`. NaN propagates."""

    function = _lesser


@register
class ScalarEq(ScalarBinary):
    """`x == y`."""

    function = operator.eq


@register
class ScalarGt(ScalarBinary):
    """`x > y`."""

    function = operator.gt


@register
class ScalarGe(ScalarBinary):
    """`x >= y`."""

    function = operator.ge


@register
class ScalarLt(ScalarBinary):
    """`x < y`."""

    function = operator.lt


@register
class ScalarLe(ScalarBinary):
    """`x <= y`."""

    function = operator.le


@register
class is_(Structural, Op):
    """`x is y`, where `y` is None, True or False."""

    def compute(self, x: Any, y: Any) -> Any:
        require(y is None or y is UNKNOWN or isinstance(y, bool), "`y` must be None or a bool", TypeError)
        return UNKNOWN if x is UNKNOWN or y is UNKNOWN else x is y

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(x, y) for x in (False, 0, None) for y in (False, None))
        yield refused("numbers have no identity", 1, 1)


@register
class is_not(is_):
    """`x is not y`, where `y` is None, True or False."""

    def compute(self, x: Any, y: Any) -> Any:
        same = super().compute(x, y)
        return same if same is UNKNOWN else not same


@register
class bit_and(BitBinary):
    """`x & y`."""

    function = operator.and_


@register
class bit_or(BitBinary):
    """`x | y`."""

    function = operator.or_


@register
class bit_xor(BitBinary):
    """`x ^ y`."""

    function = operator.xor


@register
class bit_left_shift(Shift):
    """`x << y`."""

    function = operator.lshift


@register
class bit_right_shift(Shift):
    """`x >> y`."""

    function = operator.rshift


@register
class bool_and(Logical):
    """Whether both `x` and `y` are true."""

    function = operator.and_


@register
class bool_or(Logical):
    """Whether `x` or `y` is true."""

    function = operator.or_


@register
class bool_eq(Logical):
    """Whether `x` and `y` are both true or both false."""

    function = operator.eq


@register
class ScalarUadd(ScalarUnary):
    """`+x`."""

    function = operator.pos


@register
class ScalarUsub(ScalarUnary):
    """`-x`."""

    function = operator.neg


@register
class ScalarLog(ScalarUnary):
    """The natural logarithm of `x`: -inf at 0, and NaN below."""

    function = _log


@register
class ScalarBool(ScalarUnary):
    """Whether `x` is not 0."""

    function = bool


@register
class BoolNot(ScalarUnary):
    """Whether `x` is 0."""

    aliases = ("bool_not",)
    function = operator.not_


@register
class ScalarCast(ScalarUnary):
    """`x` as the Python number that a tensor of `dtype` would hold."""

    dtypes = (dtypes.bool_, dtypes.int64, dtypes.float64)

    def compute(self, x: Any, dtype: DType) -> Any:
        x, dtype = scalar(x, "x"), convert(dtype, DType, "dtype")
        require(x is UNKNOWN or dtype.kind in "bfc" or math.isfinite(x), f"{x} is not an integer")
        return x if x is UNKNOWN else cast(x, dtype).item()

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(x, draw.dtype) for x in (True, -7, 2.75))
        yield refused("a string is not a number", "x", draw.dtype)


@register
class DtypeToEnum(Structural, Op):
    """The integer that stands for `dtype` in a graph. Only MindSpore's error messages use the two names."""

    def compute(self, op_name: Any, arg_name: Any, dtype: DType) -> int:
        return convert(dtype, DType, "dtype").type_id

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call("Cast", "dtype", draw.dtype)
        yield refused("a string is not a dtype", "Cast", "dtype", "float")
