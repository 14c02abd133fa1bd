"""The parts of `opvm run`: steps, a summary of the outputs, the parameters that changed, and time by op."""

import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ... import vm
from ...vm.errors import listed, locate
from ...vm.formats.files import AnyPath, replacing
from ...vm.function import Site
from ...vm.layers import pattern_of
from ...vm.ranks.running import state_of
from ...vm.values.dtypes import as_numbers
from ...vm.values.storage import transaction
from ...vm.values.tensor import meta_of, snapshot
from ...vm.values.trees import leaves, mapped

_VALUES_SHOWN = 6
_STEPS_SHOWN = 10


def steps(program: Callable[..., Any], inputs: Sequence[Any], count: int) -> Iterator[Any]:
    """The result of each step. Each step gets the inputs as they were, even if one wrote them."""
    for step in range(count):
        try:
            result = program(*mapped(snapshot, tuple(inputs)))
        except Exception as error:
            if count > 1:
                locate(error, f"in step {step + 1}")
            raise
        yield result


def flattened(result: Any) -> list[Any]:
    return [leaf for leaf in leaves(result) if leaf is not None]


def is_shown(step: int, count: int) -> bool:
    """The first step, the last, and some evenly spread ones are worth a line."""
    return step in (1, count) or step % -(-count // _STEPS_SHOWN) == 0


def described(value: Any) -> str:
    """Such as `float32[2, 3]  0.5 1 -2 ...`."""
    if not isinstance(value, vm.Tensor):
        return f"{type(value).__name__}  {value!r}"
    first = as_numbers(value._array.flat[:_VALUES_SHOWN]).tolist()
    shown = [f"{number:.6g}" if value.dtype.kind in "fc" else str(number) for number in first]
    return f"{meta_of(value)}  {' '.join(shown)}{' ...' * (value.size > _VALUES_SHOWN)}".rstrip()


def save_outputs(outputs: Sequence[Any], named: Mapping[str, Any], path: AnyPath) -> None:
    """The outputs are `arr_0`, `arr_1` and so on. `np.savez` would take a layer called `file` for its own."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for key, value in {**named, **{f"arr_{i}": output for i, output in enumerate(outputs)}}.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _storable(value))


def _storable(value: Any) -> Any:
    """bfloat16 and the 8-bit floats become float32, and functions and monads text: the format has none."""
    array = as_numbers(np.asarray(value))
    if array.dtype == object:
        return np.asarray(repr(value))
    return array.astype(np.float32) if array.dtype.kind == "V" else array


def rehearsal(programs: Sequence[vm.Program]) -> AbstractContextManager[None]:
    """What the block does to the parameters and the random streams is taken back."""
    return transaction((x for program in programs for _, x in state_of(program, ())), keep=False)


class Changes:
    """Finds the parameters that have changed since it was created."""

    def __init__(self, program: vm.Program) -> None:
        self._parameters = program.parameters
        self.before = {name: snapshot(x) for name, x in program.parameters.items()}

    def names(self) -> list[str]:
        def has_changed(new: vm.Tensor, old: vm.Tensor) -> bool:
            return new._held is not old._held and new._array.tobytes() != old._array.tobytes()

        return [name for name, x in self._parameters.items() if has_changed(x, self.before[name])]

    def __str__(self) -> str:
        names = self.names()
        which = f" ({listed(names)})" if names else ""
        return f"parameters changed: {len(names)} of {len(self._parameters)}{which}"


class Profile:
    """A hook that adds up the time of each op, and of each layer together with its like in other blocks."""

    def __init__(self) -> None:
        self._seconds: defaultdict[tuple[Site, str], float] = defaultdict(float)
        self._calls: Counter[tuple[Site, str]] = Counter()

    def __call__(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Callable[..., Any]) -> Any:
        if getattr(op, "calls_back", False):  # the calls within a loop op have their own times
            return run(*args)
        clock = time.thread_time if op.communicates else time.perf_counter  # other ranks run while it waits
        start = clock()
        result = run(*args)
        self._seconds[site, op.name] += clock() - start
        self._calls[site, op.name] += 1
        return result

    def _table(self, heading: str, row_of: Callable[[Site, str], str]) -> Iterator[str]:
        seconds: defaultdict[str, float] = defaultdict(float)
        calls: Counter[str] = Counter()
        for key, spent in self._seconds.items():
            seconds[row_of(*key)] += spent
            calls[row_of(*key)] += self._calls[key]
        total, width = sum(seconds.values()) or 1.0, max(map(len, [heading, *calls]))
        yield f"{heading:{width}} {'calls':>9} {'ms':>10} {'share':>6}"
        for row, spent in sorted(seconds.items(), key=lambda row: -row[1]):
            yield f"{row:{width}} {calls[row]:9,} {spent * 1e3:10.2f} {spent / total:6.1%}"

    def __str__(self) -> str:
        lines = list(self._table("op", lambda _, op: op))
        if any(site.layer for site, _ in self._calls):
            lines += ["", *self._table("layer", lambda site, _: pattern_of(site.layer) or "(none)")]
        return "\n".join(lines)
