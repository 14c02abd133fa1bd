"""Run every op at a usual size and at ten times that, and list those that cost more than their job.

    python examples/benchmark/scaling.py [OP ...]

Large calls are made from an op's own samples, by stretching some of their sizes and keeping the calls that
the op accepts. A call's size is the number of elements in its arguments and results. Each call is measured
three ways: CPU time, peak memory, and the lines of Python that it runs, which shows a loop with no noise.

Stretching repeats each slice, so indices come out heavily duplicated, and their range stays small. Each op
runs in one dtype. The exit status is 1 if an op costs too much, and `EXPECTED` gives no reason.
"""

import argparse
import math
import random
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from io import StringIO
from itertools import count, islice, zip_longest
from typing import Any

import attrs
import numpy as np
from opvm import vm
from opvm.ops.base import Gradient, Op, Sample, Structural, call
from opvm.ops.base.op import draw_for, samples_of
from opvm.registry import reference
from opvm.vm.values.meta import is_known
from opvm.vm.values.trees import leaves, mapped

SIZES = (200, 2_000, 20_000, 200_000)
"""In elements. The last two are compared, or an earlier two if a call grows too costly to go on."""
WORKING_MEMORY = 32e6  # bytes
REFUSALS = (TypeError, ValueError, IndexError, ArithmeticError)

Slot = tuple[int, int | None]
"""A size in a call: the position of an array among its leaves with an axis, or that of ints with None."""
Growing = Callable[[int], Sample]
"""A call for each factor by which it is stretched."""

WRITTEN_OUT: dict[str, Growing] = {
    "Arange": lambda n: call(0, n, 1),
    "Range": lambda n: call(0, n, 1),
    "RangeV2": lambda n: call(*np.array([0, n, 1], np.int32)),
    "InvertPermutation": lambda n: call(np.arange(n)[::-1]),
    "UnravelIndex": lambda n: call(np.arange(n), np.array([n, 3])),
    "DropoutDoMask": lambda n: call(np.ones(128 * n, np.float32), np.ones(16 * n, np.uint8), 0.5),
}
"""Calls for the ops whose samples cannot be stretched."""

EXPECTED = {
    "each step in time needs the one before": "CTCLoss CTCLossV2 CTCLossV2Grad EditDistance LSTM LSTMGrad",
    "a box survives or not by the survivors before it": """CombinedNonMaxSuppression NMSWithMask
        NonMaxSuppressionV3 NonMaxSuppressionWithOverlaps""",
    "a row that is named again takes another step": """SparseApplyAdadelta SparseApplyAdagrad
        SparseApplyAdagradDA SparseApplyAdagradV2 SparseApplyCenteredRMSProp SparseApplyFtrl SparseApplyFtrlV2
        SparseApplyMomentum SparseApplyProximalAdagrad SparseApplyProximalGradientDescent
        SparseApplyRMSProp""",
    "one round for each row of a matrix, for the whole batch at once": """CholeskyGrad CholeskyInverse
        CholeskySolve LuSolve LuUnpack MatrixTriangularSolve Orgqr Ormqr SolveTriangular TriangularSolve""",
    "one round for each bin or for each tap, whichever are fewer": """AdaptiveAvgPool3DGrad
        AdaptiveAvgPool3DGradExt""",
    "scipy takes one matrix at a time": "Lu MatrixExp MatrixLogarithm TridiagonalSolve",
    "one round for each element of the kernel, for all positions at once": """Col2Im Col2ImExt
        Conv2DBackpropInput Conv2DTranspose Conv3DBackpropInput Conv3DTranspose ConvTranspose2D Convolution
        ConvolutionGrad Dilation2D""",
    "the work is a product of sizes": """Correlate Eig IndexPut InnerInplaceIndexPut InplaceIndexPut Lstsq
        MultilabelMarginLoss ROIAlignGrad SparseSegmentMean SparseSegmentMeanGrad SparseSegmentSqrtN
        SparseSegmentSqrtNGrad SparseSegmentSum""",
    "it takes or gives many Python objects": """Chunk InvertPermutation SequenceUnstack Split SplitTensor
        ChunkView SplitTensorView TensorToList TensorToTuple Unpack Unstack UnstackExtView""",
    "scipy's function is dear for each element": """Erfinv IgammaGradA InplaceErfinv
        ParameterizedTruncatedNormal TruncatedNormal""",
}
"""Why some ops cost more than the size of their calls suggests."""


def parts_of(sample: Sample) -> tuple[Any, ...]:
    return sample.args, tuple(sample.attributes.values())


def possible_sizes(leaf: Any) -> list[int]:
    """The ints in an int, or in an array that may be a shape."""
    array = np.asarray(leaf) if isinstance(leaf, int | np.ndarray) else np.empty(0)
    return array.ravel().tolist() if array.dtype.kind == "i" and array.size <= 5 else []


