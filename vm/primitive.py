"""Primitive: what an op declares, and the entry point of an eager call."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import attrs
import numpy as np
from typing_extensions import Self, dataclass_transform

from ..registry import reference, vm_impl_registry
from .calls import dispatch, plans
from .calls.access import Access, Argument
from .calls.annotations import AnyDType, convert
from .calls.attributes import attribute_types, check_attributes
from .calls.blocks import Separable
from .calls.contract import argument_faults, check_contract
from .calls.signature import signature_of
from .context import clock, tracers
from .errors import MISTAKES, Refusal, Undecided, blamed, checked_by
from .values import streams
from .values.dtypes import ALL
from .values.meta import UNKNOWN
from .values.monads import Monad

Class = TypeVar("Class", bound="type[Primitive]")


class Primitive:
    """An op with its attributes. A subclass annotates the attributes, and writes `infer` and `compute`."""

    dtypes: tuple[AnyDType, ...] = ALL
    """The dtypes that its data may have."""
    extra_dtypes: tuple[AnyDType, ...] = ()
    """The quantised dtypes that it takes too, since it only moves or converts its data."""
    to_float: bool = False
    """Whether integer and bool data becomes float32."""
    zero_d_yields: bool = False
    """Whether a 0-d tensor is promoted like a Python number."""
    widens: bool = True
    """Whether floats reach `compute` widened. An op that only moves or compares them has no need."""

    writes: tuple[Argument, ...] = ()
    """The arguments that it writes. `compute` returns their new values first, each an array or a Patch."""
    returns: Argument | tuple[Argument, ...] | None = None
    """The written tensors that are its result. With None, that is the rest of what `compute` returns."""
    passes_on: tuple[Argument, ...] = ()
    """The arguments whose tensors may be in its result, unread, so that a write to one shows in the other."""
    waits_for: tuple[Argument, ...] = ()
    """The arguments that only order it."""
    views: bool = False
    """Whether its results are views of its first argument."""
    views_eagerly: bool = False
    """Whether they are views in an eager call, and values in a program, as in MindSpore's graphs."""
    io: bool = False
    random: bool = False
    communicates: bool = False
    """Whether it needs the other ranks. Such calls are never merged, dropped, delayed or reordered."""
    aliases: tuple[str, ...] = ()
    """Other names that MindSpore has for the op. Each becomes a subclass."""

    _spelled = ""  # the attributes, as one string

    def __new__(cls, *values: Any, **named: Any) -> Self:
        if values or named:
            check_attributes(cls, len(values), named)
        return super().__new__(cls)

    @classmethod
    def _faults(cls) -> Iterator[str]:
        """What is wrong with the class as a whole. A family may add rules of its own."""
        return argument_faults(cls)

    def validate(self) -> None:
        """Refuse attributes that are valid one by one, but not together."""

    def infer(self, *args: Any, **_: Any) -> Any:
        """The result's type, or a refusal. It takes what `compute` takes, with MetaTensors for arrays."""
        raise NotImplementedError(f"{self.name} has no `infer`")

    def compute(self, *args: Any, **_: Any) -> Any:
        """The formula, on numpy arrays that it leaves unchanged. Its annotations declare the arguments."""
        raise NotImplementedError(f"{self.name} has no implementation: register one with vm_impl_registry")

    def separable(self, *args: Any) -> Separable | None:
        """How a large call of a built-in op can run in blocks. It takes what `infer` takes."""
        return None

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if keywords:
            try:
                args = signature_of(type(self)).positional(args, keywords)
            except Refusal as error:
                raise blamed(self.name, error) from None
        for tracer in tuple(tracers):
            tracer.notice(args)
        with np.errstate(all="ignore"):
            result = dispatch.call(None, self, args, dispatch.implementation(self, vm_impl_registry))
        return plans.as_views(self, args, result) if self.views_eagerly and not self.views else result

    def result_type(self, *args: Any) -> Any:
        """Check a call on Tensors or MetaTensors, and give its result's type with nothing computed."""
        try:
            return self._result_type(self.operands(args))
        except Undecided:
            return UNKNOWN
        except MISTAKES as error:
            raise blamed(self.name, error) from None

    def _result_type(self, args: Sequence[Any]) -> Any:
        return plans.inferred_type(self, args)

    def operands(self, args: Sequence[Any]) -> Sequence[Any]:
        """`args` without the monads that follow them."""
        while args and isinstance(args[-1], Monad):
            args = args[:-1]
        return args

    def builtin(self, precise: bool = False) -> Callable[..., Any]:
        """The reference implementation, on Tensors."""
        run = plans.build(self, precise)
        return (lambda *args: plans.as_views(self, args, run(*args))) if self.views else run

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in attribute_types(type(self))}

    @property
    def identity(self) -> tuple[Any, ...]:
        """Equal for two ops that do the same."""
        if self._spelled or type(self).__init__ is object.__init__:
            return type(self), self._spelled
        # A constructor that is written by hand may keep anything, so such an op equals only itself.
        return type(self), vars(self).setdefault("_serial", next(clock))

    @property
    def is_shareable(self) -> bool:
        """Whether it has no state, so that one object can serve all the calls of equal ops."""
        return not self.random and bool(signature_of(type(self)).builtin)

    @cached_property
    def access(self) -> Access:
        return Access.of(type(self), self.writes)

    @property
    def seeds(self) -> tuple[int, ...]:
        """The seeds of a random op. All zeros means that it has none."""
        return ()

    @cached_property
    def stream(self) -> streams.Stream:
        """The state of a random op. A program that is loaded gives each call site its own."""
        return streams.Stream() if any(self.seeds) else streams.SHARED

    def __attrs_post_init__(self) -> None:
        try:
            for name, annotation in attribute_types(type(self)).items():
                object.__setattr__(self, name, convert(getattr(self, name), annotation, name))
            checked_by(self.validate)
            object.__setattr__(self, "_spelled", repr(self.attributes))
            if self.random:
                _ = self.stream  # made with the op, so that a trace can tell whether the op is its own
        except MISTAKES as error:
            raise blamed(self.name, error) from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Primitive) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in self.attributes.items())})"


