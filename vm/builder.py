"""Writing a program in Python, call by call."""

from collections.abc import Mapping
from typing import Any

from .function import Call, Function, FunctionName, Local, Name, ParameterName
from .names import Names
from .primitive import Primitive
from .program import Program
from .values.lowering import op
from .values.tensor import Parameter, Tensor
from .values.trees import leaves, mapped


class Builder:
    """Collects functions, of which the first is the entry, and the Parameters that their calls use."""

    def __init__(self) -> None:
        self._functions: list[FunctionBuilder] = []
        self._names = Names()
        self.parameters: dict[str, Tensor] = {}
        self._tensor_names: dict[int, ParameterName] = {}

    def function(self, name: str, *inputs: str, types: Mapping[str, Any] | None = None) -> "FunctionBuilder":
        """Start a function. `types` may give a MetaTensor for an input."""
        declared = {each: (types or {}).get(each) for each in inputs}
        if len(declared) != len(inputs):
            raise ValueError(f"the inputs of {name} need distinct names, but got {inputs}")
        self._functions.append(FunctionBuilder(self, self._names.fresh(name), declared))
        return self._functions[-1]

    def parameter(self, tensor: Tensor) -> ParameterName:
        """Let the program keep `tensor` itself. A Parameter that is used as an argument is kept unasked."""
        if id(tensor) not in self._tensor_names:
            name = stem = getattr(tensor, "name", "tensor")
            while name in self.parameters:
                name = f"{stem}.{len(self.parameters)}" if name == stem else f"{name}'"
            self.parameters[name], self._tensor_names[id(tensor)] = tensor, ParameterName(name)
        return self._tensor_names[id(tensor)]

    def build(self) -> Program:
        if not self._functions:
            raise ValueError("a program needs a function")
        return Program({each.name: each._built() for each in self._functions}, dict(self.parameters))


class FunctionBuilder:
    """A function in the making. It can be called, or used as a value, before it is finished."""

    def __init__(self, builder: Builder, name: str, inputs: dict[str, Any]) -> None:
        self.name, self.inputs = name, tuple(map(Local, inputs))
        self._builder, self._types, self._names = builder, inputs, Names(inputs)
        self._calls: list[Call] = []
        self._constants: dict[int, tuple[Tensor, Tensor]] = {}
        self._result: list[Any] = []

    def call(self, callee: Any, *args: Any, name: str = "", scope: str = "") -> Local:
        """Add a call of an op, a function or a function value, and return its result's name."""
        callee, args = self._argument(callee), tuple(map(self._argument, args))
        if not isinstance(callee, Primitive | Name):
            raise TypeError(f"a call needs an op such as ops.Add(), or a function, but got {callee!r}")
        name = self._names.fresh(name) if name else self._names.result_of(callee.name)
        self._calls.append(Call(name, callee, args, scope=scope))
        return Local(name)

    def returns(self, result: Any) -> None:
        self._result = [self._argument(result)]

    def _argument(self, value: Any) -> Any:
        if isinstance(value, FunctionBuilder):
            return FunctionName(value.name)
        if isinstance(value, Parameter):
            return self._builder.parameter(value)
        if isinstance(value, Tensor):  # the original is held too, so that its id is not used again
            return self._constants.setdefault(id(value), (value, Tensor(value)))[1]
        if not isinstance(value, tuple | list):
            return value
        if any(isinstance(leaf, Name | FunctionBuilder | Tensor) for leaf in leaves(value)):
            return self.call(op("make_list" if isinstance(value, list) else "MakeTuple"), *value)
        return mapped(lambda leaf: leaf, value)

    def _built(self) -> Function:
        if not self._result:
            raise ValueError(f"{self.name} has no result: call its `returns`")
        return Function(self.name, dict(self._types), tuple(self._calls), self._result[0])
