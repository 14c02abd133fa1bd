"""Tells each read of Ascend's overflow register which values it is about."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from ..function import Call, Local
from ..primitive import Primitive

_READS = ("NPUGetFloatStatus", "NPUGetFloatStatusV2")


def with_watched_values(calls: Sequence[Call]) -> tuple[Call, ...]:
    """`calls`, where each such read also gets the values that `Depend` has tied its status to."""
    if not any(call.callee.name in _READS for call in calls):
        return tuple(calls)
    earlier: dict[Local, Call] = {}
    result = []
    for call in calls:
        if _is(call, *_READS) and len(call.args) == 1:
            call = attrs.evolve(call, args=(*call.args, *_awaited(call.args[0], dict(earlier))))
        earlier[Local(call.name)] = call
        result.append(call)
    return tuple(result)


def _is(call: Call, *names: str) -> bool:
    return isinstance(call.callee, Primitive) and call.callee.name in names


def _awaited(status: Any, calls: dict[Local, Call]) -> Iterator[Any]:
    while isinstance(status, Local) and (call := calls.pop(status, None)):
        if not _is(call, "Depend") or len(call.args) != 2:
            return
        status, effect = call.args
        source = calls.get(effect) if isinstance(effect, Local) else None
        if not (source and _is(source, "UpdateState")):
            yield effect
