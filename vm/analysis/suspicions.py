"""What is valid, but is more often the mark of an export that went wrong."""

from collections.abc import Iterator
from typing import Any

from ..function import Foreign, Local, Name, Site
from ..primitive import Primitive
from ..values.meta import MetaTensor
from ..values.trees import leaves
from .abstract import Buffer, Choice, Held, buffers_of
from .findings import Finding
from .flow import Context, Flow

_TEMPORARY = ("made", "constant")
_MEND = "the export may have lost an in-place write; use the op that returns a new tensor instead"

Touched = list[tuple[set[Buffer], set[Buffer]]]


def warnings_of(flow: Flow) -> list[Finding]:
    """Each is certain: where `flow` cannot tell, there is no warning."""
    unread: dict[tuple[str, int], list[Finding | None]] = {}
    found: list[Finding] = []
    for context in flow.contexts:
        touched: Touched = [(set(), set()) for _ in context.function.calls]
        for index, access, _ in context.accesses:
            touched[index][access.writes].add(access.buffer)
        if context is flow.contexts[0] and context.function.inputs:
            found += _constant_outputs(flow, context, touched)
        for index, warning in _last_writes(context, touched):
            unread.setdefault((context.function.name, index), []).append(warning)
    return found + [each[0] for _, each in sorted(unread.items()) if each[0] and all(each)]


def _is_opaque(op: Any) -> bool:
    """Whether its result may come from elsewhere than its arguments."""
    return not isinstance(op, Primitive) or isinstance(op, Foreign) or op.random or op.communicates


def _is_open_number(value: Any) -> bool:
    """A Python number that only a run can tell, such as an input. No buffer says where it is from."""
    return isinstance(value, Held) and not value.buffers


def _constant_outputs(flow: Flow, context: Context, touched: Touched) -> Iterator[Finding]:
    function, varying = context.function, set()
    has_opaque = any(map(_is_opaque, flow.program.primitives))

    def varies(buffer: Buffer) -> bool:
        return buffer in varying or buffer.origin not in _TEMPORARY

    for index, (call, (reads, writes)) in enumerate(zip(function.calls, touched)):
        op, args = call.callee, [isinstance(a, Local) and context.values.get(a.name) for a in call.args]
        if isinstance(op, Name):
            is_unknown = has_opaque or any(isinstance(leaf, Choice) for leaf in leaves(args))
        else:
            is_unknown = _is_opaque(op)
        read = [arg for i, arg in enumerate(args) if not isinstance(op, Primitive) or op.access.reads(i)]
        is_unknown = is_unknown or any(map(_is_open_number, leaves(read)))
        if is_unknown or index in context.branching or any(map(varies, reads | writes)):
            varying.update(writes, buffers_of(context.values[call.name]))

    index = flow.graphs[function.name].returned
    outputs = [leaf for leaf in leaves(context.returned) if leaf is not None]
    for number, output in enumerate(outputs):
        is_tensor = isinstance(output, Held) and isinstance(output.type, MetaTensor)
        if is_tensor and output.buffers and not any(map(varies, output.buffers)):
            message = f"output {number}, {output.type}, depends on no input, parameter or random draw"
            yield Finding("constant", message, tuple(Site(function, each) for each in index), mend=_MEND)


def _last_writes(context: Context, touched: Touched) -> Iterator[tuple[int, Finding | None]]:
    """Each call that writes only temporaries, with a warning if nothing reads any of them afterwards."""
    needed = set(buffers_of(context.returned))
    for index, call in reversed(list(enumerate(context.function.calls))):
        (reads, writes), results = touched[index], set(buffers_of(context.values[call.name]))
        if writes and all(buffer.origin in _TEMPORARY for buffer in writes):
            label = min(map(context.label, writes))
            shown = label if " " in label else f"`{label}`"
            message = f"`{call.name}` writes {shown}, and nothing reads that afterwards"
            warning = Finding("unread", message, (Site(context.function, index),), label, _MEND)
            yield index, warning if needed.isdisjoint(writes | results) else None
        if call.callee.name != "Load" or not needed.isdisjoint(results):
            needed |= reads | writes
