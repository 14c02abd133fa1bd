"""What models need, read from their files with nothing run."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from ... import vm
from ...vm.errors import Refusal
from ...vm.primitive import Primitive
from ...vm.program import Deferred, Foreign, Function, Local, Name, ParameterName, Program
from ...vm.values.meta import UNKNOWN
from ...vm.values.tensor import meta_of
from ...vm.values.trees import leaves, mapped
from .usage import Usage, kind_of, spelled

SUFFIXES = (".mindir", ".opvm")
COMPUTED = "(computed)"


@attrs.frozen
class Models:
    needs: dict[str, Usage] = attrs.Factory(dict)
    """By the path of each model that was read."""
    unreadable: dict[str, str] = attrs.Factory(dict)
    """By the path of each other, what is wrong with it."""


def read_models(paths: Iterable[Path]) -> Models:
    """The programs among `paths`, and in and below the folders among them. Each file counts once."""
    models, files = Models(), {}
    for path in paths:
        found = sorted(_programs_in(path)) if path.is_dir() else [path]
        if not found:
            models.unreadable[str(path)] = f"there is no {' or '.join(SUFFIXES)} file in this folder"
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    for file in files.values():
        try:
            models.needs[str(file)] = needs_of(vm.load(file))
        except (vm.FormatError, MemoryError) as error:
            models.unreadable[str(file)] = str(error).removeprefix(str(file)).lstrip(":, ")
    return models


def _programs_in(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and not path.is_dir())


def needs_of(program: Program) -> Usage:
    """Each call as it stands in the program, whether a run would reach it once, often or never."""
    usage = Usage()
    parameters = {ParameterName(name): meta_of(cell) for name, cell in program.parameters.items()}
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