def slot_groups(sample: Sample) -> Iterator[tuple[int, frozenset[Slot]]]:
    """Sizes, each with a set of places where it stands and may have to grow together."""
    parts = list(leaves(parts_of(sample)))
    axes = {(i, axis): n for i, x in enumerate(parts) for axis, n in enumerate(getattr(x, "shape", ()))}
    ints = [((i, None), n) for i, leaf in enumerate(parts) for n in possible_sizes(leaf) if n > 1]
    for (i, axis), size in axes.items():
        equal = {slot for slot in axes if axes[slot] == size}
        leading = {(j, other) for j, other in equal if other == axis}
        trailing = {(j, other) for j, other in equal if other - parts[j].ndim == axis - parts[i].ndim}
        for group in (equal, leading, trailing, {(i, axis)}):
            yield size, frozenset(group)
            yield size, frozenset(group | {slot for slot, n in ints if n == size and slot[0] != i})
    yield from ((n, frozenset({slot})) for slot, n in ints)


def stretched(sample: Sample, size: int, slots: frozenset[Slot]) -> Growing:
    def grow(factor: int) -> Sample:
        positions, rng = count(), np.random.default_rng(0)

        def stretch(leaf: Any) -> Any:
            position = next(positions)
            axes = [axis for i, axis in slots if i == position]
            for axis in axes:
                if axis is None:
                    leaf = leaf + (leaf == size) * leaf * (factor - 1)
                else:
                    leaf = leaf.repeat(factor, axis)
            if set(axes) - {None} and leaf.dtype.kind in "fc":  # so that floats are distinct
                leaf = leaf * rng.uniform(0.9, 1, leaf.shape).astype(leaf.dtype)
            return leaf

        args, values = mapped(stretch, parts_of(sample))
        return call(*args, **dict(zip(sample.attributes, values)))

    return grow


def main_dtype(cls: type[Op]) -> vm.DType:
    return next((each for each in (vm.float32, vm.int64, vm.complex64) if each in cls.dtypes), cls.dtypes[0])


def differentiated(cls: type[Gradient], forward: Growing) -> Growing:
    def grow(factor: int) -> Sample:
        pair = cls.pair(forward(factor), draw_for(cls, main_dtype(cls), "plain"))
        if pair is None:
            raise ValueError("this call has no gradient")
        return pair[1]

    return grow


def candidates(cls: type[Op]) -> Iterator[Growing]:
    """Ways to make large calls, most of which the op refuses. They take turns among its samples."""
    if cls.__name__ in WRITTEN_OUT:
        yield WRITTEN_OUT[cls.__name__]
    if issubclass(cls, Gradient):
        yield from (differentiated(cls, forward) for forward in candidates(cls.of))
    samples = [sample for sample in samples_of(cls, main_dtype(cls)) if not sample.why]
    rng, seen = random.Random(0), set()
    ways = [[(sample, *group) for group in dict.fromkeys(slot_groups(sample))] for sample in samples]
    for turn in zip_longest(*(rng.sample(each, len(each)) for each in ways[::-1])):
        for sample, size, slots in filter(None, turn):
            key = slots, tuple(np.ndim(leaf) for leaf in leaves(sample.args))
            if key not in seen:
                seen.add(key)
                yield stretched(sample, size, slots)


def elements(values: Any) -> int:
    return sum(math.prod(x.shape) for x in leaves(values) if isinstance(x, vm.Tensor | vm.MetaTensor))


def size_of(cls: type[Op], sample: Sample) -> int:
    op = cls(**sample.attributes)
    args = sample.tensors(op)
    result = op.result_type(*args)
    return elements((args, result if is_known(result) else op(*args)))


def factors(cls: type[Op], grow: Growing) -> list[int]:
    """The factors that give calls of about the `SIZES`."""
    small, middle, large = (size_of(cls, grow(factor)) for factor in (2, 4, 8))
    if not small < middle < large:
        raise ValueError("the call does not grow")
    power = max(1, round(math.log2((large - middle) / (middle - small))))
    if power > 3:
        raise ValueError("it is a rank that grows")
    unit = (large - middle) / (8**power - 4**power)
    return [max(1, round((size / unit) ** (1 / power))) for size in SIZES]


@attrs.frozen
class Cost:
    call: str
    size: int
    seconds: float
    peak: int
    lines: int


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


def shown(sample: Sample) -> str:
    return f"{mapped(lambda leaf: list(leaf.shape) if hasattr(leaf, 'shape') else leaf, sample.args)!s:.90}"


def measure(cls: type[Op], sample: Sample) -> Cost:
    op = cls(**sample.attributes)
    args = sample.tensors(op)

    def run() -> int:
        return elements((args, op(*args)))  # this also reads each view

    size = run()  # the first call makes the plan, and imports what it needs
    start = time.process_time()
    run()
    seconds = time.process_time() - start
    with traced():
        lines = lines_run(run)
        peak = tracemalloc.get_traced_memory()[1]
    return Cost(f"{shown(sample)} {sample.attributes or ''}"[:170], size, seconds, peak, lines)


