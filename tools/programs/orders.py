"""Other orders of a program's calls that its edges allow. Without a race, all give the same results."""

import random
from collections.abc import Iterable
from typing import Any

import attrs

from ...vm.analysis.graph import Graph
from ...vm.analysis.passes import is_pure
from ...vm.function import Function, Name, Site
from ...vm.linker import tail_call
from ...vm.primitive import Primitive
from ...vm.program import Program


def shuffled(program: Program, seed: int) -> Program:
    """The program with each function's calls in a random order. It shares the parameters of this one."""
    rng = random.Random(seed)
    functions = {name: _shuffled(_graph(program, f), rng) for name, f in program.functions.items()}
    return Program(functions, program.parameters)


def swapped(program: Program, first: Site, second: Site) -> Program:
    """The program with `first`, and whatever depends on it, delayed until `second` has run."""
    function = first.function
    waiting = _graph(program, function).onward_from([first.index])
    order = sorted(range(second.index + 1), key=waiting.__contains__)
    changed = _reordered(function, [*order, *range(second.index + 1, len(function.calls))])
    return Program({**program.functions, function.name: changed}, program.parameters)


def _graph(program: Program, function: Function) -> Graph:
    """Ranks pair their calls by order, so those that may communicate keep theirs, with or without edges."""

    def may_communicate(op: Any) -> bool:
        return isinstance(op, Name) or op.communicates or getattr(op, "calls_back", False)

    calls = enumerate(function.calls) if program.communicates else ()
    return Graph(function, [index for index, call in calls if may_communicate(call.callee)])


def _reordered(function: Function, order: Iterable[int]) -> Function:
    return attrs.evolve(function, calls=tuple(function.calls[index] for index in order))


def _shuffled(graph: Graph, rng: random.Random) -> Function:
    function = graph.function
    if graph.unresolved or graph.duplicates:  # left as it is, for the run to refuse
        return function
    children: list[list[int]] = [[] for _ in function.calls]
    for index, parents in enumerate(graph.parents):
        for parent in parents:
            children[parent].append(index)
    # Picking among the ready calls would hardly ever let a long chain overtake a single call. A walk does.
    if rng.random() < 0.5:
        order = _walked(graph.parents, children, rng)
    else:
        order = _walked(children, graph.parents, rng)[::-1]
    return _reordered(function, _with_tail_last(graph, order))


def _walked(before: list[list[int]], after: list[list[int]], rng: random.Random) -> list[int]:
    """A random depth-first walk, in which each call comes after those `before` it."""
    stack = rng.sample(range(len(before)), len(before))
    if rng.random() < 0.75:  # starting anywhere can give any order, but favours the longer of two chains
        stack = [index for index in stack if not after[index]]
    order, seen = [], set()
    while stack:
        index = stack.pop()
        if index < 0:
            order.append(~index)
        elif index not in seen:
            seen.add(index)
            rng.shuffle(before[index])
            stack += [~index, *before[index]]
    return order


def _with_tail_last(graph: Graph, order: list[int]) -> list[int]:
    """Keep a loop in constant memory, unless a call with effects could run after its tail call."""
    calls, tail = graph.function.calls, tail_call(graph.function)
    if tail is None or isinstance(tail.callee, Primitive):
        return order
    position = calls.index(tail)
    earlier, later = graph.up_to([position]), graph.onward_from([position])
    free = [call for index, call in enumerate(calls) if index not in earlier and index not in later]
    return sorted(order, key=later.__contains__) if all(map(is_pure, free)) else order
