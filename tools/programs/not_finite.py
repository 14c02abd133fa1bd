"""Finds the call from which a NaN or an infinity in an output comes."""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import count
from typing import Any

import attrs
import numpy as np

from ... import vm
from ...vm.context import Run, holding_prints
from ...vm.function import Site
from ...vm.primitive import Structural
from ...vm.values.dtypes import as_numbers
from ...vm.values.tensor import snapshot, wrap
from ...vm.values.trees import leaves, mapped
from .calls_json import call_as_json
from .marks import Marks, structural, tensors_in
from .ranks import Ranks
from .running import flattened


class Worst(IntEnum):
    """What a value holds, from the most harmless on. Minus infinity is often a mask."""

    FINITE, MINUS_INFINITY, INFINITY, NAN = range(4)

    @property
    def harm(self) -> int:
        return min(self, Worst.INFINITY)

    @property
    def words(self) -> str:
        return ("no infinity", "minus infinity", "infinity", "NaN")[self]


def worst_in(value: Any) -> Worst:
    if isinstance(value, float) and not math.isfinite(value):
        array = np.array(value)
    elif isinstance(value, vm.Tensor) and value.dtype.kind in "fc":
        array = as_numbers(value._array)
    else:
        return Worst.FINITE
    with np.errstate(all="ignore"):
        if np.isfinite(array).all():
            return Worst.FINITE
        return (
            Worst.NAN
            if np.isnan(array).any()
            else Worst(1 + bool((np.isinf(array) & (np.real(array) >= 0)).any()))
        )


@attrs.frozen
class Event:
    worst: Worst
    site: Site
    rank: int
    step: int
    serial: int


@attrs.frozen
class Origin:
    first: Event
    source: str = ""
    """What held the value before that call. It is empty if the call made it out of finite arguments."""
    largest: float = 0.0
    """Among those arguments."""
    nan: Event | None = None
    """The call that turned the infinity into NaN."""


