"""Runs a Python function on real values, and records its calls of primitives as a program."""

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import attrs

from ..builder import Builder
from ..context import Run, intercept, setting, tracers, tracing
from ..errors import Refusal
from ..function import Function
from ..names import Names
from ..primitive import Primitive, Structural
from ..program import Program
from ..values.lowering import configured, op
from ..values.meta import UNKNOWN, is_known
from ..values.streams import Stream
from ..values.symbolic import concrete
from ..values.tensor import Parameter, Tensor, meta_of, wrap
from ..values.trees import leaves, mapped
from .numbers import TracedNumber
from .recording import Recording

_MISSING = object()


def is_traced(value: Any) -> bool:
    return isinstance(value, Tensor) or type(value) is TracedNumber


def described_type(value: Any) -> str:
    """The dtypes and shapes in a value, and the types of its numbers."""
    kinds = mapped(lambda x: x.__class__.__name__ if isinstance(x, int | float) else meta_of(x), value)
    return repr(kinds)


def stand_in(value: Any) -> Any:
    """A new object for the trace to follow: a copy of a tensor, or a traced number for a number."""
    if not isinstance(value, Tensor):
        return TracedNumber(concrete(value)) if isinstance(value, int | float) else value
    tensor = wrap(value._array)
    if isinstance(value, Parameter):
        tensor.__class__ = Parameter
        vars(tensor).update(name=value.name, requires_grad=value.requires_grad)
    return tensor


@attrs.frozen
class _Binding:
    keeper: Any
    """What keeps the value's id from being used again while it is bound."""
    home: Recording
    argument: Callable[[], Any]


