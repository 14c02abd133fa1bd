"""A loop in a trace becomes a real loop: its condition and its body are traced once, as functions."""

from collections.abc import Callable
from typing import Any

from ..context import allowed, holding_prints, tracing
from ..function import Call, Function, FunctionName, Local
from ..values.lowering import op
from ..values.symbolic import concrete
from ..values.trees import mapped
from .recording import Recording
from .tracer import Tracer, described_type, stand_in

Step = Callable[[Any], Any]


class _StateChanges(TypeError):
    """A round gives a state of another type than it got."""


def loop_tracer() -> Tracer | None:
    """The tracer, if it needs a real loop. A trace for one run takes the rounds as they come."""
    tracer = tracing.get()
    return tracer if tracer and tracer.is_reused and not tracer.is_muted else None


def while_loop(condition: Step, body: Step, state: Any, peel: bool = True) -> Any:
    """Apply `body` to `state` for as long as `condition` holds."""
    tracer = loop_tracer()
    if tracer is None:
        return _looped(condition, body, state)
    try:
        steps = {"condition": condition, "body": body}
        traced = [_traced_step(tracer, role, step, state) for role, step in steps.items()]
    except Exception as error:  # a body that never runs may well be unable to
        if isinstance(error, _StateChanges) and peel:
            # A total that starts as the number 0 is a tensor after one round, so that round goes first.
            return while_loop(condition, body, body(state), peel=False) if condition(state) else state
        tracer.give_up(f"a loop cannot be traced ({error})")
        return _looped(condition, body, state)
    closures = [_closure(tracer, *each) for each in traced]
    call = tracer.recording.call(_driver(tracer), [*closures, tracer.passed(state)], (), ())
    tracer.is_muted = True
    try:
        result = mapped(stand_in, _looped(condition, body, mapped(concrete, state)))
    finally:
        tracer.is_muted = False
    tracer.bind(result, lambda: call, shared=True)
    return result


def _looped(condition: Step, body: Step, state: Any) -> Any:
    limits, rounds = allowed(), 0
    while condition(state):
        rounds += 1
        limits.check_calls(rounds)
        state = body(state)
    return state


def _traced_step(tracer: Tracer, role: str, step: Step, state: Any) -> tuple[Function, list[Any]]:
    """Trace `step` on a copy of the first state, with no effect. Also gives the outer values that it uses."""
    outer, state = tracer.recording, mapped(stand_in, state)
    tracer.has_loops = True
    kind = described_type(state)
    inner = tracer.recording = Recording(tracer.function_names.fresh(role), outer)
    try:
        name = inner.input("state")
        tracer.bind(state, lambda: name, shared=True)
        with tracer.undoing(), holding_prints():
            result = step(state)
        if role == "body" and described_type(result) != kind:
            raise _StateChanges(f"its state changes from {kind} to {described_type(result)}")
        return inner.finish(tracer.passed(result)), list(inner.captured)
    finally:
        tracer.recording = outer


def _closure(tracer: Tracer, function: Function, captured: list[Any]) -> Local:
    tracer.functions.append(function)
    for tensor in captured:
        tracer.recording.share(tensor)
    return tracer.recording.add(op("Partial"), FunctionName(function.name), *captured)


def _driver(tracer: Tracer) -> FunctionName:
    """Add the functions that test, go round and leave. Each loop has its own, to keep analyses exact."""
    loop, again, leave = map(FunctionName, map(tracer.function_names.fresh, ("loop", "again", "leave")))
    inputs = dict.fromkeys(["test", "step", "state", "u", "io"])
    test, step, state, u, io = map(Local, inputs)
    done, u2, io2, result = map(Local, ["done", "u2", "io2", "result"])
    yes, no, branch = map(Local, ["yes", "no", "branch"])

    def function(name: FunctionName, first: Local, *rest: tuple[Any, ...]) -> Function:
        update = op("UpdateState")
        rows = [(done, first, state, u, io), (u2, update, u, done), (io2, update, io, done)]
        calls = tuple(Call(local.name, callee, tuple(args)) for local, callee, *args in (*rows, *rest))
        return Function(name.name, inputs, calls, result)

    tracer.functions += [
        function(
            loop,
            test,
            (yes, op("Partial"), again, test, step, state, u2, io2),
            (no, op("Partial"), leave, state, u2, io2),
            (branch, op("Switch"), done, yes, no),
            (result, branch),
        ),
        function(again, step, (result, loop, test, step, done, u2, io2)),
        Function(leave.name, dict.fromkeys(["state", "u", "io"]), (), state),
    ]
    return loop
