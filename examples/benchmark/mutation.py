"""The tester's mutation score: plant the faults of faults.py in each op, and print the share that it catches.

A mutant is one fault in one dtype of one op. It is caught if a default trial fails in that dtype. Each op
gets two dtypes, a half float and another, and its mutants share the cases, the oracles and the right answers.
"""

import argparse
import multiprocessing
import sys
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import attrs
import numpy as np
from faults import VARIANTS, Variant
from opvm.ops.base.case import Case
from opvm.registry import reference
from opvm.tools.harness.cases.recipes import made
from opvm.tools.harness.cases.replies import Answer, Reply
from opvm.tools.harness.cases.values import identical
from opvm.tools.harness.judging.oracle import Oracle
from opvm.tools.harness.judging.rules import Rule
from opvm.tools.harness.judging.sequences import judge_calls
from opvm.tools.harness.judging.verdicts import Outcome, fails
from opvm.tools.harness.planning.generate import dtypes_of, harmless_twin
from opvm.tools.harness.planning.trial import Trial
from opvm.tools.harness.workers.worker import answers
from opvm.vm import context
from opvm.vm.errors import Refusal
from opvm.vm.values import dtypes
from opvm.vm.values.dtypes import DType
from subjects import HALVES, INTEGERS, Call, Excluded, Fault, Impossible, Plan, Subject


@attrs.define
class Mutant:
    op: str
    kind: str
    description: str
    excluded: Impossible | None = None
    fired: int = 0
    """In how many cases it changed an answer."""
    is_caught: bool = False


class Reference:
    def run(self, op: Any, args: Sequence[Any]) -> Any:
        return reference.get(op.name)(op)(*args)


class AllCaught(Exception):
    pass


class Hunt(Trial):
    """The part of a default trial that is in one dtype, for several mutants at once."""

    def __init__(self, mutants: list[tuple[Mutant, Fault]]) -> None:
        super().__init__(self._try_mutants, ())
        self._alive = mutants

    def run_transformed(self, bases: Any, among: Sequence[DType], *rest: Any) -> None:
        # A sequence may begin in any other dtype of the op.
        super().run_transformed(bases, dtypes_of(bases.args[0].__name__, None), *rest)

    def _try_mutants(self, case: Case) -> Outcome:
        if not self._alive:
            raise AllCaught
        try:
            data = made(case)
        except Refusal:
            return Outcome("dropped")
        backend: Any = Reference()
        cases = data.calls
        all_right = cache(lambda: answers(backend, data))
        # Only in a sequence is a function called again.
        calls = [
            Call(each, lambda _, i=i: all_right()[i], (case.id, each.primitive()) if data.before else None)
            for i, each in enumerate(cases)
        ]
        oracles = list(map(Oracle, cases))
        for mutant, fault in self._alive:
            wrong = [_wrong_reply(mutant, fault, call, case.dtype) for call in calls]
            if any(wrong):
                right = all_right()
                replies = [bad or good for bad, good in zip(wrong, right)]
                mutant.fired += 1
                # A false alarm on the reference itself is no catch.
                mutant.is_caught = _fails(oracles, replies) and not _fails(oracles, right)
                if mutant.is_caught and (twin := harmless_twin(data)):
                    [right_twin] = answers(backend, twin)
                    reply = _wrong_reply(mutant, fault, Call(twin), case.dtype) or right_twin
                    mutant.is_caught = judge_calls([Oracle(twin)], [reply], Rule()).kind == "pass"
        self._alive = [pair for pair in self._alive if not pair[0].is_caught]
        return Outcome("pass")


def _wrong_reply(mutant: Mutant, fault: Fault, call: Call, dtype: str) -> Reply | None:
    """A call in another dtype is answered rightly, but the fault may remember it."""
    skips_checks = mutant.kind == "option ignored"  # an option may be what makes a call invalid
    wrong = fault(call) if skips_checks or not call.case.why else None
    if wrong is None or call.case.dtype != dtype or _is_same(wrong, call.right):
        return None
    return wrong if skips_checks or isinstance(call.right, Answer) else None


def _is_same(a: Reply, b: Reply) -> bool:
    if not (isinstance(a, Answer) and isinstance(b, Answer)):
        return type(a) is type(b)
    has_tensor = isinstance(a.result, np.ndarray)
    return a is b or (
        identical((a.result, a.after), (b.result, b.after))
        and (has_tensor or repr(a.result) == repr(b.result))
    )


def _fails(oracles: Sequence[Oracle], replies: Sequence[Reply]) -> bool:
    return any(fails(kind, strict=False) for kind in judge_calls(oracles, replies, Rule()).by_kind())


