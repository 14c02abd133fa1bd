"""The machine: values, primitives, programs and the interpreter."""

from .analysis.passes import optimize
from .analysis.verifier import verify
from .builder import Builder
from .context import intercept, limits
from .errors import FormatError, LimitError, ReferenceBug, require
from .formats.parameters import load_checkpoint, save_checkpoint
from .formats.programs import load, save
from .primitive import Primitive, precise, register
from .program import Program
from .ranks.faults import RankError
from .ranks.running import get_group_size, get_rank, run_ranks
from .tracing.cell import Cell
from .tracing.jit import jit
from .tracing.lazy import StubTensor, lazy
from .tracing.trace import trace
from .values.dtypes import (
    DType,
    bfloat16,
    bool_,
    complex64,
    complex128,
    dtype,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    hifloat8,
    int8,
    int16,
    int32,
    int64,
    qint4x2,
    uint8,
    uint16,
    uint32,
    uint64,
)
from .values.meta import MetaTensor
from .values.monads import IO, U
from .values.streams import set_seed
from .values.tensor import Parameter, Tensor

__all__ = [
    "IO",
    "Builder",
    "Cell",
    "DType",
    "FormatError",
    "LimitError",
    "MetaTensor",
    "Parameter",
    "Primitive",
    "Program",
    "RankError",
    "ReferenceBug",
    "StubTensor",
    "Tensor",
    "U",
    "bfloat16",
    "bool_",
    "complex64",
    "complex128",
    "dtype",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "get_group_size",
    "get_rank",
    "hifloat8",
    "int8",
    "int16",
    "int32",
    "int64",
    "intercept",
    "jit",
    "lazy",
    "limits",
    "load",
    "load_checkpoint",
    "optimize",
    "precise",
    "qint4x2",
    "register",
    "require",
    "run_ranks",
    "save",
    "save_checkpoint",
    "set_seed",
    "trace",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "verify",
]
