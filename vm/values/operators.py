"""Python's operators on tensors. Each is a call of a primitive."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .dtypes import Number
from .lowering import op
from .symbolic import Symbolic

Method = Callable[[Any, Any], Any]


def _binary(name: str, reflected: bool = False) -> Method:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, Operators | float | int):
            other = self._operand(other)
            if other is NotImplemented:
                return other
        return op(name)(other, self) if reflected else op(name)(self, other)

    return method


def _three_forms(name: str) -> tuple[Method, Method, Method]:
    """`x + y`, its reflection, and `x += y`."""
    plain = _binary(name)

    def augmented(self: Any, other: Any) -> Any:
        result = plain(self, other)
        writes = self._updates_in_place and result is not NotImplemented
        return op("Assign")(self, result) if writes else result

    return plain, _binary(name, reflected=True), augmented


class Operators:
    _updates_in_place = False
    __array_priority__ = 1000  # so that `array + tensor` comes here

    def _operand(self: Any, value: Any) -> Any:
        """`value` as a primitive takes it, or NotImplemented."""
        if isinstance(value, np.ndarray | list | tuple):
            return self._plain(value)
        is_operand = isinstance(value, Operators | Number | np.number | np.bool_ | Symbolic)
        return value if is_operand else NotImplemented

    __add__, __radd__, __iadd__ = _three_forms("Add")
    __sub__, __rsub__, __isub__ = _three_forms("Sub")
    __mul__, __rmul__, __imul__ = _three_forms("Mul")
    __truediv__, __rtruediv__, __itruediv__ = _three_forms("Div")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _three_forms("FloorDiv")
    __mod__, __rmod__, __imod__ = _three_forms("FloorMod")
    __pow__, __rpow__, __ipow__ = _three_forms("Pow")
    __matmul__, __rmatmul__, __imatmul__ = _three_forms("MatMulExt")
    __and__, __rand__, __iand__ = _three_forms("BitwiseAnd")
    __or__, __ror__, __ior__ = _three_forms("BitwiseOr")
    __xor__, __rxor__, __ixor__ = _three_forms("BitwiseXor")
    __lshift__, __rlshift__, __ilshift__ = _three_forms("LeftShift")
    __rshift__, __rrshift__, __irshift__ = _three_forms("RightShift")

    __hash__: Any = object.__hash__
    __eq__: Any = _binary("Equal")
    __ne__: Any = _binary("NotEqual")
    __lt__ = _binary("Less")
    __le__ = _binary("LessEqual")
    __gt__ = _binary("Greater")
    __ge__ = _binary("GreaterEqual")

    def __neg__(self) -> Any:
        return op("Neg")(self)

    def __pos__(self) -> Any:
        return op("TensorMove")(self)

    def __abs__(self) -> Any:
        return op("Abs")(self)

    def __invert__(self: Any) -> Any:
        """Logical not, also on integers, as in MindSpore."""
        return op("LogicalNot")(self.astype(bool, copy=False))