class Structural(Primitive):
    """An op on the values themselves. It sees tensors, monads and closures, and passes them on unread.

    Its `compute` gets the arguments as they are, so it works on their types too, and serves as `infer`.
    """

    calls_back: bool = False
    """Whether it calls functions that it is given."""
    picks: bool = False
    """Whether its result is one of the arguments that it passes on, or an item of the only one."""

    def infer(self, *args: Any, **_: Any) -> Any:
        return self.compute(*args)

    def operands(self, args: Sequence[Any]) -> Sequence[Any]:
        return args

    def _result_type(self, args: Sequence[Any]) -> Any:
        return self.infer(*signature_of(type(self)).filled(args))

    def builtin(self, precise: bool = False) -> Callable[..., Any]:
        compute = self.compute

        def run(*args: Any) -> Any:
            try:
                return compute(*args)
            except MISTAKES as error:
                self.result_type(*args)  # a wrong number of arguments gets the usual message
                raise blamed(self.name, error) from None

        return run


@dataclass_transform(frozen_default=True, eq_default=False)
def family(op: Class) -> Class:
    """Make attributes of the annotated names of a class, in order. `register` does this too."""
    if op.__dict__.get("__attrs_attrs__") is None and op.__annotations__:
        return attrs.frozen(op, slots=False, eq=False, repr=False, match_args=False)
    return op


@dataclass_transform(frozen_default=True, eq_default=False)
def register(op: Class) -> Class:
    """Add an op to the reference, under the name of its class."""
    op = family(op)
    check_contract(op, Primitive)
    body = {"__doc__": f"Another name for `{op.__name__}`.", "__module__": op.__module__}
    aliases = [type(name, (op,), body) for name in vars(op).get("aliases", ())]
    reference.define([op, *aliases], _getter)
    for alias in aliases:
        setattr(sys.modules[op.__module__], alias.__name__, alias)  # where pickle looks for it
    return op


def _getter(op: Primitive, precise: bool = False) -> Callable[..., Any]:
    if not isinstance(op, Primitive):
        raise TypeError(f"a getter takes a primitive such as ops.Add(), but got {op!r}")
    run = op.builtin(precise)

    def quietly(*args: Any) -> Any:
        with np.errstate(all="ignore"):
            return run(*args)

    return quietly


def precise(op: Primitive) -> Callable[..., Any]:
    """The getter that does all float arithmetic in float64, and rounds the result once."""
    return _getter(op, precise=True)
