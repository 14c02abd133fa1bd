"""Reproduces a race: runs a program in two orders that its edges allow, and compares the results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import attrs
import numpy as np

from ... import vm
from ...vm.context import allowed, holding_prints
from ...vm.function import Site
from ...vm.ranks.running import state_of
from ...vm.values.storage import transaction
from ...vm.values.tensor import meta_of, snapshot
from ...vm.values.trees import leaves, mapped
from .orders import shuffled, swapped
from .running import described, flattened

_SEEDS_TRIED = 20
_MOST_CALLS = 1_000_000  # in another order, a loop may never see the write that ends it


@attrs.frozen
class Difference:
    """One thing that came out differently in list order and in another order."""

    what: str
    listed: str
    reordered: str


@contextmanager
def trial(programs: Sequence[vm.Program]) -> Iterator[list[str]]:
    """Runs that end, and leave the programs as they were. It gives what they print."""
    size = max(sum(1 for _ in program.sites()) for program in programs)
    with (
        transaction((tensor for program in programs for _, tensor in state_of(program, ())), keep=False),
        vm.limits(calls=allowed().calls or _MOST_CALLS + size),
        holding_prints() as prints,
    ):
        yield prints


class Witness:
    """Compares other orders with list order, on the same inputs. The program's state is left as it was."""

    def __init__(
        self, program: vm.Program, inputs: Sequence[Any], run: Callable[..., Any] = vm.Program.run
    ) -> None:
        """`run(program, *inputs)` gives the result of the program in one order."""
        self._program, self._inputs, self._run = program, inputs, run
        self._listed = self._observed(program)
        self.failure: str | None = self._listed.get("the run")
        """Why the program does not run in list order, if so."""

    def of_swapping(self, first: Site, second: Site) -> Difference | None:
        return self._difference(swapped(self._program, first, second))

    def seed(self) -> int | None:
        """A seed with which `opvm run --shuffle` gives another result."""
        return next((n for n in range(_SEEDS_TRIED) if self._difference(shuffled(self._program, n))), None)

    def _observed(self, program: vm.Program) -> dict[str, Any]:
        inputs = mapped(snapshot, tuple(self._inputs))
        with trial([program]) as prints:
            try:
                outputs = flattened(self._run(program, *inputs))
            except (TypeError, ValueError, IndexError, RuntimeError) as error:
                return {"the run": f"fails: {str(error).splitlines()[0]}"}
            return {
                **{f"output {i}": value for i, value in enumerate(outputs)},
                **{f"parameter {name}": snapshot(tensor) for name, tensor in program.parameters.items()},
                **{f"input {i}": value for i, value in enumerate(leaves(inputs))},
                **{f"printed line {i}": " ".join(line.split()) for i, line in enumerate(prints, 1)},
            }

    def _difference(self, program: vm.Program) -> Difference | None:
        listed, other = self._listed, self._observed(program)
        if "the run" in listed or "the run" in other:
            both = listed.get("the run", "ends"), other.get("the run", "ends")
            return None if both[0] == both[1] else Difference("the run", *both)
        for what in listed | other:
            a, b = listed.get(what, "nothing"), other.get(what, "nothing")
            if isinstance(a, vm.Tensor) and isinstance(b, vm.Tensor) and meta_of(a) == meta_of(b):
                if a._held is not b._held and a._array.tobytes() != b._array.tobytes():
                    return _between_tensors(what, a, b)
            elif _shown(a) != _shown(b):
                return Difference(what, _shown(a), _shown(b))
        return None


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else described(value)


def _between_tensors(what: str, a: vm.Tensor, b: vm.Tensor) -> Difference:
    if described(a) != described(b):
        return Difference(what, described(a), described(b))
    # They differ beyond the elements or the digits that a summary shows.
    x, y = (np.frombuffer(each._array.tobytes(), np.uint8) for each in (a, b))
    index = np.unravel_index(np.argmax(x != y) // a.itemsize, a.shape)
    return Difference(f"{what}{list(map(int, index)) or ''}", str(a._array[index]), str(b._array[index]))
