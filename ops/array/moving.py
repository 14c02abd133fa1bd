"""The family of ops that only move elements."""

from ..base import *

Stored = Annotated[np.ndarray, Role(dtypes.KNOWN)]
"""An `AnyArray` that may be quantised too."""
StoredOrNumber = Annotated[np.ndarray, Role(dtypes.KNOWN, numbers=True)]


class Moving(Op):
    """Does no arithmetic, so it takes every dtype and is exact."""

    widens = False
    extra_dtypes = QUANTISED

    def __init_subclass__(cls) -> None:
        if cls.dtypes != ALL:  # it has a use for the values
            cls.extra_dtypes = ()


class MovingGradient(Gradient, Moving):
    """The gradient of an op that reads no element twice, so nothing is summed."""

    dtypes = ALL


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The numpy index that applies `index` to `axis`, which may be negative."""
    whole = slice(None)
    return (*[whole] * axis, index, ...) if axis >= 0 else (..., index, *[whole] * (-1 - axis))
