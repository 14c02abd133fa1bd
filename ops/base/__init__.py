"""The prelude of an op's module: `from opvm.ops.base import *`. docs/adding-an-op.md explains it."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal

import attrs
import numpy as np

from ...vm.calls.annotations import (
    Alias,
    AnyArray,
    AnyDType,
    Array,
    Codes,
    Coefficient,
    Floats,
    Indices,
    Ints,
    Leading,
    Mask,
    OneOrMany,
    Operand,
    Promoted,
    Role,
    Rule,
    Scalar,
    StrongOperand,
    Table,
    convert,
)
from ...vm.calls.blocks import Separable
from ...vm.calls.signature import signature_of
from ...vm.context import allowed
from ...vm.errors import Undecided, refusal, require
from ...vm.primitive import Structural, family, register
from ...vm.values import dtypes
from ...vm.values.dtypes import (
    ALL,
    BOOL,
    COMPLEX,
    FLOAT8,
    FLOATS,
    INEXACT,
    INTS,
    NUMBERS,
    QUANTISED,
    REALS,
    SIGNED,
    UNSIGNED,
    DType,
    Number,
    as_numbers,
    cast,
)
from ...vm.values.meta import UNKNOWN, MetaTensor, Shape
from ...vm.values.storage import Patch
from ...vm.values.tensor import Tensor
from ...vm.values.trees import leaves, mapped
from .case import Case, Samples, call, refused
from .draw import ONLY_PLAIN, Draw, all_but
from .elementwise import Binary, Elementwise, ElementwiseGradient, FloatUnary, InPlace, Unary, WritesFirst
from .gradient import BRANCHING, Forward, Gradient, InferredGradient
from .kinds import (
    FOR_INDICES,
    FORMAT_CODES,
    INDEX_DTYPES,
    NOT_NEGATIVE,
    NOT_ZERO,
    ONE,
    POSITIVE,
    Count,
    DataFormat,
    Fraction,
    IndexType,
    LossReduction,
    NonNegativeFloat,
    PadMode,
    PositiveFloat,
    PositiveInt,
    Sizes,
    must,
    require_dtype,
)
from .naming import by_name, options_of
from .op import Op
from .precision import (
    accumulator,
    cast_like,
    complex_for,
    converted,
    double,
    float_for,
    full_range,
    patched,
    real_for,
    total,
    widened,
    widest,
)
from .shapes import (
    Axes,
    axes_of,
    axis_of,
    broadcast,
    count,
    fits,
    in_range,
    replaced,
    require_broadcasts_to,
    require_min_rank,
    require_rank,
    require_shape,
    require_single,
    summed_to,
)

__all__ = [
    "ALL", "Alias", "Annotated", "Any", "AnyArray", "Array", "Axes", "BOOL", "BRANCHING", "Binary", "COMPLEX",
    "Callable", "Case", "ClassVar", "Codes", "Coefficient", "Count", "DType", "DataFormat", "Draw",
    "Elementwise", "ElementwiseGradient", "FLOATS", "FORMAT_CODES", "FOR_INDICES", "FloatUnary", "Floats",
    "Forward", "Fraction", "Gradient", "INDEX_DTYPES", "INEXACT", "INTS", "InPlace", "IndexType", "Indices",
    "InferredGradient", "Ints", "Iterator", "Leading", "Literal", "LossReduction", "Mask", "MetaTensor",
    "NOT_NEGATIVE", "NOT_ZERO", "NUMBERS", "NonNegativeFloat", "Number", "ONE", "ONLY_PLAIN", "OneOrMany",
    "Op", "Operand", "POSITIVE", "PadMode", "Patch", "PositiveFloat", "PositiveInt", "Promoted", "REALS",
    "Role", "Rule", "SIGNED", "Samples", "Scalar", "Separable", "Sequence", "Shape", "Sizes", "StrongOperand",
    "Structural", "Tensor", "UNKNOWN", "UNSIGNED", "Unary", "Undecided", "WritesFirst", "accumulator",
    "all_but", "allowed", "attrs", "axes_of", "axis_of", "broadcast", "by_name", "call", "cast", "cast_like",
    "complex_for", "convert", "converted", "count", "double", "dtypes", "family", "fits", "float_for",
    "full_range", "in_range", "leaves", "mapped", "math", "must", "np", "options_of", "patched", "real_for",
    "refusal", "refused", "register", "replaced", "require", "require_broadcasts_to", "require_dtype",
    "require_min_rank", "require_rank", "require_shape", "require_single", "signature_of", "summed_to",
    "total", "widened", "widest",
    "AnyDType", "FLOAT8", "QUANTISED", "Table", "as_numbers",
]  # fmt: skip
