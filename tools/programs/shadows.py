"""Runs a program's calls again in other float types, beside the run itself.

The run makes all choices: branches, indices and sizes. Each of its float values has a *shadow* for each
other type, so the shadows always take the same path and can be compared call by call.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

import attrs

from ... import vm
from ...vm.errors import Refusal
from ...vm.values.dtypes import FLOATS
from ...vm.values.storage import transaction
from ...vm.values.tensor import converted, wrap
from ...vm.values.trees import mapped
from .marks import tensors_in

Lookup = Callable[[vm.Tensor], vm.Tensor | None]


@attrs.frozen
class Retyping:
    """Calls in which the dtype `to` takes the place of each of `old`."""

    old: Collection[vm.DType]
    to: vm.DType

    def results(self, op: vm.Primitive, args: Sequence[Any], lookup: Lookup) -> list[vm.Tensor]:
        """Those of `changed_by`, or none if the op refuses the values. `lookup` may give a shadow."""
        given = self._arguments(op, args, lookup)
        with transaction([op.stream] if op.random else [], keep=False):  # so that each draws the same
            with suppress(Refusal):
                return changed_by(op, given, self._op(op).builtin()(*given))
            # The op lacks that dtype, so it only gets and gives values that are rounded to it.
            shadows = iter(tensors_in(given))
            given = mapped(
                lambda x: converted(next(shadows), x.dtype) if isinstance(x, vm.Tensor) else x, args
            )
            with suppress(Refusal):
                return list(map(self.rounded, changed_by(op, given, op.builtin(precise=True)(*given))))
        return []

    def _arguments(self, op: vm.Primitive, args: Sequence[Any], lookup: Lookup) -> tuple[Any, ...]:
        made: dict[int, vm.Tensor] = {}

        def shadow(x: Any, is_written: bool = False) -> Any:
            if not isinstance(x, vm.Tensor):
                return self._dtype(x)
            if id(x) not in made:
                known, window = lookup(x) if x.dtype in FLOATS else None, x._window
                if window and not window.retypes and (is_written or known is None):
                    call = window.selection
                    views = call.op(shadow(call.base, is_written), *call.rest)
                    made[id(x)] = views if window.index is None else views[window.index]
                else:
                    made[id(x)] = converted(x if known is None else known, self._dtype(x.dtype))
            return made[id(x)]

        for written in tensors_in(op.access.written(args)):
            shadow(written, is_written=True)
        return mapped(shadow, tuple(args))

    def rounded(self, x: vm.Tensor) -> vm.Tensor:
        return wrap(converted(x, self._dtype(x.dtype))._array)

    def _dtype(self, value: Any) -> Any:
        return self.to if isinstance(value, vm.DType) and value in self.old else value

    def _op(self, op: vm.Primitive) -> vm.Primitive:
        attributes = op.attributes
        if all(self._dtype(value) is value for value in attributes.values()):
            return op
        twin = type(op)(**{name: self._dtype(value) for name, value in attributes.items()})
        if op.random:
            vars(twin)["stream"] = op.stream
        return twin


def changed_by(op: vm.Primitive, args: Sequence[Any], result: Any) -> list[vm.Tensor]:
    """The tensors to which a call has given a value."""
    roots: list[Any] = [x._root() for x in tensors_in(op.access.written(args))]
    return [*tensors_in(result), *roots]
