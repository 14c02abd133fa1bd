"""From a function and its arguments to a program, and from a run of that program to the function's result."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from .. import console
from ..dispatch import intercept
from ..primitive import Primitive
from ..program import Program
from ..values.dtypes import DType, Number
from ..values.monads import Monad
from ..values.observer import observer
from ..values.tensor import Tensor, meta_of
from ..values.trees import leaves, mapped
from .tracer import Tracer, is_traced, stand_in

_CONSTANT = (
    Number | str | bytes | slice | range | type | DType | Monad | Primitive | np.ndarray | np.generic | None
)


class Untraceable(TypeError):
    """No program can stand for the function."""


@attrs.frozen
class Trace:
    program: Program
    result: Any
    """What the function returned. The program computes the leaves that are `_Computed`."""
    own_streams: list[Tensor]

    def result_for(self, inputs: Sequence[Tensor], outputs: Any) -> Any:
        def filled(leaf: Any, output: Any) -> Any:
            if isinstance(leaf, _Input):
                return inputs[leaf.position]
            return output if leaf is _Computed else leaf.copy() if isinstance(leaf, np.ndarray) else leaf

        flat = iter(leaves(outputs))
        return mapped(lambda leaf: filled(leaf, next(flat)), self.result)


class _Computed:
    """Marks a leaf of a result that comes from the run."""


@attrs.frozen
class _Input:
    """Marks a leaf of a result that is one of the arguments."""

    position: int


def tensors_in(args: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(args) if isinstance(leaf, Tensor)]


def record(
    function: Callable[..., Any], args: Sequence[Any], keywords: dict[str, Any], aliases: Sequence[int] = ()
) -> Trace:
    """Run `function` once, and take back its writes, prints and draws.

    `aliases` gives each tensor among the arguments the position of the first one that is the same object.
    """
    tracer = Tracer()
    given = tensors_in((args, keywords))
    inputs = list(map(stand_in, given))
    inputs = [inputs[first] for first in aliases] or inputs
    unused = iter(inputs)
    args, keywords = mapped(lambda leaf: next(unused) if isinstance(leaf, Tensor) else leaf, (args, keywords))
    for hint, arg in (*zip(_names(function, len(args)), args), *keywords.items()):
        for cell in tensors_in(arg):
            name = tracer.entry.input(hint, meta_of(cell))
            tracer.bind(cell, lambda name=name: name)
    before = mapped(id, (args, keywords))
    token, printed = observer.set(tracer), []
    try:
        with tracer.undoing(), console.holding_prints() as printed, intercept(tracer):
            result = function(*args, **keywords)
            template = mapped(lambda leaf: _marked(leaf, inputs, tracer), result)
            program = tracer.program(tracer.passed(mapped(lambda leaf: leaf, result)))
    except Exception as error:
        if tracer.has_loops:  # the cause may be a traced number in a place that takes only a real one
            raise Untraceable(f"it fails in or after a traced loop ({error})") from error
        console.emit(*printed)
        raise
    finally:
        observer.reset(token)
    if mapped(id, (args, keywords)) != before:
        tracer.give_up("it changes a list or a dict that it was given")
    if any(original._origin and id(cell) in tracer.written for original, cell in zip(given, inputs)):
        tracer.give_up("it writes an argument that is a part of another tensor")
    if tracer.obstacle:
        raise Untraceable(tracer.obstacle)
    return Trace(program, template, tracer.own_streams)


def _marked(leaf: Any, inputs: list[Tensor], tracer: Tracer) -> Any:
    for position, cell in enumerate(inputs):
        if leaf is cell:
            return _Input(position)
    if is_traced(leaf):
        return leaf if tracer.is_captured(leaf) else _Computed
    if not isinstance(leaf, _CONSTANT):
        tracer.give_up(f"it returns a {type(leaf).__name__}, which may hold tensors")
    return leaf


def _names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(getattr(function, "construct", function)).parameters.values()
    except ValueError:
        parameters = []
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*named, *["x"] * count]


def trace(function: Callable[..., Any], *args: Any, **keywords: Any) -> Program:
    """The program that `function` runs for these arguments. Tracing changes no tensor, and prints nothing.

    The tensors among the arguments are the program's inputs, in order. Other tensors that the function uses
    are its parameters. Where Python looked at data, the program has a Guard, and refuses other data.
    """
    try:
        return record(function, args, keywords).program
    except Untraceable as error:
        raise TypeError(f"{name_of(function)} cannot be traced: {error}") from None


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
