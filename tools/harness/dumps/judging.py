"""The work of `opvm diff --from-dump`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import repeat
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
from .calls import NO_INPUT, DumpedCall, Reading, as_dtype, readings
from .labels import MISLABELLED
from .matching import Matcher
from .nodes import Node, may_write, nodes_of_graph, nodes_of_model
from .producers import with_produced_inputs
from .tensors import File, Launch, Step, Unjudged, steps_in
from .writes import Sightings, are_inputs_late, next_sightings, value_in

_OVERWRITTEN = "it writes an input, whose old value is in neither the dump nor the model"
_IN_DOUBT = "its float16 files may hold float32 data, and there is no graphs/*.ir to tell"
_UNSEEN = "what it writes is not in the dump"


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
            graph = list(nodes_of_graph(step.graph_file)) if step.graph_file.is_file() else []
            ended = before.parameters if has_one_graph and before and step.follows(before) else {}
            old = Sightings(ended, program.parameters if has_one_graph and step.folder.name == "0" else {})
            sources = [graph, model] if graph else [model]
            self._judge_step(with_produced_inputs(step, graph), sources, old, has_one_graph)
        if NO_INPUT in self.unjudged:
            has_inputs = any(launch.inputs for step in steps for launch in step.launches)
            cause = ", as MindSpore leaves out those that enter a loop or a branch" * (not has_one_graph)
            cause = cause if has_inputs else '; set "input_output" to 0'
            self.unjudged[NO_INPUT + cause] = self.unjudged.pop(NO_INPUT)
        self.close("dump a step before the first NaN")

    def _judge_step(self, step: Step, sources: list[list[Node]], old: Sightings, is_alone: bool) -> None:
        """`is_alone` tells that no other graph runs in between."""

        def read(launches: Iterable[Launch]) -> Iterator[Reading]:
            values_of = partial(old.likely_values, step.parameters)
            return readings(launches, [Matcher(nodes, values_of) for nodes in sources])

        writers = [each for each in step.launches if may_write(each.op)]
        is_late = are_inputs_late(read(writers[:32]), step.parameters)
        is_whole = _has_each_write(step, sources[0])
        looks_ahead = not is_late and is_whole and is_alone
        sightings = next_sightings(read(step.launches), step.parameters) if looks_ahead else repeat({})
        # Without the graph's text, one mislabelled kernel leaves all later float16 files in doubt.
        has_labels, doubts_halves = step.graph_file.with_suffix(".ir").is_file(), False
        for (launch, call, unseen), later in zip(read(step.launches), sightings):
            self.kernels += 1
            try:
                if not isinstance(call, DumpedCall):
                    raise call
                known = old if is_whole else Sightings({}, {})
                case, after = _around_writes(call, known) if is_late else (call.case, _sighted(call, later))
                if doubts_halves and any(x.dtype == np.float16 for x in (*case.arrays(), *call.outputs)):
                    raise Unjudged(_IN_DOUBT)
                self._judge(step, launch, call, case, after)
            except FormatError as error:
                self.problems.append(str(error))
                self.unjudged["a file is damaged"][launch.op] += 1
            except Unjudged as reason:
                self.unjudged[str(reason)][launch.op] += 1
                doubts_halves |= str(reason) == MISLABELLED and not has_labels
            old.forget(unseen)

    def _judge(self, step: Step, launch: Launch, call: DumpedCall, case: Case, after: dict[int, Any]) -> None:
        """`after` has the written arguments that were seen, and None for one whose old value is lost.

        A kernel with an unchecked write can fail, but it cannot pass.
        """
        op, case = case.primitive(), attrs.evolve(case, id=launch.name)
        if op.communicates:
            raise Unjudged(ONE_RANK)
        seen = {i: x for i, x in after.items() if x is not None}
        outcome = self._outcome(Oracle(case), call.outputs, seen)
        returned = [i for n, i in enumerate(leaves(op.access.returns)) if n not in op.unspecified]
        if outcome.kind == "pass" and (unchecked := set(call.written) - seen.keys() - set(returned)):
            raise Unjudged(_OVERWRITTEN if unchecked <= after.keys() else _UNSEEN)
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
            if (x.dtype, right.dtype) == (np.float16, np.float32):
                raise Unjudged(MISLABELLED)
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


def _has_each_write(step: Step, nodes: list[Node]) -> bool:
    """A dump of some kernels only may lack a write, which would outdate a sighting."""
    dumped = Counter(op for op, _ in {(each.op, each.name) for each in step.launches})
    return not Counter(x.op for x in nodes if x.op in reference and may_write(x.op)) - dumped


def _sighted(call: DumpedCall, files: dict[int, File]) -> dict[int, Any]:
    """The written arguments after a call whose inputs were dumped before it."""
    values = {i: value_in(file, call.case.args[i]) for i, file in files.items()}
    return {i: x for i, x in values.items() if x is not None}


def _around_writes(call: DumpedCall, old: Sightings) -> tuple[Case, dict[int, Any]]:
    """The call and its written arguments, if its inputs were dumped after it."""
    after = {i: call.case.args[i] for i in call.written}
    try:
        known = {i: old.old_value(call.parameters.get(i, ""), x) for i, x in after.items()}
    finally:
        for i, name in call.parameters.items():
            old.written(name, after[i]) if i in after else old.read(name, call.case.args[i])
    case = _with_arguments(call.case, {i: x for i, x in known.items() if x is not None})
    lost = [i for i, x in known.items() if x is None]
    return case, after | dict.fromkeys(_affected(case, lost) if lost else ())


def _with_arguments(case: Case, given: dict[int, Any]) -> Case:
    return attrs.evolve(case, args=tuple(given.get(i, x) for i, x in enumerate(case.args)))


def _affected(case: Case, lost: list[int]) -> list[int]:
    """The writes that depend on the lost old values. The results must not, as those of Assign do not."""
    other = _with_arguments(case, {i: np.asarray(case.args[i] == 0, case.args[i].dtype) for i in lost})
    with suppress(Refusal):
        ours, theirs = (Oracle(each).working for each in (case, other))
        if identical(ours.result, theirs.result):
            return [i for i in ours.after if not identical(ours.after[i], theirs.after[i])]
    raise Unjudged(_OVERWRITTEN)
