"""Which ops run on opvm, and why the others stay with MindSpore."""

from ...registry import reference
from ...vm.primitive import Structural
from .shim import Definition

UNKNOWN = "opvm does not have them"
_STATE = "they keep the state of a generator"
_NO_KERNEL = "they are not kernels on tensors"

_COMPOSED = (
    *("Any", "AnyExt", "ConvTbc", "CosineEmbeddingLoss", "Dense", "Dropout2dExt", "EinsumExt", "Index"),
    *("MoeTokenUnpermute", "NonZeroExt", "NpuGelu", "PixelShuffle", "Vdot"),
)
_ALTERED = (
    *("AvgPoolGradV1", "IdentityN", "MapCacheIdx", "MoveTo", "PadAndShift", "RaggedTensorToTensor", "ResizeV2"),
    *("SetSize", "SoftmaxGrad", "SparseConcat", "SparseMatrixSoftmax", "SparseMatrixSparseMatMul", "SubAndFilter"),
)
KEPT = {
    **dict.fromkeys(_COMPOSED, "MindSpore makes them of other ops"),
    **dict.fromkeys(_ALTERED, "their calls do not reach a plugin whole"),
    "Generator": _STATE,
}

SIZED_BY_DATA = (
    *("BincountExt", "CTCGreedyDecoder", "Coalesce", "ComputeAccidentalHits", "DenseToDenseSetOperation"),
    *("DenseToSparseSetOperation", "DynamicBroadcastGradientArgs", "InnerNonZero", "InnerUnique", "ListDiff"),
    *("MaskedSelect", "NonMaxSuppressionV3", "NonMaxSuppressionWithOverlaps", "NonZero", "SparseAdd"),
    *("SparseCountSparseOutput", "SparseFillEmptyRows", "SparseMatrixAdd", "SparseSlice", "SparseSparseMaximum"),
    *("SparseSparseMinimum", "SparseSplit", "Unique", "Unique2", "UniqueConsecutive", "UniqueDim"),
)
"""MindSpore gives them room for the largest result, and waits to be told its shape."""


def why_kept(name: str, definition: Definition | None) -> str | None:
    """None if the op runs on opvm."""
    if name not in reference:
        return UNKNOWN
    op = reference.primitive(name)
    if name in KEPT:
        return KEPT[name]
    if op.communicates:
        return "they need other ranks"
    if issubclass(op, Structural) or op.io or not name[0].isupper() or not hasattr(op, "samples"):
        return _NO_KERNEL
    if definition:
        return _NO_KERNEL if "value" in definition.results else None
    return _STATE if op.random else None
