"""The work of `opvm precision`: what a half float does to each call of a program."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import ml_dtypes
import numpy as np

from ... import vm
from ...vm.context import Run, holding_prints
from ...vm.errors import require
from ...vm.function import Site
from ...vm.primitive import Structural
from ...vm.ranks.running import state_of
from ...vm.values.dtypes import FLOATS, HALVES, as_numbers
from ...vm.values.storage import transaction
from ...vm.values.tensor import meta_of, snapshot
from ...vm.values.trees import leaves, mapped
from .marks import Marks, structural, tensors_in
from .running import flattened
from .shadows import Retyping, changed_by

MASKED = -1e8
"""A value below this is a mask, which means the same as minus infinity."""
MOST_ROUNDINGS = 16
"""A call whose own error is more than that of so many roundings is kept in float32."""
_SPOILED = 0.1  # a value with this error says nothing of the calls that read it


@attrs.define(eq=False)
class Figures:
    """Those of one call. If it runs several times, the errors are the largest, and the counts are sums."""

    site: Site
    op: str
    error: float = 0.0
    own: float = 0.0
    """The error that it makes on exact arguments, once those are rounded."""
    largest: float = 0.0
    """The largest magnitude in its exact result."""
    elements: int = 0
    overflows: int = 0
    underflows: int = 0
    kept_error: float | None = None
    """Its error when some calls are kept in float32."""
    sources: set["Figures"] = attrs.Factory(set)
    """The calls that made its float arguments."""

    def add(self, chained: "Comparison", own: "Comparison", elements: int) -> None:
        is_fresh = all(source.error < _SPOILED for source in self.sources)
        self.error, self.own = max(self.error, chained.error), max(self.own, own.error)
        self.largest = max(self.largest, float(own.largest))
        self.elements += elements
        self.overflows += max(own.overflows, chained.overflows * is_fresh)
        self.underflows += own.underflows


@attrs.frozen
class Shadow:
    exact: vm.Tensor
    half: vm.Tensor
    maker: Figures | None = None


@attrs.frozen
class Comparison:
    error: float
    largest: float = 0.0
    overflows: int = 0
    underflows: int = 0


def compared(got: vm.Tensor, exact: vm.Tensor, smallest: float = 0.0) -> Comparison:
    """The error is the norm of the difference over that of `exact`. For integers: the share that differ."""
    if got.shape != exact.shape:
        return Comparison(1.0)
    if exact.dtype not in FLOATS:
        return Comparison(
            float(np.mean(as_numbers(got._array) != as_numbers(exact._array))) if exact.size else 0.0
        )
    x, want = (np.asarray(each._array, np.float64).ravel() for each in (got, exact))
    low, high = want.min(initial=0), want.max(initial=0)
    if not MASKED < low <= high < math.inf:  # what is a mask, or is not finite anyway, is not compared
        is_compared = np.isfinite(want) & ((want > MASKED) | np.isnan(x) | (x > MASKED))
        x, want = x[is_compared], want[is_compared]
        low, high = want.min(initial=0), want.max(initial=0)
    difference = x - want
    distance, norm = math.sqrt(difference @ difference), math.sqrt(want @ want)
    lost = np.abs(want[x == 0])
    underflows = int(np.count_nonzero((lost > 0) & (lost < smallest)))
    if math.isfinite(distance):
        return Comparison(distance / norm if norm else float(distance > 0), max(high, -low), 0, underflows)
    return Comparison(math.inf, max(high, -low), int(np.count_nonzero(~np.isfinite(x))), underflows)


def narrowed_in(program: vm.Program) -> tuple[vm.DType, ...]:
    """A program that has half floats has chosen what stays in float32. Any other has all floats narrowed."""
    calls = [site.call for site in program.sites()]
    found = [dict(program.entry.inputs), dict(program.parameters), [(call.type, call.args) for call in calls]]
    found.append([dict(op.attributes) for op in program.primitives])
    dtypes = (x if isinstance(x, vm.DType) else getattr(x, "dtype", None) for x in leaves(found))
    return HALVES if any(dtype in HALVES for dtype in dtypes) else FLOATS


class Precision:
    """Runs `program` with shadows in `dtype` and in float64, and again if some calls need float32."""

    def __init__(self, program: vm.Program, inputs: Sequence[Any], dtype: vm.DType) -> None:
        require(not program.communicates, "the program is one of several ranks, and cannot run alone")
        self.program, self.dtype, self.narrowed = program, dtype, narrowed_in(program)
        self._exact, self._half = Retyping(FLOATS, vm.float64), Retyping(self.narrowed, dtype)
        self._limits = ml_dtypes.finfo(dtype.numpy)
        self._single = Retyping(self.narrowed, vm.float32)
        self.calls: dict[Site, Figures] = {}
        """Those that compute, in the order of their first run."""
        self.kept: set[Figures] = set()
        """The calls to keep in float32."""
        self.outputs, self.errors = self._run(inputs)
        require(any(each.elements for each in self.calls.values()), "the run has no call that gives floats")
        self._keep()
        self.kept_errors = self._run(inputs)[1] if self.kept else None

    @property
    def first_overflow(self) -> Figures | None:
        return next((each for each in self.calls.values() if each.overflows), None)

    def _keep(self) -> None:
        for each in self.calls.values():
            if each.overflows or any(source.largest > float(self._limits.max) for source in each.sources):
                self.kept.add(each)
            elif each.own > MOST_ROUNDINGS * float(self._limits.eps) / 2:
                self.kept |= {each, *each.sources}  # it may only amplify the rounding of its arguments

    def _run(self, inputs: Sequence[Any]) -> tuple[list[str], list[float | None]]:
        """The type and the error of each output."""
        self._shadows: Marks[Shadow] = Marks()
        state = (tensor for _, tensor in state_of(self.program, ()))
        with (
            transaction(state, keep=False),
            holding_prints(),
            vm.intercept(self._call),
            np.errstate(all="ignore"),
        ):
            outputs = flattened(self.program(*mapped(snapshot, tuple(inputs))))
        with np.errstate(all="ignore"):
            return [str(meta_of(x)) for x in outputs], list(map(self._error_of, outputs))

    def _error_of(self, output: Any) -> float | None:
        if not isinstance(output, vm.Tensor):
            return None
        shadow = self._shadows.get(output) or Shadow(output, self._half.rounded(output))
        return compared(shadow.half, shadow.exact).error

    def _lookup(self, which: str, x: vm.Tensor) -> vm.Tensor | None:
        shadow = self._shadows.get(x)
        return shadow and getattr(shadow, which)

    def _call(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
        is_stale = op.name == "Load" and any(x._window and not self._shadows.get(x) for x in tensors_in(args))
        if op.io or (isinstance(op, Structural) and not is_stale):
            return structural(self._call, op, args, run)
        figures = self.calls.get(site) or Figures(site, op.name)
        exact_of, half_of = partial(self._lookup, "exact"), partial(self._lookup, "half")
        exact = self._exact.results(op, args, exact_of)
        half = (self._single if figures in self.kept else self._half).results(op, args, half_of)
        own = [] if self.kept else self._half.results(op, args, exact_of)
        makers = (shadow.maker for shadow in map(self._shadows.get, tensors_in(args)) if shadow)
        figures.sources.update(maker for maker in makers if maker and maker.elements)
        tables = [x._held for x in tensors_in(op.access.written(args)) if op.name == "Embedding"]
        result = run(*args)
        seen = set(map(id, tables))  # a table is seldom written, and is too large to shadow for nothing
        for i, (tensor, wide, narrow) in enumerate(zip(changed_by(op, args, result), exact, half)):
            if id(tensor._held) not in seen:
                seen.add(id(tensor._held))
                if tensor.shape == wide.shape == narrow.shape:
                    self._shadows[tensor] = Shadow(snapshot(wide), snapshot(narrow), figures)
                self.calls[site], chained = figures, compared(narrow, wide)
                if self.kept:
                    figures.kept_error = max(figures.kept_error or 0.0, chained.error)
                elif tensor.dtype in FLOATS:
                    alone = compared(own[i], wide, float(self._limits.tiny)) if own else chained
                    figures.add(chained, alone, tensor.size)
        return result
