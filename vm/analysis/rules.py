"""One call of an op on what is known of its arguments: its result, the buffers it touches, and its faults."""

from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any

from ..calls.access import Access
from ..calls.signature import signature_of
from ..errors import Refusal
from ..function import Deferred, Foreign
from ..primitive import Primitive, Structural
from ..values import dtypes
from ..values.closure import Closure
from ..values.meta import UNKNOWN, MetaTensor
from ..values.monads import Monad
from ..values.trees import leaves, mapped
from .abstract import (
    CONSOLE,
    NEVER,
    Buffer,
    Choice,
    Held,
    blurred,
    bounded,
    buffers_of,
    joined,
    made,
    open_type,
    type_of,
)
from .findings import Kind

_ONCE_INT32 = ("ArgMaxWithValue", "ArgMinWithValue")
"""Their indices are int64, and were int32 in MindSpore 2.0."""


def _is_open(value: Any) -> bool:
    return isinstance(value, Held) and value.type is UNKNOWN


def _type_key(value: Any) -> Hashable:
    if isinstance(value, Held) and value.type is not UNKNOWN:
        return value.type.dtype, value.type.shape
    return repr(type_of(value))


class Outcome:
    """What `op(*args)` does. The buffers that it makes are named after `key`.

    `checked` remembers the verdict on each signature, since a program repeats a few of them many times.
    """

    def __init__(
        self, op: Primitive | Deferred, args: Sequence[Any], declared: Any, key: Any, checked: dict[Any, Any]
    ) -> None:
        self.reads: list[Buffer] = []
        self.writes: list[Buffer] = []
        self.fault: tuple[Kind, str] | None = None
        self._name, self._declared, self._key, self._checked = op.name, declared, key, checked
        if isinstance(op, Deferred):
            self.result = self._deferred(op, args)
        elif isinstance(op, Foreign):
            self.reads += buffers_of(args)
            self.result = self._new(UNKNOWN)
        elif not isinstance(op, Structural):
            self.result = self._computed(op, args)
        elif self._has_count(type(op), args):
            self.result = self._structural(op, args)
        else:
            self.result = blurred(args)

    def _refuse(self, kind: Kind, message: str) -> None:
        self.fault = self.fault or (kind, f"{self._name}: {message}")

    def _new(self, kind: Any) -> Any:
        return made(open_type(self._declared) if kind is UNKNOWN else kind, "made", self._key)

    def _inferred(self, op: Primitive, args: Sequence[Any]) -> Any:
        try:
            return UNKNOWN if self.fault else op.result_type(*map(type_of, args))
        except Refusal as error:
            self.fault = "type", str(error)
        except NotImplementedError:  # a user's op need not have `infer`
            pass
        return UNKNOWN

    def _has_count(self, op: type[Primitive], args: Sequence[Any]) -> bool:
        try:
            signature_of(op).filled(args)
        except TypeError as error:
            self._refuse("arguments", str(error))
        return not self.fault

    def _require_monad(self, value: Any) -> None:
        if not (isinstance(value, Monad) or _is_open(value)):
            self._refuse("monad", f"got {type_of(value)!r} where a monad belongs")

    def _require_values(self, op: type[Primitive], args: Sequence[Any]) -> None:
        for position, arg in enumerate(args):
            if isinstance(arg, Monad) and position < signature_of(op).most:
                self._refuse("monad", f"`{signature_of(op).at(position)[1]}` must be a value, but is a monad")

    def _operands(self, op: type[Primitive], args: Sequence[Any], has_effects: bool) -> Sequence[Any]:
        """`args` without the monads that follow them."""
        signature = signature_of(op)
        while len(args) > signature.least and (
            isinstance(args[-1], Monad) or (len(args) > signature.most and _is_open(args[-1]))
        ):
            args = args[:-1]
        if has_effects and len(args) == signature.most + 1:
            self._require_monad(args[-1])
        self._require_values(op, args)
        self._has_count(op, args)
        return args

    def _computed(self, op: Primitive, args: Sequence[Any]) -> Any:
        key = op.identity, *map(_type_key, args)
        if key not in self._checked:
            operands = self._operands(type(op), args, bool(op.writes) or op.io)
            self._checked[key] = len(operands), self._inferred(op, operands), self.fault
        count, kind, self.fault = self._checked[key]
        return self._touching(op, op.access, args[:count], kind)

    def _deferred(self, op: Deferred, args: Sequence[Any]) -> Any:
        late, rest = args[: len(op.late)], args[len(op.late) :]
        self.reads += buffers_of(late)
        if not any(isinstance(leaf, Held) for leaf in leaves(late)):
            try:
                return self._computed(*op.bound(args))
            except Refusal as error:
                self.fault = "type", str(error)
        writes = op.op.writes
        if isinstance(writes, property):  # it depends on the attributes, so only the monad tells
            writes = range(len(rest) if rest and isinstance(rest[-1], Monad) else 0)
        operands = self._operands(op.op, rest, bool(writes))
        return self._touching(op.op, Access.of(op.op, tuple(writes)), operands, UNKNOWN)

    def _touching(self, op: Any, access: Access, args: Sequence[Any], kind: Any) -> Any:
        """The result of an op with these traits. A view is its base, which is read only through the view."""
        for position, arg in enumerate(args):
            if position in access.writes:
                self.writes += buffers_of(arg)
            elif access.reads(position):
                self.reads += buffers_of(arg)
        if op.io:
            self.writes.append(CONSOLE)
        if self.fault:
            return self._new(UNKNOWN)
        if op.views:
            base = frozenset(buffers_of(args[0]))
            kind = open_type(self._declared) if kind is UNKNOWN else kind
            return tuple(Held(part, base) for part in kind) if isinstance(kind, tuple) else Held(kind, base)
        match kind, self._declared:
            case (MetaTensor() as indices, values), (MetaTensor(dtypes.int32), _) if (
                self._name in _ONCE_INT32
            ):
                kind = indices.like(dtype=dtypes.int32), values
        result = self._new(kind) if access.returns is None else mapped(args.__getitem__, access.returns)
        # Scratch space has whatever type an implementation likes.
        scratch = op.unspecified if isinstance(getattr(op, "unspecified", None), tuple) else ()
        if isinstance(result, tuple):
            return tuple(blurred(item) if i in scratch else item for i, item in enumerate(result))
        return blurred(result) if scratch else result

    def _structural(self, op: Structural, args: Sequence[Any]) -> Any:
        if op.name == "UpdateState":
            self._require_monad(args[0])
            return args[0] if isinstance(args[0], Monad) else Held(UNKNOWN)
        if op.name == "Partial":
            return self._partial(op, *args)
        if op.calls_back or not (op.passes_on or op.waits_for):
            return self._reading(op, args)
        self.reads += buffers_of([arg for i, arg in enumerate(args) if op.access.reads(i)])
        try:
            result = op.result_type(*(type_of(a) if op.access.reads(i) else a for i, a in enumerate(args)))
        except Refusal:  # perhaps only because an unknown sequence is not the UNKNOWN that ops expect
            result = UNKNOWN
            self._inferred(op, args)
        passed = op.access.passed_on(args)
        if not op.picks:
            return blurred(passed) if result is UNKNOWN else bounded(result)
        if result is not UNKNOWN:
            return result
        options = passed[0] if len(passed) == 1 else passed
        is_listed = options and isinstance(options, tuple | list)
        return reduce(joined, options, NEVER) if is_listed else blurred(passed)

    def _partial(self, op: Structural, function: Any, *args: Any) -> Any:
        if isinstance(function, Choice):
            return bounded(Choice(tuple(Closure(f.function, f.args + args) for f in function.closures)))
        self._require_values(type(op), [function])
        self._inferred(op, [function])
        return blurred((function, args))

    def _reading(self, op: Structural, args: Sequence[Any]) -> Any:
        if op.name == "Load":
            self._require_values(type(op), args[:1])
            for monad in args[1:]:
                self._require_monad(monad)
            self.reads += buffers_of(args[0])
            return self._new(type_of(args[0]))
        if op.io:
            self.writes.append(CONSOLE)
        else:
            self._require_values(type(op), args)
        if op.name != "Guard" or op.attributes["on"] != "type":
            self.reads += buffers_of(args)
        return self._new(self._inferred(op, args))
