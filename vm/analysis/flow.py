"""Follows types and buffers through a whole program: through tuples, closures, branches, calls and loops.

A function is examined once for each *context*: the types of its arguments, and which share a buffer.
That leaves a summary, of its result and of what it does to its caller's buffers, which stands in for it at
each call. A function that calls itself is examined again until its summary stops changing.
"""

from collections import defaultdict
from collections.abc import Generator, Hashable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from ..calls.inputs import spelled_type
from ..calls.signature import signature_of
from ..function import Call, Deferred, Function, FunctionName, Local, Name, ParameterName, Site
from ..primitive import Primitive, Structural
from ..program import Program
from ..values.closure import Closure
from ..values.meta import UNKNOWN
from ..values.monads import Monad
from ..values.tensor import meta_of
from ..values.trees import mapped
from . import abstract
from .abstract import CONSOLE, NEVER, Buffer, Choice, Held, blurred, joined, key_of, made, type_of
from .findings import Finding, Kind
from .graph import Graph
from .rules import Outcome

Examining = Generator["Context", None, Any]
"""Yields each context that must be settled before it can go on, so that deep calls need no Python stack."""

CONSTANT = "a constant"
"""The label of a buffer that has no name."""

_EXACT_CONTEXTS = 16  # beyond these, the contexts of a function keep only the types that they agree on
_ROUNDS_PER_CALL = 50  # beyond this much work, a function's arguments are no longer told apart


class Access(NamedTuple):
    buffer: Buffer
    writes: bool
    is_detached: bool
    """Whether its monad does not come from the caller, so that nothing there can go before it."""


class Passage(NamedTuple):
    """A call that may lead to the other ranks."""

    site: Site
    target: Any
    """An op that communicates, or the context of a function."""
    args: Sequence[Any]


class _Relay(Function):
    """`f(*args)`, for an `f` that is one of many. They reach each other through it, not in pairs."""


@cache
def _relay(count: int) -> Function:
    f, *args = (Local(f"x{i}") for i in range(count + 1))
    inputs = dict.fromkeys(each.name for each in (f, *args))
    return _Relay(f"relay of {count}", inputs, (Call("result", f, tuple(args)),), Local("result"))


class Context:
    """A function with what is known of its arguments, and what follows from that."""

    def __init__(self, function: Function, args: tuple[Any, ...], labels: dict[Buffer, str]) -> None:
        self.function, self.args = function, args
        self.labels = labels
        """What to call each buffer of the arguments."""
        self.result: Any = NEVER
        self.effects: dict[Access, Site] = {}
        """What it does to buffers that its caller can see, each with an op that does it."""
        self.is_settled = self.is_active = False
        self.callers: list[Context] = []
        self.forget()

    def forget(self) -> None:
        self.accesses: list[tuple[int, Access, Site]] = []
        """For each call in list order, what it does to any buffer."""
        self.findings: list[Finding] = []
        self.callees: list[Context] = []
        self.values: dict[str, Any] = {}
        self.returned: Any = NEVER
        """Unlike `result`, it is made of the function's own buffers."""
        self.monads: set[str] = set()
        self.passages: list[Passage] = []
        self.branching: set[int] = set()
        """The calls for which the data decides which function runs, or how often."""

    def label(self, buffer: Buffer) -> str:
        if buffer.origin == "constant":
            return CONSTANT
        key = buffer.key
        while isinstance(key, tuple):
            key = key[0]
        return self.labels.get(buffer) or (self.function.calls[key].name if buffer.origin == "made" else key)

    def unsettle_callers(self) -> None:
        pending = [self]
        while pending:
            context = pending.pop()
            for caller in context.callers:
                caller.is_settled = False
            pending += context.callers
            context.callers = []


