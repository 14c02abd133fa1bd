"""From a function and its arguments to a program."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from .. import context
from ..errors import GuardFailed
from ..primitive import Primitive
from ..program import Program
from ..values.dtypes import DType, Number
from ..values.monads import Monad
from ..values.storage import transaction
from ..values.tensor import Tensor, meta_of
from ..values.trees import leaves, mapped
from .tracer import Tracer, stand_in

_RETURNABLE = (
    *(Tensor, Number, str, bytes, slice, range, type, type(None)),
    *(DType, Monad, Primitive, np.ndarray, np.generic),
)


def trace(function: Callable[..., Any], *args: Any, **keywords: Any) -> Program:
    """The program that `function` runs for these arguments. Tracing changes no tensor, and prints nothing.

    The tensors among the arguments are the program's inputs, in order. Other tensors that the function uses
    are its parameters. Where Python looked at data, the program has a Guard, and refuses other data.
    """
    tracer, untraceable = Tracer(is_reused=True), f"{name_of(function)} cannot be traced"
    args, keywords = mapped(lambda x: stand_in(x) if isinstance(x, Tensor) else x, (args, keywords))
    for hint, arg in (*zip(_names(function, len(args)), args), *keywords.items()):
        for tensor in leaves(arg):
            if isinstance(tensor, Tensor):
                name = tracer.entry.input(hint, meta_of(tensor))
                tracer.bind(tensor, lambda name=name: name)
    inputs = [leaf for leaf in leaves((args, keywords)) if isinstance(leaf, Tensor)]
    before = mapped(id, (args, keywords))
    try:
        with tracer.undoing(), context.holding_prints(), tracer.listening():
            result = function(*args, **keywords)
            program = tracer.program(mapped(lambda leaf: leaf, result))
            state = [*inputs, *program.parameters.values()]
            left = _contents((result, state)) if tracer.has_loops else None
    except Exception as error:
        if tracer.has_loops:  # the cause may be a traced number in a place that takes only a real one
            raise TypeError(f"{untraceable}: it fails in or after a traced loop ({error})") from error
        raise
    for leaf in leaves(result):
        if not isinstance(leaf, _RETURNABLE):
            tracer.give_up(f"it returns a {type(leaf).__name__}, which may hold tensors")
    if mapped(id, (args, keywords)) != before:
        tracer.give_up("it changes a list or a dict that it was given")
    if left and not tracer.obstacle and left != _left_by(program, inputs, state):
        tracer.give_up("the Python in a loop does something else from round to round")
    if tracer.obstacle:
        raise TypeError(f"{untraceable}: {tracer.obstacle}")
    return program


def _contents(tree: Any) -> list[Any]:
    return [leaf._array.tobytes() for leaf in leaves(tree) if isinstance(leaf, Tensor)]


def _left_by(program: Program, inputs: list[Tensor], state: list[Tensor]) -> list[Any] | None:
    """A loop's body is traced once, so only a run can tell whether that stands for all its rounds."""
    streams = [op.stream for op in program.random_ops]
    with (
        context.setting(context.hooks, ()),
        context.setting(context.tracing, None),
        context.holding_prints(),
        transaction([*state, *streams], keep=False),
        suppress(GuardFailed),
    ):
        return _contents((program(*inputs), state))


def _names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(getattr(function, "construct", function)).parameters.values()
    except ValueError:
        parameters = []
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*named, *["x"] * count]


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
