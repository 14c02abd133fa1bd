"""What is worked out once for a program: slots for names, implementations, last uses and tail calls."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import attrs

from ..registry.registry import Reference, Registry, UnknownOpError, reference
from .calls import dispatch
from .collection import without_collection
from .context import Run
from .errors import counted, locate
from .function import Call, Foreign, Function, FunctionName, Local, Name, ParameterName, Site, identity_of
from .primitive import Primitive, Structural
from .values.tensor import Tensor
from .values.trees import leaves, mapped

if TYPE_CHECKING:
    from .program import Program

_DISCARD = -1  # the last slot of a frame takes the results that nothing uses


@attrs.define(eq=False)
class Step:
    site: Site
    op: Primitive | None
    """None if the callee is a value, which is then fetched before the arguments."""
    run: Any
    fetch: Callable[[list[Any]], Sequence[Any]]
    slot: int
    last_uses: tuple[int, ...]
    is_tail: bool


@attrs.define(eq=False, repr=False)
class Code:
    """A function that is ready to run. This is also what a function is as a value."""

    function: Function
    registry: Registry | Reference
    execute: Callable[["Code", Sequence[Any]], Any]
    steps: list[Step] = attrs.Factory(list)
    template: list[Any] = attrs.Factory(list)
    """A frame after its inputs, with the constants in place."""
    constant_tensors: list[int] = attrs.Factory(list)
    result: int = 0

    def frame(self, args: Sequence[Any]) -> list[Any]:
        inputs = self.function.inputs
        if len(args) != len(inputs):
            expected = f"{counted(len(inputs), 'argument')} ({', '.join(inputs)})"
            raise TypeError(f"{self!r} takes {expected}, but got {len(args)}")
        frame = [*args, *self.template]
        for slot in self.constant_tensors:
            frame[slot] = _fresh(frame[slot])
        return frame

    def __call__(self, *args: Any) -> Any:
        return self.execute(self, args)

    def __repr__(self) -> str:
        return self.function.name


def _fresh(constant: Any) -> Any:
    if isinstance(constant, Tensor):
        return constant._snapshot()
    return mapped(_fresh, constant) if isinstance(constant, tuple | list | dict) else constant


@attrs.frozen
class Linked:
    entry: Code
    tensors: list[Tensor]
    """The tensors that outlive a run: parameters and random streams."""
    names: list[str]
    getters: list[Any]


_linked: "WeakKeyDictionary[Program, Linked]" = WeakKeyDictionary()


def link(program: "Program", registry: Registry | Reference, execute: Any) -> Linked:
    """The program made ready for `registry`. The work is kept until a getter that it uses changes."""
    linked = _linked.get(program)
    is_current = linked and linked.getters == list(map(registry.registered, linked.names))
    if linked and is_current and linked.entry.registry is registry:
        return linked
    _require_known_ops(program, registry)
    codes = {name: Code(function, registry, execute) for name, function in program.functions.items()}
    outer: dict[Name, Any] = {FunctionName(name): code for name, code in codes.items()}
    outer |= {ParameterName(name): tensor for name, tensor in program.parameters.items()}
    shared: dict[Any, Run] = {}

    def implementation(op: Primitive) -> Run:
        if not op.is_shareable or registry.registered(op.name):  # a getter is called for each call
            return dispatch.implementation(op, registry)
        return shared.get(op.identity) or shared.setdefault(op.identity, op.builtin())

    with without_collection():
        for code in codes.values():
            _FunctionLinker(code, outer).link(implementation)
    names = sorted({op.name for op in program.primitives})
    streams = [op.stream for op in program.random_ops]
    tensors = [*program.parameters.values(), *streams]
    getters = list(map(registry.registered, names))
    linked = _linked[program] = Linked(codes[program.entry.name], tensors, names, getters)
    return linked


def _require_known_ops(program: "Program", registry: Registry | Reference) -> None:
    places: dict[str, str] = {}
    for op in program.primitives:
        if isinstance(op, Foreign) and not registry.registered(op.name):
            places.setdefault(op.name, op._found_at)
    if places:
        error = UnknownOpError.of(places, reference.names())
        for name in filter(places.get, places):
            locate(error, f"{places[name]}: {name}")
        raise error


class _FunctionLinker:
    def __init__(self, code: Code, outer: dict[Name, Any]) -> None:
        self.code, self.outer = code, outer
        self.slots: dict[Any, int] = {name: slot for slot, name in enumerate(code.function.inputs)}
        """A Local goes by its plain name, which is faster to look up."""

    def link(self, implementation: Callable[[Primitive], Run]) -> None:
        code, function = self.code, self.code.function
        sites = [Site(function, index) for index in range(len(function.calls))]
        reads = list(map(self._declare, sites))
        code.result = self._slot(function.result)
        code.template.append(None)
        tail, live = tail_call(function), {code.result}
        for site, call in zip(reversed(sites), reversed(function.calls)):
            op = call.callee if isinstance(call.callee, Primitive) else None
            slot, slots = self.slots[call.name], reads.pop()
            step = Step(
                site=site,
                op=op,
                run=op and implementation(op),
                fetch=itemgetter(*slots) if len(slots) > 1 else itemgetter(_slice_of(slots)),
                slot=slot if slot in live else _DISCARD,
                last_uses=tuple(set(slots) - live),
                is_tail=call is tail,
            )
            code.steps.append(step)
            live.update(slots)
        code.steps.reverse()
        if code.steps:
            code.steps[0].last_uses += tuple(set(range(len(function.inputs))) - live)

    def _declare(self, site: Site) -> list[int]:
        """Give a call's result a slot, and return the slots that the call reads."""
        call = site.call
        try:
            used = call.args if isinstance(call.callee, Primitive) else (call.callee, *call.args)
            slots = list(map(self._slot, used))
            if call.name in self.slots:
                raise ValueError(f"`{call.name}` is defined twice")
        except ValueError as error:
            locate(error, site)
            raise
        self._add(call.name, None)
        return slots

    def _slot(self, arg: Any) -> int:
        key = arg.name if type(arg) is Local else identity_of(arg)
        if key in self.slots:
            return self.slots[key]
        if isinstance(arg, Name):
            if arg not in self.outer:
                raise ValueError(f"`{arg}` is not defined before its use in {self.code!r}")
            return self._add(key, self.outer[arg])
        slot = self._add(key, arg)
        if any(isinstance(leaf, Tensor) for leaf in leaves(arg)):
            self.code.constant_tensors.append(slot)
        return slot

    def _add(self, key: Any, initial: Any) -> int:
        self.code.template.append(initial)
        return self.slots.setdefault(key, len(self.slots))


def _slice_of(slots: list[int]) -> slice:
    return slice(slots[0], slots[0] + 1) if slots else slice(0)


def tail_call(function: Function) -> Call | None:
    """The call whose result the function returns with nothing left to do."""
    # Exports follow a loop's recursive call with UpdateState and Depend; it is still a tail call.
    wanted = function.result
    for call in reversed(function.calls):
        op, is_wanted = call.callee, isinstance(wanted, Local) and wanted.name == call.name
        if not (isinstance(op, Structural) and _only_orders(op, call)):
            return call if is_wanted else None
        if is_wanted:
            if not (op.waits_for and op.passes_on and call.args):
                return call
            wanted = call.args[0]
    return None


def _only_orders(op: Structural, call: Call) -> bool:
    reads = any(map(op.access.reads, range(len(call.args))))
    return op.name == "Load" or not (reads or op.io or op.calls_back)
