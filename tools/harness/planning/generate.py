"""An op's cases: its own samples, and what the transforms make of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.op import resizes_itself
from ....ops.base.sampling import flavours_of, samples_of
from ....registry import reference
from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ..cases.recipes import elements
from ..cases.values import can_be_made
from ..transforms import (
    cancelling,
    ends,
    enlarging,
    forcing,
    nearby,
    paths,
    sequencing,
    striding,
    summing,
    telling,
    tiling,
    widening,
    windows,
)
from ..transforms.bases import Bases
from ..transforms.options import Options
from ..transforms.rebuilding import Rebuilder
from ..transforms.stretching import Stretcher

DRAWS_OF_FIRST = 3
"""Many kernels have only float32, so it is drawn often enough to cover combinations of attributes."""
COSTLY = 20_000
"""The elements from which a case takes milliseconds."""

_PREFERRED = (dtypes.float32, dtypes.int32, dtypes.float64, dtypes.int64, dtypes.float16)
_ORDER = {each.name: each for each in (*_PREFERRED, *dtypes.KNOWN)}


def dtypes_of(name: str, among: Sequence[str] | None) -> list[DType]:
    op: Any = reference.primitive(name)
    order = [each for each in _ORDER.values() if each in op.dtypes]
    order += [each for each in op.extra_dtypes if each.name in (among or ())]
    is_testable = hasattr(op, "samples") and not op.communicates
    return [each for each in order if among is None or each.name in among] if is_testable else []


def turn_of(case: Case) -> tuple[bool, bool, int]:
    """Sorts cases as one tester runs them: samples, transforms and invalid calls, each dtype by dtype."""
    return bool(case.why), bool(case.transform), [*_ORDER, case.dtype].index(case.dtype)


def probed_dtypes(name: str, among: Sequence[str] | None) -> Sequence[DType]:
    """Those that nobody has asked for, and that are tested if the kernel turns out to have them."""
    op: Any = reference.primitive(name)
    return op.extra_dtypes if among is None and dtypes_of(name, None) and op.probes_extra_dtypes else ()


def cases_of(
    name: str,
    among: Sequence[str] | None,
    seed: int = 0,
    budget: int | None = None,
    stride: int = 1,
    keeps: Callable[[Case], bool] = lambda _: True,
) -> list[Case]:
    """The cases of an op in the dtypes `among`, the valid ones first. A case depends on its id alone.

    It takes one case in `stride` from each draw and each transform, at another offset each time.
    """
    op, chosen = reference.primitive(name), dtypes_of(name, among)
    cases = sampled(name, among, seed, stride)
    cases += [case for dtype in chosen for case in transformed(Bases(op, dtype, seed), chosen, stride)]
    cases = list(filter(keeps, cases))
    if budget is not None and len(cases) > budget:
        cases = _selection(cases, budget)
    elif budget is not None and cases:
        more = (
            case for draw in count(DRAWS_OF_FIRST) for t in chosen for case in samples_in(name, t, seed, draw)
        )
        cases += islice(filter(keeps, more), budget - len(cases))
    return sorted(cases, key=lambda case: case.why is not None)


def sampled(name: str, among: Sequence[str] | None, seed: int = 0, stride: int = 1) -> list[Case]:
    """The op's own samples."""
    first = dtypes_of(name, None)[:1]
    return [
        case
        for dtype in dtypes_of(name, among)
        for draw in range(DRAWS_OF_FIRST if dtype in first else 1)
        for case in samples_in(name, dtype, seed, draw, stride)
    ]


def transformed(bases: Bases, among: Sequence[DType], stride: int = 1) -> Iterator[Case]:
    """The cases that the transforms make, the tiled ones first. A slow back end gets none of the last few."""
    name, dtype = bases.op.__name__, bases.dtype
    # Cases that are fitted to a back end have ids of their own.
    fitted = f"_{bases.tile}" * bool(bases.supports)
    so_far: dict[str, list[Case]] = {}
    for first, (transform, cases) in enumerate(
        _transforms(bases, so_far, stride == 1), dtypes.KNOWN.index(dtype)
    ):
        bases.begin(transform)
        numbered = list(enumerate(so_far.setdefault(transform, list(cases))))
        for i, case in numbered[first % min(stride, len(numbered) or 1) :: stride]:
            if all(dtypes.dtype(call.dtype) in among for call in case.before):
                yield _marked(case, f"{name}-{dtype.name}-{transform}{fitted}-{bases.seed}.0.{i}", transform)


def is_conditional(case: Case) -> bool:
    """Whether its data may lie outside its op's domain, so that it fails only if its twin passes."""
    return case.transform == forcing.FORCED or case.flavour == "balanced"


def harmless_twin(case: Case) -> Case | None:
    """Such a call without what it is there to test."""
    if not is_conditional(case):
        return None
    if case.flavour == "balanced":
        return attrs.evolve(cancelling.shuffled(case), transform="probe", flavour="whole")
    return attrs.evolve(forcing.packed(case), transform="probe")


def _marked(case: Case, name: str, transform: str) -> Case:
    """Cases have one origin if a crash on one is likely to recur on the others."""
    role = case.origin if isinstance(case.origin, str) else None
    origin = transform, role, *sorted(set(case.layouts.values())), elements(case) > COSTLY
    marks = {"id": name, "transform": transform, "origin": origin, "sources": ()}
    return attrs.evolve(case, before=tuple(attrs.evolve(each, **marks) for each in case.before), **marks)


