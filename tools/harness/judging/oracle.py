"""What the reference says about one call: its answer, and how far rounding may move that."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....registry import reference
from ....vm import context
from ....vm.calls.annotations import Input
from ....vm.calls.signature import bind, signature_of
from ....vm.errors import ReferenceBug, Refusal
from ....vm.primitive import Structural, precise
from ....vm.values import dtypes, streams
from ....vm.values.storage import transaction
from ....vm.values.trees import leaves, mapped
from ..cases.casefile import UNSPECIFIED, encoded, record_of
from ..cases.values import plain
from ..workers.worker import Answer
from .tolerance import PRECISIONS, widened

NUDGE = 2.0**-46
"""A relative change that float64 can hold, and that moves a smooth result by almost nothing."""


class Oracle:
    """Each answer is computed on first use, and only by the built-in implementations."""

    def __init__(self, case: Case, is_strict: bool = False) -> None:
        """A strict oracle does not allow for the reference's own rounding errors, so it can judge those."""
        self.case, self.is_strict = case, is_strict

    @cached_property
    def op(self) -> Any:
        return self.case.primitive()

    @cached_property
    def precise(self) -> Answer:
        """The answer in float64, rounded once. It raises the refusal if the call is invalid."""
        return _evaluate(self.case, precise)

    @cached_property
    def working(self) -> Answer:
        """The answer in the precision that a kernel works in."""
        return self.precise if self.is_strict else _evaluate(self.case, reference.get(self.case.op))

    def is_valid(self) -> bool:
        """Whether the reference answers the call. A call that the tester derives is useless otherwise."""
        try:
            return bool(self.working)
        except Exception:
            return False

    def record(self) -> dict[str, Any]:
        """The call and its answer, as a line of a case file."""
        try:
            output, after = encoded(self.precise.result), self.precise.after
        except Refusal as error:
            answer = {"raises": error.kind.__name__, "why": self.case.why or str(error)}
            return record_of(self.case, self.op.access.writes, answer)
        except ReferenceBug:
            return record_of(self.case, self.op.access.writes, {})
        if scratch := getattr(self.op, "unspecified", ()):
            several, blank = isinstance(output, list), UNSPECIFIED
            output = [blank if i in scratch else each for i, each in enumerate(output)] if several else blank
        written = {"after": {str(i): encoded(value) for i, value in after.items()}} if after else {}
        return record_of(self.case, self.op.access.writes, {"output": output} | written)

    def passes_infer(self) -> bool:
        """Whether the types, shapes and constants are valid, so that a framework would call its kernel."""
        try:
            self.op.result_type(*self.case.tensors(self.op))
        except Refusal:
            return False
        return True

    def admits(self, result: Any) -> bool | None:
        """Whether `result` has the op's defining property, or None if only one answer is right."""
        if isinstance(self.op, Structural) or not hasattr(self.op, "admits"):
            return None
        try:
            if (admitted := self._admits(result)) is not False:
                return admitted
        except Exception:  # such as an index in the result that is out of range
            pass
        # If the reference's own answer lacks the property, then `admits` has a bug.
        if self._admits(self.working.result) is False and self._admits(self.precise.result) is False:
            raise ReferenceBug(f"{self.case.op}: the reference has a bug: `admits` rejects its own answer")
        return False

    def _admits(self, result: Any) -> bool | None:
        bound = bind(self.op, self.op.operands(self.case.tensors(self.op)))
        args = mapped(lambda arg: plain(arg.value) if isinstance(arg, Input) else arg, bound.args)
        admitted = self.op.admits(result, *args)
        return None if admitted is None else bool(admitted)

    @cached_property
    def _explicit(self) -> Case:
        """The call with its defaults written out, since those are rounded like any other number."""
        args = signature_of(type(self.op)).filled(self.op.operands(self.case.args))
        return attrs.evolve(self.case, args=args, attributes=plain(self.op.attributes))

    def shifts(self, terms: int, count: int) -> Iterator[tuple[Answer, Answer]]:
        """Pairs of answers in float64: for inputs perturbed as by rounding, and by `NUDGE` the same way.

        Their difference is what rounding can do. A jump exactly at the inputs, as at a tie, is in both
        answers and cancels, so it adds no tolerance.
        """
        for seed in range(count):
            try:
                moved, nudged = (_evaluate(_moved(self._explicit, seed, n), precise) for n in (terms, None))
            except Refusal:
                continue
            yield moved, nudged


def _evaluate(case: Case, getter: Any) -> Answer:
    op = case.primitive()
    args = case.tensors(op)
    with context.holding_prints(), transaction([streams.SHARED], keep=False):
        result = getter(op)(*args)
    aliases = any(result is arg for arg in leaves(args))
    return Answer(plain(result), {i: plain(args[i]) for i in op.access.writes if i < len(args)}, aliases)


def _moved(case: Case, seed: int, terms: int | None) -> Case:
    """The call in float64, each float changed at random: as by rounding, or by a nudge if not `terms`."""
    rng = np.random.default_rng(seed)

    def move(value: Any) -> Any:
        if isinstance(value, np.ndarray) and (dtype := dtypes.dtype(value.dtype)) in PRECISIONS:
            step = PRECISIONS[dtype].step(terms) if terms else NUDGE
            parts = np.ascontiguousarray(wide := widened(value)).view(np.float64)
            return (
                (parts * (1 + step * rng.uniform(-1, 1, parts.shape))).view(wide.dtype).reshape(value.shape)
            )
        if type(value) is float and float(np.float32(value)) != value:  # MindSpore keeps these in float32
            return value * (1 + (2.0**-23 if terms else NUDGE) * rng.uniform(-1, 1))
        return value

    return attrs.evolve(case, args=mapped(move, case.args), attributes=mapped(move, case.attributes))
