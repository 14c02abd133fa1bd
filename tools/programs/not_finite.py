"""Finds the call from which a NaN or an infinity in an output or a parameter comes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import count
from typing import Any

import attrs
import numpy as np

from ... import vm
from ...vm.context import Run, holding_prints
from ...vm.errors import Refusal
from ...vm.function import Site
from ...vm.values.tensor import lazily_cast, snapshot, wrap
from ...vm.values.trees import leaves, mapped
from .marks import MASKED, Marks, array_of, is_float, largest_in, tensors_in, values_in
from .ranks import Ranks
from .running import Changes, flattened, rehearsal


class Worst(IntEnum):
    """What a value holds, from the most harmless on. Minus infinity is often a mask."""

    FINITE, MINUS_INFINITY, INFINITY, NAN = range(4)

    @property
    def harm(self) -> int:
        return min(self, Worst.INFINITY)

    @property
    def words(self) -> str:
        return ("no infinity", "minus infinity", "infinity", "NaN")[self]


def _is_inexact(value: Any) -> bool:
    return value.dtype.kind in "fc" if isinstance(value, vm.Tensor) else isinstance(value, float)


def worst_in(value: Any) -> Worst:
    if not _is_inexact(value):
        return Worst.FINITE
    array = array_of(value)
    with np.errstate(all="ignore"):
        if np.isfinite(array).all():
            return Worst.FINITE
        return (
            Worst.NAN
            if np.isnan(array).any()
            else Worst(1 + bool((np.isinf(array) & (np.real(array) >= 0)).any()))
        )


@attrs.frozen
class Spoiled:
    """A value that is not finite after a step."""

    worst: Worst
    step: int
    rank: int
    which: int | str
    """The number of an output, or the name of a parameter."""


def spoiled_parameters(ranks: Ranks, changes: Sequence[Changes], step: int) -> list[Spoiled]:
    """Those that the run has made less finite than they were."""
    return [
        Spoiled(worst, step, rank, name)
        for rank, (program, each) in enumerate(zip(ranks.programs, changes))
        for name in each.names()
        if (worst := worst_in(program.parameters[name])) and worst > worst_in(each.before[name])
    ]


@attrs.frozen
class Event:
    worst: Worst
    site: Site
    rank: int
    step: int
    repeat: int
    """How often the call has run in this step."""
    serial: int


@attrs.frozen
class Origin:
    first: Event
    source: str = ""
    """What held the value before that call. It is empty if the call made it out of finite arguments."""
    largest: float = 0.0
    """Among those arguments."""
    is_from_data: bool = False
    """Whether they depend on a float input, a float parameter or a random draw, as a mask seldom does."""
    is_like_mask: bool = False
    nan: Event | None = None
    """The call that turned the infinity into NaN."""


Carried = list[tuple[Worst, Origin]]


class Search:
    """A hook that follows each such value to the results that it spoils. A finite result ends the trail."""

    def __init__(self, ranks: Ranks, inputs: Sequence[Any]) -> None:
        self._ranks, self._inputs, self._step, self._serials = ranks, inputs, 0, count()
        self._repeats: Counter[tuple[Site, int, int]] = Counter()
        self._origins: Marks[Origin] = Marks()
        self._sources: Marks[str] = Marks()
        self._data: Marks[bool] = Marks()
        self._sent: dict[int, tuple[Worst, Origin]] = {}  # by each rank, in its latest exchange with any
        for program, given in zip(ranks.programs, inputs):
            named = {f"the input `{name}`": value for name, value in zip(program.entry.inputs, given)}
            named |= {f"the parameter `{name}`": value for name, value in program.parameters.items()}
            for source, tree in named.items():
                for value in values_in(tree):
                    self._sources[value], self._data[value] = source, _is_inexact(value)

    def origin_of(self, spoiled: Spoiled) -> Origin | str:
        """Run the steps again. It gives what the value is, if no call has touched it."""
        results: list[Any] = []
        with rehearsal(self._ranks.programs), holding_prints():
            with vm.intercept(self._origins.following(self._call)):
                for self._step in range(1, spoiled.step + 1):
                    results = self._ranks(*mapped(snapshot, tuple(self._inputs)))
            if isinstance(spoiled.which, str):
                value = self._ranks.programs[spoiled.rank].parameters[spoiled.which]
            else:
                value = flattened(results[spoiled.rank])[spoiled.which]
            return self._known(value) or self._sources.get(value) or "a constant"

    def _call(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
        rank = vm.get_rank() if self._ranks.are_together else 0
        self._repeats[key := (site, rank, self._step)] += 1
        event = Event(Worst.FINITE, site, rank, self._step, self._repeats[key], next(self._serials))
        written = tensors_in(op.access.written(args))
        is_from_data = op.random or op.communicates or any(map(self._data.get, values_in(args)))
        carried = self._carried(event, args) if written or op.communicates else None
        if op.communicates and carried:
            self._sent[rank] = max(carried, key=_blame)
        result = run(*args)
        made = [(value, worst_in(value)) for value in values_in([result, [x._root() for x in written]])]
        for value, _ in made if is_from_data else ():
            self._data[value] = True
        if worst := max((worst for _, worst in made), default=Worst.FINITE):
            carried = self._carried(event, args) if carried is None else carried
            carried = carried or (list(self._sent.values()) if op.communicates else [])
            event = attrs.evolve(event, worst=worst)
            origin = _inherited(event, op, args, carried) or Origin(
                event,
                largest=max(map(largest_in, values_in(args)), default=0.0),
                is_from_data=is_from_data,
                is_like_mask=worst is Worst.MINUS_INFINITY and _makes_mask(op, args, result),
            )
            for value in (value for value, worst in made if worst):
                self._origins[value] = origin
        return result

    def _known(self, value: Any) -> Origin | None:
        window = getattr(value, "_window", None)
        return self._origins.get(value) or (window and self._origins.get(window.root))

    def _carried(self, event: Event, args: Sequence[Any]) -> Carried:
        def origin(arg: Any, worst: Worst) -> Origin:
            source = self._sources.get(arg) or "a constant"
            return self._known(arg) or Origin(attrs.evolve(event, worst=worst), source)

        return [(worst, origin(arg, worst)) for arg in values_in(args) if (worst := worst_in(arg))]


def _inherited(event: Event, op: vm.Primitive, args: Sequence[Any], carried: Carried) -> Origin | None:
    """None if the call itself is to blame."""
    worst = max((worst for worst, _ in carried), default=Worst.FINITE)
    origin = max(carried, key=_blame)[1] if carried else None
    is_masked = worst is Worst.MINUS_INFINITY and event.worst > worst
    if origin is None or (is_masked and _fails_unmasked(op, args, event.worst)):
        return None
    return attrs.evolve(origin, nan=event) if worst < event.worst == Worst.NAN else origin


def _blame(carried: tuple[Worst, Origin]) -> tuple[Any, ...]:
    """What may be a mask comes last: minus infinity, a given value, one like a mask or made of no data."""
    worst, origin = carried
    return worst.harm, not origin.source, not origin.is_like_mask, origin.is_from_data, -origin.first.serial


def _makes_mask(op: vm.Primitive, args: Sequence[Any], result: Any) -> bool:
    """Whether its minus infinities stand among zeros, or are no overflow, as those of `log(0)` are none."""
    arrays = [array_of(value) for value in values_in(result) if worst_in(value)]
    if arrays and all((x == 0).any() and ((x == 0) | (x < MASKED)).all() for x in arrays):
        return True
    has_zero = any((array_of(value) == 0).any() for value in values_in(args))
    return has_zero and _worst_of(op, mapped(_in_float64, tuple(args))) is Worst.MINUS_INFINITY


def _in_float64(value: Any) -> Any:
    if isinstance(value, vm.Tensor):
        return lazily_cast(value, vm.float64) if is_float(value) else value
    return vm.float64 if isinstance(value, vm.DType) and value.kind == "f" else value


def _fails_unmasked(op: vm.Primitive, args: Sequence[Any], worst: Worst) -> bool:
    """Whether the call goes as wrong with ones in place of its minus infinities."""

    def unmasked(arg: Any) -> Any:
        if not worst_in(arg):
            return snapshot(arg)
        if isinstance(arg, float):
            return 1.0
        return wrap(np.where(np.isinf(arg._array), np.ones_like(arg._array), arg._array))

    return _worst_of(op, mapped(unmasked, tuple(args))) >= worst


def _worst_of(op: vm.Primitive, args: Sequence[Any]) -> Worst:
    """Of the results for other arguments. A call with an effect is not tried."""
    if not (op.writes or op.random or op.io or op.communicates):
        with suppress(Refusal):
            return max(map(worst_in, leaves(op(*args))))
    return Worst.FINITE
