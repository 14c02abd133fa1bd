"""Finds out whether a back end refuses a call only because of its sizes, or of the calls before it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....vm import context
from ....vm.values.trees import leaves, mapped
from ..cases.recipes import with_tensors
from ..cases.replies import Answer, NoAnswer, Reply
from .validity import is_valid

TILE = 16
"""Kernels that want aligned sizes take multiples of this."""
_MOST_ELEMENTS = 1 << 22


class Refusals:
    """Tells a refusal that means "unsupported" from one that is a fault."""

    def __init__(self, run: Callable[[Case], list[Reply]]) -> None:
        self._run = run
        self._at_any_size: set[str] = set()

    def explained(self, case: Case, replies: Sequence[Reply], remembers: bool) -> list[Reply]:
        """If it `remembers`, a refusal that was found not to depend on sizes is not looked into again."""
        if not case.before:
            return [self._alone(case, replies[0], remembers)]
        if all(isinstance(reply, Answer) for reply in replies):
            return list(replies)
        answered: list[Any] = []
        explained = []
        for call, reply in zip(case.calls, replies):
            form = _form(call, exact=True)
            if isinstance(reply, Answer):
                answered.append(form)
            elif reply.kind in ("declined", "unsupported"):
                is_taken = form in answered or (bool(answered) and self._accepts(call))
                words = f'"{reply.message}", though it accepts that call as the first one'
                reply = NoAnswer("raises", words) if is_taken else NoAnswer("unsupported", reply.message)
            explained.append(reply)
        return explained

    def _accepts(self, case: Case) -> bool:
        return isinstance(self._run(case)[0], Answer)

    def _alone(self, case: Case, reply: Reply, remembers: bool) -> Reply:
        """A refusal that the back end cannot explain is a fault if the call is accepted at another size."""
        if not (isinstance(reply, NoAnswer) and reply.kind == "declined"):
            return reply
        key = _form(case, exact=False) + re.sub(r"\d", "", reply.message)  # which may quote the sizes
        if not (case.why or case.layouts or (remembers and key in self._at_any_size)):
            if other := accepted_resized(case, self._accepts):
                shapes = ", ".join(str(array.shape) for array in other.arrays())
                return NoAnswer("raises", f'"{reply.message}", though it accepts the shapes {shapes}')
            self._at_any_size.add(key)
        return NoAnswer("unsupported", reply.message)


def _form(case: Case, exact: bool) -> str:
    """Equal for the same call. Unless `exact`, also for those with other data and other sizes."""

    def kind(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray):
            return leaf
        if exact:
            return leaf.dtype.name, leaf.shape, hash(leaf.tobytes())
        return leaf.dtype.name, *(min(n, 1 if case.transform else 2) for n in leaf.shape)

    return repr((case.op, case.attributes, case.layouts, mapped(kind, case.args)))


def accepted_resized(case: Case, accepts: Callable[[Case], bool]) -> Case | None:
    """A valid call that `accepts` takes, and that differs from the refused `case` in its sizes alone."""
    for sizes in _other_sizes(case):
        # Small inputs may broadcast to a huge result.
        with context.limits(elements=max(_MOST_ELEMENTS, 2 * case.size)):
            variant = next(filter(is_valid, _resized(case, sizes)), None)
        if variant and accepts(variant):
            # A cut may have dropped the value that was refused, so the rest is repeated to the old sizes.
            shapes = (array.shape for array in case.arrays())
            again = with_tensors(case, (_tiled(array, next(shapes)) for array in variant.arrays()))
            if is_valid(again) and not accepts(again):
                return variant
    return None


def _other_sizes(case: Case) -> Iterator[dict[int, int]]:
    """From old sizes to new ones. Equal sizes stay equal and 1 stays 1, so what broadcasts still does."""
    shapes = {array.shape for array in case.arrays() if array.ndim}
    sizes = sorted({n for shape in shapes for n in shape} - {1})
    unused = next(n for n in count(2) if n not in sizes)
    changes = [
        dict(zip(sizes, count(2))),
        *({size: unused} for size in sizes),
        {size: -(-max(size, 1) // TILE) * TILE for size in sizes},
        *[dict.fromkeys(sizes, 1), dict.fromkeys((*sizes, 1), 2)] * (len(shapes) == 1),
    ]
    seen = {tuple(shapes)}
    for change in changes:
        new = tuple(tuple(change.get(n, n) for n in shape) for shape in shapes)
        if new not in seen and max(map(np.prod, new)) <= max(_MOST_ELEMENTS, 2 * case.size):
            seen.add(new)
            yield change


def _resized(case: Case, sizes: Mapping[int, int]) -> Iterator[Case]:
    """With its other arguments as they are, and then with the shapes among them changed too."""

    def changed(arg: Any) -> Any:
        is_shape = isinstance(arg, tuple) and all(type(leaf) is int for leaf in leaves(arg))
        return mapped(lambda n: sizes.get(n, n), arg) if is_shape else arg

    arrays = (_tiled(array, tuple(sizes.get(n, n) for n in array.shape)) for array in case.arrays())
    variant = with_tensors(case, arrays)
    yield variant
    yield attrs.evolve(variant, args=tuple(map(changed, variant.args)))


def _tiled(array: Any, shape: tuple[int, ...]) -> Any:
    if not array.size:  # 0 is an index into anything, and 1 is in the domain of most functions
        return np.full(shape, array.dtype.kind not in "iu", array.dtype)
    for axis, size in enumerate(shape):
        array = array.take(np.arange(size) % array.shape[axis], axis)
    return array
