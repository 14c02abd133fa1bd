"""Types without data, and the one value that stands for whatever is not known yet."""

import math
import operator
from collections.abc import Iterable
from typing import Any, NoReturn

import attrs

from . import dtypes
from .dtypes import DType
from .trees import leaves

Shape = tuple[int, ...]


class Undecided(Exception):
    """A rule needed a value that is not known, so its result is not known either."""


class _Unknown:
    """A size, shape or value that only a run can tell.

    Arithmetic and comparisons on it give it back, and a branch on it raises `Undecided`. So a rule that is
    written for known shapes also works on open ones: it loses detail, and never refuses a valid call.
    """

    def _absorb(self, *_: Any) -> "_Unknown":
        return self

    def _undecided(self, *_: Any) -> NoReturn:
        raise Undecided

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _absorb
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __mod__ = __rmod__ = _absorb
    __and__ = __rand__ = __or__ = __ror__ = __neg__ = __pos__ = __abs__ = _absorb
    __floor__ = __ceil__ = __round__ = __trunc__ = __lt__ = __le__ = __gt__ = __ge__ = _absorb
    __eq__: Any = _absorb
    __ne__: Any = _absorb
    __bool__ = __index__ = __int__ = __float__ = __divmod__ = __rdivmod__ = _undecided
    __len__ = __iter__ = __getitem__ = _undecided
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "?"

    def __reduce__(self) -> str:
        return "UNKNOWN"


UNKNOWN: Any = _Unknown()


def _shape(sizes: Iterable[int | None] | None) -> Shape:
    if sizes is None or sizes is UNKNOWN:
        return UNKNOWN
    shape = tuple(UNKNOWN if size is None or size is UNKNOWN else operator.index(size) for size in sizes)
    if any(size is not UNKNOWN and size < 0 for size in shape):
        raise ValueError(f"a size cannot be negative, but the shape would be {shape}")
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
    return all(
        leaf.is_known if isinstance(leaf, MetaTensor) else leaf is not UNKNOWN for leaf in leaves(kind)
    )