class Tracer:
    """The hook that records each call. It is also told when Python looks at data."""

    def __init__(self, is_reused: bool) -> None:
        self.is_reused = is_reused
        """Whether the program will also run on other data, with no Python beside it."""
        self.recording = self.entry = Recording("main")
        self.obstacle: str | None = None
        """Why no program can stand for the function, if so."""
        self.written: dict[int, tuple[Any, Any]] = {}
        """Each written tensor that outlives a run of the program, with the array that it held before."""
        self.is_muted = self.has_loops = self._is_in_op = False
        self._thread = threading.get_ident()
        self.function_names = Names(["main"])
        self.functions: list[Function] = []
        self._tensors = Builder()
        self._bindings: dict[int, _Binding] = {}
        self._as_values: dict[int, int] = {}
        """The views that the program has only as values, each with the number of writes before it."""
        self._undo: list[dict[Any, Callable[[], None]]] = []

    @contextmanager
    def listening(self) -> Iterator[None]:
        tracers.append(self)
        try:
            with setting(tracing, self), intercept(self):
                yield
        finally:
            tracers.remove(self)

    def notice(self, args: Sequence[Any]) -> None:
        """Some thread calls an op. One that is not traced would turn a value of the trace into a constant."""
        is_elsewhere = self.is_reused and not self._is_in_op and threading.get_ident() != self._thread
        if is_elsewhere and any(isinstance(leaf, Tensor) and self.is_bound(leaf) for leaf in leaves(args)):
            self.give_up("it calls an op on another thread")

    def program(self, result: Any) -> Program:
        functions = [self.entry.finish(self.passed(result, is_output=True)), *self.functions]
        return Program({function.name: function for function in functions}, self._tensors.parameters)

    def give_up(self, reason: str) -> None:
        self.obstacle = self.obstacle or reason

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """Take back what the block does to tensors, and to the attributes of Cells."""
        self._undo.append({})
        try:
            yield
        finally:
            for restore in self._undo.pop().values():
                restore()

    def _before_writing(self, tensor: Tensor) -> None:
        root = tensor._root()
        if self.is_captured(root) or isinstance(root, Stream):
            self.written.setdefault(id(root), (root, root._array))
        for undo in self._undo:
            undo.setdefault(id(root), lambda array=root._array: root._write(array))

    # From Python's objects to the program's arguments, and back.

    def bind(self, value: Any, argument: Callable[[], Any], shared: bool = False) -> None:
        """Let `value` stand for an argument of the present function. Its items are taken out on first use."""
        home = self.recording

        @cache
        def named() -> Any:
            name = argument()
            if shared:
                home.share(name)
            return name

        is_state = self.is_reused and isinstance(value, tuple) and any(map(is_traced, leaves(value)))
        if (is_traced(value) or is_state) and not self.is_bound(value):
            self._set_binding(value, home, named)
        if isinstance(value, tuple | list | dict):
            for i, item in enumerate(value.values() if isinstance(value, dict) else value):
                self.bind(item, lambda i=i: home.add(op("TupleGetItem"), named(), i), shared)

    def _set_binding(self, value: Any, home: Recording, argument: Callable[[], Any]) -> None:
        key, bindings, as_values = id(value), self._bindings, self._as_values

        def unbind(_: Any) -> None:  # a tensor that Python has dropped is freed, as in an eager run
            bindings.pop(key, None)
            as_values.pop(key, None)

        keeper = weakref.ref(value, unbind) if isinstance(value, Tensor) else value
        bindings[key] = _Binding(keeper, home, argument)

    def is_bound(self, value: Any) -> bool:
        return id(value) in self._bindings

    def is_captured(self, value: Any) -> bool:
        """Whether `value` is a tensor that was there before the trace."""
        return isinstance(value, Tensor) and not self.is_bound(value) and value._born < self.entry.started

    def passed(self, value: Any, is_output: bool = False) -> Any:
        """The argument for `value` itself: its tensors go along unread, and may be written where they go."""
        if is_output and self._is_current(value):
            return self._bindings[id(value)].argument()
        if self.is_bound(value) and isinstance(value, tuple):
            self._share_items(value)
            return self._argument(value)
        if is_traced(value):
            self.recording.share(self._argument(value))
            return self._argument(value)
        return self._packed(value, partial(self.passed, is_output=is_output))

    def _share_items(self, items: tuple[Any, ...]) -> None:
        if not self.recording.is_shared(self._argument(items)):
            for leaf in filter(is_traced, leaves(items)):
                self.recording.share(self._argument(leaf))

    def _read(self, value: Any, tensors: list[Any]) -> Any:
        """The argument for what `value` holds now. What it reads directly is added to `tensors`."""
        if not isinstance(value, Tensor):
            read = partial(self._read, tensors=tensors)
            return self._argument(value) if is_traced(value) else self._packed(value, read)
        if self._is_current(value):
            return self._bindings[id(value)].argument()
        tensors.append(self.recording.read(self._argument(value)))
        return tensors[-1]

    def _packed(self, value: Any, argument: Callable[[Any], Any]) -> Any:
        if not any(map(is_traced, leaves(value))):
            return mapped(lambda leaf: leaf, tuple(value.values()) if isinstance(value, dict) else value)
        items = map(argument, value.values() if isinstance(value, dict) else value)
        return self.recording.add(op("make_list" if isinstance(value, list) else "MakeTuple"), *items)

    def _is_current(self, view: Any) -> bool:
        """Whether `view` is one that the program has as a value, which no write can have changed since."""
        if id(view) not in self._as_values or self._bindings[id(view)].home is not self.recording:
            return False
        root = view._root()
        is_private = self.is_bound(root) and not self.recording.is_shared(self._argument(root))
        return is_private or self._as_values[id(view)] == self.recording.writes

    def _bind_as_view(self, view: Any, home: Recording) -> None:
        """A program's Reshape and its like give values, so a view that matters as one needs a view op."""
        selection = view._window.selection
        for leaf in filter(self.is_bound, filter(is_traced, leaves(selection.rest))):
            self.read(leaf)  # the layout holds for these values alone
        base = self._argument(selection.base, home)
        home.share(base)
        name = home.add(op("AsStridedView"), base, *view._window.layout())
        home.share(name)
        self._set_binding(view, home, lambda: name)

    def _argument(self, value: Any, recording: Recording | None = None) -> Any:
        if self._as_values.pop(id(value), None) is not None:
            self._bind_as_view(value, self._bindings[id(value)].home)
        elif self.is_captured(value):
            if not (self.is_reused and value._window and value.dtype is value._root().dtype):
                return self._tensors.parameter(value)
            self._bind_as_view(value, self.entry)  # so that a saved copy keeps it a view of its base
        if not self.is_bound(value):  # a constant, of the function in which it was made
            home = self.recording
            constant = wrap(value._array) if isinstance(value, Tensor) else concrete(value)
            while home.outer and getattr(value, "_born", 0) < home.started:
                home = home.outer
            self._set_binding(value, home, lambda: constant)
        return self._reached(self._bindings[id(value)], recording or self.recording)

    def _reached(self, binding: _Binding, recording: Recording) -> Any:
        if binding.home is recording:
            return binding.argument()
        if recording.outer is None:
            self.give_up("a value leaves a loop other than as its result")
            return None
        return recording.capture(self._reached(binding, recording.outer))

    # The hook.

    def __call__(self, site: Any, primitive: Primitive, args: Sequence[Any], run: Run) -> Any:
        if isinstance(primitive, Structural) and primitive.calls_back:
            return run(*args)
        has_numbers = any(type(leaf) is TracedNumber for leaf in leaves(args))
        if isinstance(primitive, Structural) and not has_numbers and not primitive.io:
            result = run(*args)  # it only passes on what Python holds already, or reports what it looks at
            made = [leaf for leaf in leaves(result) if self.is_captured(leaf)]
            if self.is_muted or {id(leaf) for leaf in made} <= {id(leaf) for leaf in leaves(args)}:
                return result
        if primitive.communicates and not self.is_reused:  # the other ranks would get each call twice
            self.give_up("it communicates with other ranks")
        args = primitive.operands(args)
        name = None if self.is_muted else self._record(primitive, args)
        written = [arg for arg in primitive.access.written(args) if isinstance(arg, Tensor)]
        for tensor in written + [primitive.stream] * primitive.random:
            self._before_writing(tensor)
        types, self._is_in_op = list(map(meta_of, written)), True
        try:
            with setting(tracing, None):
                result = run(*(mapped(concrete, tuple(args)) if has_numbers else args))
        except Exception:
            self.give_up("it catches the error of an op")
            raise
        finally:
            self._is_in_op = False
        if types != list(map(meta_of, written)):
            self.give_up("it changes the dtype or the shape of a tensor")
        if self.is_muted:
            return result
        result = self._result(primitive, args, result, name)
        if site is None and primitive.views_eagerly and not primitive.views:
            self._as_values |= dict.fromkeys(map(id, leaves(result)), self.recording.writes)
            if isinstance(result, tuple):  # each item goes its own way
                self._bindings.pop(id(result), None)
        return result

    def _record(self, primitive: Primitive, args: Sequence[Any]) -> Any:
        tensors: list[Any] = []
        # Reads come first: passing a tensor on makes it a shared one.
        read = {i: self._read(arg, tensors) for i, arg in enumerate(args) if primitive.access.reads(i)}
        names = [read[i] if i in read else self.passed(arg) for i, arg in enumerate(args)]
        if primitive.random and self.recording.outer and primitive.stream._born > self.recording.started:
            self.give_up("it makes a new seeded random op in each round of a loop")
        return self.recording.call(primitive, names, tensors, () if primitive.writes else None)

    def _result(self, primitive: Primitive, args: Sequence[Any], result: Any, name: Any) -> Any:
        is_structural = isinstance(primitive, Structural)
        if is_structural:
            result = mapped(stand_in, result)
        # A user's kernel may return a new tensor where ours returns the tensor that it wrote.
        if primitive.returns is None or not {*map(id, leaves(result))} <= {*map(id, args)}:
            self.bind(result, lambda: name, shared=bool(primitive.access.passes_on))
        if not _follows_from_types(primitive, args) and not primitive.io:
            is_plain = not any(map(is_traced, leaves(result)))
            on, expected = ("value", result) if is_plain else ("type", described_type(result))
            self._guard(on, name, expected, [])
        return result

    def _guard(self, on: str, argument: Any, expected: Any, tensors: list[Any]) -> None:
        self.recording.call(configured("Guard", on=on), [argument, expected], tensors, None)

    # What happens without an op.

    def read(self, value: Any, truth_only: bool = False) -> None:
        if self.is_muted:
            return
        tensors: list[Any] = []
        argument = self._read(value, tensors)
        seen = wrap(value._array) if isinstance(value, Tensor) else concrete(value)
        if not isinstance(argument, Tensor):  # a constant that nothing has written is the same on each run
            truth = bool(seen._array.item() if isinstance(seen, Tensor) else seen) if truth_only else None
            self._guard("truth" if truth_only else "value", argument, truth if truth_only else seen, tensors)

    def before_setting(self, owner: Any, name: str) -> None:
        if not self.is_reused or owner._born > self.entry.started:
            return
        self.give_up("it sets an attribute of a Cell")
        old, attributes = vars(owner).get(name, _MISSING), vars(owner)
        for undo in self._undo:
            restore = (
                (lambda: attributes.pop(name, None))
                if old is _MISSING
                else lambda: attributes.update({name: old})
            )
            undo.setdefault((id(owner), name), restore)

    def before_reseeding(self) -> None:
        if any(isinstance(tensor, Stream) for tensor, _ in self.written.values()):
            self.give_up("it calls set_seed after it has drawn random numbers")


def _follows_from_types(primitive: Primitive, args: Sequence[Any]) -> bool:
    """Whether all that Python can see of the result, such as its shape, is the same for any data."""
    if isinstance(primitive, Structural):
        return not any(isinstance(leaf, Tensor) for leaf in leaves(args))
    types = mapped(lambda leaf: UNKNOWN if type(leaf) is TracedNumber else meta_of(leaf), tuple(args))
    try:
        return is_known(primitive.result_type(*types))
    except (NotImplementedError, Refusal):  # a user's kernel may take more than ours
        return False
