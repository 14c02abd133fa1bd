"""Annotations and checks for the attributes and arguments that recur in many families."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from ...vm.calls.annotations import Alias, Codes, Rule
from ...vm.errors import require
from ...vm.values.dtypes import DType, DTypes, int32, int64, names
from ...vm.values.trees import leaves


def must(words: str, holds: Callable[[Any], Any]) -> Rule:
    """A rule for a number, or for each number of a tuple: `must("be odd", lambda n: n % 2 == 1)`."""

    def check(value: Any) -> Any:
        for item in leaves(value):
            require(item is None or holds(item), f"must {words}")
        return value

    return Rule(check)


def require_dtype(dtype: DType, allowed: DTypes) -> None:
    require(dtype in allowed, f"`dtype` must be one of {names(allowed)}, but is {dtype.name}", TypeError)


POSITIVE = must("be positive", lambda number: number > 0)
NOT_NEGATIVE = must("not be negative", lambda number: number >= 0)
NOT_ZERO = must("not be zero", lambda number: number != 0)

ONE: Any = 1
"""The default of a factor, which reaches `compute` as an array."""

PositiveInt = Annotated[int, POSITIVE]
Count = Annotated[int, NOT_NEGATIVE]
PositiveFloat = Annotated[float, POSITIVE]
NonNegativeFloat = Annotated[float, NOT_NEGATIVE]
Fraction = Annotated[float, must("be in [0, 1]", lambda number: 0 <= number <= 1)]
Sizes = Annotated[tuple[int, ...], NOT_NEGATIVE]
"""A shape: a sequence or a tensor of sizes."""

INDEX_DTYPES = (int32, int64)
FOR_INDICES = must("be int32 or int64", lambda dtype: dtype in INDEX_DTYPES)
IndexType = Annotated[DType, FOR_INDICES]

FORMAT_CODES = Codes({0: "NCHW", 1: "NHWC", 14: "NCDHW"})
DataFormat = Annotated[Literal["NCHW", "NHWC"], FORMAT_CODES, Alias("format")]
PadMode = Annotated[Literal["valid", "same", "pad"], Codes({0: "pad", 1: "same", 2: "valid"})]
LossReduction = Annotated[Literal["mean", "sum", "none"], Codes({0: "sum", 1: "mean", 2: "none"})]
