"""Rules about shapes, axes and indices that many ops share."""

import math
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import numpy as np

from ...vm.calls.annotations import Array
from ...vm.errors import refusal, require
from ...vm.values.meta import UNKNOWN, Shape

Axes = tuple[int, ...]


def broadcast(*shapes: Shape) -> Shape:
    """The shape that all of `shapes` broadcast to."""
    result = []
    for sizes in zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        known = {size for size in sizes if size is not UNKNOWN and size != 1}
        if len(known) > 1:
            raise refusal(f"the shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.append(known.pop() if known else UNKNOWN if any(size is UNKNOWN for size in sizes) else 1)
    return tuple(result[::-1])


def summed_to(shape: Shape, x: Array) -> Array:
    """`x` summed over the axes along which `shape` was broadcast."""
    padded = (1,) * (x.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != x.shape[axis])
    total = x.sum(axes, np.float64 if x.dtype.kind == "f" else x.dtype) if axes else x
    return total.reshape(shape)


def fits(shape: Shape, other: Shape) -> bool:
    """Whether two shapes are equal, as far as they are known."""
    return len(shape) == len(other) and all(
        a is UNKNOWN or b is UNKNOWN or a == b for a, b in zip(shape, other)
    )


def _given(tensors: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(name, x) for name, x in tensors.items() if x is not None]


def require_shape(shape: Shape, **tensors: Any) -> None:
    """Each of the named tensors has exactly this shape. Here and below, one that is None is not checked."""
    for name, x in _given(tensors):
        require(fits(x.shape, shape), f"`{name}` must have shape {shape}, but has {x.shape}")


def require_broadcasts_to(shape: Shape, **tensors: Any) -> None:
    for name, x in _given(tensors):
        sizes = zip(x.shape[::-1], shape[::-1])
        stretches = x.ndim <= len(shape) and all(fits((a,), (b,)) or a == 1 for a, b in sizes)
        require(stretches, f"`{name}` must broadcast to shape {shape}, but has {x.shape}")


def require_rank(rank: int | Iterable[int], **tensors: Any) -> None:
    """Each of the named tensors has this rank, or one of these."""
    ranks = [rank] if isinstance(rank, int) else list(rank)
    for name, x in _given(tensors):
        require(
            x.ndim in ranks,
            f"`{name}` must have rank {' or '.join(map(str, ranks))}, but has shape {x.shape}",
        )


def require_min_rank(rank: int, **tensors: Any) -> None:
    for name, x in _given(tensors):
        require(x.ndim >= rank, f"`{name}` must have rank {rank} or more, but has shape {x.shape}")


def require_single(**tensors: Any) -> None:
    """Each of the named tensors holds one number."""
    for name, x in _given(tensors):
        require(x.size == 1, f"`{name}` must have one element, but has shape {x.shape}")


def axis_of(axis: int, rank: int, name: str = "") -> int:
    """`axis` counted from the front. As in MindSpore, a 0-d tensor takes axis 0 and -1."""
    bound, label = max(rank, 1), f"`{name}`" if name else "the axis"
    require(-bound <= axis < bound, f"{label} must be in [{-bound}, {bound}) for rank {rank}, but got {axis}")
    return axis % bound


def axes_of(axes: Iterable[int], rank: int, name: str = "") -> tuple[int, ...]:
    """Distinct axes, counted from the front, in the order given."""
    normal = tuple(axis_of(axis, rank, name) for axis in axes)
    require(len(set(normal)) == len(normal), f"an axis is named twice in {axes}")
    return normal


def count(shape: Shape, axes: Axes) -> int:
    """How many elements meet in each result when `axes` are folded away."""
    return math.prod(shape[axis] for axis in axes)


def in_range(positions: Array, size: int, negative: bool = False, what: str = "an index") -> Array:
    """`positions` along an axis of `size`. If `negative`, those below zero count from its end."""
    if not positions.size:
        return positions
    low, high, least = positions.min(), positions.max(), -size if negative else 0
    if low < least or high >= size:
        raise refusal(
            f"{what} must be in [{least}, {size}), but got {low if low < least else high}", IndexError
        )
    return positions % size if low < 0 else positions


def replaced(shape: Shape, axis: int, *sizes: int) -> Shape:
    """`shape` with `sizes`, which may be none, in place of the size at `axis`."""
    axis = axis_of(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
