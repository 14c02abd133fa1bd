"""From the arguments of a call to what `infer` sees: defaults, checks and type promotion."""

import inspect
import pkgutil
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, get_type_hints

import attrs
import numpy as np

from ..errors import refusal, require
from ..values import dtypes
from ..values.dtypes import DType, Number
from ..values.meta import MetaTensor
from ..values.trees import leaves, mapped
from .annotations import Input, convert

if TYPE_CHECKING:
    from ..primitive import Primitive


@cache
def mindspore_keywords() -> dict[str, tuple[str, ...]]:
    """The names of the arguments of each primitive that MindSpore lets a caller name."""
    _, *lines = (pkgutil.get_data(__name__, "keywords.txt") or b"").decode().splitlines()
    return {name: tuple(keywords) for name, *keywords in map(str.split, lines)}


@attrs.frozen
class Signature:
    """The arguments that an op's `compute` declares."""

    names: tuple[str, ...]
    annotations: tuple[Any, ...]
    defaults: tuple[Any, ...]
    variadic: bool
    """Whether the last name stands for any number of arguments."""
    builtin: str
    """The op's name, if it is built in. An op of a pack is free to order its arguments in its own way."""

    @property
    def keywords(self) -> tuple[str, ...]:
        """What callers name the arguments: as MindSpore does, and where it names none, as `compute` does."""
        theirs, ours = mindspore_keywords().get(self.builtin, ()), self.single
        return (*(theirs if self.variadic else theirs[: len(ours)]), *ours[len(theirs) :])

    @property
    def most(self) -> float:
        return float("inf") if self.variadic else len(self.names)

    @property
    def least(self) -> int:
        return len(self.names) - len(self.defaults) - self.variadic

    @property
    def single(self) -> tuple[str, ...]:
        """The names that stand for one argument each."""
        return self.names[: len(self.names) - self.variadic]

    def filled(self, args: Sequence[Any]) -> tuple[Any, ...]:
        """`args` followed by the defaults of those left out."""
        if not self.least <= len(args) <= self.most:
            more = " or more" if self.variadic else f" to {self.most}" * bool(self.defaults)
            count = f"{self.least}{more}"
            noun = "argument" if count == "1" else "arguments"
            raise refusal(f"takes {count} {noun} ({', '.join(self.names)}), but got {len(args)}", TypeError)
        return (*args, *self.defaults[len(args) - self.least :])

    def positional(self, args: Sequence[Any], keywords: dict[str, Any]) -> tuple[Any, ...]:
        """`args` followed by the keyword arguments, each in its place.

        A name in `compute` serves as a keyword too, unless MindSpore gives it to another argument.
        """
        shown, given = self.keywords, dict(enumerate(args))
        places = {name: i for names in (self.single, shown) for i, name in enumerate(names)}
        takes = f"takes ({', '.join(shown)})"
        for name, value in keywords.items():
            require(name in places, f"{takes}, and `{name}` is not one of them", TypeError)
            place = places[name]
            require(place not in given, f"{takes}, and `{shown[place]}` is given twice", TypeError)
            given[place] = value
        given = dict(enumerate(self.defaults, self.least)) | given
        for i, name in enumerate(shown):
            require(i in given, f"{takes}, and `{name}` is missing", TypeError)
        return tuple(given[i] for i in sorted(given))

    def at(self, position: int) -> tuple[Any, str]:
        """The annotation and the name of an argument."""
        last = len(self.names) - 1
        if self.variadic and position >= last:
            return self.annotations[last], f"{self.names[last]}[{position - last}]"
        return self.annotations[position], self.names[position]


@cache
def signature_of(op: "type[Primitive]") -> Signature:
    hints = get_type_hints(op.compute, include_extras=True)
    parameters = [p for p in inspect.signature(op.compute).parameters.values() if p.kind != p.VAR_KEYWORD][1:]
    return Signature(
        names=tuple(p.name for p in parameters),
        annotations=tuple(hints.get(p.name, Any) for p in parameters),
        defaults=tuple(p.default for p in parameters if p.default is not p.empty),
        variadic=any(p.kind == p.VAR_POSITIONAL for p in parameters),
        builtin=op.__name__ if op.__module__.startswith("opvm.ops.") else "",
    )