def _rng(seed: int, *names: str) -> np.random.Generator:
    return np.random.default_rng([seed, *(zlib.crc32(name.encode()) for name in names)])


def _two_dtypes(op: str, seed: int) -> list[DType]:
    """A half float and another main dtype, as far as the op has them."""
    own = dtypes_of(op, None)
    main = [each for each in own if each in (*dtypes.FLOATS, *INTEGERS)] or own
    shuffled = [main[i] for i in _rng(seed, op).permutation(len(main))]
    halves, others = ([each for each in shuffled if (each in HALVES) == side] for side in (True, False))
    return list(dict.fromkeys(halves[:1] + others + halves))[:2]


def _planted(variant: Variant, subjects: list[Subject], seed: int) -> tuple[Mutant, Fault | None, Any]:
    """The mutant in one of the subjects that can have it, with its fault and its dtype."""
    op, name, reason = subjects[0].op.__name__, variant.plant.__name__, Impossible.DTYPE
    rng = _rng(seed, op, name)
    for subject in (subjects[i] for i in rng.permutation(len(subjects))):
        if subject.dtype in variant.dtypes:
            try:
                fault = variant.plant(plan := Plan(subject, rng))
            except Excluded as error:
                reason = error.args[0]
                continue
            description = f"{name} in {subject.dtype.name}: {', '.join(plan.choices)}"
            return Mutant(op, variant.kind, description), fault, subject.dtype
    return Mutant(op, variant.kind, name, reason), None, None


def mutants_of(op: str, seed: int) -> list[Mutant]:
    """One for each variant, after the trial."""
    with np.errstate(all="ignore"), context.holding_prints():
        subjects = [Subject(reference.primitive(op), dtype) for dtype in _two_dtypes(op, seed)]
        if not subjects:
            return [Mutant(op, each.kind, each.plant.__name__, Impossible.RESULT) for each in VARIANTS]
        planted = [_planted(variant, subjects, seed) for variant in VARIANTS]
        for subject in subjects:
            hunt = Hunt(
                [(mutant, fault) for mutant, fault, dtype in planted if fault and dtype is subject.dtype]
            )
            try:
                hunt.run_all(op, [subject.dtype.name], seed, 1)
            except AllCaught:
                pass
            except Exception as error:  # the mutants that are left count as missed
                print(f"{op}: the trial in {subject.dtype.name} stopped at {error!r}", file=sys.stderr)
    return [mutant for mutant, _, _ in planted]


def print_table(mutants: list[Mutant]) -> None:
    print("| kind | planted | caught | share | never fired | excluded |\n|---|--:|--:|--:|--:|--:|")
    for kind in (*dict.fromkeys(variant.kind for variant in VARIANTS), "total"):
        some = [each for each in mutants if kind in (each.kind, "total")]
        planted = [each for each in some if not each.excluded]
        caught, dormant = sum(each.is_caught for each in planted), sum(not each.fired for each in planted)
        share = f"{caught / len(planted):.1%}" if planted else ""
        print(f"| {kind} | {len(planted)} | {caught} | {share} | {dormant} | {len(some) - len(planted)} |")
    print("\n| excluded because | by kind |\n|---|---|")
    for reason in Impossible:
        if counts := Counter(each.kind for each in mutants if each.excluded is reason):
            print(f"| {reason.value} | {', '.join(f'{kind} {n}' for kind, n in counts.items())} |")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, but is {text}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="default: all")
    parser.add_argument("--every", type=_positive, default=1, metavar="N", help="take one op in N")
    parser.add_argument("--seed", type=int, default=0, help="of the faults and of the trials")
    parser.add_argument("-j", "--jobs", type=_positive, default=1, help="the number of processes")
    parser.add_argument("--misses", action="store_true", help="print each mutant that is not caught")
    options = parser.parse_args()
    if unknown := [name for name in options.ops if name not in reference]:
        parser.error(f"no such op: {', '.join(unknown)}")
    if options.seed < 0:
        parser.error(f"--seed must not be negative, but is {options.seed}")
    names, mutants = (options.ops or sorted(reference.names()))[:: options.every], []
    names = [name for name in names if not reference.primitive(name).communicates]  # never tested
    with multiprocessing.Pool(options.jobs) as pool:
        for some in pool.imap(partial(mutants_of, seed=options.seed), names):
            mutants += some
            for each in (x for x in some if options.misses and not (x.excluded or x.is_caught)):
                fired = f"fired in {each.fired} cases" if each.fired else "never fired"
                print(f"{each.op}: {each.kind}: {each.description}: {fired}", flush=True)
    print_table(mutants)


if __name__ == "__main__":
    main()
