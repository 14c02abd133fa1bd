"""An op declares its attributes and arguments by annotation. This module checks values against those.

Plain types (`bool`, `int`, `float`, `str`, `DType`, `Literal`, `tuple`, unions, `Any`) mean what they say.
Where numbers are expected, a tensor that holds them is read. `Annotated` adds the markers below.
"""

import reprlib
import types
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Protocol, Union, get_args, get_origin

import attrs
import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidType, InvalidValue, Undecided, refusal, require
from ..values import dtypes
from ..values.dtypes import DType, DTypes, Number
from ..values.meta import UNKNOWN, MetaTensor
from ..values.tensor import Tensor, meta_of
from ..values.trees import mapped


@attrs.frozen
class Role:
    """Marks a tensor argument, which reaches `infer` as a MetaTensor and `compute` as an array."""

    dtypes: DTypes | None = None
    """What it accepts. None makes it the op's data, which shares one of the op's `dtypes`."""
    promotes: bool = False
    """Data that may have another dtype than the rest, and is converted."""
    numbers: bool = False
    """Whether a Python number is accepted."""
    number_yields: bool = True
    """Whether that number counts only by its kind in promotion, and not as a float32 or an int64."""
    leads: bool = False
    """Whether `infer` sees its own dtype, and not the promoted one, if both are of one kind."""
    as_index: bool = False
    """Whether `compute` gets it as int64."""
    single: bool = False
    """Whether it must have one element."""
    as_number: bool = False
    """Whether `compute` gets that element as a Python float."""
    widens: bool = True
    """Whether its floats are widened with the op's."""
    selected: bool = False
    """Whether `compute` needs only its shape, `take` and indexing, so that weights can stay on disk."""


@attrs.frozen
class Rule:
    """Marks a further step: `apply` returns the value in its normal form, or raises."""

    apply: Callable[[Any], Any]


@attrs.frozen
class Alias:
    """Marks another name that an attribute has in files."""

    name: str


@attrs.frozen(eq=False)
class Codes:
    """Marks the integers that stand for the choices of a `Literal` in files."""

    choices: Mapping[int, str]


class OneOrMany:
    """Marks a tuple that may also be given as its only element."""


class AlsoQuantised:
    """Marks a dtype that may be one of the quantised ones, which a plain `DType` refuses."""


class Selectable(Protocol):
    """An array, or weights on disk, of which only what is selected is read."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, index: Any, /) -> NDArray[Any]: ...
    def take(self, indices: NDArray[Any], axis: int, /) -> NDArray[Any]: ...


Array = Annotated[NDArray[Any], Role()]
"""A data tensor. All data of a call has one dtype, which is among the op's `dtypes`."""
Table = Annotated[Selectable, Role(selected=True)]
"""An `Array` from which the op only selects."""
Promoted = Annotated[NDArray[Any], Role(promotes=True)]
"""A data tensor that is converted to the dtype in which all data meets."""
Operand = Annotated[NDArray[Any], Role(promotes=True, numbers=True)]
"""Like `Promoted`, and a Python number is accepted."""
Leading = Annotated[NDArray[Any], Role(promotes=True, numbers=True, leads=True)]
"""An `Operand` whose dtype the result keeps, unless the other data is of a higher kind."""
StrongOperand = Annotated[NDArray[Any], Role(promotes=True, numbers=True, number_yields=False)]
"""An `Operand` in which a Python number is promoted like a float32 or an int64 tensor."""
Indices = Annotated[NDArray[Any], Role(dtypes.INTS, as_index=True)]
"""An integer tensor, which `compute` gets as int64."""
Mask = Annotated[NDArray[Any], Role(dtypes.BOOL)]
Floats = Annotated[NDArray[Any], Role(dtypes.FLOATS)]
"""A float tensor whose dtype is free to differ from the data's, such as BatchNorm's scale."""
AnyArray = Annotated[NDArray[Any], Role(dtypes.ALL)]
Coefficient = Annotated[NDArray[Any], Role(dtypes.ALL, numbers=True)]
"""A tensor or a Python number that has no say in the result's dtype, such as a fill value."""
Scalar = Annotated[float, Role(dtypes.REALS, numbers=True, single=True, as_number=True)]
"""A number or a tensor of one element, which `infer` gets as a type and `compute` as a Python float."""
Ints = Annotated[tuple[int, ...], OneOrMany]
"""An int, a sequence of ints or an integer tensor, which arrives as a tuple."""
AnyDType = Annotated[DType, AlsoQuantised]

_UNTOUCHED = Role(dtypes.ALL, widens=False)


@attrs.define(eq=False)
class Input:
    """A checked tensor argument, or a number in its place."""

    value: Tensor | MetaTensor | Number
    role: Role
    label: str


def within(annotation: Any) -> list[Any]:
    """An annotation, and each one within it."""
    return [annotation, *(option for part in get_args(annotation) for option in within(part))]


def markers(annotation: Any, kind: type) -> list[Any]:
    return [marker for marker in getattr(annotation, "__metadata__", ()) if isinstance(marker, kind)]


