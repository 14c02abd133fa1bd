"""The judge of `opvm test`, for one call in a user's own test."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ...ops.base.case import Case
from ...vm.errors import ReferenceBug, require
from ...vm.primitive import Primitive
from ...vm.values.tensor import Tensor
from ...vm.values.trees import leaves, mapped
from ..harness.cases.replies import Answer
from ..harness.cases.values import identical, main_dtype, plain
from ..harness.judging.judge import judged_by
from ..harness.judging.oracle import Oracle
from ..harness.judging.rules import Rule


@attrs.frozen
class Verdict:
    """It is true only for a pass, so `assert judge(...)` is a test."""

    verdict: str
    """pass, wrong, imprecise, or untested if the call has no numbers to compare."""
    kind: str
    message: str
    max_ulps: float | None
    mean_ulps: float | None
    rms: float | None

    def __bool__(self) -> bool:
        return self.verdict == "pass"


def judge(
    op: Primitive,
    args: Sequence[Any],
    result: Any,
    *,
    after: Sequence[Any] | None = None,
    standard: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Verdict:
    """Whether `result` is right for `op(*args)`. A tensor may be a numpy array. An invalid call is refused.

    `args` has the values before the call, and `after` the same arguments after it. An op that writes needs
    `after`, and any other input must be unchanged in it.
    """
    require(
        isinstance(op, Primitive), f"judge takes a primitive such as ops.Add(), but got {op!r}", TypeError
    )
    require(isinstance(args, tuple | list), "judge takes the arguments as a tuple or a list", TypeError)
    given, result = _arrays(tuple(args)), _arrays(result)
    oracle = Oracle(Case(given, plain(op.attributes), op=op.name, dtype=main_dtype(given)))
    returned = dict(zip(leaves(op.access.returns), leaves(result)))
    require(after is None or len(after) == len(args), "`after` must have each of the arguments", TypeError)
    later = dict(enumerate(_arrays(tuple(after or ()))))
    written = returned | later
    missing = oracle.first.after.keys() - written.keys()
    require(not missing, f"{op.name} writes argument {min(missing, default=0)}, so give `after`", TypeError)
    changed = {i: x for i, x in later.items() if not identical(x, given[i])}
    answer = Answer(result, changed | {i: written[i] for i in oracle.first.after})
    outcome = judged_by(oracle, answer, Rule(standard, rtol, atol))
    if outcome.kind == "error":
        raise ReferenceBug(outcome.message)
    if outcome.kind == "pass" and outcome.vacuous:
        return Verdict("untested", "untested", f"the call has {outcome.vacuous}", None, None, None)
    errors = outcome.figures.errors() or {}
    return Verdict(
        outcome.verdict, outcome.kind, outcome.message, *map(errors.get, ("max_ulps", "mean_ulps", "rms"))
    )


def _arrays(tree: Any) -> Any:
    return plain(mapped(lambda x: Tensor(x) if isinstance(x, np.ndarray | np.generic) else x, tree))
