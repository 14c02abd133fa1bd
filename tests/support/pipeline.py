"""The tester's way from a case to its outcome, without a worker process and without shrinking."""

from opvm.registry import reference
from opvm.tools.backends import Backend
from opvm.tools.harness.cases.recipes import made
from opvm.tools.harness.judging.oracle import Oracle
from opvm.tools.harness.judging.rules import Rule
from opvm.tools.harness.judging.sequences import judge_calls
from opvm.tools.harness.planning.generate import dtypes_of, sampled, transformed
from opvm.tools.harness.transforms.bases import Bases
from opvm.tools.harness.workers.worker import answers
from opvm.vm.errors import Refusal


class InProcess(Backend):
    def __init__(self, getter):
        self.getter = getter

    def run(self, op, args):
        return self.getter(op)(*args)


def default_cases(name, dtypes):
    """The cases of a default run. The transforms come last, and cost nothing to a test that stops early."""
    yield from sampled(name, dtypes)
    chosen = dtypes_of(name, dtypes)
    for dtype in chosen:
        yield from transformed(Bases(reference.primitive(name), dtype, 0), chosen)


def outcomes(name, dtypes, getter, cases=default_cases):
    """Each case with its data, and its outcome. The calls that a run would drop are left out."""
    for case in cases(name, dtypes):
        try:
            data = made(case)
        except Refusal:
            assert case.is_tentative
            continue
        outcome = judge_calls(list(map(Oracle, data.calls)), answers(InProcess(getter), data), Rule())
        if outcome.kind != "dropped":
            yield data, outcome
