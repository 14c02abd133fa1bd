"""Eager mode gives an old-style op a copy of a view, and would lose what the op writes to it."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ...registry import reference
from ...vm.calls.access import Access
from ...vm.calls.signature import signature_of


def write_back(ms: Any, is_view: Callable[[Any], bool]) -> None:
    """From now on such an op gets a copy of ours, which then goes to the view."""
    executor = type(ms.ops.primitive._pynative_executor)
    run = executor.run_op_async

    def run_and_write_back(self: Any, primitive: Any, name: str, args: Any) -> Any:
        views = {i: x for i, x in enumerate(args) if i in _written(name) and is_view(x)}
        if not views:
            return run(self, primitive, name, args)
        args = tuple(x.clone() if i in views else x for i, x in enumerate(args))
        result = run(self, primitive, name, args)
        for i, view in views.items():
            view.copy_(args[i])
        return result

    executor.run_op_async = run_and_write_back


@cache
def _written(name: str) -> tuple[int, ...]:
    """The arguments that the op may write. Where its attributes decide, all but the first."""
    if name not in reference:
        return ()
    op = reference.primitive(name)
    return Access.of(op, signature_of(op).names[1:] if isinstance(op.writes, property) else op.writes).writes
