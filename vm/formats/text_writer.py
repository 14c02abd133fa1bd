"""Writes a program in the text form, which docs/text-form.md describes."""

from collections import Counter
from typing import Any

import numpy as np

from ..calls.attributes import attribute_fields
from ..function import Call, Deferred, Foreign, Function, FunctionName, Local, Name, ParameterName
from ..names import Names, is_identifier
from ..primitive import Primitive
from ..program import Program
from ..values import dtypes
from ..values.dtypes import DType
from ..values.meta import UNKNOWN, MetaTensor
from ..values.monads import Monad
from ..values.tensor import Tensor, meta_of
from .text_reader import QUANTISED, RESERVED, VERSION

_MOST_INLINE = 16  # the elements of a larger tensor go to the weights file


def write_text(program: Program, weights: str, scopes: bool = True) -> tuple[str, dict[str, Tensor]]:
    """The text, and the tensors that it expects in the checkpoint called `weights`.

    Each call has its layer in a comment. Without `scopes`, it has a scope only where that cannot mislead.
    """
    writer = _Writer(program, scopes)
    parameters = [writer.parameter(name, tensor) for name, tensor in program.parameters.items()]
    functions = [writer.function(function) for function in program.functions.values()]
    header = [f"version = {VERSION}", *[f"weights = {_string(weights)}"] * bool(writer.stored)]
    blocks = ("\n".join(lines) for lines in (header, parameters, *functions) if lines)
    return "\n\n".join(blocks) + "\n", writer.stored


class _Writer:
    def __init__(self, program: Program, scopes: bool) -> None:
        self.scopes = scopes
        self.stored: dict[str, Tensor] = {}
        self.keys = Names(program.parameters)
        self.outer_names = Names([*RESERVED, *QUANTISED, "main", *(op.name for op in program.primitives)])
        self.outer: dict[Any, str] = {FunctionName(program.entry.name): "main"}
        _, *inner = program.functions
        for name in (*map(FunctionName, inner), *map(ParameterName, program.parameters)):
            self.outer[name] = self.outer_names.fresh(name.name)
        self.local: dict[Any, str] = {}
        self.names = Names()

    def parameter(self, name: str, tensor: Tensor) -> str:
        variable = self.outer[ParameterName(name)]
        is_implied = tensor.size > _MOST_INLINE or variable == name
        label = "" if is_implied else f", {_string(name)}"
        return f"{variable} = Parameter({self.tensor(tensor, name)}{label})"

    def function(self, function: Function) -> list[str]:
        self.local, self.names = {}, Names(self.outer_names.taken)
        inputs = ", ".join(self.value(Local(x)) + _annotation(kind) for x, kind in function.inputs.items())
        lines = []
        # A constant that is used twice is one tensor, and so needs a name.
        for tensor, count in Counter(arg for arg in function.values() if isinstance(arg, Tensor)).items():
            if count > 1:
                name = self.names.fresh("constant")
                lines.append(f"{name} = {self.value(tensor)}")
                self.local[id(tensor)] = name
        lines += [*map(self.call, function.calls, function.layers), f"return {self.value(function.result)}"]
        heading = f"def {self.outer[FunctionName(function.name)]}({inputs}):"
        return [heading, *(f"    {line}" for line in lines)]

    def call(self, call: Call, layer: str) -> str:
        op, args = call.callee, list(map(self.value, call.args))
        if isinstance(op, Name):
            callee = self.value(op)
        else:
            late = op.late if isinstance(op, Deferred) else ()
            is_plain = is_identifier(op.name) and op.name not in RESERVED
            callee = op.name if is_plain else f"op({_string(op.name)})"
            args = [*args[len(late) :], *self.attributes(op), *map("{}={}".format, late, args)]
        line = f"{self.value(Local(call.name))}{_annotation(call.type)} = {callee}({', '.join(args)})"
        # A scope marks the call of an unknown op as exported, for the release that knows the op.
        if call.scope and (self.scopes or call.scope == layer or isinstance(op, Foreign)):
            line += f" @ {_string(call.scope)}"
        return f"{line}  # {repr(layer)[1:-1]}" if layer not in ("", call.scope) else line

    def attributes(self, op: Primitive | Deferred) -> list[str]:
        """Those that differ from their defaults."""
        kind = op.op if isinstance(op, Deferred) else type(op)
        defaults = {field.name: repr(field.default) for field in attribute_fields(kind)}
        changed = {key: value for key, value in op.attributes.items() if repr(value) != defaults.get(key)}
        return [f"{key}={self.value(value)}" for key, value in changed.items()]

    def value(self, value: Any) -> str:
        if isinstance(value, Name):
            known = self.outer if value in self.outer else self.local
            return known.get(value) or known.setdefault(value, self.names.fresh(value.name))
        if isinstance(value, Tensor):
            return self.local.get(id(value)) or self.tensor(value)
        if isinstance(value, Primitive):
            return f"op({', '.join([_string(value.name), *self.attributes(value)])})"
        if isinstance(value, tuple | list):
            return _sequence(type(value), list(map(self.value, value)))
        if isinstance(value, dict):
            pairs = (f"{self.value(key)}: {self.value(item)}" for key, item in value.items())
            return "{" + ", ".join(pairs) + "}"
        return _scalar(value)

    def tensor(self, tensor: Tensor, key: str | None = None) -> str:
        if tensor.size > _MOST_INLINE:
            key = self.keys.fresh("constant") if key is None else key
            self.stored[key] = tensor
            return f"stored({_string(key)}, {_type(meta_of(tensor))})"
        kind = _scalar(tensor.dtype) if tensor.size else _type(meta_of(tensor))
        return f"Tensor({self.value(_shortest(tensor) if tensor.size else [])}, {kind})"


def _shortest(tensor: Tensor) -> Any:
    """The elements as Python numbers: 0.1, and not 0.10000000149011612, where that reads back the same."""
    array = dtypes.as_numbers(tensor._array)
    if tensor.dtype.kind == "f":
        short = np.array([float(str(element)) for element in array.flat]).reshape(array.shape)
        if dtypes.cast(short, tensor.dtype).tobytes() == tensor._array.tobytes():
            return short.tolist()
    return array.tolist()


def _scalar(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, DType):
        return "bool_" if value is dtypes.bool_ else value.name
    if isinstance(value, complex):
        return f"complex({value.real!r}, {value.imag!r})"
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, bool | int | float | Monad | None):
        return repr(value)
    raise TypeError(f"the text form has no way to write {value!r}")


def _string(text: str) -> str:
    quoted = repr(text)
    return f'"{quoted[1:-1]}"' if '"' not in text else quoted


def _sequence(kind: type, items: list[str]) -> str:
    return f"[{', '.join(items)}]" if kind is list else f"({', '.join(items)}{',' * (len(items) == 1)})"


def _annotation(kind: Any) -> str:
    return "" if kind is None else f": {_type(kind)}"


def _type(kind: Any) -> str:
    if isinstance(kind, tuple):
        return _sequence(tuple, list(map(_type, kind)))
    if not isinstance(kind, MetaTensor):
        return "None" if kind is None else kind.__name__
    if kind.shape is UNKNOWN:
        return f"{_scalar(kind.dtype)}[...]"
    return f"{_scalar(kind.dtype)}[{', '.join('-1' if n is UNKNOWN else str(n) for n in kind.shape) or '()'}]"