class Flow:
    """The contexts of a program. A function that no call reaches gets one with unknown arguments."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.graphs = {name: Graph(function) for name, function in program.functions.items()}
        self.work_left = _ROUNDS_PER_CALL * (1000 + sum(len(f.calls) for f in program.functions.values()))
        self.parameters = {key: made(meta_of(x), "parameter", key) for key, x in program.parameters.items()}
        self.everywhere = {CONSOLE, *_parameters_named_by_callees(program)}
        """The buffers that a function can touch without being given them."""
        self.checked: dict[Hashable, Any] = {}
        self._known: defaultdict[str, dict[Hashable, Context]] = defaultdict(dict)
        self._active: defaultdict[str, list[Context]] = defaultdict(list)
        self._seen: set[Context] = set()
        self.contexts: list[Context] = []
        reached = set()
        for function in program.functions.values():
            if function.name not in reached:
                self.is_in_dead_code = function is not program.entry
                found = list(self._explored(function))
                self.contexts += found
                reached.update(context.function.name for context in found)

    def _explored(self, function: Function) -> Iterator[Context]:
        args = tuple(made(abstract.open_type(kind), "input", name) for name, kind in function.inputs.items())
        root = Context(function, args, {})
        stack = [self._settling(root)]
        while stack:
            if callee := next(stack[-1], None):
                stack.append(self._settling(callee))
            else:
                stack.pop()
        pending = [root]
        while pending:
            context = pending.pop()
            if context not in self._seen:
                self._seen.add(context)
                pending += reversed(context.callees)
                if not isinstance(context.function, _Relay):
                    yield context

    def _settling(self, context: Context) -> Examining:
        def is_outer(buffer: Buffer) -> bool:
            return buffer in context.labels or buffer in self.everywhere

        context.is_active = True
        self._active[context.function.name].append(context)
        while not context.is_settled:
            context.is_settled = True
            context.forget()
            self.work_left -= len(context.function.calls) + 1
            before = key_of(context.result), len(context.effects)
            result = yield from _Activation(self, context).examined()
            result = abstract.anonymous(result, "result", is_outer)[0]
            context.result = abstract.bounded(joined(context.result, result, merging=True))
            for _, access, site in context.accesses:
                if is_outer(access.buffer):
                    context.effects.setdefault(access, site)
            if before != (key_of(context.result), len(context.effects)):
                context.unsettle_callers()
        self._active[context.function.name].pop()
        context.is_active = False

    def context_of(self, function: Function, args: tuple[Any, ...], caller: Context) -> tuple[Context, Any]:
        """The context for a call, and the caller's buffers behind each of its own."""
        if self.work_left < 0:
            args = (blurred((args, Held(UNKNOWN, frozenset(self.everywhere - {CONSOLE})))),) * len(args)
        args, behind = abstract.anonymous(args, "argument", self.everywhere.__contains__)
        known, active, key = self._known[function.name], self._active[function.name], key_of(args)
        if key not in known:
            if active or len(known) >= _EXACT_CONTEXTS:
                latest = active[-1] if active else next(reversed(known.values()))
                args = abstract.loosened(args, latest.args)
            labels = {key: " or ".join(sorted({*map(caller.label, own)})[:3]) for key, own in behind.items()}
            inputs = list(function.inputs)  # a buffer that has no name goes by the input that brings it
            labels |= {name: inputs[name.key[0][0]] for name, label in labels.items() if label == CONSTANT}
            known[key] = known.setdefault(key_of(args), Context(function, args, labels))
        return known[key], behind


def _parameters_named_by_callees(program: Program) -> set[Buffer]:
    def names(function: Function) -> set[Name]:
        return {arg for arg in function.values() if isinstance(arg, FunctionName | ParameterName)}

    of_entry, *of_others = map(names, program.functions.values())
    named = set().union(*of_others)
    if FunctionName(program.entry.name) in named | of_entry:
        named |= of_entry
    return {Buffer("parameter", name.name) for name in named if isinstance(name, ParameterName)}


