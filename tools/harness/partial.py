"""Runs as much of a program as the reference can: each call that depends on no unknown op and no bug."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs

from ... import vm
from ...registry import Registry
from ...vm.errors import NeedsRanks, ReferenceBug, Refusal, Stopped
from ...vm.function import Deferred, Foreign, ParameterName, Site
from ...vm.primitive import Structural
from ...vm.ranks.groups import Groups
from ...vm.ranks.world import World
from ...vm.values.meta import UNKNOWN
from ...vm.values.monads import Monad
from ...vm.values.trees import leaves, mapped
from .judging.verdicts import our_bug

Visit = Callable[[Site, vm.Primitive, Sequence[Any], Callable[[], Any]], Any]
"""`visit(site, op, args, run)` gives `run()`. It sees the calls whose arguments are all known."""


class _Lost(type(UNKNOWN)):
    """A value that could not be computed. As a function, it is a branch that could not be chosen."""

    def __init__(self, on_call: Callable[[], None]) -> None:
        self._on_call = on_call

    def __call__(self, *_: Any) -> "_Lost":
        self._on_call()
        return self


class _Lenient(Deferred):
    def bound(self, args: Any) -> tuple[vm.Primitive, Any]:
        return (Foreign(self.name, {}), args) if _has_lost(args[: len(self.late)]) else super().bound(args)


class PartialRun:
    def __init__(self, program: vm.Program, visit: Visit) -> None:
        self._program, self._visit = _lenient(program), visit
        self._lost = _Lost(self._skip_branch)
        self._stale: dict[int, Any] = {}
        """The tensors that a skipped call would have written, by their ids."""
        self.unknown = sorted({op.name for op in program.primitives if isinstance(op, Foreign)})
        self.bugs: dict[str, str] = {}
        """The first bug of each op, and the first call that needs ranks which are not there."""
        self.skipped = 0
        """The calls of known ops that were not made, without those in branches that could not be chosen."""

    def run(self, inputs: Sequence[Any]) -> None:
        stand_ins = Registry()
        for name in self.unknown:
            stand_ins.register(name)(lambda _: self._lost)
        with vm.intercept(self._hook):
            self._program.run(*inputs, registry=stand_ins)

    def _hook(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Callable[..., Any]) -> Any:
        known = mapped(self._current, tuple(args)) if self._stale else args
        if isinstance(op, Structural) and (op.calls_back or _has_lost(known)):
            return self._structural(op, known)
        if isinstance(op, Foreign) or _has_lost(known):
            self.skipped += op.name not in self.unknown
            return self._skip(op, args)
        try:
            return self._visit(site, op, args, lambda: run(*args)) if site else run(*args)
        except NeedsRanks:
            advice = "give the programs of all ranks"
            self.bugs.setdefault(
                "",
                f"{op.name} needs the other ranks, so what depends on it is not checked; {advice}\n  {site}",
            )
            return self._skip(op, args)
        except Exception as error:
            is_the_programs = isinstance(op, Structural) or op.io  # such as Raise and Assert
            if isinstance(error, Refusal | MemoryError | Stopped) or (
                is_the_programs and not isinstance(error, ReferenceBug)
            ):
                raise
            self.bugs.setdefault(op.name, f"{our_bug(op.name, error).message}\n  {site}")
            return self._skip(op, args)

    def _structural(self, op: Structural, args: Sequence[Any]) -> Any:
        """A tuple, a closure or a monad passes on what is known. A loop's calls are seen like any others."""
        try:
            with vm.intercept(self._hook):
                return op.builtin()(*args)
        except Exception as error:
            if isinstance(error, Stopped) or not (_has_lost(args) or self.unknown or self.bugs):
                raise
            return self._lost() if op.calls_back else self._lost

    def _current(self, value: Any) -> Any:
        return self._lost if isinstance(value, vm.Tensor) and id(value._root()) in self._stale else value

    def _skip(self, op: vm.Primitive, args: Sequence[Any]) -> _Lost:
        self._mark(_written(op, args, any(isinstance(arg, Monad) for arg in args)))
        return self._lost

    def _skip_branch(self) -> None:
        """It may have written whatever parameter some call writes."""
        for call in (site.call for site in self._program.sites()):
            names = _written(call.callee, call.args, has_effects=True)
            self._mark([self._program.parameters[x.name] for x in names if isinstance(x, ParameterName)])

    def _mark(self, values: Sequence[Any]) -> None:
        roots = (leaf._root() for leaf in leaves(values) if isinstance(leaf, vm.Tensor))
        self._stale |= {id(root): root for root in roots}


def run_together(runs: Sequence[PartialRun], inputs: Sequence[Sequence[Any]], groups: Groups) -> None:
    """Each is one rank."""
    try:
        World([partial(run.run, given) for run, given in zip(runs, inputs)], groups).run()
    except vm.RankError:
        if not any(run.unknown or run.bugs for run in runs):  # else a skipped call is the cause
            raise


def _has_lost(args: Sequence[Any]) -> bool:
    return any(isinstance(leaf, _Lost) for leaf in leaves(args))


def _written(op: Any, args: Sequence[Any], has_effects: bool) -> list[Any]:
    if isinstance(op, Foreign):
        return [arg for arg in args if isinstance(arg, vm.Parameter | ParameterName)] * has_effects
    return op.access.written(args) if isinstance(op, vm.Primitive) else []


def _lenient(program: vm.Program) -> vm.Program:
    """The same program, in which an attribute that was lost skips its call."""

    def changed(call: Any) -> Any:
        op = call.callee
        return (
            attrs.evolve(call, callee=_Lenient(op.op, op.attributes, op.late))
            if isinstance(op, Deferred)
            else call
        )

    functions = program.functions.items()
    return attrs.evolve(
        program,
        functions={name: attrs.evolve(f, calls=tuple(map(changed, f.calls))) for name, f in functions},
    )
