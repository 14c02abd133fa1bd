"""The pass that spares a branch, and so each round of a loop, its two closures.

    Switch(c, Partial(f, x, y), Partial(g, y, z))()    becomes    Switch(c, f, g)(x, y, z)

where `f` and `g` now take all three and ignore one. That is done only if nothing else uses them.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import attrs

from ..function import Call, Function, FunctionName, Local, Name, identity_of
from ..names import Names
from ..primitive import Primitive


def without_closures(functions: Mapping[str, Function]) -> dict[str, Function]:
    """The functions with their branches rewritten. The calls of `Partial` are left, and are dead."""
    uses = Counter(name for function in functions.values() for name in _names_in(function))
    _, *inner = functions
    free = {name: functions[name] for name in inner if uses[FunctionName(name)] == 1}
    inputs = {name: function.inputs for name, function in functions.items()}
    calls = {name: _rewritten(function, free, inputs) for name, function in functions.items()}
    return {name: attrs.evolve(f, inputs=inputs[name], calls=calls[name]) for name, f in functions.items()}


def _names_in(function: Function) -> Iterator[Name]:
    return (value for value in function.values() if isinstance(value, Name))


def _rewritten(function: Function, free: dict[str, Function], inputs: dict[str, Any]) -> tuple[Call, ...]:
    """The new calls of `function`. The `free` functions that it switches between get their new `inputs`."""
    uses, new = Counter(_names_in(function)), {}
    used_once = {Local(call.name): call for call in function.calls if uses[Local(call.name)] == 1}

    def made_by(op: str, value: Any) -> Call | None:
        call = used_once.get(value) if isinstance(value, Local) else None
        return call if call and isinstance(call.callee, Primitive) and call.callee.name == op else None

    def branch(value: Any, count: int) -> tuple[Function, dict[Hashable, Any]] | None:
        """The function of a closure that `count` more arguments complete, and what is bound to it."""
        partial = made_by("Partial", value)
        callee, *args = partial.args if partial and partial.args else [None]
        target = free.get(callee.name) if isinstance(callee, FunctionName) else None
        bound = {identity_of(arg): arg for arg in args}
        return (target, bound) if target and len(bound) == len(args) == len(target.inputs) - count else None

    for call in function.calls:
        switch = made_by("Switch", call.callee)
        branches = [branch(value, len(call.args)) for value in switch.args[1:]] if switch else []
        match branches:
            case [(f, bound_to_f), (g, bound_to_g)] if switch:
                bound = bound_to_f | bound_to_g
                inputs[f.name] = _widened(f, bound_to_f, bound)
                inputs[g.name] = _widened(g, bound_to_g, bound)
                choice = switch.args[0], FunctionName(f.name), FunctionName(g.name)
                new[switch] = attrs.evolve(switch, args=choice)
                new[call] = attrs.evolve(call, args=(*bound.values(), *call.args))
    return tuple(new.get(call, call) for call in function.calls)


def _widened(function: Function, own: dict[Hashable, Any], bound: dict[Hashable, Any]) -> dict[str, Any]:
    """The inputs of `function` if it is given all that is `bound`, in place of its `own` part of that."""
    old, names = list(function.inputs), Names([*function.inputs, *(call.name for call in function.calls)])
    named = dict(zip(own, old))
    leading = [named.get(key) or names.fresh("unused") for key in bound]
    return {name: function.inputs.get(name) for name in (*leading, *old[len(own) :])}
