"""The runs with shadows: one that measures each call, and trials with some calls in float32."""

from collections.abc import Collection, Sequence
from typing import Any

import attrs
import ml_dtypes
import numpy as np

from .... import vm
from ....vm.context import Run, holding_prints
from ....vm.errors import Refusal
from ....vm.function import Site
from ....vm.values.tensor import lazily_cast, meta_of, snapshot, wrap
from ....vm.values.trees import leaves, mapped
from ..marks import is_float, largest_in, values_in
from ..running import flattened, rehearsal
from .comparison import Comparison, compared, numbers_of
from .retyping import Retyping
from .shadows import Shadow, Shadows

SPOILED = 0.1
"""A value with this error is of no use, and says nothing of the calls that read it."""


@attrs.frozen
class Output:
    type: str
    size: int
    comparison: Comparison | None
    """None for what is no number."""

    @property
    def is_unchecked(self) -> bool:
        return bool(self.comparison and 0 < self.size == self.comparison.uncompared)

    @property
    def error(self) -> float | None:
        return self.comparison.error if self.comparison and not self.is_unchecked else None


@attrs.frozen
class Update:
    """What a run did to a parameter."""

    name: str
    error: float
    """That of the change, and not of the new value."""
    site: Site


class Trial:
    """A run in which the calls in `kept` are in float32."""

    def __init__(self, half: Retyping, kept: Collection[Site] = ()) -> None:
        self._half, self._single, self.kept = half, Retyping(half.old, vm.float32), kept
        self._shadows = Shadows()
        self.errors: dict[Site, float] = {}
        """The largest of each call, in the order of their first run."""
        self.outputs: list[Output] = []
        self.updates: list[Update] = []

    def run(self, program: vm.Program, inputs: Sequence[Any]) -> None:
        old = {name: snapshot(x) for name, x in program.parameters.items()}
        with rehearsal([program]), holding_prints(), np.errstate(all="ignore"):
            with vm.intercept(self._shadows.following(self._call)):
                result = program(*mapped(snapshot, tuple(inputs)))
            self.outputs = list(map(self._output, flattened(result)))
            for name, x in program.parameters.items():
                if (new := self._shadows.get(x)) and is_float(x) and x._held is not old[name]._held:
                    self.updates.append(Update(name, _error_of_change(old[name], new), new.site))
        self._shadows = Shadows()

    @property
    def worst(self) -> float:
        return max((each.error or 0.0 for each in self.outputs), default=0.0)

    def _call(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
        retyping = self._single if site in self.kept else self._half
        result, made, _ = self._shadows.call(site, op, args, run, retyping)
        for shadow in made.values():
            self._compare(shadow)
        return result

    def _compare(self, shadow: Shadow) -> Comparison:
        comparison = compared(shadow.half, shadow.exact, shadow.has_mask)
        self.errors[shadow.site] = max(self.errors.get(shadow.site, 0.0), comparison.error)
        return comparison

    def _output(self, value: Any) -> Output:
        """No mask is excused here: it is the caller who gets it."""
        shadow, is_tensor = self._shadows.get(value), isinstance(value, vm.Tensor)
        if not (shadow or is_tensor):
            return Output(str(meta_of(value)), 1, None)
        half, exact = (shadow.half, shadow.exact) if shadow else (self._half.rounded(value), value)
        return Output(str(meta_of(value)) if is_tensor else "float", np.size(value), compared(half, exact))


def _error_of_change(old: vm.Tensor, new: Shadow) -> float:
    if old.shape != new.half.shape:
        return compared(new.half, new.exact).error
    half, exact = (numbers_of(x) - numbers_of(lazily_cast(old, x.dtype)) for x in (new.half, new.exact))
    return compared(wrap(np.asarray(half)), wrap(np.asarray(exact))).error


@attrs.define(eq=False)
class Figures:
    """Those of one call. If it runs several times, the errors are the largest, and the counts are sums."""

    site: Site
    op: str
    error: float = 0.0
    own: float = 0.0
    """The error that it makes on exact arguments, once those are rounded."""
    largest: float = 0.0
    """The largest exact magnitude among its results in the half float."""
    largest_argument: float = 0.0
    """It is looked for only if the call overflows."""
    elements: int = 0
    """This and the figures before it are of its floats."""
    overflows: int = 0
    underflows: int = 0
    uncompared: int = 0
    changes_a_choice: bool = False
    """Whether it gives other integers or bools than in float64."""
    refusal: str | None = None
    sources: set["Figures"] = attrs.Factory(set)
    """The calls that made its float arguments."""


class Measurement(Trial):
    """The run with all calls in the half float. It also makes each call alone, on exact arguments."""

    def __init__(self, half: Retyping) -> None:
        super().__init__(half)
        self.limits = ml_dtypes.finfo(half.to.numpy)
        self.calls: dict[Site, Figures] = {}

    def _call(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
        figures = self.calls.setdefault(site, Figures(site, op.name))
        shadows = (self._shadows.get(arg) for arg in values_in(args) if is_float(arg))
        figures.sources.update(self.calls[shadow.site] for shadow in shadows if shadow)
        is_fresh = all(source.error < SPOILED for source in figures.sources)
        alone = self._half.results(op, args, self._shadows.exact)
        result, made, refusal = self._shadows.call(site, op, args, run, self._half)
        if is_fresh and (cause := alone if isinstance(alone, Refusal) else refusal):
            figures.refusal = figures.refusal or str(cause)
        for i, shadow in made.items():
            own = shadow.half if isinstance(alone, Refusal) or i >= len(alone) else alone[i]
            self._add(figures, shadow, own, is_fresh)
        if figures.overflows and not figures.largest_argument:
            numbers = (arg for arg in leaves(args) if is_float(arg) and not self._shadows.get(arg))
            figures.largest_argument = max(map(largest_in, numbers), default=0.0)
        return result

    def _add(self, figures: Figures, shadow: Shadow, alone: Any, is_fresh: bool) -> None:
        chained = self._compare(shadow)
        if not is_float(shadow.exact):
            figures.changes_a_choice |= chained.error > 0
            return
        own = compared(alone, shadow.exact, shadow.has_mask, float(self.limits.tiny))
        figures.error, figures.own = max(figures.error, chained.error), max(figures.own, own.error)
        if getattr(shadow.half, "dtype", None) is self._half.to:
            figures.largest = max(figures.largest, own.largest)
        figures.elements += int(np.size(shadow.exact))
        figures.overflows += 0 if figures.refusal else max(own.overflows, chained.overflows * is_fresh)
        figures.underflows += own.underflows
        figures.uncompared += chained.uncompared
