"""The parts of `opvm run`: steps, a summary of the outputs, the parameters that changed, and time by op."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ... import vm
from ...vm.errors import locate
from ...vm.formats.files import AnyPath, replacing
from ...vm.values.dtypes import as_numbers
from ...vm.values.tensor import meta_of, snapshot
from ...vm.values.trees import leaves, mapped

_VALUES_SHOWN = 6
_STEPS_SHOWN = 10
_NAMES_SHOWN = 12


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


def save_outputs(outputs: Sequence[Any], path: AnyPath) -> None:
    """As `arr_0`, `arr_1` and so on."""
    with replacing(path) as file:
        np.savez(file, *map(_storable, outputs))


def _storable(value: Any) -> Any:
    """bfloat16 and the 8-bit floats become float32, and functions and monads text: the format has none."""
    array = as_numbers(np.asarray(value))
    if array.dtype == object:
        return np.asarray(repr(value))
    return array.astype(np.float32) if array.dtype.kind == "V" else array


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


class Changes:
    """Finds the parameters that have changed since it was created."""

    def __init__(self, program: vm.Program) -> None:
        self._tensors = {name: (tensor, tensor._array) for name, tensor in program.parameters.items()}

    def names(self) -> list[str]:
        tensors = self._tensors.items()
        return [
            name
            for name, (tensor, old) in tensors
            if tensor._array is not old and tensor._array.tobytes() != old.tobytes()
        ]

    def __str__(self) -> str:
        names = self.names()
        return f"parameters changed: {len(names)} of {len(self._tensors)}" + f" ({listed(names)})" * bool(
            names
        )


class Profile:
    """A hook that adds up the time of each op."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()
        self.seconds: dict[str, float] = {}

    def __call__(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Callable[..., Any]) -> Any:
        clock = time.thread_time if op.communicates else time.perf_counter  # other ranks run while it waits
        start = clock()
        result = run(*args)
        self.seconds[op.name] = self.seconds.get(op.name, 0.0) + clock() - start
        self.calls[op.name] += 1
        return result

    def __str__(self) -> str:
        total, width = sum(self.seconds.values()) or 1.0, max(map(len, ["op", *self.calls]))
        rows = sorted(self.seconds.items(), key=lambda row: -row[1])
        lines = [
            f"{op:{width}} {self.calls[op]:9,} {spent * 1e3:10.2f} {spent / total:6.1%}" for op, spent in rows
        ]
        return "\n".join([f"{'op':{width}} {'calls':>9} {'ms':>10} {'share':>6}", *lines])
