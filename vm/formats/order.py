"""Lists the backward pass of an exported training step before the updates that would spoil it.

MindSpore gives no `Load` to a Parameter that is indexed, or that is in a list of `GroupedMatmul`. Nothing in
the file then orders that read and a write, and the list may have either first. The source is known in one
case: all gradients were computed before any was applied. Any other such read may be meant to see the write,
as when a cache is filled and then sliced, so it stays where it is.

Calls only move. No edge is added, so `verify` still reports the race that the file has.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..function import Call, FunctionName, Local, Name
from ..layers import GRADIENT
from ..primitive import Primitive


def with_gradients_first(calls: Sequence[Call]) -> tuple[Call, ...]:
    """`calls`, where a read that a gradient needs precedes each update that the gradient does not depend on.

    An update is a write that depends on a gradient. Calls with effects keep their order.
    """
    index: dict[Name, int] = {}
    parents: list[list[int]] = []
    last_effect: list[int] = []  # the last one that each call is or depends on
    from_gradient: set[int] = set()
    for i, call in enumerate(calls):
        parents.append([index[name] for name in _names([call.callee, *call.args]) if name in index])
        index[Local(call.name)] = i
        last_effect.append(i if _has_effect(call) else max((last_effect[p] for p in parents[i]), default=-1))
        if call.scope.startswith(GRADIENT) or not from_gradient.isdisjoint(parents[i]):
            from_gradient.add(i)

    updates = _updates(calls, from_gradient)
    place: list[float] = list(range(len(calls)))
    limit = [len(calls)] * len(calls)  # the earliest `last_effect` among the gradients that need each call
    for i, call in reversed(list(enumerate(calls))):
        if call.scope.startswith(GRADIENT):
            limit[i] = last_effect[i]
        for name in _names(_read(call)):
            if (passed := bisect(updates[name], limit[i])) < len(updates[name]):
                place[i] = min(place[i], updates[name][passed] - 0.5)
        for parent in parents[i]:
            place[parent], limit[parent] = min(place[parent], place[i]), min(limit[parent], limit[i])
    return tuple(calls[i] for i in sorted(range(len(calls)), key=place.__getitem__))


def _updates(calls: Sequence[Call], from_gradient: set[int]) -> defaultdict[Name, list[int]]:
    """For each name, the positions of the calls that may update a tensor in it, in order."""
    updates: defaultdict[Name, list[int]] = defaultdict(list)
    results, every = {Local(call.name) for call in calls}, []
    for i, call in enumerate(calls):
        if len(sources := _passed_on(call)) == 1:
            updates[Local(call.name)] = updates[sources[0]]  # one tensor, so one list
        op = _plain_op(call)  # a function may write the parameters and inputs that it is given
        written = _names(op.access.written(call.args)) if op else set(_names(call.args)) - results
        for name in written if i in from_gradient else ():
            updates[name].append(i)
            every.append(i)
    # Merging lists could take quadratic time, so a tuple of several updated tensors counts every update.
    for call in calls:
        if found := [updates[name] for name in _passed_on(call) if updates[name]]:
            updates[Local(call.name)] = found[0] if len(found) == 1 else every
    return updates


def _names(args: Sequence[Any]) -> list[Name]:
    return [arg for arg in args if isinstance(arg, Name)]


def _plain_op(call: Call) -> Primitive | None:
    """None if no traits say what the call does, as when it calls or binds a function."""
    has_function = any(isinstance(arg, FunctionName) for arg in call.args)
    return call.callee if isinstance(call.callee, Primitive) and not has_function else None


def _has_effect(call: Call) -> bool:
    op = _plain_op(call)
    return op is None or bool(op.writes) or op.io or op.communicates


def _read(call: Call) -> list[Any]:
    op = _plain_op(call)
    return [arg for i, arg in enumerate(call.args) if op and op.access.reads(i)]


def _passed_on(call: Call) -> list[Name]:
    op = _plain_op(call)
    return _names(op.access.passed_on(call.args)) if op else []
