"""An export passes parameters to its loops and branches as arguments. Their layers need the names back."""

from collections import defaultdict

import attrs

from ..function import FunctionName, Local, ParameterName
from ..program import Program

Input = tuple[str, str]


def with_given_parameters(program: Program) -> Program:
    """`program`, where each function knows which of its inputs only ever get one parameter."""
    if len(program.functions) == 1:
        return program
    passed_to: defaultdict[ParameterName | Input, list[Input]] = defaultdict(list)
    for function in program.functions.values():
        for call in function.calls:
            callee, *args = (
                call.args if call.callee.name == "Partial" and call.args else (call.callee, *call.args)
            )
            if call.callee.name == "Load" and args:
                receivers = [(function.name, call.name)]
            elif isinstance(callee, FunctionName) and callee.name in program.functions:
                receivers = [(callee.name, name) for name in program.functions[callee.name].inputs]
            else:
                continue
            for arg, receiver in zip(args, receivers):
                if isinstance(arg, Local | ParameterName):
                    passed_to[(function.name, arg.name) if isinstance(arg, Local) else arg].append(receiver)

    found: defaultdict[Input, set[str]] = defaultdict(set)
    pending = [(each, name) for name in program.parameters for each in passed_to[ParameterName(name)]]
    while pending:
        receiver, name = pending.pop()
        if name not in found[receiver] and len(found[receiver]) < 2:
            found[receiver].add(name)
            pending += [(each, name) for each in passed_to[receiver]]

    functions = {}
    for name, function in program.functions.items():
        given = {each: min(found[name, each]) for each in function.inputs if len(found[name, each]) == 1}
        functions[name] = attrs.evolve(function, given=given)
    return Program(functions, program.parameters)
