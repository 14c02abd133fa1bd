"""The work of `opvm diff --from-dump`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from .... import vm
from ....ops.base.case import Case
from ....registry import reference
from ....vm.errors import FormatError, Refusal, counted
from ....vm.values import dtypes
from ....vm.values.trees import leaves, mapped
from ..cases.replies import Answer
from ..cases.values import identical
from ..judging.judge import judged_by
from ..judging.oracle import Oracle
from ..judging.recorded import record
from ..judging.rules import Rule
from ..judging.verdicts import ONE_RANK, Finding, Outcome
from ..reporting.display import abridged, listed
from ..reporting.ledger import Ledger, Place
from .calls import DumpedCall, as_dtype, call_of
from .nodes import Node, candidates, nodes_of_graph, nodes_of_model
from .tensors import Launch, Step, Unjudged, steps_in
from .writes import Sightings, are_inputs_late

_OVERWRITTEN = "it writes an input, whose old value is in neither the dump nor the model"


class DumpDiff(Ledger):
    def __init__(self, rule: Rule, saves: bool) -> None:
        super().__init__("the dump", "kbk")
        self._rule, self._saves = rule, saves
        self.kernels = 0
        self.unjudged = defaultdict[str, Counter[str]](Counter)
        """By the reason, and then by op."""

    def run(self, program: vm.Program, root: Path) -> None:
        steps, of_model = steps_in(root), list(nodes_of_model(program))
        has_one_graph = len({step.folder.resolve().parent.name for step in steps}) == 1
        for before, step in zip([None, *steps], steps):
            has_graph = step.graph_file.is_file()
            nodes = nodes_of_graph(step.graph_file) if has_graph else of_model
            is_next = has_one_graph and before and step.follows(before)
            is_first = has_one_graph and step.folder.name == "0"
            old = Sightings(
                before.parameters if before and is_next else {}, program.parameters if is_first else {}
            )
            self._judge_step(step, nodes, old if _has_each_write(step, nodes) else None)
        self.close("dump a step before the first NaN")

    def _judge_step(self, step: Step, nodes: Sequence[Node], old: Sightings | None) -> None:
        launches = list(zip(step.launches, candidates(step.launches, nodes)))
        is_late = are_inputs_late(_writing_calls(launches))
        for launch, own in launches:
            self.kernels += 1
            try:
                call = call_of(launch, own)
                self._judge(step, launch, call, old, is_late)
            except (Unjudged, FormatError) as reason:
                self.problems += [str(reason)] * isinstance(reason, FormatError)
                self.unjudged["a file is damaged" if isinstance(reason, FormatError) else str(reason)][
                    launch.op
                ] += 1
                for name in {
                    x.parameter for node in own for x in node.inputs if getattr(x, "parameter", None)
                }:
                    if old and _may_write(launch.op):
                        old.written(name, None)

    def _judge(
        self, step: Step, launch: Launch, call: DumpedCall, old: Sightings | None, is_late: bool
    ) -> None:
        op, case = call.case.primitive(), attrs.evolve(call.case, id=launch.name)
        if op.communicates:
            raise Unjudged(ONE_RANK)
        after = {i: case.args[i] for i in op.access.writes if is_late and i < len(case.args)}
        known = {
            i: old and old.old_value(call.parameters.get(i, ""), x) for i, x in after.items() if x is not None
        }
        for i, name in call.parameters.items() if old else ():
            assert old
            is_written = i in op.access.writes
            old.written(name, after.get(i)) if is_written else old.read(name, case.args[i])
        case = _with_arguments(case, {i: x for i, x in known.items() if x is not None})
        if lost := [i for i, x in known.items() if x is None]:
            _require_no_effect(case, lost)
            after = {}
        outcome = self._outcome(Oracle(case), call.outputs, after)
        where = Place(
            f"in the kernel {launch.name}",
            "",
            f"step {step.folder.name}: {next(iter(launch.outputs.values())).path}",
            {"kernel": launch.name, "step": step.folder.name},
        )
        self.enter(
            where,
            case,
            outcome,
            lambda: Finding(case, abridged(outcome), {}, [record(case)]) if self._saves else None,
        )

    def _outcome(self, oracle: Oracle, outputs: list[Any], after: dict[int, Any]) -> Outcome:
        """A file may have the shape from before a Reshape, so only its size is judged."""
        try:
            want = oracle.first
        except Refusal as error:
            raise Unjudged(f"opvm refuses the call ({error})") from None
        if len(outputs) != len(leaves(want.result)):
            raise Unjudged(
                f"it has {counted(len(outputs), 'output')}, and opvm's op has {len(leaves(want.result))}"
            )
        files = iter(outputs)

        def shaped(right: Any) -> Any:
            x = next(files)
            if not isinstance(right, np.ndarray):
                return x.item() if x.size == 1 and right is not None else right
            x = as_dtype(x, dtypes.dtype(right.dtype))
            return x.reshape(right.shape) if x.size == right.size else x

        return judged_by(oracle, Answer(mapped(shaped, want.result), want.after | after), self._rule)

    def as_json(self) -> dict[str, Any]:
        unjudged = {reason: dict(ops) for reason, ops in self.unjudged.items()}
        return super().as_json() | {"kernels": self.kernels, "unjudged": unjudged}

    def closing_lines(self) -> Iterator[str]:
        for reason, ops in self.unjudged.items():
            yield from listed(f"Not judged, since {reason}", [f"{op} ({n})" for op, n in sorted(ops.items())])
        faulty = sum(fault.calls for fault in self.faults.values())
        yield f"{self.checked.total():,} of {counted(self.kernels, 'kernel')} judged, {faulty:,} faulty."


def _may_write(op: str) -> bool:
    return op not in reference or bool(reference.primitive(op).writes)


def _has_each_write(step: Step, nodes: Sequence[Node]) -> bool:
    """A dump of some kernels only may lack a write, which would outdate a sighting."""
    dumped = Counter(op for op, _ in {(each.op, each.name) for each in step.launches})
    return not Counter(each.op for each in nodes if each.op in reference and _may_write(each.op)) - dumped


def _writing_calls(launches: Sequence[tuple[Launch, list[Node]]]) -> Iterator[DumpedCall]:
    for launch, nodes in [each for each in launches if _may_write(each[0].op)][:32]:
        with suppress(Unjudged, FormatError):
            yield call_of(launch, nodes)


def _with_arguments(case: Case, given: dict[int, Any]) -> Case:
    return attrs.evolve(case, args=tuple(given.get(i, x) for i, x in enumerate(case.args)))


def _require_no_effect(case: Case, lost: list[int]) -> None:
    """The results can still be judged if they do not depend on the old values, as those of Assign do not."""
    other = _with_arguments(case, {i: np.asarray(case.args[i] == 0, case.args[i].dtype) for i in lost})
    with suppress(Refusal):
        if identical(*(Oracle(each).working.result for each in (case, other))):
            return
    raise Unjudged(_OVERWRITTEN)
