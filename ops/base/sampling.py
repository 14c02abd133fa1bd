"""Draws an op's samples. The same arguments always give the same calls."""

import zlib
from typing import Any

import attrs
import numpy as np

from ...vm.calls.annotations import Role, markers
from ...vm.calls.signature import signature_of
from ...vm.primitive import Structural
from ...vm.values.dtypes import DType
from ...vm.values.trees import mapped
from .case import Case
from .draw import FLAVOURS, Draw
from .op import Op


def draw_for(op: type[Op], dtype: DType, flavour: str, seed: int = 0) -> Draw:
    identity = zlib.crc32(f"{op.__name__}/{dtype.name}/{flavour}".encode())
    return Draw(dtype, flavour, np.random.default_rng([identity, seed]))


def flavours_of(op: type[Op], dtype: DType) -> list[str]:
    return [name for name, kinds in FLAVOURS.items() if dtype.kind in kinds and name not in op.omits]


def samples_of(op: type[Op], dtype: DType, flavour: str = "plain", seed: int = 0) -> list[Case]:
    """The op's own samples, and then one with None in place of the tensor that it takes first."""
    with np.errstate(all="ignore"):
        cases = list(op.samples(draw_for(op, dtype, flavour, seed)))
    if cases and not issubclass(op, Structural) and _needs_tensor(op, cases[0]):
        cases.append(cases[0].refused("None is not a tensor", None))
    return [attrs.evolve(c, args=mapped(_packed, c.args), op=op.__name__, dtype=dtype.name) for c in cases]


def _needs_tensor(op: type[Op], case: Case) -> bool:
    return bool(case.args and not case.why and markers(signature_of(op).annotations[0], Role))


def _packed(value: Any) -> Any:
    return np.array(value, order="C") if isinstance(value, np.ndarray | np.generic) else value
