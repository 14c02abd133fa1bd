"""How ops are used: in which dtypes, with which attributes, and how often."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Literal, get_args, get_origin

import attrs
import numpy as np

from ...registry import reference
from ...vm.calls.annotations import Role, markers
from ...vm.calls.attributes import attribute_types
from ...vm.calls.signature import signature_of
from ...vm.primitive import Primitive, Structural
from ...vm.values import dtypes
from ...vm.values.dtypes import DType
from ...vm.values.meta import MetaTensor
from ...vm.values.tensor import Tensor, meta_of
from ...vm.values.trees import mapped

Kinds = tuple[DType | None, ...]
"""The dtype of each argument of a call, and then that of its result. None where there is no tensor."""

_TENSORS, _SEQUENCES = (Tensor, MetaTensor), (tuple, list)  # a union would be rebuilt for each argument


@attrs.define
class Use:
    """The calls of one op. Each counter counts calls."""

    calls: int = 0
    dtypes: Counter[str] = attrs.Factory(Counter)
    signatures: Counter[str] = attrs.Factory(Counter)
    attributes: dict[str, Counter[str]] = attrs.Factory(lambda: defaultdict(Counter))

    def as_json(self) -> dict[str, Any]:
        return {
            "calls": self.calls,
            "dtypes": _ranked(self.dtypes),
            "signatures": _ranked(self.signatures),
            "attributes": {name: _ranked(values) for name, values in self.attributes.items()},
        }


def _ranked(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


class Usage(dict[str, Use]):
    """The use of each op, by its name."""

    def __missing__(self, name: str) -> Use:
        return self.setdefault(name, Use())

    def add(self, name: str, attributes: Mapping[str, str], kinds: Kinds = (None,), calls: int = 1) -> None:
        use = self[name]
        use.calls += calls
        for key, value in attributes.items():
            use.attributes[key][value] += calls
        if not is_structural(name) and (dtype := data_dtype(name, kinds)):
            *operands, result = kinds
            use.dtypes[dtype.name] += calls
            use.signatures[dtypes.names(filter(None, operands)) + _arrow(result)] += calls

    def merge(self, stored: Mapping[str, Any]) -> None:
        """Add the `as_json` of another."""
        for name, other in stored.items():
            use = self[name]
            use.calls += other["calls"]
            use.dtypes.update(other["dtypes"])
            use.signatures.update(other["signatures"])
            for key, values in other["attributes"].items():
                use.attributes[key].update(values)

    def as_json(self) -> dict[str, Any]:
        return {name: use.as_json() for name, use in self.items()}


def _arrow(result: DType | None) -> str:
    return f" -> {result.name}" if result else ""


def is_structural(name: str) -> bool:
    """Whether the VM handles an op itself, so that no back end needs a kernel for it."""
    return name in reference and issubclass(reference.primitive(name), Structural)


def spelled(attributes: Mapping[str, Any]) -> dict[str, str]:
    return {key: repr(mapped(_brief, value)) for key, value in attributes.items()}


def _brief(value: Any) -> Any:
    """A tensor's type, and 0.1 for the 0.10000000149011612 that an export makes of it."""
    if type(value) is float and abs(value) < 1e38 and float(np.float32(value)) == value:
        return float(str(np.float32(value)))
    return meta_of(value)


def kind_of(value: Any) -> DType | None:
    """The dtype of a tensor or its type. For a sequence, that of its first item."""
    if isinstance(value, _TENSORS):
        return value.dtype
    return kind_of(value[0]) if isinstance(value, _SEQUENCES) and value else None


def data_dtype(name: str, kinds: Kinds) -> DType | None:
    """The dtype that a call counts under: its data's, and not its indices' or masks'. Else its result's."""
    *operands, result = kinds
    if name not in reference:
        return next(filter(None, kinds), None)
    data = [kind for position, kind in enumerate(operands) if kind and _is_data(name, position)]
    try:
        return dtypes.promote(*data) if data else result or next(filter(None, operands), None)
    except TypeError:
        return data[0]


@cache
def _is_data(name: str, position: int) -> bool:
    signature = signature_of(reference.primitive(name))
    if position >= signature.most:
        return False
    parts = list(_parts(signature.at(position)[0]))
    return parts == [Any] or any(role.dtypes is None for part in parts for role in markers(part, Role))


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    if not markers(annotation, Role):
        for part in get_args(annotation):
            yield from _parts(part)


def unused_choices(name: str, use: Use) -> dict[str, list[str]]:
    """The values of an op's flags and choices that none of its calls had."""
    unused = {}
    for key, annotation in attribute_types(reference.primitive(name)).items():
        literals = [get_args(part) for part in _parts(annotation) if get_origin(part) is Literal]
        choices = (False, True) if annotation is bool else sum(literals, ())
        if left := [repr(choice) for choice in choices if repr(choice) not in use.attributes.get(key, ())]:
            unused[key] = left
    return unused


class Recorder:
    """A hook that counts calls. It keeps no op and no tensor alive."""

    def __init__(self) -> None:
        self._ops: dict[Any, tuple[str, dict[str, str]]] = {}
        self._calls: Counter[tuple[Any, Kinds]] = Counter()

    def __call__(self, site: Any, op: Primitive, args: Sequence[Any], run: Callable[..., Any]) -> Any:
        __tracebackhide__ = True
        result = None
        try:
            result = run(*args)
            return result
        finally:
            self.record(op, args, result)

    def record(self, op: Primitive, args: Sequence[Any], result: Any) -> None:
        identity = op.identity
        if identity not in self._ops:
            self._ops[identity] = op.name, spelled(op.attributes)
        kinds = (None,) if isinstance(op, Structural) else (*map(kind_of, args), kind_of(result))
        self._calls[identity, kinds] += 1

    def usage(self) -> Usage:
        usage = Usage()
        for (identity, kinds), calls in list(self._calls.items()):
            usage.add(*self._ops[identity], kinds, calls)
        return usage