def faults(usual: Cost, large: Cost) -> Iterator[str]:
    growth = large.size / usual.size
    if large.lines - usual.lines > 300:
        yield f"loops ({usual.lines:,} to {large.lines:,} lines)"
    if large.seconds > 0.02 and large.seconds > 3 * growth * usual.seconds:
        yield f"time grows {large.seconds / usual.seconds:.0f} times for {growth:.0f} times the size"
    if large.seconds > 500e-9 * large.size:
        yield f"{large.seconds / large.size * 1e9:,.0f} ns an element"
    if large.peak > 16 * large.size and large.peak > 2 * growth * usual.peak:
        yield f"memory grows {large.peak / usual.peak:.0f} times for {growth:.0f} times the size"
    if large.peak > 160 * large.size:
        yield f"{large.peak / large.size:,.0f} bytes an element"


def costs(cls: type[Op]) -> Iterator[tuple[Cost, Cost]]:
    """The cost of each large call that the op accepts, at the usual size and at ten times that."""
    for grow in candidates(cls):
        with suppress(*REFUSALS):
            ladder: list[Cost] = []
            for factor in factors(cls, grow):
                ladder.append(measure(cls, grow(factor)))
                if len(ladder) > 1 and (ladder[-1].seconds > 0.03 or ladder[-1].peak > 30e6):
                    break
            yield ladder[-2], ladder[-1]


def check_growth(names: list[str], calls: int) -> int:
    """Print what is found, and return the number of ops whose cost nothing in `EXPECTED` explains."""
    reasons = {name: why for why, group in EXPECTED.items() for name in group.split()}
    tensor_ops = [name for name in names if not issubclass(reference.primitive(name), Structural)]
    unreached, explained, unexplained = [], 0, 0
    for name in tensor_ops:
        with redirect_stdout(StringIO()):
            found = list(islice(costs(reference.primitive(name)), calls))
        findings = [(large, words) for usual, large in found if (words := "; ".join(faults(usual, large)))]
        if not found:
            unreached.append(name)
        elif findings and name in reasons:
            explained += 1
        elif findings:
            large, words = max(findings, key=lambda finding: finding[0].seconds)
            print(f"{name}: {words}\n    {large.call}", flush=True)
            unexplained += 1
    print(f"{len(tensor_ops) - len(unreached)} of {len(names)} ops were run at growing sizes.")
    print(f"{unexplained} cost too much, and {explained} cost more for a known reason.")
    print(f"{len(names) - len(tensor_ops)} work on Python values, cells or functions, and were left out.")
    print("No large call was found for:", ", ".join(unreached) or "none")
    return unexplained


def bounded_calls() -> Iterator[tuple[str, Sample]]:
    """Calls whose working memory must stay far below the size of their data."""
    table, rows, some = (
        np.ones((1_000_000, 64), np.float16),
        np.arange(32) * 999,
        np.ones((32, 64), np.float16),
    )
    yield "Gather", call(table, rows, 0)
    yield "Embedding", call(rows, table)
    yield "SparseSegmentSum", call(table, rows, rows // 4000)
    yield "ScatterAdd", call(table, rows, some)
    yield "SparseApplyAdagrad", call(table, table, some, rows, lr=0.1)
    x, w = np.ones((64, 64, 56, 56), np.float32), np.ones((64, 64, 3, 3), np.float32)
    geometry = {"out_channel": 64, "kernel_size": 3, "pad_mode": "same"}
    yield "Conv2D", call(x, w, **geometry)
    yield "Conv2DBackpropInput", call(x, w, x.shape, **geometry)
    yield "Conv2DBackpropFilter", call(x, x, w.shape, **geometry)


def check_working_memory(names: list[str]) -> int:
    """Print what each bounded call needs beyond its new results, and return how many need too much."""
    excessive = 0
    for name, sample in bounded_calls():
        if name in names:
            op = reference.primitive(name)(**sample.attributes)
            args = sample.tensors(op)
            op(*args)
            with traced():
                result = op(*args)
                kept, peak = tracemalloc.get_traced_memory()
            del result
            print(f"{name} {shown(sample)}: {(peak - kept) / 1e6:.1f} MB of working memory")
            excessive += peak - kept > WORKING_MEMORY
    return excessive


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("ops", nargs="*", metavar="OP", help="the ops to run (default: all)")
    parser.add_argument("--calls", type=int, default=4, help="large calls for each op (default: 4)")
    options = parser.parse_args()
    names = options.ops or list(reference.names())
    if unknown := set(names) - set(reference.names()):
        parser.error(f"there is no op {', '.join(sorted(unknown))}")
    return int(check_working_memory(names) + check_growth(names, options.calls) > 0)


if __name__ == "__main__":
    sys.exit(main())
