"""An op's cases, from its own samples."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Any

import attrs

from ....ops.base.case import Case
from ....ops.base.sampling import flavours_of, samples_of
from ....registry import reference
from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from .values import can_be_made

DRAWS_OF_FIRST = 3
"""Many kernels have only float32, so it is drawn often enough to cover combinations of attributes."""

_PREFERRED = (dtypes.float32, dtypes.int32, dtypes.float64, dtypes.int64, dtypes.float16)


def cases_of(
    name: str, among: Sequence[str] | None, seed: int = 0, budget: int | None = None, stride: int = 1
) -> list[Case]:
    """The cases of an op in the dtypes `among`, the valid ones first. A case depends on its id alone.

    It takes one sample in `stride` from each draw, at another offset each time.
    """
    op: Any = reference.primitive(name)
    order = [each for each in dict.fromkeys((*_PREFERRED, *dtypes.ALL)) if each in op.dtypes]
    chosen = [each for each in order if among is None or each.name in among] if hasattr(op, "samples") else []
    cases = [
        case
        for dtype in chosen
        for draw in range(DRAWS_OF_FIRST if dtype is order[0] else 1)
        for case in _drawn(op, dtype, seed, draw, stride)
    ]
    if budget is not None and len(cases) > budget:
        cases = _selection(cases, budget)
    elif budget is not None and cases:
        more = (case for draw in count(DRAWS_OF_FIRST) for t in chosen for case in _drawn(op, t, seed, draw))
        cases += islice(more, budget - len(cases))
    return sorted(cases, key=lambda case: case.why is not None)


def _selection(cases: list[Case], count: int) -> list[Case]:
    """An even selection. Each dtype begins with a valid call, so a kernel that refuses all cannot pass."""
    first_valid = {case.dtype: case for case in reversed(cases) if not case.why}
    selected = []
    for case in (cases[i * len(cases) // count] for i in range(count)):
        instead = first_valid.pop(case.dtype, case)
        selected.append(instead if case.why else case)
    return selected


def _drawn(op: Any, dtype: DType, seed: int, draw: int, stride: int = 1) -> Iterator[Case]:
    for first, flavour in enumerate(flavours_of(op, dtype), draw + dtypes.ALL.index(dtype)):
        samples = enumerate(samples_of(op, dtype, flavour, seed << 20 | draw))
        for i, sample in islice(samples, first % stride, None, stride):
            name = f"{op.__name__}-{dtype.name}-{flavour}-{seed}.{draw}.{i}"
            case = attrs.evolve(sample, id=name, origin=i)
            if not sample.why or (flavour == "plain" and can_be_made(case)):
                yield case
