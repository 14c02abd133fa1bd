"""Builds a `Report` on the reference, a back end, some models or a test run."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import filterfalse
from pathlib import Path

import attrs

from ...registry import reference
from ...vm.values import dtypes
from .catalogue import catalogue
from .models import Models, read_models
from .report import (
    BACKEND,
    CALLED,
    EXCLUDED,
    FAILING,
    MISSING,
    PARTIAL,
    PASSING,
    PRESENT,
    REFERENCE,
    TESTS,
    UNCALLED,
    UNTESTED,
    Model,
    Report,
    Row,
)
from .results import Results, gather
from .usage import Usage, Use, is_structural, unused_choices

_OF_STATUS = {"fail": FAILING, "error": UNTESTED, "pass": PASSING, "unsupported": MISSING}
"""When runs are merged, the first of these statuses that occurs in any run wins."""


def of_sources(backends: Sequence[str], files: Sequence[Path], models: Sequence[Path]) -> Report:
    """The report on the models if there are any, else on the back end, else on the reference."""
    if not models:
        results = gather(backends, files)
        return of_backend(results) if results else of_reference()
    with ThreadPoolExecutor(1) as thread:  # the back end loads in a process of its own meanwhile
        reading = thread.submit(read_models, models)
        results = gather(backends, files)
        return of_models(reading.result(), results)


def of_reference() -> Report:
    """How much of MindSpore the reference has."""
    rows = [_reference_row(name, _dtypes_of(name)) for name in catalogue().entries]
    return Report(REFERENCE, _by_name(rows), (PRESENT,))


def of_backend(results: Results) -> Report:
    """How much of the reference a back end has, and how much of that passes."""
    names = {*reference.names(), *results.offer}
    rows = []
    for name in filterfalse(is_structural, names):
        # Accepting a dtype that the op does not take is a failure too, so that dtype must be shown.
        failed = [dtype for dtype, tally in results.tallies[name].items() if "fail" in tally.statuses]
        rows.append(_backend_row(name, _in_order([*_dtypes_of(name), *failed]), results))
    return _report(rows, results)


def of_models(models: Models, results: Results | None) -> Report:
    """What a back end, or else the reference, has of the ops that models need."""
    together = Usage()
    for usage in models.needs.values():
        together.merge(usage.as_json())
    rows = [_needed_row(name, use, results) for name, use in together.items() if not is_structural(name)]
    report = _report(rows, results)
    fared = [
        _model(path, usage, report.rows, results, models.refused[path])
        for path, usage in models.needs.items()
    ]
    return attrs.evolve(report, models=fared, unreadable=models.unreadable)


def of_tests(usage: Usage, results: Results | None) -> Report:
    """What a test run called, of a back end's ops or else of all."""
    offer = results.offer if results else dict.fromkeys(reference.names())
    rows = [_tested_row(name, declared, usage.get(name)) for name, declared in offer.items()]
    return Report(TESTS, _by_name(rows), (CALLED,), results and " + ".join(results.names))


def _by_name(rows: Iterable[Row]) -> dict[str, Row]:
    return {row.name: row for row in sorted(rows, key=lambda row: row.name)}


def _in_order(names: Iterable[str]) -> list[str]:
    names = set(names)
    return [each.name for each in dtypes.KNOWN if each.name in names]


def _dtypes_of(name: str) -> list[str]:
    if name not in reference or is_structural(name):
        return []
    return _in_order(each.name for each in reference.primitive(name).dtypes)


def _report(rows: list[Row], results: Results | None) -> Report:
    if results is None:
        return Report(REFERENCE, _by_name(rows), (PRESENT,))
    covering = (PASSING,) if results.tested else (UNTESTED,)
    names = {None, *(row.name for row in rows)}
    notes = [each.message for each in results.misnamed if each.op in names]
    return Report(BACKEND, _by_name(rows), covering, " + ".join(results.names), notes=notes)