def _transforms(
    bases: Bases, so_far: dict[str, list[Case]], is_thorough: bool
) -> Iterator[tuple[str, Iterable[Case]]]:
    if resizes_itself(bases.op):
        yield from _rebuilding(bases, so_far, is_thorough)
        return
    stretcher = Stretcher(bases)
    yield "tiled", tiling.tiled(stretcher) if bases.tile == 1 else ()
    yield "long", stretcher.long()
    yield "aligned", tiling.aligned(stretcher)
    yield "broad", stretcher.broad()
    yield "bulk", stretcher.bulk()
    yield "flavoured", stretcher.flavoured()
    yield "counts", summing.counting(stretcher)
    yield "totals", summing.totals(stretcher)
    yield "ranks", widening.deep(bases) if bases.tile == 1 else ()
    yield "rebuilt", widening.rebuilt(bases) if bases.tile == 1 else ()
    yield "operands", widening.many_operands(bases)
    yield "strided", striding.strided(bases, so_far["broad"], so_far["long"])
    yield "repeating", striding.repeating(bases)
    yield "options", (options := Options(bases)).crossed()
    yield "again", sequencing.repeated(bases, so_far["bulk"])
    yield "near", nearby.near(bases, options)
    yield "pooled", sequencing.pooled(bases)
    yield "retyped", sequencing.retyped(bases)
    if is_thorough:
        yield "masks", stretcher.masks()
        yield "results", tiling.aligned_results(stretcher) if bases.tile == 1 else ()
        yield "sums", summing.sums(stretcher)
        yield "cancelling", cancelling.cancelling(stretcher)
        yield "paths", paths.long_in_each_setting(stretcher, options)
        yield "million", stretcher.million()
        yield "windows", windows.wide_windows(options)
        yield "mixed", striding.mixed(bases)
        yield forcing.FORCED, forcing.forced(bases)
        yield "recalled", sequencing.recalled(bases)
        yield "epsilons", nearby.near_on_offset(bases, options)
        yield "ends", ends.of_integers(bases)
        yield "last", ends.of_axes(bases, stretcher)
        yield "enlarged", enlarging.enlarged(stretcher)
        yield "deeper", widening.deeper(bases, so_far["ranks"]) if bases.tile == 1 else ()
        yield "matrices", widening.large_matrix(bases) if bases.tile == 1 else ()
        yield "overlaps", windows.overlapping_windows(options) if bases.tile == 1 else ()
        yield "filters", windows.wide_filters(options) if bases.tile == 1 else ()
        yield "written", striding.written(bases)
        yield "telling", telling.telling(bases)
        yield "viewed", (x for case in so_far["bulk"][:1] for x in striding.all_views(case))


def _rebuilding(
    bases: Bases, so_far: dict[str, list[Case]], is_thorough: bool
) -> Iterator[tuple[str, Iterable[Case]]]:
    """The transforms for an op that resizes itself."""
    rebuilder = Rebuilder(bases)
    yield "tiled", rebuilder.tiled() if bases.tile == 1 else ()
    yield "long", rebuilder.long()
    yield "rebuilt", rebuilder.ragged()
    yield "last", rebuilder.ends()
    yield "flavoured", rebuilder.flavoured()
    yield "strided", striding.strided(bases, so_far["rebuilt"][:1], [])
    yield "repeating", striding.repeating(bases)
    yield "again", sequencing.repeated(bases, so_far["rebuilt"])
    yield "near", nearby.near(bases, Options(bases))
    yield "retyped", sequencing.retyped(bases)
    if is_thorough:
        yield "cancelling", rebuilder.cancelling()
        yield "mixed", striding.mixed(bases)
        yield forcing.FORCED, forcing.forced(bases)
        yield "enlarged", enlarging.enlarged(Stretcher(bases))
        yield "written", striding.written(bases)
        yield "telling", telling.telling(bases)


def _selection(cases: list[Case], count: int) -> list[Case]:
    """One from each stretch of the list. A dtype begins with a valid call, which no stub passes."""
    first_valid = {case.dtype: case for case in reversed(cases) if not case.why}
    selected, edges = [], np.arange(count + 1) * len(cases) // count
    for case in (cases[int(i)] for i in [0, *np.random.default_rng(0).integers(edges[:-1], edges[1:])[1:]]):
        instead = first_valid.pop(case.dtype, case)
        selected.append(instead if case.why and instead not in selected else case)
    return selected


def samples_in(name: str, dtype: DType, seed: int, draw: int = 0, stride: int = 1) -> Iterator[Case]:
    """One draw of the op's own samples, flavour by flavour."""
    op = reference.primitive(name)
    for first, flavour in enumerate(flavours_of(op, dtype), draw + dtypes.KNOWN.index(dtype)):
        samples = enumerate(samples_of(op, dtype, flavour, seed << 20 | draw))
        for i, sample in islice(samples, first % stride, None, stride):
            case = attrs.evolve(
                sample, id=f"{op.__name__}-{dtype.name}-{flavour}-{seed}.{draw}.{i}", origin=i
            )
            if not sample.why or (flavour == "plain" and can_be_made(case)):
                yield case
