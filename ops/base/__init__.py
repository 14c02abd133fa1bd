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
    Mask,
    OneOrMany,
    Operand,
    Promoted,
    Role,
    Rule,
    Scalar,
)
from ...vm.errors import require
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
from ...vm.values.meta import UNKNOWN, MetaTensor, Shape
from ...vm.values.storage import Patch
from .draw import Draw
from .elementwise import Binary, Elementwise, ElementwiseGradient, FloatUnary, InPlace, Unary
from .gradient import Forward, Gradient
from .kinds import (
    FORMAT_CODES,
    NOT_NEGATIVE,
    POSITIVE,
    Count,
    DataFormat,
    Fraction,
    LossReduction,
    NonNegativeFloat,
    PadMode,
    PositiveFloat,
    PositiveInt,
    Sizes,
    must,
)
from .op import Op, Sample, Samples, call, refused
from .shapes import (
    axes_of,
    axis_of,
    broadcast,
    fits,
    replaced,
    require_broadcasts_to,
    require_min_rank,
    require_rank,
    require_shape,
    require_single,
    summed_to,
)
