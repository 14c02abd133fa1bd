"""With `lazy_inline`, one function serves all blocks. A copy for each block gives its calls their layers."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs

from ..names import FunctionName, Local, ParameterName
from .given import Functions, callee_and_arguments

if TYPE_CHECKING:
    from ..function import Call, Function

Given = tuple[str | None, ...]
"""The parameter that each argument is, if it is one."""

_MOST_COPIES = 1024  # of one function, which may call itself with its parameters in ever new orders


def copied_for_each_layer(functions: Functions) -> Functions:
    """Functions that do the same. A copy keeps its function's name, and has a key of its own."""
    if not any("*" in name for function in functions.values() for name in function.given.values()):
        return functions
    keys: dict[tuple[str, Given], str] = {}
    pending: list[tuple[str, Given]] = []
    counts: Counter[str] = Counter()

    def copy_of(callee: Any, given: Given = ()) -> Any:
        if not isinstance(callee, FunctionName) or callee.name not in functions:
            return callee
        wanted = callee.name, given if any(given) and counts[callee.name] < _MOST_COPIES else ()
        if wanted not in keys:
            keys[wanted] = f"{callee.name}#{counts[callee.name]}" if counts[callee.name] else callee.name
            counts[callee.name] += 1
            pending.append(wanted)
        return FunctionName(keys[wanted])

    def redirected(call: "Call", known: dict[str, str | None]) -> "Call":
        callee, args = callee_and_arguments(call)
        given = _parameters_among(args, known)
        if call.callee.name == "Load" and args:
            known[call.name] = given[0]
        new = copy_of(callee, given), *map(copy_of, args)
        if callee is call.callee:
            return attrs.evolve(call, callee=new[0], args=new[1:])
        return attrs.evolve(call, args=new)

    copies: dict[str, Function] = dict(functions)
    copy_of(FunctionName(next(iter(functions))))
    while pending:
        name, given = wanted = pending.pop()
        function, known = functions[name], dict(zip(functions[name].inputs, given))
        calls = tuple(redirected(call, known) for call in function.calls)
        copies[keys[wanted]] = attrs.evolve(function, calls=calls, result=copy_of(function.result))
    return copies


def _parameters_among(args: Sequence[Any], known: dict[str, str | None]) -> Given:
    return tuple(
        arg.name if isinstance(arg, ParameterName) else known.get(arg.name) if type(arg) is Local else None
        for arg in args
    )
