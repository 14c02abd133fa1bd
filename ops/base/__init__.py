"""What the module of an op family imports. docs/adding-an-op.md explains it."""

from ...vm.annotations import (
    Alias,
    AnyArray,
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
    convert,
)
from ...vm.errors import refusal, require
from ...vm.primitive import Structural, family, register
from ...vm.values import dtypes
from ...vm.values.dtypes import (
    ALL,
    BOOL,
    COMPLEX,
    FLOATS,
    INEXACT,
    INTS,
    NUMBERS,
    REALS,
    SIGNED,
    UNSIGNED,
    DType,
    Number,
    cast,
)
from ...vm.values.meta import UNKNOWN, MetaTensor, Shape, Undecided
from ...vm.values.storage import Patch
from .draw import ONLY_PLAIN, Draw, all_but
from .elementwise import Binary, Elementwise, ElementwiseGradient, FloatUnary, InPlace, Unary, WritesFirst
from .gradient import BRANCHING, Forward, Gradient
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
from .op import Op, Sample, Samples, call, refused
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
