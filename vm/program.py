"""A program: named functions, each a flat list of calls. It is data, wherever it came from."""

from collections.abc import Hashable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from types import MappingProxyType
from typing import Any

import attrs

from ..registry.registry import Reference, Registry, vm_impl_registry
from .errors import counted
from .primitive import Primitive
from .values.tensor import Tensor, meta_of
from .values.trees import mapped


def _read_only(table: Mapping[str, Any]) -> Mapping[str, Any]:
    return MappingProxyType(dict(table))


@attrs.frozen(repr=False)
class Name:
    """An argument that is looked up. Any other argument is a constant."""

    name: str

    def __repr__(self) -> str:
        return self.name


class Local(Name):
    """An input of the function, or the result of one of its calls."""


class ParameterName(Name):
    """One of the program's cells."""


class FunctionName(Name):
    """One of the program's functions, as a callee or as a value."""


def cell_key(arg: Any) -> Hashable:
    """Equal for two arguments of one function that are the same cell or the same object."""
    return arg if isinstance(arg, Name) else id(arg)


@attrs.frozen(eq=False)
class Deferred:
    """An op with attributes that only a run can tell. Their values come first among the call's arguments."""

    op: type[Primitive]
    attributes: Mapping[str, Any]
    late: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.op.__name__

    def bound(self, args: Any) -> tuple[Primitive, Any]:
        """The op for these arguments, and those that are left for it."""
        return self.op(**self.attributes, **dict(zip(self.late, args))), args[len(self.late) :]


class Foreign(Primitive):
    """An op that the reference does not know. It runs if a user registers a getter for its name."""

    _found_at = ""  # the file and the line, if it comes from a text

    def __init__(self, name: str, attributes: Mapping[str, Any]) -> None:
        self._name, self._attributes = name, dict(attributes)
        vars(self).update({key: value for key, value in attributes.items() if not hasattr(Foreign, key)})

    @property
    def name(self) -> str:
        return self._name

    @property
    def attributes(self) -> dict[str, Any]:
        return self._attributes

    @property
    def identity(self) -> tuple[Any, ...]:
        return self.name, repr(self.attributes)


@attrs.frozen(eq=False)
class Call:
    """`name = callee(*args)`. A constant Tensor among `args` is a fresh cell each time the function runs."""

    name: str
    callee: Primitive | Deferred | Name
    args: tuple[Any, ...]
    type: Any = None
    """The result's type as its file declares it: a MetaTensor, a number type, a tuple of these, or None."""
    scope: str = ""
    """Where the call lies in the network."""

    def __str__(self) -> str:
        return f"{self.name} = {self.callee.name}({', '.join(map(repr, mapped(meta_of, self.args)))})"


@attrs.frozen(eq=False)
class Function:
    name: str
    inputs: Mapping[str, Any] = attrs.field(converter=_read_only)
    """The name of each input, with its declared type or None."""
    calls: tuple[Call, ...]
    result: Any


@attrs.frozen(eq=False)
class Site:
    """Where a call stands in a program."""

    function: Function
    index: int

    @property
    def call(self) -> Call:
        return self.function.calls[self.index]

    def __str__(self) -> str:
        scope = f"  @ {self.call.scope}" if self.call.scope else ""
        return f"in {self.function.name}, call {self.index + 1}: {self.call}{scope}"


@attrs.frozen(eq=False, slots=False, repr=False)
class Program:
    """Functions, of which the first is the entry, and the cells that keep their values between runs."""

    functions: Mapping[str, Function] = attrs.field(converter=_read_only)
    parameters: Mapping[str, Tensor] = attrs.field(converter=_read_only)

    @property
    def entry(self) -> Function:
        return next(iter(self.functions.values()))

    def sites(self) -> Iterator[Site]:
        """Every call, also in functions that a run may never reach."""
        for function in self.functions.values():
            yield from (Site(function, index) for index in range(len(function.calls)))

    @cached_property
    def primitives(self) -> tuple[Primitive | Deferred, ...]:
        """The op of each call, and each op that is used as a value."""
        used = (value for site in self.sites() for value in (site.call.callee, *site.call.args))
        return tuple(value for value in used if isinstance(value, Primitive | Deferred))

    def run(self, *inputs: Any, registry: Registry | Reference = vm_impl_registry) -> Any:
        """Call the entry, with the implementations in `registry`. A run that fails changes no cell."""
        from .interpreter import run

        return run(self, inputs, registry)

    __call__ = run

    def __copy__(self) -> "Program":
        return attrs.evolve(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Program":
        """A program with parameters and random streams of its own."""
        functions = {
            name: attrs.evolve(
                function, calls=deepcopy(function.calls, memo), result=deepcopy(function.result, memo)
            )
            for name, function in self.functions.items()
        }
        return Program(functions, deepcopy(dict(self.parameters), memo))

    def __repr__(self) -> str:
        calls = sum(len(function.calls) for function in self.functions.values())
        counts = {"function": len(self.functions), "call": calls, "parameter": len(self.parameters)}
        return f"<Program: {', '.join(counted(count, noun) for noun, count in counts.items())}>"


def require_program(value: Any) -> None:
    if not isinstance(value, Program):
        raise TypeError(f"expected a Program, as from vm.load or vm.trace, but got {value!r:.80}")
