"""Run every op at a usual size and at ten times that, and list those that cost more than they should.

    python examples/benchmark/scaling.py [OP ...]

An op is run with larger tensors (large_calls.py) and with longer sequences, and each pair of calls is judged
by its size (costs.py). Some calls must also keep their working memory within a bound.

The exit status is 1 if an op costs too much in a way that `EXPECTED` does not explain, if it was not run and
is not in `SIZELESS`, or if it exceeds the bound.
"""

import argparse
import copy
import sys
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator
from contextlib import redirect_stdout
from importlib import import_module
from io import StringIO
from itertools import islice, product
from typing import Any

import numpy as np
from costs import Cost, costs, faults, shown, traced
from large_calls import larger, longer
from opvm.ops.base.case import Case, call
from opvm.registry import reference

WORKING_MEMORY = 32e6  # bytes

SIZELESS = {
    "it takes only scalars": """BoolNot ScalarAdd ScalarBool ScalarCast ScalarDiv ScalarEq ScalarFloorDiv
        ScalarGe ScalarGt ScalarLe ScalarLog ScalarLt ScalarMax ScalarMin ScalarMod ScalarMul ScalarPow
        ScalarSub ScalarSummary ScalarToArray ScalarToTensor ScalarUadd ScalarUsub TensorToScalar bit_and
        bit_or bit_xor bit_left_shift bit_right_shift bool_and bool_eq bool_not bool_or""",
    "it takes a generator's state": "Generator",
    "it takes only the overflow register": "NPUAllocFloatStatus NPUClearFloatStatus NPUClearFloatStatusV2",
    "it takes a dtype": "DtypeToEnum",
    "it compares two constants": "Guard is_ is_not",
    "it takes one entry for each of four axes": "DataFormatVecPermute",
    "it never returns": "Raise",
}
"""Why some ops have no size to scale."""

EXPECTED = {
    ("loops time", "each step in time needs the one before"): "CTCLoss CTCLossV2 CTCLossV2Grad LSTM LSTMGrad",
    ("loops time memory", "it calls a Python function, and each iteration indexes again"): "Scan",
    ("loops time", "one iteration per row of its table, for all pairs at once"): "EditDistance",
    ("loops time", "whether a box is kept depends on the boxes kept before it"): """CombinedNonMaxSuppression
        NMSWithMask NonMaxSuppressionV3 NonMaxSuppressionWithOverlaps""",
    ("loops time", "a repeated index takes another step"): """SparseApplyAdadelta SparseApplyAdagrad
        SparseApplyAdagradDA SparseApplyAdagradV2 SparseApplyCenteredRMSProp SparseApplyFtrl SparseApplyFtrlV2
        SparseApplyMomentum SparseApplyProximalAdagrad SparseApplyProximalGradientDescent
        SparseApplyRMSProp""",
    ("loops", "one iteration per row of a matrix, for the whole batch at once"): """CholeskyGrad
        CholeskyInverse CholeskySolve Lu LuSolve LuUnpack MatrixTriangularSolve Orgqr Ormqr SolveTriangular
        TriangularSolve""",
    ("loops time", "scipy fits its method to each matrix, and one for the batch loses digits"): "MatrixExp",
    ("loops time", "it needs a Schur form, which LAPACK finds for one matrix at a time"): "MatrixLogarithm",
    ("loops", "one iteration per bin or for each tap, whichever are fewer"): """AdaptiveAvgPool2DGrad
        AdaptiveAvgPool2DGradExt AdaptiveAvgPool3DGrad AdaptiveAvgPool3DGradExt MaxPool3D MaxPool3DGrad
        MaxPool3DGradGrad""",
    ("loops time", "one iteration per element of the kernel, for all positions at once"): """
        Conv2DBackpropInput Conv2DTranspose Conv3DBackpropInput Conv3DTranspose ConvTranspose2D Convolution
        ConvolutionGrad Dilation2D""",
    ("loops time", "the work is a product of sizes, done in blocks to bound the memory"): """Cdist CdistGrad
        Conv2DPadding Conv3DPadding MultilabelMarginLoss""",
    ("time", "the work is a product of sizes"): """Correlate Eig Lstsq SparseSegmentMean
        SparseSegmentMeanGrad SparseSegmentSqrtN SparseSegmentSqrtNGrad SparseSegmentSum""",
    ("time", "a length with a large prime factor takes a longer method"): "FFTWithSize",
    ("time memory", "the padding is stored, and is the kernel times its dilation"): """Conv2DPadding Conv3D
        Conv3DBackpropFilter Conv3DBackpropInput Dilation2D ExtractImagePatches ThorIm2Col""",
    ("time memory", "a value that is broadcast is stored for each place that it is written to"): """IndexPut
        InnerInplaceIndexPut InplaceIndexPut""",
    ("time memory", "a bin has four taps for each sample, which all channels share"): "ROIAlign ROIAlignGrad",
    ("time memory", "scipy's function is slow for each element"): """Erfinv IgammaGradA InplaceErfinv
        ParameterizedTruncatedNormal TruncatedNormal""",
    ("memory", "numpy's lexsort keeps an iterator for each column"): "UniqueDim",
    ("time", "the product of many sizes is a number of many digits"): "shape_mul",
}
"""The ways in which some ops cost more than the size of their calls suggests, and why."""


