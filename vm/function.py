"""A function of a program: a flat list of calls on names and constants."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import attrs

from .layers import layers_in
from .names import FunctionName as FunctionName
from .names import Local as Local
from .names import Name as Name
from .names import ParameterName as ParameterName
from .primitive import Primitive
from .values.tensor import meta_of
from .values.trees import mapped


def read_only(table: Mapping[str, Any]) -> Mapping[str, Any]:
    return MappingProxyType(dict(table))


def identity_of(arg: Any) -> Hashable:
    """Equal for two arguments of one function that are the same tensor or the same object."""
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

    @property
    def communicates(self) -> bool:
        return self.op.communicates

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
    """`name = callee(*args)`. A constant Tensor among `args` is reset each time the function runs."""

    name: str
    callee: Primitive | Deferred | Name
    args: tuple[Any, ...]
    type: Any = None
    """The result's type as its file declares it: a MetaTensor, a number type, a tuple of these, or None."""
    scope: str = ""
    """Where its file says that the call lies in the network. `Site.layer` is more often true."""

    def __str__(self) -> str:
        return f"{self.name} = {self.callee.name}({', '.join(map(repr, mapped(meta_of, self.args)))})"


@attrs.frozen(eq=False, slots=False)
class Function:
    name: str
    inputs: Mapping[str, Any] = attrs.field(converter=read_only)
    """The name of each input, with its declared type or None."""
    calls: tuple[Call, ...]
    result: Any
    given: Mapping[str, str] = attrs.field(factory=dict, converter=read_only)
    """For an input that only gets parameters, their name, with `*` where they differ. A Program sets it."""

    @cached_property
    def layers(self) -> list[str]:
        """The layer of each call."""
        return layers_in(self)

    def values(self) -> list[Any]:
        """Each use of a name or a constant: the callees, their arguments and the result."""
        return [*(value for call in self.calls for value in (call.callee, *call.args)), self.result]


@attrs.frozen(eq=False)
class Site:
    """Where a call stands in a program."""

    function: Function
    index: int

    @property
    def call(self) -> Call:
        return self.function.calls[self.index]

    @property
    def layer(self) -> str:
        """Such as `model.layers.3.mlp`. It is empty for a call that lies in no layer."""
        return self.function.layers[self.index]

    def __str__(self) -> str:
        layer = f"  @ {self.layer}" if self.layer else ""
        return f"in {self.function.name}, call {self.index + 1}: {self.call}{layer}"
