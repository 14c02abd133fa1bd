"""A program: named functions, each a flat list of calls. It is data, wherever it came from."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any

import attrs

from ..registry.registry import Reference, Registry, vm_impl_registry
from . import interpreter
from .errors import counted
from .function import Deferred, Function, Site, read_only
from .layers.copies import copied_for_each_layer
from .layers.given import with_given_parameters
from .primitive import Primitive
from .values.tensor import Tensor


def _informed(functions: Mapping[str, Function]) -> Mapping[str, Function]:
    return read_only(with_given_parameters(functions))


@attrs.frozen(eq=False, slots=False, repr=False)
class Program:
    """Functions, of which the first is the entry, and the tensors that keep their values between runs."""

    functions: Mapping[str, Function] = attrs.field(converter=_informed)
    parameters: Mapping[str, Tensor] = attrs.field(converter=read_only)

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
        calls = (call for function in self.functions.values() for call in function.calls)
        kinds = Primitive, Deferred
        return tuple(
            value for call in calls for value in (call.callee, *call.args) if isinstance(value, kinds)
        )

    @property
    def random_ops(self) -> list[Primitive]:
        """Those with a stream, which is state of the program like its parameters."""
        return [op for op in self.primitives if isinstance(op, Primitive) and op.random]

    @cached_property
    def communicates(self) -> bool:
        """Whether it is the program of one rank, and needs the others."""
        return any(op.communicates for op in self.primitives)

    def run(self, *inputs: Any, registry: Registry | Reference = vm_impl_registry) -> Any:
        """Call the entry, with the implementations in `registry`. A run that fails changes no tensor."""
        return interpreter.run(self, inputs, registry)

    __call__ = run

    def __copy__(self) -> "Program":
        return attrs.evolve(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Program":
        """A program with parameters and random streams of its own."""
        functions = {
            name: attrs.evolve(f, calls=deepcopy(f.calls, memo), result=deepcopy(f.result, memo))
            for name, f in self.functions.items()
        }
        return Program(functions, deepcopy(dict(self.parameters), memo))

    def __repr__(self) -> str:
        calls = sum(len(function.calls) for function in self.functions.values())
        counts = {"function": len(self.functions), "call": calls, "parameter": len(self.parameters)}
        return f"<Program: {', '.join(counted(count, noun) for noun, count in counts.items())}>"


def by_layer(program: Program) -> Program:
    """The same program, in which no call serves several layers."""
    functions = copied_for_each_layer(program.functions)
    return program if functions is program.functions else Program(functions, program.parameters)


def require_program(value: Any) -> None:
    if not isinstance(value, Program):
        raise TypeError(f"expected a Program, as from vm.load or vm.trace, but got {value!r:.80}")