def convert(value: Any, annotation: Any, label: str) -> Any:
    """`value` in the form that `annotation` declares, with each tensor argument marked as an `Input`."""
    if type(value) is int and not -(2**63) <= value < 2**64:
        raise refusal(f"`{label}` must fit in 64 bits, but got {reprlib.repr(value)}")
    if type(value) is annotation and annotation is not DType:
        return value
    origin, parts = get_origin(annotation), get_args(annotation)
    if isinstance(value, np.generic):
        value = value.item()
    if annotation is Any:
        return mapped(lambda leaf: Input(leaf, _UNTOUCHED, label) if _is_tensor(leaf) else leaf, value)
    if origin is Annotated:
        return _annotated(value, annotation, label)
    if origin in (Union, types.UnionType):
        return _first_match(value, parts, label)
    if value is UNKNOWN and annotation in (bool, int, float, complex):
        return value
    if value is UNKNOWN:
        raise Undecided
    if origin is tuple:
        return _sequence(value, parts, label)
    if origin is Literal:
        return _choice(value, parts, label)
    value = _scalar(value, origin or annotation, label)
    if annotation is DType and value in dtypes.QUANTISED:
        raise _wrong(value, label, "a dtype that is not quantised")
    return value


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Tensor | MetaTensor)


def _wrong(value: Any, label: str, expected: str) -> Exception:
    got = f"a {meta_of(value)} tensor" if _is_tensor(value) else reprlib.repr(mapped(meta_of, value))
    return refusal(f"`{label}` must be {expected}, but got {got}", TypeError)


def _annotated(value: Any, annotation: Any, label: str) -> Any:
    for role in markers(annotation, Role):
        return _input(value, role, label)
    for codes in markers(annotation, Codes):
        value = codes.choices.get(value, value) if type(value) is int else value
    if OneOrMany in annotation.__metadata__ and value is not UNKNOWN:
        single = not value.shape if _is_tensor(value) else not isinstance(value, tuple | list)
        value = (value,) if single else value
    is_any_dtype = AlsoQuantised in annotation.__metadata__ and value is not UNKNOWN
    value = (_scalar if is_any_dtype else convert)(value, annotation.__origin__, label)
    for rule in markers(annotation, Rule):
        try:
            value = rule.apply(value)
        except InvalidValue as error:
            raise refusal(f"`{label}` {error}, but got {value!r}") from None
    return value


def _input(value: Any, role: Role, label: str) -> Input:
    if value is UNKNOWN:
        raise Undecided
    if role.numbers and isinstance(value, Number):
        return Input(value, role, label)
    if not isinstance(value, Tensor | MetaTensor):
        raise _wrong(value, label, "a tensor or a number" if role.numbers else "a tensor")
    if role.dtypes and value.dtype not in role.dtypes:
        raise _wrong(value, label, f"a tensor of {dtypes.names(role.dtypes)}")
    if role.single:
        require(value.size == 1, f"`{label}` must have one element, but has shape {value.shape}")
    return Input(value, role, label)


def _first_match(value: Any, options: tuple[Any, ...], label: str) -> Any:
    if value is None and type(None) in options:
        return None
    expected = []
    for option in options:
        try:
            return convert(value, option, label)
        except InvalidType as error:
            expected.append(str(error).partition(" must be ")[2].partition(", but got")[0])
    raise _wrong(value, label, " or ".join(expected))


def _sequence(value: Any, parts: tuple[Any, ...], label: str) -> tuple[Any, ...]:
    if _is_tensor(value) and not markers(parts[0], Role) and value.shape:
        value = value.tolist() if isinstance(value, Tensor) else _unknown_items(value.shape)
    if not isinstance(value, tuple | list):
        raise _wrong(value, label, "a tuple or a list")
    if parts[-1] is Ellipsis:
        parts = parts[:1] * len(value)
    if len(parts) != len(value):
        raise refusal(f"`{label}` must have {len(parts)} items, but has {len(value)}")
    return tuple(convert(item, part, f"{label}[{i}]") for i, (item, part) in enumerate(zip(value, parts)))


def _unknown_items(shape: tuple[int, ...]) -> Any:
    return [_unknown_items(shape[1:]) for _ in range(shape[0])] if shape else UNKNOWN


def _choice(value: Any, choices: tuple[Any, ...], label: str) -> Any:
    for choice in choices:
        if type(value) is type(choice) and str(value).lower() == str(choice).lower():
            return choice
    raise refusal(f"`{label}` must be one of {', '.join(map(repr, choices))}, but got {value!r}")


_NUMBERS = {
    bool: ("b", "a bool"),
    int: ("iu", "an int"),
    float: ("iuf", "a float"),
    complex: ("iufc", "a number"),
}
_BY_TYPE_ID = {each.type_id: each for each in dtypes.KNOWN}


def _scalar(value: Any, kind: type, label: str) -> Any:
    if kind in _NUMBERS:
        kinds, expected = _NUMBERS[kind]
        if type(value) in _NUMBERS and dtypes.dtype(type(value)).kind in kinds:
            return kind(value)
        if _is_tensor(value) and value.dtype.kind in kinds and meta_of(value).size == 1:
            return kind(value.item()) if isinstance(value, Tensor) else UNKNOWN
        raise _wrong(value, label, expected)
    if kind is DType and type(value) is int:
        value = _BY_TYPE_ID.get(value, value)
    if not isinstance(value, kind):
        raise _wrong(value, label, {DType: "a dtype", type(None): "None"}.get(kind, f"a {kind.__name__}"))
    return value
