"""An export passes parameters to its loops and branches as arguments. Their layers need the names back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import attrs

from ..names import FunctionName, Local, ParameterName

if TYPE_CHECKING:
    from ..function import Call, Function

Functions = Mapping[str, "Function"]
Place = tuple[str, str]
"""A function, and one of its inputs or Loads."""


def with_given_parameters(functions: Functions) -> Functions:
    """`functions`, of which each knows the inputs that only ever get one parameter, or its like."""
    if len(functions) < 2:
        return functions
    passings = list(_passings(functions))
    places = {place for _, _, place in passings}
    onward: defaultdict[Place, list[Place]] = defaultdict(list)
    pending: list[tuple[Place, str | None]] = []  # None stands for all that is no parameter
    for caller, arg, place in passings:
        if isinstance(arg, Local) and (caller, arg.name) in places:
            onward[caller, arg.name].append(place)
        else:
            pending.append((place, arg.name if isinstance(arg, ParameterName) else None))

    found: dict[Place, str | None] = {}
    while pending:
        place, name = pending.pop()
        name = _merged(name, found.get(place, name))
        if place not in found or found[place] != name:
            found[place] = name
            pending += [(each, name) for each in onward[place]]

    def informed(key: str, function: "Function") -> "Function":
        given = {each: name for each in function.inputs if (name := found.get((key, each)))}
        return function if given == function.given else attrs.evolve(function, given=given)

    return {key: informed(key, function) for key, function in functions.items()}


def _merged(one: str | None, other: str | None) -> str | None:
    """`layers.*.fc.weight` for that of several blocks, and None for names with no layer in common."""
    if one == other or one is None or other is None or one.count(".") != other.count("."):
        return one if one == other else None
    parts = [a if a == b else "*" for a, b in zip(one.split("."), other.split("."))]
    return ".".join(parts) if set(parts[:-1]) - {"*"} else None


def callee_and_arguments(call: "Call") -> tuple[Any, tuple[Any, ...]]:
    """For a `Partial`, the function that it binds."""
    is_partial = call.callee.name == "Partial" and call.args
    return (call.args[0], call.args[1:]) if is_partial else (call.callee, call.args)


def _passings(functions: Functions) -> Iterator[tuple[str, Any, Place]]:
    """Each caller, with an argument and where that arrives. The argument is None if only a run can tell."""

    def passed(caller: str, callee: Any, args: Any) -> Iterator[tuple[str, Any, Place]]:
        if isinstance(callee, FunctionName) and callee.name in functions:
            inputs = functions[callee.name].inputs
            for name, arg in zip_longest(inputs, args[: len(inputs)]):
                yield caller, arg, (callee.name, name)

    yield from passed("", FunctionName(next(iter(functions))), ())
    for caller, function in functions.items():
        yield from passed(caller, function.result, ())
        for call in function.calls:
            callee, args = callee_and_arguments(call)
            if call.callee.name == "Load" and args:
                yield caller, args[0], (caller, call.name)
            yield from passed(caller, callee, args)
            for value in args:
                yield from passed(caller, value, ())