class Search:
    """A hook that follows each such value to the results that it spoils. A finite result ends the trail."""

    def __init__(self, ranks: Ranks, inputs: Sequence[Any]) -> None:
        self.ranks, self.step, self._serials = ranks, 0, count()
        self._origins: Marks[Origin | None] = Marks()
        self._sources: Marks[str] = Marks()
        self._sent: dict[int, tuple[Worst, Origin]] = {}  # by each rank, in its latest exchange with any
        for program, given in zip(ranks.programs, inputs):
            for name, value in zip(program.entry.inputs, given):
                for tensor in tensors_in(value):
                    self._sources[tensor] = f"the input `{name}`"
            for name, tensor in program.parameters.items():
                self._sources[tensor] = f"the parameter `{name}`"

    def explained(self, inputs: Sequence[Any], steps: int, rank: int, number: int) -> "Explanation":
        """Run the steps, and explain an output of the last."""
        results: list[Any] = []
        with holding_prints(), vm.intercept(self):
            for self.step in range(1, steps + 1):
                results = self.ranks(*mapped(snapshot, tuple(inputs)))
        output = flattened(results[rank])[number]
        origin, source = None, "a Python number"
        if isinstance(output, vm.Tensor):
            origin, source = self._origins.get(output), self._sources.get(output) or "a constant"
        return Explanation(self.ranks, steps, rank, number, worst_in(output), origin, source)

    def __call__(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
        if isinstance(op, Structural):
            result = structural(self, op, args, run)
            for view, loaded in zip(tensors_in(args[0]), tensors_in(result)) if op.name == "Load" else ():
                self._origins[loaded] = self._origin_of(view)
            return result
        rank = vm.get_rank() if self.ranks.are_together else 0
        event = Event(Worst.FINITE, site, rank, self.step, next(self._serials))
        written = tensors_in(op.access.written(args))
        carried = list(self._carried(event, args)) if written or op.communicates else None
        if op.communicates and carried:
            self._sent[rank] = max(carried, key=_blame)
        result = run(*args)
        made = [(tensor, worst_in(tensor)) for tensor in (*tensors_in(result), *written)]
        if worst := max((worst for _, worst in made), default=Worst.FINITE):
            carried = list(self._carried(event, args)) if carried is None else carried
            carried = carried or (list(self._sent.values()) if op.communicates else [])
            origin = self._origin(attrs.evolve(event, worst=worst), op, args, carried)
            for tensor in (tensor for tensor, worst in made if worst):
                self._origins[tensor] = origin
                if tensor._window and any(tensor is each for each in written):
                    self._origins[tensor._window.root] = origin
        return result

    def _origin_of(self, tensor: vm.Tensor) -> Origin | None:
        return self._origins.get(tensor) or (tensor._window and self._origins.get(tensor._window.root))

    def _carried(self, event: Event, args: Sequence[Any]) -> Iterator[tuple[Worst, Origin]]:
        for arg in leaves(args):
            if worst := worst_in(arg):
                is_tensor = isinstance(arg, vm.Tensor)
                source = (is_tensor and self._sources.get(arg)) or "a constant"
                origin = self._origin_of(arg) if is_tensor else None
                yield worst, origin or Origin(attrs.evolve(event, worst=worst), source)

    def _origin(
        self, event: Event, op: vm.Primitive, args: Sequence[Any], carried: list[tuple[Worst, Origin]]
    ) -> Origin:
        worst = max((worst for worst, _ in carried), default=Worst.FINITE)
        origin = max(carried, key=_blame)[1] if carried else None
        is_masked = worst is Worst.MINUS_INFINITY and event.worst > worst
        if origin is None or (is_masked and _fails_unmasked(op, args, event.worst)):
            return Origin(event, largest=max(map(_largest, tensors_in(args)), default=0.0))
        return attrs.evolve(origin, nan=event) if worst < event.worst == Worst.NAN else origin


def _blame(carried: tuple[Worst, Origin]) -> tuple[Any, ...]:
    """What may be a mask comes last. So does a constant, whose infinity is meant. Then the earlier leads."""
    worst, origin = carried
    return worst.harm, not origin.source, -origin.first.serial


def _fails_unmasked(op: vm.Primitive, args: Sequence[Any], worst: Worst) -> bool:
    """Whether the call goes as wrong with ones in place of its minus infinities."""

    def unmasked(arg: Any) -> Any:
        if not worst_in(arg):
            return snapshot(arg)
        if isinstance(arg, float):
            return 1.0
        return wrap(np.where(np.isinf(arg._array), np.ones_like(arg._array), arg._array))

    if op.writes or op.random or op.io or op.communicates:
        return False
    try:
        return max(map(worst_in, leaves(op(*mapped(unmasked, tuple(args)))))) >= worst
    except (ValueError, IndexError):
        return False


def _largest(tensor: vm.Tensor) -> float:
    if tensor.dtype.kind not in "fc":
        return 0.0
    sizes = np.abs(as_numbers(tensor._array)).astype(np.float64)
    return float(sizes.max(initial=0, where=np.isfinite(sizes)))


@attrs.frozen
class Explanation:
    ranks: Ranks
    step: int
    rank: int
    output: int
    worst: Worst
    origin: Origin | None
    source: str
    """What the output is, if no call has touched it."""

    def lines(self, has_steps: bool) -> Iterator[str]:
        def prefix(step: int, rank: int) -> str:
            return f"step {step}, " * has_steps + self.ranks.label(rank)

        subject, origin = (
            f"{prefix(self.step, self.rank)}output {self.output} has {self.worst.words}",
            self.origin,
        )
        if origin is None:
            yield f"{subject}, and is {self.source}"
            return
        first = origin.first
        if origin.source:
            yield f"{subject}. It starts as {first.worst.words} in {origin.source}, which this call reads:"
        else:
            largest = f"finite arguments (the largest is {origin.largest:.4g})"
            yield f"{subject}. This call first made {first.worst.words} out of {largest}:"
        yield f"  {prefix(first.step, first.rank)}{first.site}"
        if origin.nan:
            yield "This call turned it into NaN:"
            yield f"  {prefix(origin.nan.step, origin.nan.rank)}{origin.nan.site}"

    def as_json(self) -> dict[str, Any]:
        events = filter(None, (self.origin.first, self.origin.nan)) if self.origin else ()
        calls = [
            call_as_json(x.site) | {"step": x.step, "rank": x.rank, "has": x.worst.words} for x in events
        ]
        source = (self.origin.source or None) if self.origin else self.source
        place = {"step": self.step, "rank": self.rank, "output": self.output}
        return place | {"has": self.worst.words, "source": source, "calls": calls}
