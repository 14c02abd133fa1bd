"""Matches the calls of several ranks on their types, as far as their order is known without a run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from ...registry.registry import Reference, Registry, vm_impl_registry
from ..errors import Refusal, Stopped, Undecided, locate
from ..function import Site
from ..program import Program
from ..ranks.communicating import Communicating
from ..ranks.faults import RankError
from ..ranks.groups import Groups
from ..ranks.world import World
from .abstract import type_of
from .findings import Finding
from .flow import Context, Flow, Passage
from .suspicions import warnings_of
from .verifier import findings_of

_CALLERS_SHOWN = 3


class Rehearsal:
    """Verifies each rank, and then lets the ranks make their exchanges with no data."""

    def __init__(
        self, programs: Sequence[Program], groups: Groups, registry: Registry | Reference = vm_impl_registry
    ) -> None:
        self.findings: list[list[Finding]] = [[] for _ in programs]
        """Those of each rank on its own."""
        self.warnings: list[list[Finding]] = [[] for _ in programs]
        self.undecided: dict[int, Site] = {}
        """For a rank that could not be followed to its end: the first call that only a run can tell."""
        self.fault: RankError | None = None
        try:
            World([partial(self._follow, *pair, registry) for pair in enumerate(programs)], groups).run()
        except RankError as error:
            if error.kind == "mismatch" or not self.undecided:
                self.fault = error.without(self.undecided)

    def _follow(self, rank: int, program: Program, registry: Registry | Reference) -> None:
        flow = Flow(program)  # on its rank, so that `infer` knows the groups
        self.findings[rank], self.warnings[rank] = findings_of(flow, registry), warnings_of(flow)
        for (site, op, args), callers in _in_order(flow):
            with suppress(Refusal, Undecided):
                if isinstance(op, Communicating):
                    try:
                        op.entered(type_of(tuple(args))).swapped(())
                        continue
                    except Stopped as error:
                        for where in (site, *callers):
                            locate(error, where)
                        raise
            self.undecided[rank] = site
            return


def _in_order(flow: Flow) -> Iterator[tuple[Passage, list[Site]]]:
    """The communicating calls of a run, each with its nearest callers.

    A call in a branch, and a call that leads into a branch or a loop, has None for its op.
    """
    root, leading = flow.contexts[0], _leading_to_exchanges(flow.contexts[0])
    stack, active = [(root, iter(root.passages), Site(root.function, 0))], {root}
    while stack:
        context, passages, _ = stack[-1]
        if not (passage := next(passages, None)):
            active.remove(stack.pop()[0])
            continue
        site, target, _ = passage
        is_call = isinstance(target, Context)
        if is_call and target not in leading:
            continue
        if site.index in context.branching or (is_call and target in active):
            yield Passage(site, None, ()), []
        elif is_call:
            stack.append((target, iter(target.passages), site))
            active.add(target)
        else:
            yield passage, [caller for *_, caller in stack[: -_CALLERS_SHOWN - 1 : -1][: len(stack) - 1]]


def _leading_to_exchanges(root: Context) -> set[Context]:
    callers: defaultdict[Context, list[Context]] = defaultdict(list)
    pending, found = [root], []
    while pending:
        context = pending.pop()
        for _, target, _ in context.passages:
            if not isinstance(target, Context):
                found.append(context)
                continue
            pending += [target] * (target not in callers)
            callers[target].append(context)
    leading = set()
    while found:
        if (context := found.pop()) not in leading:
            leading.add(context)
            found += callers[context]
    return leading
