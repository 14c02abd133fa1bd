"""Races, and effects that nothing waits for."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..function import Local, Name, Site
from ..values.monads import Monad
from .abstract import CONSOLE, Buffer
from .findings import Finding
from .flow import CONSTANT, Context
from .graph import Graph


class _Touch(NamedTuple):
    """All that one call does to one buffer."""

    position: int
    writes: bool
    op: Site


def races(context: Context, graph: Graph) -> Iterator[Finding]:
    """Each call is compared with the write before it, and each write with the reads since the last one.

    If those are ordered, then so is every other pair. The fixes thus keep what list order does.
    """
    written = {access.buffer for _, access, _ in context.accesses if access.writes}
    touches: defaultdict[Buffer, dict[int, _Touch]] = defaultdict(dict)
    detached: dict[tuple[Buffer, int], _Touch] = {}
    for index, (buffer, writes, is_detached), op in context.accesses:
        if buffer in written:
            touch = _Touch(index, writes, op)
            if touches[buffer].setdefault(index, touch).writes < writes:
                touches[buffer][index] = touch
            is_within = op.function is not context.function or op.index != index
            if is_detached and is_within and detached.setdefault((buffer, index), touch).writes < writes:
                detached[buffer, index] = touch
    conflicts = [(key, *pair) for key, calls in touches.items() for pair in _neighbours([*calls.values()])]
    unordered = graph.unordered((first.position, second.position) for _, first, second in conflicts)
    for buffer, first, second in conflicts:
        inner = detached.get((buffer, second.position))
        if (first.position, second.position) in unordered:
            yield _race(context, buffer, first, second)
        elif inner and (first.writes or inner.writes):
            yield _race(context, buffer, first, inner, is_detached=True)


def _neighbours(touches: list[_Touch]) -> Iterator[tuple[_Touch, _Touch]]:
    write, reads = None, []
    for touch in touches:
        if write:
            yield write, touch
        if touch.writes:
            yield from ((read, touch) for read in reads)
            write, reads = touch, []
        else:
            reads.append(touch)


def _race(
    context: Context, buffer: Buffer, first: _Touch, second: _Touch, is_detached: bool = False
) -> Finding:
    a, b = _sites(context, first), _sites(context, second)
    label = context.label(buffer)
    if buffer == CONSOLE:
        message = f"{_subject(a)} and {_subject(b)} both print on IO"
    else:
        verbs = ["writes" if touch.writes else "reads" for touch in (first, second)]
        message = f"{_subject(a)} {verbs[0]} {_shown(label)} and {_subject(b)} {verbs[1]} it"
    if is_detached:
        mend = f"make the monad of `{b[-1].call.name}` come from the one that {b[-1].function.name} is given"
        return Finding("race", f"{message}, in either order", a + b, label, mend)
    how = _new_argument(context, a[0], b[0], buffer)
    mend = f"make `{b[0].call.name}` depend on `{a[0].call.name}`{how}"
    return Finding("race", f"{message}, in either order", a + b, label, mend, (a[0], b[0]))


def _new_argument(context: Context, first: Site, second: Site, buffer: Buffer) -> str:
    """How the edge is written: on the monad of `second` if it has one, and else on another argument."""
    names = [arg for arg in second.call.args if isinstance(arg, Local | Monad)]
    monads = [arg for arg in names if isinstance(arg, Monad) or arg.name in context.monads]
    if monads:
        old = monads[-1 if buffer == CONSOLE else 0]
        return f": pass it UpdateState({old}, {first.call.name}) for {old}"
    old = next((arg for arg in (*second.call.args, second.call.callee) if isinstance(arg, Name)), None)
    return f": pass it Depend({old}, {first.call.name}) for {old}" if old else ""


def dropped(context: Context, graph: Graph) -> Iterator[Finding]:
    """The writes and prints on which their function's result does not depend."""
    awaited = graph.up_to(graph.returned)
    lost: dict[int, dict[Buffer, Site]] = {}
    for index, access, op in context.accesses:
        if access.writes and index not in awaited:
            lost.setdefault(index, {}).setdefault(access.buffer, op)
    for index, buffers in lost.items():
        buffer = min(buffers, key=context.label)
        sites = _sites(context, _Touch(index, True, buffers[buffer]))
        label, function = context.label(buffer), context.function
        effect = "prints" if buffer == CONSOLE else f"writes {_shown(label)}"
        message = f"{_subject(sites)} {effect}, but the result of {function.name} does not depend on it"
        result = function.result if isinstance(function.result, Name) else "..."
        yield Finding("dropped", message, sites, label, f"return Depend({result}, {sites[0].call.name})")


def _sites(context: Context, touch: _Touch) -> tuple[Site, ...]:
    is_own = touch.op.function is context.function and touch.op.index == touch.position
    return (touch.op,) if is_own else (Site(context.function, touch.position), touch.op)


def _subject(sites: tuple[Site, ...]) -> str:
    return " through ".join(f"`{site.call.name}`" for site in sites)


def _shown(label: str) -> str:
    return label if label == CONSTANT else f"`{label}`"