@attrs.frozen
class Bound:
    """The checked arguments of one call."""

    args: tuple[Any, ...]
    """Constants in their normal form, and an `Input` for each tensor."""
    data_dtype: DType | None
    writes: tuple[int, ...]

    def dtype_of(self, leaf: Input) -> DType:
        """The dtype of an input after promotion."""
        if leaf.role.dtypes is None and self.data_dtype:
            return self.data_dtype
        if isinstance(leaf.value, Number):
            exact = {float: dtypes.float64, complex: dtypes.complex128}
            return exact.get(type(leaf.value)) or dtypes.dtype(type(leaf.value))
        return leaf.value.dtype

    def types(self) -> tuple[Any, ...]:
        """The arguments for `infer`. A tensor that is written keeps its dtype, whatever it is computed in."""
        written = [arg for position, arg in enumerate(self.args) if position in self.writes]

        def type_of(leaf: Any) -> Any:
            if not isinstance(leaf, Input):
                return leaf
            if isinstance(leaf.value, Number):
                return MetaTensor(self.dtype_of(leaf), ())
            own, promoted = leaf.value.dtype, self.dtype_of(leaf)
            keeps = leaf in written or (leaf.role.leads and own.kind == promoted.kind)
            return MetaTensor(own if keeps else promoted, leaf.value.shape)

        return mapped(type_of, self.args)

    def outgrows_data(self) -> bool:
        """Whether a Python int among the data lies beyond the data's integer dtype."""
        if not self.data_dtype or self.data_dtype.kind not in "iu" or self.data_dtype.itemsize == 8:
            return False
        limits = np.iinfo(self.data_dtype.numpy)
        data = [leaf.value for leaf in _data(self.args)]
        return any(type(value) is int and not limits.min <= value <= limits.max for value in data)


def bind(op: "Primitive", args: Sequence[Any]) -> Bound:
    signature = signature_of(type(op))
    checked = tuple(convert(value, *signature.at(i)) for i, value in enumerate(signature.filled(args)))
    data = _data(checked)
    return Bound(checked, _data_dtype(op, data) if data else None, op.access.writes)


def _data(args: Any) -> list[Input]:
    return [leaf for leaf in leaves(args) if isinstance(leaf, Input) and leaf.role.dtypes is None]


def _data_dtype(op: "Primitive", data: list[Input]) -> DType:
    strong, weak, fixed = [], [], []
    for leaf in data:
        if isinstance(leaf.value, Number):
            (weak if leaf.role.number_yields else strong).append(dtypes.dtype(type(leaf.value)))
            continue
        yields = op.zero_d_yields and leaf.role.promotes and not len(leaf.value.shape)
        (weak if yields else strong).append(leaf.value.dtype)
        if not leaf.role.promotes:
            fixed.append((leaf.label, leaf.value.dtype))
    if not strong:  # only 0-d tensors and numbers: the tensors decide
        strong = [leaf.value.dtype for leaf in data if not isinstance(leaf.value, Number)]
    common = dtypes.promote(*strong, weak=weak)
    for label, dtype in fixed:
        if dtype is not common:
            kinds = ", ".join(f"`{leaf.label}` is {_kind(leaf.value)}" for leaf in data)
            raise refusal(f"`{label}` cannot change its dtype to {common.name} ({kinds})", TypeError)
    if common not in op.dtypes and common not in op.extra_dtypes:
        known = dtypes.names(op.dtypes + op.extra_dtypes)
        hint = ", which only stores values; cast it first" * (common in dtypes.FLOAT8)
        raise refusal(f"`{data[0].label}` must be one of {known}, but is {common.name}{hint}", TypeError)
    return dtypes.float32 if op.to_float and common not in dtypes.INEXACT else common


def _kind(value: Any) -> str:
    return f"a Python {type(value).__name__}" if isinstance(value, Number) else value.dtype.name
