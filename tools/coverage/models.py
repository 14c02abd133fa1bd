"""What models need, read from their files without running them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from ... import vm
from ...vm.errors import ReferenceBug, Refusal
from ...vm.function import Deferred, Foreign, Function, Local, Name, ParameterName
from ...vm.primitive import Primitive
from ...vm.program import Program
from ...vm.values.meta import UNKNOWN
from ...vm.values.tensor import meta_of
from ...vm.values.trees import leaves, mapped
from ..harness.cases.casefile import is_case_file, valid_calls
from ..harness.cases.recipes import made
from ..harness.resizing.validity import type_of
from .usage import Usage, kind_of, spelled

SUFFIXES = (".mindir", ".opvm")
COMPUTED = "(computed)"


@attrs.frozen
class Models:
    needs: dict[str, Usage] = attrs.Factory(dict)
    """By the path of each model that was read."""
    unreadable: dict[str, str] = attrs.Factory(dict)
    """The error for each model that could not be read, by its path."""
    refused: dict[str, set[str]] = attrs.Factory(dict)
    """By the path of each model that was read, the ops with a call that the reference would refuse."""


def read_models(paths: Iterable[Path]) -> Models:
    """The programs among `paths`, and in and below the folders among them. Each file counts once."""
    models, files = Models(), {}
    for path in paths:
        found = programs_in(path)
        if not found:
            models.unreadable[str(path)] = f"there is no {' or '.join(SUFFIXES)} file in this folder"
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    for file in files.values():
        try:
            read = _of_calls if is_case_file(file) else _of_program
            models.needs[str(file)], models.refused[str(file)] = read(file)
        except (vm.FormatError, MemoryError, ReferenceBug) as error:
            models.unreadable[str(file)] = str(error).removeprefix(str(file)).lstrip(":, ")
    return models


def programs_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(each for each in path.rglob("*") if each.suffix.lower() in SUFFIXES and not each.is_dir())


def _of_program(path: Path) -> tuple[Usage, set[str]]:
    program = vm.load(path)
    return needs_of(program), _refused(program)


def _of_calls(path: Path) -> tuple[Usage, set[str]]:
    usage, refused = Usage(), set()
    for case in valid_calls(path):
        try:
            case = made(case) if case.dy else case
            op = case.primitive()
            args = mapped(type_of, case.tensors(op))
            usage.add(op.name, spelled(op.attributes), (*map(kind_of, args), kind_of(op.result_type(*args))))
        except Refusal:
            usage.add(case.op, {})
            refused.add(case.op)
    return usage, refused


def _refused(program: Program) -> set[str]:
    """A run may never reach such a call, so it is unknown whether the model can run."""
    faults = (finding for finding in vm.verify(program) if finding.kind in ("type", "arguments", "undefined"))
    return {fault.sites[-1].call.callee.name if fault.sites else program.entry.name for fault in faults}


def needs_of(program: Program) -> Usage:
    """Counts each call in the program once, whether a run would reach it once, often or never."""
    usage = Usage()
    parameters = {ParameterName(name): meta_of(tensor) for name, tensor in program.parameters.items()}
    for function in program.functions.values():
        _add_calls(usage, function, {**parameters})
        for value in leaves([function.result, *(call.args for call in function.calls)]):
            if isinstance(value, Primitive | Deferred):  # passed as a value, so its operands are not known
                usage.add(value.name, spelled(value.attributes))
    return usage


def _add_calls(usage: Usage, function: Function, types: dict[Name, Any]) -> None:
    types |= {Local(name): _declared(kind) for name, kind in function.inputs.items()}
    for call in function.calls:
        op = call.callee
        args = [types.get(arg, UNKNOWN) if isinstance(arg, Name) else arg for arg in call.args]
        result = types[Local(call.name)] = _inferred(op, args) if call.type is None else _declared(call.type)
        if not isinstance(op, Name):
            late = op.late if isinstance(op, Deferred) else ()
            attributes = spelled(op.attributes) | dict.fromkeys(late, COMPUTED)
            usage.add(op.name, attributes, (*map(kind_of, args[len(late) :]), kind_of(result)))


def _declared(kind: Any) -> Any:
    """A declared type as `infer` takes it, where a number of unknown value is just unknown."""
    return mapped(lambda leaf: leaf if isinstance(leaf, vm.MetaTensor) else UNKNOWN, kind)


def _inferred(op: Any, args: list[Any]) -> Any:
    """The type of a result that its file does not declare. A call that is invalid still needs its op."""
    if isinstance(op, Primitive) and not isinstance(op, Foreign):
        with suppress(Refusal):
            return op.result_type(*args)
    return UNKNOWN
