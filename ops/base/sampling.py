"""Draws an op's samples. The same arguments always give the same calls."""

import zlib
from typing import Any

import attrs
import numpy as np

from ...vm.values.dtypes import FLOAT8, DType
from ...vm.values.trees import leaves, mapped
from .case import Case
from .draw import FLAVOURS, Draw
from .op import Op
from .refusals import implied_refusals


def draw_for(op: type[Op], dtype: DType, flavour: str, seed: int = 0) -> Draw:
    identity = zlib.crc32(f"{op.__name__}/{dtype.name}/{flavour}".encode())
    return Draw(dtype, flavour, np.random.default_rng([identity, seed]))


def flavours_of(op: type[Op], dtype: DType) -> list[str]:
    omitted = (*op.omits, *("large", "offset", "huge", "tiny") * (dtype in FLOAT8))  # beyond its range
    return [name for name, kinds in FLAVOURS.items() if dtype.kind in kinds and name not in omitted]


def samples_of(op: type[Op], dtype: DType, flavour: str = "plain", seed: int = 0) -> list[Case]:
    """The op's samples, then its refusals, and then the invalid calls that its declarations imply."""
    draw = draw_for(op, dtype, flavour, seed)
    with np.errstate(all="ignore"):
        cases = [*op.samples(draw), *op.refusals(draw)]
        cases += implied_refusals(op, draw, [case for case in cases if not case.why])
    return [finished(op, draw, case) for case in cases]


def finished(op: type[Op], draw: Draw, sample: Case) -> Case:
    """A sample with packed arrays, and with what its hook left unset."""
    tensors = (leaf for leaf in leaves(sample.args) if isinstance(leaf, np.ndarray | np.generic))
    return attrs.evolve(
        sample,
        args=mapped(_packed, sample.args),
        op=op.__name__,
        dtype=draw.dtype.name,
        flavour=draw.flavour,
        sources=tuple(map(draw.source_of, tensors)),
    )


def _packed(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.flags.c_contiguous and not value.flags.writeable:
        return value  # a constant that samples share
    return np.array(value, order="C") if isinstance(value, np.ndarray | np.generic) else value