def _reference_row(name: str, among: list[str]) -> Row:
    entry = catalogue().entries.get(name)
    if entry and entry.exclusion:
        return Row(name, EXCLUDED, dict.fromkeys(among, MISSING), entry.exclusion)
    state = PRESENT if name in reference else MISSING
    return Row(name, state, dict.fromkeys(among, state))


def _backend_row(name: str, among: list[str], results: Results) -> Row:
    if name not in results.offer:
        return Row(name, MISSING, dict.fromkeys(among, MISSING))
    declared, tallies = results.offer[name], results.tallies[name]

    def cell(dtype: str) -> str:
        if declared is not None and dtype not in declared:
            return MISSING
        statuses = tallies[dtype].statuses if dtype in tallies else ()
        return next((state for status, state in _OF_STATUS.items() if status in statuses), UNTESTED)

    cells = {dtype: cell(dtype) for dtype in among}
    found = set(cells.values()) or {UNTESTED}
    tested = {dtype: tallies[dtype] for dtype in among if dtype in tallies}
    if any("error" in tally.statuses for tally in tested.values()):
        found.discard(PASSING)
    return Row(
        name,
        next(state for state in (FAILING, PASSING, UNTESTED, MISSING) if state in found),
        cells,
        reason=results.refusals.get(name) if MISSING in found else None,
        counts={dtype: dict(tally.counts) for dtype, tally in tested.items()},
        figures={dtype: attrs.asdict(each.figures) for dtype, each in tested.items() if each.figures.checked},
        failures=[each for each in results.failures[name] if FAILING in map(cells.get, each["dtypes"])],
    )


def _needed_row(name: str, use: Use, results: Results | None) -> Row:
    """An op is only as good as the worst of the dtypes in which it is needed, and a failure is the worst."""
    among = _in_order(use.dtypes)
    if results is None:
        row = _reference_row(name, among)
        return attrs.evolve(row, state=MISSING if row.state == EXCLUDED else row.state, use=use)
    whole, row = _backend_row(name, _dtypes_of(name), results), _backend_row(name, among, results)
    if whole.state == MISSING and row.state != FAILING:
        return attrs.evolve(row, state=MISSING, use=use)
    worst = (state for state in (FAILING, MISSING, UNTESTED, PASSING) if row.dtypes(state))
    state = next(worst, whole.state)
    return attrs.evolve(row, state=PARTIAL if state == MISSING else state, use=use)


def _model(
    path: str, usage: Usage, rows: dict[str, Row], results: Results | None, refused: set[str]
) -> Model:
    ops, lacks, failing = sorted(usage.keys() & rows.keys()), {}, []
    for row in (rows[name] for name in ops):
        used = usage[row.name].dtypes
        absent = [dtype for dtype in row.dtypes(MISSING) if dtype in used]
        if row.state == MISSING or absent:
            lacks[row.name] = [] if row.state == MISSING else absent
        if not used.keys().isdisjoint(row.dtypes(FAILING)):
            failing.append(row.name)
    unproven = {op for op in ops if results and not _is_proven(op, usage[op], results)}
    used_in = {op: _in_order(usage[op].dtypes) for op in ops}
    return Model(path, used_in, lacks, failing, sorted((unproven | refused) - lacks.keys()))


def _is_proven(name: str, use: Use, results: Results) -> bool:
    """An op's presence proves little: MindSpore has ops with no kernel, and kernels that lack options."""
    tallies = results.tallies[name]
    return bool(use.dtypes) and all(dtype in tallies and tallies[dtype].answers_all for dtype in use.dtypes)


def _tested_row(name: str, declared: list[str] | None, use: Use | None) -> Row:
    among = [dtype for dtype in _dtypes_of(name) if declared is None or dtype in declared]
    if use is None:
        return Row(name, UNCALLED, dict.fromkeys(among, UNCALLED))
    cells = {dtype: CALLED if dtype in use.dtypes else UNCALLED for dtype in among}
    return Row(name, CALLED, cells, use=use, unused=unused_choices(name, use) if name in reference else {})
