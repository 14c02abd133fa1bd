"""Types without data."""

import math
import operator
from collections.abc import Iterable
from typing import Any

import attrs

from ..errors import Undecided, refusal
from . import dtypes
from .dtypes import DType
from .trees import leaves
from .unknown import UNKNOWN

Shape = tuple[int, ...]


def _shape(sizes: Iterable[int | None] | None) -> Shape:
    if sizes is None or sizes is UNKNOWN:
        return UNKNOWN
    shape = tuple(UNKNOWN if size is None or size is UNKNOWN else operator.index(size) for size in sizes)
    if any(size is not UNKNOWN and size < 0 for size in shape):
        raise refusal(f"a size cannot be negative, but the shape would be {shape}")
    return shape


def _comparable(shape: Shape) -> Any:
    return None if shape is UNKNOWN else tuple(None if size is UNKNOWN else size for size in shape)


@attrs.frozen(repr=False)
class MetaTensor:
    """A tensor's type: a dtype and a shape, and no data. `None` leaves a size or the whole shape open."""

    dtype: DType = attrs.field(converter=dtypes.dtype)
    shape: Shape = attrs.field(converter=_shape, eq=_comparable)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_known(self) -> bool:
        return self.shape is not UNKNOWN and not any(size is UNKNOWN for size in self.shape)

    def like(self, shape: Iterable[int] | None = None, dtype: DType | None = None) -> "MetaTensor":
        """This type with another shape or dtype."""
        return MetaTensor(dtype or self.dtype, self.shape if shape is None else shape)

    def admits(self, other: "MetaTensor") -> bool:
        """Whether one tensor could have both types."""
        if self.dtype is not other.dtype:
            return False
        if self.shape is UNKNOWN or other.shape is UNKNOWN:
            return True
        sizes = zip(self.shape, other.shape)
        return self.ndim == other.ndim and all(a is UNKNOWN or b is UNKNOWN or a == b for a, b in sizes)

    def __index__(self) -> int:
        raise Undecided

    def __repr__(self) -> str:
        sizes = "..." if self.shape is UNKNOWN else ", ".join(map(str, self.shape))
        return f"{self.dtype.name}[{sizes}]"


def is_known(kind: Any) -> bool:
    """Whether a type, or each type in a tuple, has nothing left open."""
    return all(x.is_known if isinstance(x, MetaTensor) else x is not UNKNOWN for x in leaves(kind))