def excuse(name: str, kind: str) -> str | None:
    fitting = (why for (kinds, why), names in EXPECTED.items() if kind in kinds and name in names.split())
    return next(fitting, None)


def measured(name: str, calls: int) -> list[tuple[Cost, Cost]]:
    cls = reference.primitive(name)
    with redirect_stdout(StringIO()):
        return [*islice(costs(cls, larger(cls)), calls), *islice(costs(cls, longer(cls)), 1)]


def print_groups(title: str, groups: dict[str, set[str]]) -> None:
    print(f"{title}: {len(set().union(*groups.values()))}")
    for why, names in groups.items():
        print(f"    {why}: {' '.join(sorted(names))}")


def check_growth(names: list[str], calls: int) -> int:
    """Print what is found, and return the number of ops that fail."""
    sizeless = {name: why for why, group in SIZELESS.items() for name in group.split()}
    left_out, excused, failed = defaultdict(set), defaultdict(set), defaultdict(set)
    run = 0
    for name in names:
        pairs = measured(name, calls)
        run += bool(pairs)
        if not pairs and name in sizeless:
            left_out[sizeless[name]].add(name)
        elif not pairs:
            failed["no large call was found"].add(name)
        for usual, large in pairs:
            for kind, figures in faults(usual, large):
                if why := excuse(name, kind):
                    excused[why].add(name)
                elif name not in failed[kind]:
                    failed[kind].add(name)
                    print(f"{name}: {figures}\n    {large.call}", flush=True)
    print(f"Run at growing sizes: {run} of {len(names)}")
    print_groups("Left out", left_out)
    print_groups("Costing more for a known reason", excused)
    print_groups("Failing", failed)
    return len(set().union(*failed.values()))


def bounded_calls() -> Iterator[tuple[str, Case]]:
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
    # ResNet's first layer, its 3 x 3 and 1 x 1 layers, and a depthwise one. The small batch shows any growth.
    layers = (3, 224, 7, 2, 1), (64, 56, 3, 1, 1), (256, 56, 1, 1, 1), (64, 56, 3, 1, 64)
    for (channels, size, kernel, stride, group), batch in product(layers, (8, 64)):
        x = np.ones((batch, channels, size, size), np.float32)
        w = np.ones((64, channels // group, kernel, kernel), np.float32)
        dy = np.ones((batch, 64, size // stride, size // stride), np.float32)
        layer = {
            "out_channel": 64,
            "kernel_size": kernel,
            "stride": stride,
            "group": group,
            "pad_mode": "same",
        }
        yield "Conv2D", call(x, w, **layer)
        yield "Conv2DBackpropInput", call(dy, w, x.shape, **layer)
        yield "Conv2DBackpropFilter", call(dy, x, w.shape, **layer)


def working_memory(op: Any, args: tuple[Any, ...]) -> int:
    """The peak of a call's allocations, less what its result holds. A buffer that it keeps counts too."""
    with traced():
        result = op(*args)
        with_result, peak = tracemalloc.get_traced_memory()
        del result
        return peak - (with_result - tracemalloc.get_traced_memory()[0])


def check_working_memory(names: list[str]) -> int:
    """Print what each bounded call needs, and return how many need too much."""
    import_module("scipy.sparse")  # or its import would count as an op's memory
    excessive = 0
    for name, sample in bounded_calls():
        if name in names:
            op = reference.primitive(name)(**sample.attributes)
            needed = working_memory(op, copy.deepcopy(sample).tensors(op))
            verdict = ", which is too much" if needed > WORKING_MEMORY else ""
            print(f"{name} {shown(sample)}: {needed / 1e6:.1f} MB of working memory{verdict}")
            excessive += needed > WORKING_MEMORY
    return excessive


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("ops", nargs="*", metavar="OP", help="the ops to run (default: all)")
    parser.add_argument(
        "--calls", type=int, default=10, help="ways to enlarge each op's tensors (default: 10)"
    )
    options = parser.parse_args()
    names = options.ops or list(reference.names())
    if unknown := set(names) - set(reference.names()):
        parser.error(f"there is no op {', '.join(sorted(unknown))}")
    names = [name for name in names if not reference.primitive(name).communicates]  # these need other ranks
    return int(check_working_memory(names) + check_growth(names, options.calls) > 0)


if __name__ == "__main__":
    sys.exit(main())
