"""Runs a program: its calls in list order, on frames of its own."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..registry.registry import Reference, Registry
from .calls import dispatch
from .calls.inputs import checked_inputs
from .context import allowed, hooks
from .errors import locate
from .function import Deferred
from .linker import Code, Step, link
from .primitive import Primitive
from .values.closure import Closure
from .values.storage import transaction
from .values.tensor import Tensor, meta_of, snapshot
from .values.trees import leaves, mapped

if TYPE_CHECKING:
    from .program import Program

_CALLERS_SHOWN = 3


def run(program: "Program", inputs: Sequence[Any], registry: Registry | Reference) -> Any:
    linked = link(program, registry, execute)
    inputs = checked_inputs(program.entry, inputs)
    tensors = [*linked.tensors, *(leaf for leaf in leaves(inputs) if isinstance(leaf, Tensor))]
    with transaction(tensors), np.errstate(all="ignore"):
        return mapped(snapshot, execute(linked.entry, inputs))


def execute(code: Code, args: Sequence[Any]) -> Any:
    """Call a function. A tail call takes the place of its caller, so a loop runs in constant memory."""
    hooked = bool(hooks.get())
    limits, calls = allowed(), len(code.steps)
    limits.check_calls(calls)
    callers: list[tuple[Code, list[Any], Any, Step]] = []
    frame, steps, step = code.frame(args), iter(code.steps), None
    try:
        while True:
            for step in steps:
                args = step.fetch(frame)
                for slot in step.last_uses:
                    frame[slot] = None
                if step.op is not None:
                    frame[step.slot] = (
                        dispatch.call(step.site, step.op, args, step.run) if hooked else step.run(*args)
                    )
                    continue
                callee, args = args[0], args[1:]
                while type(callee) is Closure:
                    callee, args = callee.function, (*callee.args, *args)
                if not isinstance(callee, Code):
                    frame[step.slot] = _call_value(callee, args, step, code.registry)
                    continue
                callee_frame = callee.frame(args)
                if limits.calls is not None:
                    limits.check_calls(calls := calls + len(callee.steps))
                if not step.is_tail:
                    limits.check_depth(len(callers) + 1)
                    callers.append((code, frame, steps, step))
                code, frame, steps = callee, callee_frame, iter(callee.steps)
                break
            else:
                result = frame[code.result]
                if not callers:
                    return result
                code, frame, steps, step = callers.pop()
                frame[step.slot] = result
    except Exception as error:
        for failed in filter(None, [step, *(caller[-1] for caller in callers[: -_CALLERS_SHOWN - 1 : -1])]):
            locate(error, failed.site)
        raise


def _call_value(callee: Any, args: Sequence[Any], step: Step, registry: Registry | Reference) -> Any:
    """Call what only the run could tell: an op that is a value or has computed attributes, or Python code."""
    if isinstance(callee, Deferred):
        callee, args = callee.bound(args)
    if isinstance(callee, Primitive):
        return dispatch.call(step.site, callee, args, dispatch.implementation(callee, registry))
    if not callable(callee):
        raise TypeError(f"only a function can be called, but got {meta_of(callee)!r}")
    return callee(*args)