class _Activation:
    """One pass through the calls of a context."""

    def __init__(self, flow: Flow, context: Context) -> None:
        self.flow, self.context, self.function = flow, context, context.function
        self.values = context.values
        self.site = Site(self.function, 0)
        self.is_detached = False
        self.applied = 0

    def examined(self) -> Examining:
        function, values = self.function, self.values
        for (name, declared), arg in zip(function.inputs.items(), self.context.args):
            values[name] = abstract.refined(arg, declared) if abstract.fits(arg, declared) else arg
        given = {name: value for name, value in values.items() if isinstance(value, Monad)}
        kinds, attached = set(given.values()), self._waiting_for(given)
        for index, call in enumerate(function.calls):
            self.site, args = Site(function, index), tuple(map(self._value, call.args))
            has_monad = any(arg in kinds for arg in args if isinstance(arg, Monad))
            self.is_detached = has_monad and index not in attached
            callee = call.callee
            if any(arg is NEVER for arg in args):
                result = NEVER
            elif isinstance(callee, Name):
                result = yield from self._call(self._value(callee), args)
            elif isinstance(callee, Structural) and callee.calls_back:
                result = yield from self._loop(callee, args)
            else:
                result = self._op(callee, args)
            values[call.name] = result if call.type is None else self._as_declared(result, call.type)
        self.context.monads = {name for name, value in values.items() if isinstance(value, Monad)}
        self.context.returned = self._value(function.result)
        return self.context.returned

    def _waiting_for(self, inputs: dict[str, Any]) -> set[int]:
        """The calls that depend on any of these inputs."""
        if not inputs:
            return set()
        calls = enumerate(self.function.calls)
        users = [i for i, call in calls if any(isinstance(a, Local) and a.name in inputs for a in call.args)]
        return self.flow.graphs[self.function.name].onward_from(users)

    def _value(self, arg: Any) -> Any:
        if isinstance(arg, Local) and arg.name in self.values:
            return self.values[arg.name]
        if isinstance(arg, ParameterName) and arg.name in self.flow.parameters:
            return self.flow.parameters[arg.name]
        if isinstance(arg, Primitive) or (isinstance(arg, FunctionName) and arg.name in self.flow.graphs):
            return Choice((Closure(arg, ()),))
        # The value of a constant tensor is not relied on, since the program may write it.
        return Held(UNKNOWN) if isinstance(arg, Name) else made(mapped(meta_of, arg), "constant", id(arg))

    def _report(self, kind: Kind, message: str) -> None:
        self.context.findings.append(Finding(kind, message, (self.site,)))

    def _as_declared(self, result: Any, declared: Any) -> Any:
        if result is NEVER:
            return result
        if abstract.fits(result, declared):
            return abstract.refined(result, declared)
        name = self.site.call.name
        self._report("type", f"`{name}` is declared as {spelled_type(declared)}, but is {type_of(result)!r}")
        return result

    def _op(self, op: Primitive | Deferred, args: Sequence[Any]) -> Any:
        site, self.applied = self.site, self.applied + 1
        outcome = Outcome(op, args, site.call.type, (site.index, self.applied), self.flow.checked)
        if outcome.fault:
            self._report(*outcome.fault)
        if op.communicates:
            self.context.passages.append(Passage(site, op, args))
        for writes, buffers in enumerate([outcome.reads, outcome.writes]):
            for buffer in buffers:
                access = Access(buffer, bool(writes), self.is_detached)
                self.context.accesses.append((site.index, access, site))
        if self.flow.is_in_dead_code and op.name == "TupleGetItem" and not outcome.fault:
            return self._item(args[0], args[1], outcome.result)
        return outcome.result

    def _item(self, items: Any, index: Any, item: Any) -> Any:
        """No call tells what dead code is given, so the items of a tuple are taken to be distinct buffers."""
        if not (isinstance(items, Held) and isinstance(item, Held) and type(index) is int):
            return item
        buffers = (Buffer("item", f"{self.context.label(buffer)}[{index}]") for buffer in items.buffers)
        return Held(item.type, frozenset(buffers), item.functions)

    def _call(self, callee: Any, args: tuple[Any, ...]) -> Examining:
        result = NEVER
        if not (isinstance(callee, Choice) and len(callee.closures) == 1):
            self.context.branching.add(self.site.index)
        if isinstance(callee, Choice):
            for closure in callee.closures:
                result = joined(result, (yield from self._apply(closure.function, closure.args + args)))
        elif isinstance(callee, Held) and callee.type is UNKNOWN:
            result = yield from self._guess(callee, tuple(map(blurred, args)))
        elif callee is not NEVER:
            self._report("type", f"only a function can be called, but got {type_of(callee)!r}")
            result = blurred(args)
        return result

    def _guess(self, callee: Held, args: tuple[Any, ...]) -> Examining:
        """Call each function that `callee` may be, with anything in `callee` for what it has bound."""
        candidates = [each for each in callee.functions if self._arity(each) >= len(args)]
        result = NEVER if candidates else blurred((args, made(UNKNOWN, "made", self.site.index)))
        is_relay = isinstance(self.function, _Relay)
        if not is_relay and any(isinstance(each, FunctionName) for each in candidates):
            result = yield from self._enter(_relay(len(args)), (callee, *args))
        reached = (each for each in candidates if isinstance(each, FunctionName) == is_relay)
        for function in sorted(reached, key=repr):
            bound = (callee,) * (self._arity(function) - len(args))
            result = joined(result, (yield from self._apply(function, bound + args)))
        return result if result is NEVER else blurred(result)

    def _loop(self, op: Structural, args: Sequence[Any]) -> Examining:
        """An op that calls the functions among its arguments, on a state that is made of the others."""
        self.context.branching.add(self.site.index)
        self._op(op, [blurred(()) if isinstance(arg, Choice) else arg for arg in args])
        data = [arg for arg in args if not isinstance(arg, Choice)]
        state = blurred([made(UNKNOWN, "made", self.site.index), *data])
        closures = [closure for arg in args if isinstance(arg, Choice) for closure in arg.closures]
        closures += [Closure(f, ()) for f in sorted(state.functions, key=repr) if isinstance(f, Name)]
        for _ in range(2):  # the second round sees the buffers that the first one put in the state
            for closure in closures:
                rest = (state,) * (self._arity(closure.function) - len(closure.args))
                state = blurred((state, (yield from self._apply(closure.function, closure.args + rest))))
        return state

    def _arity(self, function: FunctionName | Primitive) -> int:
        if isinstance(function, Primitive):
            return signature_of(type(function)).least
        return len(self.flow.program.functions[function.name].inputs)

    def _apply(self, callee: FunctionName | Primitive, args: tuple[Any, ...]) -> Examining:
        if isinstance(callee, Structural) and callee.calls_back:
            return (yield from self._loop(callee, args))
        if isinstance(callee, Primitive):
            return self._op(callee, args)
        function = self.flow.program.functions[callee.name]
        name, inputs = function.name, function.inputs
        if len(args) != len(inputs):
            takes = f"{name} takes {len(inputs)} arguments ({', '.join(inputs)})"
            self._report("arguments", f"{takes}, but got {len(args)}")
            return blurred(args)
        for (each, declared), arg in zip(inputs.items(), args):
            if not abstract.fits(arg, declared):
                kind = "monad" if isinstance(arg, Monad) else "type"
                takes = f"`{each}` of {name} takes {spelled_type(declared)}"
                self._report(kind, f"{takes}, but gets {type_of(arg)!r}")
        return (yield from self._enter(function, args))

    def _enter(self, function: Function, args: tuple[Any, ...]) -> Examining:
        """Do here what the function's summary says."""
        self.flow.work_left -= 1
        context, behind = self.flow.context_of(function, args, self.context)
        if not (context.is_settled or context.is_active):
            yield context
        context.callers.append(self.context)
        self.context.callees.append(context)
        self.context.passages.append(Passage(self.site, context, args))
        index, self.applied = self.site.index, self.applied + 1
        for (buffer, writes, is_detached), site in context.effects.items():
            for own in behind.get(buffer, [buffer]):
                access = Access(own, writes, is_detached or self.is_detached)
                self.context.accesses.append((index, access, site))

        def own_buffers(buffer: Buffer) -> list[Buffer]:
            if buffer.origin == "result":
                return [Buffer("made", (index, self.applied, buffer.key))]
            return behind.get(buffer, [buffer])

        return abstract.renamed(context.result, own_buffers)
