"""The values that parameters had before and after a kernel wrote them.

On the CPU, a kernel's inputs are dumped after it has run. So the old value of a parameter is the one at its
last sighting: in an earlier kernel, at the end of the step before, or in the model. If inputs are dumped
before the launch, the new value is the one at its next sighting.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

from .... import vm
from ....vm.errors import FormatError
from ....vm.values import dtypes
from ....vm.values.trees import leaves
from .calls import DumpedCall, Reading, as_dtype
from .tensors import File, dumped_name


def are_inputs_late(readings: Iterable[Reading], ended: Mapping[str, File]) -> bool:
    """Whether most written inputs hold what the kernel returns, or what they hold at the end of the step."""
    votes = []
    for call in (each.call for each in readings if isinstance(each.call, DumpedCall)):
        returned = dict(zip(leaves(call.case.primitive().access.returns), call.outputs))
        for i in (i for i in call.written if i in call.parameters):
            later = [*_hints(ended.get(call.parameters[i])), *([returned[i]] if i in returned else [])]
            votes += [any(call.case.args[i].tobytes() == x.tobytes() for x in later)] * bool(later)
    return 2 * sum(votes) >= len(votes)


def next_sightings(readings: Iterable[Reading], ended: Mapping[str, File]) -> list[dict[int, File]]:
    """For each launch, the next file of each parameter that it writes, by its position."""
    found, waiting = list[dict[int, File]](), dict[str, tuple[dict[int, File], int]]()

    def sight(name: str, file: File | None) -> None:
        if name in waiting:
            files, i = waiting.pop(name)
            files.update({i: file} if file else {})

    for launch, call, unseen in readings:
        found.append({})
        for name in unseen:
            sight(name, None)
        if isinstance(call, DumpedCall):
            for name in call.parameters.values():
                sight(name, launch.inputs.get(call.slots[name]))
            waiting |= {call.parameters[i]: (found[-1], i) for i in call.written if i in call.parameters}
    for name in list(waiting):
        sight(name, ended.get(name))
    return found


def value_in(file: File, like: NDArray[Any]) -> NDArray[Any] | None:
    """A parameter's value, unless the file has another format or type."""
    x = file.read_if_plain()
    return None if x is None else _fitted(as_dtype(x, dtypes.dtype(like.dtype)), like)


def _fitted(x: NDArray[Any] | None, like: NDArray[Any]) -> NDArray[Any] | None:
    return x.reshape(like.shape) if x is not None and (x.dtype, x.size) == (like.dtype, like.size) else None


def _hints(*files: File | None) -> Iterator[NDArray[Any]]:
    """The values that can be read. No verdict rests on them."""
    for file in filter(None, files):
        with suppress(FormatError):
            if (x := file.read_if_plain()) is not None:
                yield x


class Sightings:
    """Those of one step."""

    def __init__(self, before: Mapping[str, File], model: Mapping[str, vm.Tensor]) -> None:
        """`before` has the parameters at the end of the step before. For the first step, `model` may."""
        self._before, self._model = before, {dumped_name(name): x for name, x in model.items()}
        self._last: dict[str, NDArray[Any] | None] = {}
        self._agree: list[bool] = []

    def read(self, name: str, value: NDArray[Any]) -> None:
        if name not in self._last and name in self._model:
            self._agree.append(self._model[name]._array.tobytes() == value.tobytes())
        self._last[name] = value

    def written(self, name: str, value: NDArray[Any] | None) -> None:
        self._last[name] = value

    def forget(self, names: Iterable[str]) -> None:
        self._last |= dict.fromkeys(names)

    def old_value(self, name: str, like: NDArray[Any]) -> NDArray[Any] | None:
        """The model counts only if each parameter that was read so far had the model's value."""
        if name in self._last:
            return _fitted(self._last[name], like)
        if name in self._before:
            return value_in(self._before[name], like)
        is_trusted = name in self._model and self._agree and all(self._agree)
        return _fitted(self._model[name]._array, like) if is_trusted else None

    def likely_values(self, ended: Mapping[str, File], name: str) -> Iterator[NDArray[Any]]:
        """Those of a parameter at the start and at the end of the step."""
        yield from _hints(self._before.get(name), ended.get(name))
        if name in self._model:
            yield self._model[name]._array
