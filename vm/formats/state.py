"""A plain Tensor that a network keeps in an attribute, and writes, is exported as a constant.

All its uses share one node. A literal within `construct` gets a node for each use, and so keeps no state.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import attrs

from ..function import Function, Local, ParameterName
from ..primitive import Primitive
from ..program import Program
from ..values.tensor import Parameter, Tensor

UNNAMED = "unnamed:"
"""How the name of such a tensor starts. MindSpore's checkpoints have no entry for it."""


def with_state_as_parameters(program: Program) -> Program:
    """`program`, with a parameter for each such constant, so that its writes last."""
    functions = program.functions.values()
    uses = Counter(arg for each in functions for arg in each.values() if isinstance(arg, Tensor))
    written = dict.fromkeys(tensor for each in functions for tensor in _written(each) if uses[tensor] > 1)
    names = {tensor: ParameterName(f"{UNNAMED}{i}") for i, tensor in enumerate(written)}
    if not names:
        return program

    def new(arg: Any) -> Any:
        return names.get(arg, arg) if isinstance(arg, Tensor) else arg

    def changed(function: Function) -> Function:
        calls = tuple(attrs.evolve(call, args=tuple(map(new, call.args))) for call in function.calls)
        return attrs.evolve(function, calls=calls, result=new(function.result))

    state = {name.name: Parameter(tensor, name.name, requires_grad=False) for tensor, name in names.items()}
    return Program({each.name: changed(each) for each in functions}, {**program.parameters, **state})


def _written(function: Function) -> Iterator[Tensor]:
    """The constants that a function writes, directly or through views."""
    behind: dict[Local, list[Tensor]] = {}

    def constants(args: list[Any]) -> list[Tensor]:
        found = (behind.get(arg, []) if isinstance(arg, Local) else [arg] for arg in args)
        return list(dict.fromkeys(each for some in found for each in some if isinstance(each, Tensor)))

    for call in function.calls:
        if isinstance(op := call.callee, Primitive):
            yield from constants(op.access.written(call.args))
            if op.views or op.waits_for:
                behind[Local(call.name)] = constants(op.access.passed_on(call.args))
