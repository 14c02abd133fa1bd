"""The work of `opvm diff --from-dump`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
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
from .matching import Matcher
from .nodes import Dumped, Node, nodes_of_graph, nodes_of_model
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
        steps, model = steps_in(root), list(nodes_of_model(program))
        has_one_graph = len({step.graph for step in steps}) == 1
        for before, step in zip([None, *steps], steps):
            # The graph has the kernels that MindSpore adds, and the model the values of constant tensors.
            sources = [list(nodes_of_graph(step.graph_file)), model] if step.graph_file.is_file() else [model]
            ended = before.parameters if has_one_graph and before and step.follows(before) else {}
            old = Sightings(ended, program.parameters if has_one_graph and step.folder.name == "0" else {})
            self._judge_step(step, sources, old, _has_each_write(step, sources[0]))
        self.close("dump a step before the first NaN")

    def _judge_step(self, step: Step, sources: list[list[Node]], old: Sightings, is_whole: bool) -> None:
        is_late = are_inputs_late(_writing_calls(step, sources), step.parameters)
        matchers = [Matcher(nodes, step.parameters) for nodes in sources]
        for launch in step.launches:
            self.kernels += 1
            call = None
            try:
                call = call_of(launch, matchers)
                self._judge(step, launch, call, old if is_whole else Sightings({}, {}), is_late)
            except FormatError as error:
                self.problems.append(str(error))
                self.unjudged["a file is damaged"][launch.op] += 1
            except Unjudged as reason:
                self.unjudged[str(reason)][launch.op] += 1
            if _may_write(launch.op) and not (call and call.parameters):
                inputs = (x for each in matchers for node in each.named_like(launch) for x in node.inputs)
                old.forget(x.parameter for x in inputs if isinstance(x, Dumped) and x.parameter)

    def _judge(self, step: Step, launch: Launch, call: DumpedCall, old: Sightings, is_late: bool) -> None:
        op, case = call.case.primitive(), attrs.evolve(call.case, id=launch.name)
        written = [i for i in op.access.writes if i < len(case.args) and case.args[i] is not None]
        after = {i: case.args[i] for i in written if is_late}
        known = {i: old.old_value(call.parameters.get(i, ""), x) for i, x in after.items()}
        for i, name in call.parameters.items():
            old.written(name, after.get(i)) if i in written else old.read(name, case.args[i])
        if op.communicates:
            raise Unjudged(ONE_RANK)
        case = _with_arguments(case, {i: x for i, x in known.items() if x is not None})
        if lost := [i for i, x in known.items() if x is None]:
            _require_no_effect(case, lost)
            after = {}
        oracle = Oracle(case)
        if written and not after and all(i in op.unspecified for i in range(len(call.outputs))):
            raise Unjudged("what it writes is not in the dump")
        outcome = self._outcome(oracle, call.outputs, after)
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


def _has_each_write(step: Step, nodes: list[Node]) -> bool:
    """A dump of some kernels only may lack a write, which would outdate a sighting."""
    dumped = Counter(op for op, _ in {(each.op, each.name) for each in step.launches})
    return not Counter(x.op for x in nodes if x.op in reference and _may_write(x.op)) - dumped


def _writing_calls(step: Step, sources: list[list[Node]]) -> Iterator[DumpedCall]:
    matchers = [Matcher(nodes, step.parameters) for nodes in sources]
    for launch in [each for each in step.launches if _may_write(each.op)][:32]:
        with suppress(Unjudged, FormatError):
            yield call_of(launch, matchers)


def _with_arguments(case: Case, given: dict[int, Any]) -> Case:
    return attrs.evolve(case, args=tuple(given.get(i, x) for i, x in enumerate(case.args)))


def _require_no_effect(case: Case, lost: list[int]) -> None:
    """The results can still be judged if they do not depend on the old values, as those of Assign do not."""
    other = _with_arguments(case, {i: np.asarray(case.args[i] == 0, case.args[i].dtype) for i in lost})
    with suppress(Refusal):
        if identical(*(Oracle(each).working.result for each in (case, other))):
            return
    raise Unjudged(_OVERWRITTEN)
