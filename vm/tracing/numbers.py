"""A Python number that changes from round to round of a traced loop, such as its counter."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..context import tracing
from ..values.lowering import op
from ..values.symbolic import Symbolic, concrete


def _scalar_op(name: str, plain: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: "TracedNumber", other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        pair = (other, self) if reflected else (self, other)
        return op(name)(*pair) if tracing.get() else plain(*map(concrete, pair))

    return method


def _both_ways(name: str, plain: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _scalar_op(name, plain), _scalar_op(name, plain, reflected=True)


def _looking(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: "TracedNumber", *args: Any) -> Any:
        if tracer := tracing.get():
            tracer.read(self, truth_only=function is bool)
        return function(self.value, *args)

    return method


class TracedNumber(Symbolic):
    """Its arithmetic becomes Scalar ops. Whatever else is done with it looks at it, and is guarded."""

    def __init__(self, value: bool | int | float) -> None:
        self.value = value

    @property
    def __class__(self) -> type:  # so that `isinstance(i, int)` is what it is in an eager loop
        return type(self.value)

    __add__, __radd__ = _both_ways("ScalarAdd", operator.add)
    __sub__, __rsub__ = _both_ways("ScalarSub", operator.sub)
    __mul__, __rmul__ = _both_ways("ScalarMul", operator.mul)
    __truediv__, __rtruediv__ = _both_ways("ScalarDiv", operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways("ScalarFloorDiv", operator.floordiv)
    __mod__, __rmod__ = _both_ways("ScalarMod", operator.mod)
    __pow__, __rpow__ = _both_ways("ScalarPow", operator.pow)
    __and__, __rand__ = _both_ways("bit_and", operator.and_)
    __or__, __ror__ = _both_ways("bit_or", operator.or_)
    __lt__, __le__ = _scalar_op("ScalarLt", operator.lt), _scalar_op("ScalarLe", operator.le)
    __gt__, __ge__ = _scalar_op("ScalarGt", operator.gt), _scalar_op("ScalarGe", operator.ge)
    __eq__: Any = _scalar_op("ScalarEq", operator.eq)

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else equal == 0

    def __neg__(self) -> Any:
        return self * -1

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return _looking(np.array)(self, dtype)

    __bool__, __int__, __float__, __index__ = map(_looking, (bool, int, float, operator.index))
    __abs__, __round__, __hash__, __repr__, __format__ = map(_looking, (abs, round, hash, repr, format))
    __xor__, __lshift__, __rshift__ = map(_looking, (operator.xor, operator.lshift, operator.rshift))
