"""Which ops run on opvm, and why the others stay with MindSpore."""

from collections.abc import Sequence

from ...ops.base.gradient import Gradient
from ...registry import reference
from ...vm.errors import require
from ...vm.primitive import Structural
from ..abi.arguments import definitions, is_tensors
from ..abi.launched import kinds_of
from .journal import MADE_OF_OTHERS

_ASKED = "--keep names them"
_SCRATCH = "a gradient that --keep names reads their scratch space"
_STATE = "they keep the state of a generator"
_NO_KERNEL = "they are not kernels on tensors"
_NOT_WHOLE = "their calls do not reach a plugin whole"

_KEPT = {
    MADE_OF_OTHERS: """
        Any AnyExt ConvTbc CosineEmbeddingLoss Dense Dropout2dExt EinsumExt MoeTokenUnpermute NonZeroExt
        NpuGelu PixelShuffle Vdot""",
    _NOT_WHOLE: """
        AvgPoolGradV1 FusedAdaFactor FusedAdaFactorWithGlobalNorm IdentityN MapCacheIdx MoveTo PadAndShift
        RaggedTensorToTensor ResizeV2 SetSize SoftmaxGrad SparseConcat SparseMatrixAdd SparseMatrixSoftmax
        SparseMatrixSparseMatMul SubAndFilter""",
    _NO_KERNEL: """
        ListToTensor SequenceAddN SequenceConcat SequenceStack SequenceUnstack TensorToList TensorToScalar
        TensorToTuple TupleToTensor""",
    "MindSpore's also take integers": "FractionalAvgPoolGrad",
    _STATE: "Generator",
}
KEPT = {name: why for why, names in _KEPT.items() for name in names.split()}

_RANDOM_OFFERED = ("DropoutGenMask", "Gamma", "Poisson", "Randperm")
"""They have no kernel on MindSpore's CPU. The other old-style random ops keep their numbers."""

SIZED_BY_DATA = """
    BincountExt CTCGreedyDecoder Coalesce ComputeAccidentalHits DenseToDenseSetOperation
    DenseToSparseSetOperation DynamicBroadcastGradientArgs InnerNonZero InnerUnique ListDiff MaskedSelect
    NonMaxSuppressionV3 NonMaxSuppressionWithOverlaps NonZero SparseAdd SparseCountSparseOutput
    SparseFillEmptyRows SparseSlice SparseSparseMaximum SparseSparseMinimum SparseSplit Unique
    Unique2 UniqueConsecutive UniqueDim""".split()  # noqa: SIM905
"""MindSpore gives them room for the largest result, and waits to be told its shape."""
EAGER_ONLY = ("Index",)
"""A graph cannot infer them. If it finds no kernel, it makes them of other ops."""


def why_kept(name: str) -> str | None:
    """None if the op runs on opvm."""
    op = reference.primitive(name)
    if name in KEPT:
        return KEPT[name]
    if op.communicates:
        return "they need other ranks"
    if issubclass(op, Structural) or op.io or not name[0].isupper() or not hasattr(op, "samples"):
        return _NO_KERNEL
    if definition := definitions().get(name):
        return None if all(map(is_tensors, definition.results)) else _NO_KERNEL
    return _STATE if op.random and name not in _RANDOM_OFFERED else None


def require_keepable(name: str) -> None:
    """For most methods in place, such as `mul_`, MindSpore's CPU runs an op that writes nothing."""
    is_in_place = reference.primitive(name).writes and "Inplace" in name
    require(not is_in_place, f"--keep cannot take {name}: MindSpore's CPU would lose what it writes")


def kept_on_request(names: Sequence[str]) -> dict[str, str]:
    """These ops and those that must stay with them, each with the reason."""
    forward = [op.of for op in map(reference.primitive, names) if issubclass(op, Gradient)]
    return {op.__name__: _SCRATCH for op in forward if op.unspecified} | dict.fromkeys(names, _ASKED)


def tuples_of(name: str) -> list[int]:
    """The arguments that may be a tuple of numbers. A graph must pass that whole."""
    if definition := definitions().get(name):
        return [i for i, kind in enumerate(definition.inputs) if not is_tensors(kind)]
    return [i for i, kind in enumerate(kinds_of(name)) if kind == "numbers"]
