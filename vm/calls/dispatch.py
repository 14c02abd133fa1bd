"""Which function runs an op, and the one hook that sees each call."""

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...registry.registry import Reference, Registry
from ..context import Hook, Run, hooks, setting
from ..values.tensor import snapshot
from ..values.trees import mapped
from . import plans

if TYPE_CHECKING:
    from ..function import Site
    from ..primitive import Primitive


def call(site: "Site | None", op: "Primitive", args: Sequence[Any], run: Run) -> Any:
    """`run(*args)` through the hooks, innermost first. A hook does not see the calls that it causes."""
    if not (active := hooks.get()):
        return run(*args)
    is_loop = getattr(op, "calls_back", False)
    return _through(active, site, op, args, _in_sight(active, site, run) if is_loop else run)


def _in_sight(active: tuple[Hook, ...], site: "Site | None", loop: Run) -> Run:
    """The hooks see the calls within a loop op too. Those that it makes itself have its site."""

    def placed(hook: Hook) -> Hook:
        return lambda inner, *rest: hook(inner or site, *rest)

    def run(*args: Any) -> Any:
        with setting(hooks, tuple(map(placed, active)) if site else active):
            return loop(*args)

    return run


def _through(active: tuple[Hook, ...], site: Any, op: "Primitive", args: Sequence[Any], run: Run) -> Any:
    outer = active[:-1]
    with setting(hooks, outer):
        if not active:
            return run(*args)
        return active[-1](site, op, args, lambda *args: _through(outer, site, op, args, run))


def implementation(op: "Primitive", registry: Registry | Reference) -> Run:
    """The function that runs `op`: the one in `registry`, or else the built-in."""
    getter = registry.registered(op.name)
    if getter is None:
        return op.builtin()
    function = getter(op)
    if not callable(function):
        raise TypeError(f"{op.name}: its getter must return a function, but returned {function!r}")

    def run(*args: Any) -> Any:
        result = function(*(args if _takes(function, args, op) else op.operands(args)))
        if op.views or op.views_eagerly:
            result = mapped(snapshot, result)  # a kernel may return a tensor that it keeps
        return plans.as_views(op, args, result) if op.views else result

    return run


def _takes(function: Run, args: Sequence[Any], op: "Primitive") -> bool:
    """Whether a user's function has a parameter for the monad. One with only `*args` gets the data alone."""
    if len(op.operands(args)) == len(args):
        return True
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a function written in C
        return False
    return sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters) >= len(args)
