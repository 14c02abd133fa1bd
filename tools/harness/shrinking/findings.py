"""From the failing cases of an op to its findings: the plainest case of each kind, made small."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import attrs

from ....ops.base.case import Case
from ..cases.recipes import elements, is_recipe, made, reseeded, tensors_of
from ..cases.values import ODDITIES
from ..judging.recorded import record
from ..judging.verdicts import FINDINGS, Finding, Miss, OpResult, Outcome, Tally
from ..planning.generate import turn_of
from ..reporting.display import abridged, call_types
from ..reporting.expected import Expected
from .order import SMALL, shrink

TRIES = {"crash": 60, "hang": 0, "accepts-invalid": 0, "unchecked": 0}
"""The number of calls allowed for shrinking, where it differs from `USUAL_TRIES`."""
USUAL_TRIES = 400
FRESH_TRIES = 50
"""For a fault that depends on earlier calls, where each try needs a new process."""

_REDRAWS = 6

Judged = Sequence[tuple[Case, Outcome]]


@attrs.frozen
class Findings:
    """Chooses the case that shows each kind of fault best. A subclass makes the finding of it."""

    expected: Expected

    def minimal(self, case: Case, fault: Outcome, history: Sequence[Case] = ()) -> Finding:
        raise NotImplementedError

    def result(self, op: str, judged: Judged) -> OpResult:
        tallies: dict[str, Tally] = defaultdict(Tally)
        for case, outcome in judged:
            tallies[case.dtype].add(case, outcome)
        reasons = Counter(outcome.message for _, outcome in judged if outcome.kind == "unsupported")
        del reasons[""]
        return OpResult(op, dict(tallies), sorted(self.findings(judged), key=_weight), reasons)

    def findings(self, judged: Judged) -> Iterator[Finding]:
        """One for each kind. It shows a call that is not expected, if there is one."""
        for kind in FINDINGS:
            failed = [(case, each.by_kind()[kind]) for case, each in judged if kind in each.by_kind()]
            if not failed:
                continue
            failed.sort(key=lambda pair: turn_of(pair[0]))  # however many testers have shared the work
            new = [pair for pair in failed if not self.is_excused(*pair)] or failed
            case, fault = min(new, key=lambda pair: _awkwardness(*pair, new[0][0]))
            earlier = judged[: next(i for i, pair in enumerate(judged) if pair[0] is case)]
            history = [
                each
                for each, outcome in earlier
                if outcome.is_check and outcome.kind not in ("crash", "hang")
            ]
            counts = dict(Counter(each.dtype for each, _ in failed))
            only_on = next(
                (name for name in ODDITIES if all(name in each.inputs for _, each in failed)), None
            )
            found = self.minimal(case, fault, history)
            only_on = only_on if only_on in found.outcome.inputs else None  # the small case may do without
            notes = (*found.notes, *_widest([pair for pair in new if pair[0].dtype == case.dtype], found))
            yield attrs.evolve(found, counts=counts, only_on=only_on, notes=notes)

    def is_excused(self, case: Case, fault: Outcome) -> bool:
        return bool(self.expected) and self.expected.excuses(case.op, case.dtype, Miss.of(fault))


@attrs.frozen
class Investigation(Findings):
    check: Callable[[Case], Outcome]
    restart: Callable[[], None]
    control: Callable[[Case], list[Case]]
    """An ordinary call to save beside one that would check nothing after the fix."""

    def minimal(self, case: Case, fault: Outcome, history: Sequence[Case] = ()) -> Finding:
        """The finding for one fault of a case. Its small case is tried in a fresh process, as a replay is."""
        attempt = _Attempts(self, fault, is_new=not self.is_excused(case, fault))
        tries = 0 if case.why else TRIES.get(fault.kind, USUAL_TRIES)
        small, thresholds = shrink(case, attempt.fails, tries)
        repeats = fault.kind == "hang" or bool((attempt.fails_anew if tries else attempt.fails)(small))
        if repeats:
            small = attempt.latest_case or small
        elif tries:
            found = next(filter(attempt.fails_anew, _with_history(case, history)), None)
            small, thresholds = shrink(found, attempt.fails_anew, FRESH_TRIES) if found else (case, [])
            repeats = found is not None
            if not repeats:
                attempt.latest = fault
                attempt.fails(case)
        shown = attempt.latest.by_kind()[fault.kind]
        saved = small, *([] if attempt.latest.is_check else self.control(small))
        notes = tuple(map(str, thresholds))
        return Finding(small, abridged(shown), {case.dtype: 1}, list(map(record, saved)), repeats, notes)


class _Attempts:
    """Tries whether variants of a case show its fault."""

    def __init__(self, investigation: Investigation, fault: Outcome, is_new: bool) -> None:
        self._investigation, self._fault, self._is_new = investigation, fault, is_new
        self.latest = fault
        """The outcome of the last variant that did."""
        self.latest_case: Case | None = None

    def fails(self, variant: Case) -> bool | None:
        """None if it neither passes nor fails in the same way. Its inputs must not become unusual."""
        variant, outcome = self._checked(variant)
        found = outcome.by_kind().get(self._fault.kind)
        if not found or found.inputs - self._fault.inputs - {"extreme"}:
            return False if outcome.kind == "pass" else None
        if self._is_new and self._investigation.is_excused(variant, found):
            return None
        self.latest, self.latest_case = outcome, variant
        return True

    def _checked(self, case: Case) -> tuple[Case, Outcome]:
        """Just above a threshold one element is wrong, and chance says by how much. So it may draw again."""
        variant, outcome = case, self._investigation.check(attrs.evolve(case, place=None))
        for seed in range(_REDRAWS if is_recipe(case) and not case.before and elements(case) > SMALL else 0):
            if (self._fault.kind, outcome.kind) != ("value", "imprecise"):
                break
            variant = reseeded(case, 1000 * seed)
            outcome = self._investigation.check(attrs.evolve(variant, place=None))
        return variant, outcome

    def fails_anew(self, variant: Case) -> bool | None:
        self._investigation.restart()
        return self.fails(variant)


def _weight(finding: Finding) -> tuple[bool, bool]:
    """A finding on plain data comes first."""
    return bool(finding.only_on), finding.case.flavour not in ("", "plain", "tail")


def _widest(failed: Judged, found: Finding) -> Iterator[str]:
    """At its threshold a fault has one wrong element, so a larger call shows its extent."""
    case, fault = max(failed, key=lambda pair: pair[1].wrong * bool(pair[1].region and not pair[0].before))
    if found.notes and fault.region and fault.wrong > found.outcome.wrong:
        yield f"with {call_types(made(case))} it is wrong in {fault.region}"


def _with_history(case: Case, history: Sequence[Case]) -> Iterator[Case]:
    """The case alone, twice, and after the small calls that came before it."""
    yield case
    yield attrs.evolve(case, before=(*case.calls, *case.before))
    calls = [call for each in history[-1000:] if elements(each) < 20_000 for call in each.calls]
    if calls:
        yield attrs.evolve(case, before=(*calls, *case.before))


def _awkwardness(case: Case, fault: Outcome, first: Case) -> tuple[int, ...]:
    """Orders failures by how well they show a fault: on plain data, in the usual dtype, alone, small."""
    is_plain, size = case.flavour in ("plain", "tail"), elements(case)
    rank = max((len(x.shape) for x in tensors_of(case)), default=0)
    # A case that stays large keeps its axes, even those of size 1.
    return (
        len(fault.inputs),
        case.dtype != first.dtype,
        not is_plain,
        len(case.before),
        rank * (size > SMALL),
        size,
    )
