"""What a call costs, and whether that is more than its size accounts for, for scaling.py.

A call is measured three ways: CPU time, peak memory, and the lines of Python that it runs, which shows a
loop with no noise.
"""

import sys
import time
import timeit
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import attrs
from large_calls import Growing, elements, factors
from opvm.ops.base.case import Case
from opvm.ops.base.op import Op
from opvm.vm.values.trees import leaves, mapped

REFUSALS = (TypeError, ValueError, IndexError, ArithmeticError)


@attrs.frozen
class Cost:
    call: str
    size: int
    """The elements in its arguments and results."""
    objects: int
    """The tensors and Python values in them, each of which may take some Python to handle."""
    first_seconds: float
    """The time of the first call, which also checks the arguments and makes a plan."""
    seconds: float
    peak: int
    lines: int


def seconds_for(run: Callable[[], Any]) -> float:
    return timeit.timeit(run, timer=time.process_time, number=1)  # timeit disables the garbage collector


def lines_run(run: Callable[[], Any]) -> int:
    counter = count()

    def trace(*_: Any) -> Any:
        next(counter)
        return trace

    sys.settrace(trace)
    try:
        run()
    finally:
        sys.settrace(None)
    return next(counter)


@contextmanager
def traced() -> Iterator[None]:
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def shown(sample: Case) -> str:
    return f"{mapped(lambda leaf: list(leaf.shape) if hasattr(leaf, 'shape') else leaf, sample.args)!s:.90}"


def measure(cls: type[Op], sample: Case) -> Cost:
    op = cls(**sample.attributes)
    args = sample.tensors(op)
    values: list[Any] = [args]
    first = seconds_for(lambda: values.append(op(*args)))
    size, objects = elements(values), len(leaves(values))
    values.clear()

    def run() -> None:
        elements(op(*args))  # this reads each view

    seconds = seconds_for(run)
    if seconds > 0.02:  # long enough to be a finding, so rule out timing noise
        seconds = min(seconds, seconds_for(run))
    with traced():
        lines = lines_run(run)
        peak = tracemalloc.get_traced_memory()[1]
    return Cost(
        f"{shown(sample)} {sample.attributes or ''}"[:170], size, objects, first, seconds, peak, lines
    )


def is_enough(usual: Cost, large: Cost) -> bool:
    """Whether the large call is costly, or the next would be far too costly if it grew as much again."""
    costly = large.seconds > 0.03 or large.first_seconds > 0.2 or large.peak > 30e6 or large.objects > 10_000
    return costly or large.seconds**2 > usual.seconds or large.peak**2 > 500e6 * usual.peak


def costs(cls: type[Op], ways: Iterator[Growing]) -> Iterator[tuple[Cost, Cost]]:
    """The cost of each growing call that the op accepts, at the usual size and at ten times that."""
    for grow in ways:
        with suppress(*REFUSALS):
            ladder: list[Cost] = []
            for factor in factors(cls, grow):
                ladder.append(measure(cls, grow(factor)))
                if len(ladder) > 1 and is_enough(*ladder[-2:]):
                    break
            yield ladder[-2], ladder[-1]


def faults(usual: Cost, large: Cost) -> Iterator[tuple[str, str]]:
    """Each way in which the large call costs too much: "loops", "time" or "memory", and the figures."""
    growth = large.size / usual.size
    if large.lines > usual.lines * (large.objects / usual.objects) ** 1.2 + 300:
        yield "loops", f"{usual.lines:,} lines grow to {large.lines:,}"
    if large.seconds > 0.02 and large.seconds > 3 * growth * usual.seconds:
        yield "time", f"time grows {large.seconds / usual.seconds:.0f} times for {growth:.0f} times the size"
    if large.first_seconds > max(0.2, 5 * large.seconds, 3 * growth * usual.first_seconds):
        yield "time", f"the first call grows from {usual.first_seconds:.3f} s to {large.first_seconds:.2f} s"
    if large.seconds > 500e-9 * large.size + 100e-6 * large.objects:
        yield "time", f"{large.seconds / large.size * 1e9:,.0f} ns an element"
    if large.peak > 16 * large.size and large.peak > 2 * growth * usual.peak:
        yield "memory", f"memory grows {large.peak / usual.peak:.0f} times for {growth:.0f} times the size"
    if large.peak > 160 * large.size + 1000 * large.objects:
        yield "memory", f"{large.peak / large.size:,.0f} bytes an element"
