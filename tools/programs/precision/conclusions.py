"""What `opvm precision` says below its table. Each conclusion is a sentence, with lines below it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from ....vm.errors import counted, listed
from ....vm.function import Site
from ....vm.layers import block_of, pattern_of
from .advice import Precision
from .runs import SPOILED, Figures, Measurement, Trial

Conclusions = Iterator[list[str]]


def figure(error: float) -> str:
    return "0" if not error else f"{error:.1e}" if math.isfinite(error) else "inf"


def conclusions(precision: Precision) -> Conclusions:
    measured, dtype = precision.measured, precision.half.to.name
    calls = list(measured.calls.values())
    yield from _results(measured, "")
    yield from _failures(measured, calls, dtype)
    if total := sum(each.underflows for each in calls):
        most = max(calls, key=lambda each: each.underflows / max(each.elements, 1))
        share = f"the largest share is {most.underflows / most.elements:.1%}"
        yield [f"underflows to 0: {counted(total, 'element')}; {share}", str(most.site)]
    yield from _gaps(calls, dtype)
    yield from _advice(measured, precision.advised)


def _results(trial: Trial, prefix: str) -> Conclusions:
    for i, output in enumerate(trial.outputs):
        name = f"{prefix}output {i}" if prefix else f"output {i}, {output.type}"
        if output.error is not None and output.comparison:
            left = output.comparison.uncompared
            rest = f"; {left:,} of {counted(output.size, 'element')} not compared" * bool(left)
            yield [f"{name}: error {figure(output.error)}{rest}"]
        elif output.is_unchecked:
            yield [f"{name}: not compared, since it is not finite in float64"]
    if trial.updates:
        worst = max(trial.updates, key=lambda each: each.error)
        lost = sum(each.error >= SPOILED for each in trial.updates)
        changes = f"changes to {counted(len(trial.updates), 'parameter')}"
        largest = f"the largest is {figure(worst.error)}, in {worst.name}"
        yield [f"{prefix}{changes}: {lost:,} with an error of {SPOILED} or more; {largest}"]


def _failures(measured: Measurement, calls: list[Figures], dtype: str) -> Conclusions:
    overflowing = [each for each in calls if each.overflows]
    refusing = [each for each in calls if each.refusal]
    if refusing:
        first = refusing[0]
        yield [f"refused in {dtype}: {counted(len(refusing), 'call')}; {first.refusal}", str(first.site)]
    if overflowing:
        first = overflowing[0]
        cause = f"in float64 the largest is {first.largest:.4g}"
        if first.largest_argument > float(measured.limits.max):
            cause = f"it reads a weight, an input or a constant as large as {first.largest_argument:.4g}"
        count = f"{first.overflows:,} of {counted(first.elements, 'element')}"
        yield [f"first overflow: {count}; {cause}", str(first.site)]
    elif math.isinf(measured.worst) and not refusing:
        sites = [str(each.site) for each in calls if math.isinf(each.error)]
        cause = "an earlier error makes this call the first that is not" if sites else "it holds a mask"
        yield [f"an output is finite in float64, and not in {dtype}; {cause}", *sites[:1]]
    elif not refusing and not any(output.is_unchecked for output in measured.outputs):
        most = max(calls, key=lambda each: each.largest)
        yield [f"no overflow; the largest value is {most.largest:.4g}", str(most.site)]


def _gaps(calls: list[Figures], dtype: str) -> Conclusions:
    if spoiled := [each for each in calls if each.uncompared]:
        count = counted(sum(each.uncompared for each in spoiled), "element")
        yield [
            f"not compared: {count} that the float64 run leaves NaN or infinite, first here",
            str(spoiled[0].site),
        ]
    if choices := [each for each in calls if each.changes_a_choice]:
        subject = f"other integers or bools in {dtype}, from {counted(len(choices), 'call')}"
        yield [f"{subject}; as indices, sizes and branches they are not compared", str(choices[0].site)]


def _advice(measured: Measurement, advised: Trial | None) -> Conclusions:
    if advised is None:
        is_whole = not any(each.uncompared for each in measured.calls.values())
        if is_whole and measured.worst < SPOILED:
            yield ["no call needs float32"]
        return
    kept = [site for site in measured.calls if site in advised.kept]
    total = sum(bool(each.elements) or site in advised.kept for site, each in measured.calls.items())
    yield [f"keep in float32: {len(kept):,} of {counted(total, 'call')}", *_groups(kept)]
    yield from _results(advised, "with those in float32, ")
    if advised.worst >= SPOILED:
        yield ["that is not enough, and no more calls were found that help"]


def _groups(kept: list[Site]) -> Iterator[str]:
    groups: defaultdict[str, list[Site]] = defaultdict(list)
    for site in kept:
        groups[pattern_of(site.layer)].append(site)
    for pattern, sites in groups.items():
        layers = list(dict.fromkeys(site.layer for site in sites))
        if len(layers) == 1:
            names = listed([f"{site.call.name} ({site.call.callee.name})" for site in sites])
            yield f"{layers[0]}: {names}" if pattern else names
        else:
            ops = listed(list(dict.fromkeys(site.call.callee.name for site in sites)))
            yield f"{pattern}: {ops}, in blocks {_spans(layers)}"


def _spans(layers: list[str]) -> str:
    """The numbers of their blocks, as in `0, 2-5`."""
    numbers = sorted({int(re.findall(r"\d+", block_of(layer))[-1]) for layer in layers})
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
