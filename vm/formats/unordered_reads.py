"""Mends the one place where the listed order of an export is known to be wrong.

After `i += 1` an export calls the cell by the name of that write's result. Indexing such as `x[i, 0]` reads
`i` with no `Load`, so nothing orders it, and it may be listed after a write that followed it in the source.
That it uses the old name shows that it means the old value.
"""

from collections.abc import Sequence
from typing import Any

import attrs

from ...registry import reference
from ..names import Names
from ..primitive import Primitive, Structural
from ..program import Call, Local
from ..values.monads import U


def with_snapshots(calls: Sequence[Call], names: Names) -> tuple[Call, ...]:
    """`calls`, where each such read is of a `Load` that stands before the write."""
    rebinding = _rebinding_writes(calls)
    if not rebinding:
        return tuple(calls)
    writers: dict[str, Call] = {}  # by the cell's old name
    follows: dict[str, set[str]] = {}  # the rebinding writes that each call depends on
    snapshots: dict[str, Call] = {}  # by the write
    mended = []
    for call in calls:
        earlier = set().union(*(follows.get(name, ()) for name in _locals(call.callee, *call.args)))
        follows[call.name] = earlier | ({call.name} & rebinding)
        stale = {}
        for name in _locals(*call.args) if _only_reads(call) else ():
            if name in writers and (write := writers[name].name) not in earlier:
                if write not in snapshots:
                    snapshots[write] = Call(
                        names.fresh(name), reference.primitive("Load")(), (Local(name), U)
                    )
                stale[name] = Local(snapshots[write].name)
        args = tuple(stale.get(arg.name, arg) if isinstance(arg, Local) else arg for arg in call.args)
        mended.append(attrs.evolve(call, args=args))
        if call.name in rebinding:
            writers.setdefault(call.args[0].name, call)
    return tuple(each for call in mended for each in (snapshots.get(call.name), call) if each)


def _locals(*values: Any) -> list[str]:
    return [value.name for value in values if isinstance(value, Local)]


def _only_reads(call: Call) -> bool:
    op = call.callee
    return isinstance(op, Primitive) and not (isinstance(op, Structural) or op.writes or op.views or op.io)


def _rebinding_writes(calls: Sequence[Call]) -> set[str]:
    """The in-place calls whose result goes on as the variable.

    That is not so for `x.add_(1)`, whose result only orders, nor for `self.w += 1`, which assigns it back.
    """
    in_place, used, assigned_back = {}, set(), set()
    for call in calls:
        op = call.callee.name if isinstance(call.callee, Primitive) else ""
        if op.startswith("Inplace") and _locals(*call.args[:1]):
            in_place[call.name] = call.args[0].name
        if op == "Assign":
            assigned_back.update(
                n for n in _locals(*call.args[1:2]) if in_place.get(n) in _locals(call.args[0])
            )
        if op != "UpdateState":
            used.update(_locals(*call.args[: 1 if op == "Depend" else None]))
    return (in_place.keys() & used) - assigned_back
