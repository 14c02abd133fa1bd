"""What the hooks that follow the values of a run have in common."""

import weakref
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from ... import vm
from ...vm.context import Hook, Run
from ...vm.values.trees import leaves

Mark = TypeVar("Mark")


def tensors_in(tree: Any) -> list[vm.Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, vm.Tensor)]


def structural(hook: Hook, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
    """Make a call that `hook` has no interest in, but let it see those of the functions that a loop calls."""
    if not getattr(op, "calls_back", False):
        return run(*args)
    with vm.intercept(hook):
        return op.builtin()(*args)


class Marks(Generic[Mark]):
    """A mark goes with a tensor's array, so it follows a `Load`, and is freed with the value."""

    def __init__(self) -> None:
        self._marks: dict[int, tuple[Any, Mark]] = {}

    def get(self, tensor: vm.Tensor) -> Mark | None:
        found = self._marks.get(id(tensor._held))
        return found and found[1]

    def __setitem__(self, tensor: vm.Tensor, mark: Mark) -> None:
        key, marks = id(tensor._held), self._marks
        marks[key] = weakref.ref(tensor._held, lambda _: marks.pop(key, None)), mark
