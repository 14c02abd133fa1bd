"""Makes a call again in another float type."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

import attrs

from .... import vm
from ....vm.calls.annotations import Input
from ....vm.calls.signature import bind
from ....vm.errors import Refusal
from ....vm.values.dtypes import FLOATS, HALVES
from ....vm.values.storage import transaction
from ....vm.values.tensor import lazily_cast, wrap
from ....vm.values.trees import leaves, mapped
from ..marks import tensors_in

Lookup = Callable[[Any], Any]
"""Gives what stands for a value of the run, or None."""


@attrs.frozen
class Retyping:
    """Calls in which the dtype `to` takes the place of each of `old`."""

    old: Collection[vm.DType]
    to: vm.DType

    def results(self, op: vm.Primitive, args: Sequence[Any], lookup: Lookup) -> list[Any] | Refusal:
        """Those of `changed_by`, or the op's refusal of the values."""
        given = self._arguments(op, args, lookup)
        with transaction([op.stream] if op.random else [], keep=False):  # so that each draws the same
            with suppress(Refusal):
                return changed_by(op, given, self._op(op).builtin()(*given))
            # The op may lack that dtype. Then it only gets and gives values that are rounded to it.
            shadows = iter(leaves(given))
            given = mapped(lambda x: _like(x, next(shadows)), tuple(args))
            try:
                return list(map(self.rounded, changed_by(op, given, op.builtin(precise=True)(*given))))
            except Refusal as refusal:
                return refusal

    def _arguments(self, op: vm.Primitive, args: Sequence[Any], lookup: Lookup) -> tuple[Any, ...]:
        made: dict[int, vm.Tensor] = {}

        def shadow(x: Any, is_written: bool = False) -> Any:
            known = lookup(x)
            if not isinstance(x, vm.Tensor):
                return self._dtype(x) if known is None else known
            if id(x) not in made:
                if known is not None and x.dtype not in FLOATS and not _is_data(x, op, args):
                    known = None
                if (window := x._window) and not window.retypes and (is_written or known is None):
                    call = window.selection
                    views = call.op(shadow(call.base, is_written), *call.rest)
                    made[id(x)] = views if window.index is None else views[window.index]
                else:
                    made[id(x)] = lazily_cast(x if known is None else known, self._dtype(x.dtype))
            return made[id(x)]

        for written in tensors_in(op.access.written(args)):
            shadow(written, is_written=True)
        return mapped(shadow, tuple(args))

    def rounded(self, x: Any) -> Any:
        return wrap(lazily_cast(x, self._dtype(x.dtype))._array) if isinstance(x, vm.Tensor) else x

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


def _like(arg: Any, shadow: Any) -> Any:
    if isinstance(arg, vm.Tensor):
        return lazily_cast(shadow, arg.dtype)
    return arg if isinstance(arg, vm.DType) else shadow


def _is_data(x: vm.Tensor, op: vm.Primitive, args: Sequence[Any]) -> bool:
    """Whether the call computes with these integers or bools, and does not take them for indices or sizes."""
    with suppress(Refusal):
        inputs = (leaf for leaf in leaves(bind(op, op.operands(args)).args) if isinstance(leaf, Input))
        accepted = (each.role.dtypes for each in inputs if each.value is x)
        return any(not dtypes or any(each.kind not in "iu" for each in dtypes) for dtypes in accepted)
    return False


def changed_by(op: vm.Primitive, args: Sequence[Any], result: Any) -> list[Any]:
    """The numbers and the tensors to which a call has given a value."""
    made = [leaf for leaf in leaves(result) if isinstance(leaf, vm.Tensor | int | float)]
    return [*made, *(x._root() for x in tensors_in(op.access.written(args)))]


def narrowed_in(program: vm.Program) -> tuple[vm.DType, ...]:
    """A program that has half floats has chosen what stays in float32. Any other has all floats narrowed."""
    calls = [site.call for site in program.sites()]
    found = [dict(program.entry.inputs), dict(program.parameters), [(call.type, call.args) for call in calls]]
    found.append([dict(op.attributes) for op in program.primitives])
    dtypes = (x if isinstance(x, vm.DType) else getattr(x, "dtype", None) for x in leaves(found))
    return HALVES if any(dtype in HALVES for dtype in dtypes) else FLOATS
