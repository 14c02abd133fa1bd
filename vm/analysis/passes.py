"""Graph mode's passes: constant folding, common subexpressions, branches without closures, and dead calls.

They keep what the program does in list order. A value that may be written is never folded or merged, two
reads are never merged across a write, and a call with effects is never touched.
"""

from collections.abc import Hashable
from typing import Any

import attrs
import numpy as np

from ...registry.registry import Reference, Registry, vm_impl_registry
from ..collection import without_collection
from ..errors import Refusal
from ..function import Call, Foreign, Function, FunctionName, Local, Name, identity_of
from ..primitive import Primitive, Structural
from ..program import Program, require_program
from ..values.meta import MetaTensor
from ..values.monads import Monad
from ..values.tensor import Tensor
from ..values.trees import leaves
from .branches import without_closures

_LARGEST_FOLDED = 2**20  # elements; a larger constant costs more to keep than to compute


@without_collection()
def optimize(program: Program, registry: Registry | Reference = vm_impl_registry) -> Program:
    """A program that gives the same answers with fewer calls, and shares the parameters of this one.

    An op that has a getter in `registry` is not folded, so that the getter still runs.
    """
    require_program(program)
    calls = [site.call for site in program.sites()]
    has_writes = any(_may_write(call) for call in calls if not isinstance(call.callee, Name))
    has_writes |= any(isinstance(arg, Primitive) for call in calls for arg in call.args)
    used = {value for call in calls for value in (call.callee, *call.args) if isinstance(value, FunctionName)}
    functions = {}
    for name, function in program.functions.items():
        exposed = _exposed(function, is_called=FunctionName(name) in used) if has_writes else set()
        functions[name] = _Simplifier(exposed, registry).simplified(function)
    if not (registry.registered("Partial") or registry.registered("Switch")):
        functions = without_closures(functions)
    return Program({name: _without_dead_calls(each) for name, each in functions.items()}, program.parameters)


def _may_write(call: Call) -> bool:
    op = call.callee
    if isinstance(op, Structural):
        return op.calls_back
    return not isinstance(op, Primitive) or isinstance(op, Foreign) or bool(op.writes)


def is_pure(call: Call) -> bool:
    op = call.callee
    return isinstance(op, Primitive) and not (_may_write(call) or op.io or op.random or op.communicates)


def _exposed(function: Function, is_called: bool) -> set[Hashable]:
    """The values of a function that something may write: directly, or wherever they are passed on to."""
    exposed = {identity_of(function.result)} if is_called else set()
    for call in reversed(function.calls):
        op = call.callee
        if isinstance(op, Primitive) and op.writes:
            exposed.update(map(identity_of, op.access.written(call.args)))
        elif _may_write(call):
            exposed.update(map(identity_of, (op, *call.args)))
        elif isinstance(op, Primitive) and Local(call.name) in exposed:
            exposed.update(map(identity_of, op.access.passed_on(call.args)))
    return exposed


class _Simplifier:
    """One pass through a function, which folds and merges as it goes."""

    def __init__(self, exposed: set[Hashable], registry: Registry | Reference) -> None:
        self.exposed, self.registry = exposed, registry
        self.replaced: dict[Name, Any] = {}
        self.stable: set[Name] = set()  # the results that no write can change
        self.earlier: dict[Hashable, Local] = {}
        self.writes = 0

    def simplified(self, function: Function) -> Function:
        calls = []
        for call in function.calls:
            call = attrs.evolve(call, callee=self._new(call.callee), args=tuple(map(self._new, call.args)))
            self.writes += _may_write(call)
            if not (is_pure(call) and Local(call.name) not in self.exposed and self._is_replaced(call)):
                calls.append(call)
        return attrs.evolve(function, calls=tuple(calls), result=self._new(function.result))

    def _new(self, arg: Any) -> Any:
        return self.replaced.get(arg, arg) if isinstance(arg, Name) else arg

    def _is_stable(self, arg: Any) -> bool:
        if isinstance(arg, Name):
            return arg in self.stable
        return id(arg) not in self.exposed or not any(isinstance(leaf, Tensor) for leaf in leaves(arg))

    def _is_replaced(self, call: Call) -> bool:
        name, inputs_are_stable = Local(call.name), all(map(self._is_stable, call.args))
        if inputs_are_stable and not any(isinstance(arg, Name | Monad | Primitive) for arg in call.args):
            folded = self._folded(call)
            if folded:
                self.replaced[name] = folded[0]
                return True
        if inputs_are_stable or not (isinstance(call.callee, Primitive) and call.callee.access.passes_on):
            self.stable.add(name)
        key = call.callee, tuple(map(self._value_key, call.args)), None if inputs_are_stable else self.writes
        if self.earlier.setdefault(key, name) is name:
            return False
        self.replaced[name] = self.earlier[key]
        return True

    def _value_key(self, arg: Any) -> Hashable:
        if isinstance(arg, Tensor) and arg.size <= 16 and self._is_stable(arg):
            return arg.dtype, arg.shape, arg._array.tobytes()
        is_plain = not any(isinstance(leaf, Tensor | Name) for leaf in leaves(arg))
        return repr(arg) if is_plain else identity_of(arg)

    def _folded(self, call: Call) -> list[Any]:
        """The call's result, alone in a list, or nothing if it is better left to the run."""
        op = call.callee
        if not isinstance(op, Primitive) or op.views or self.registry.registered(op.name):
            return []
        try:
            kinds = [kind for kind in leaves(op.result_type(*call.args)) if isinstance(kind, MetaTensor)]
            if not all(kind.is_known and kind.size <= _LARGEST_FOLDED for kind in kinds):
                return []
            with np.errstate(all="ignore"):
                return [op.builtin()(*call.args)]
        except (Refusal, NotImplementedError):  # the run raises it, if it gets this far
            return []


def _without_dead_calls(function: Function) -> Function:
    live, kept = {identity_of(function.result)}, []
    for call in reversed(function.calls):
        if Local(call.name) in live or not is_pure(call):
            kept.append(call)
            live.update(map(identity_of, (call.callee, *call.args)))
    return attrs.evolve(function, calls=tuple(reversed(kept)))
