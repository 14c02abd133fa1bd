"""Runs a large call in blocks that fit the cache, so that no step of its formula makes a full-size array.

The blocks depend on the tensors alone, so they give the same bits with any number of threads. BLAS does not.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from .. import threads
from ..context import Run
from ..values.dtypes import DType, cast
from ..values.meta import MetaTensor, Shape
from ..values.tensor import Tensor, wrap
from ..values.trees import leaves

BLOCK = 2**16
"""About how many elements the largest tensor has in one block."""
BLAS_BLOCK = 2**22
LEAST_BLOCKS = 4
LEAST_AS_IS = 2**21
"""Data that needs no conversion runs whole below this size, at which threads begin to gain time."""

_Block = dict[int, slice]
"""The part of each axis of the results that is cut."""


@attrs.frozen
class Separable:
    """How a call falls into smaller calls of the same op, each of which gives a part of every result."""

    axes: Sequence[int]
    """The axes of the results that may be cut."""
    starts: dict[int, int | None] = attrs.field(factory=dict)
    """For the position of an argument, the axis of the results that its first axis stands for, or None if
    each part needs all of it. Any other tensor ends where the first argument does, or the result, if that has
    more axes."""
    by_blas: bool = False
    """Whether the work is a matrix product, which has threads of its own. Only large weights are cut."""


@attrs.frozen
class Blocked:
    """A call that is large enough to be split."""

    separable: Separable
    starts: list[int | None]
    """As in `Separable`, for every argument."""
    results: list[MetaTensor]
    count: int
    """About how many blocks there are."""

    @classmethod
    def of(
        cls, rule: Callable[[], Separable | None], args: Sequence[Any], result_type: Any, converts: bool
    ) -> "Blocked | None":
        """`rule` is asked only if some tensor is large."""
        tensors = {i: arg.shape for i, arg in enumerate(args) if isinstance(arg, Tensor)}
        results = list(leaves(result_type))
        shapes = [*tensors.values(), *(x.shape for x in results if isinstance(x, MetaTensor) and x.is_known)]
        if max(map(math.prod, shapes), default=0) < LEAST_BLOCKS * BLOCK:
            return None
        if not (separable := rule()) or not separable.axes:
            return None
        rank = max(len(tensors.get(0, ())), results[0].ndim)
        given = {i: separable.starts.get(i, rank - len(shape)) for i, shape in tensors.items()}
        cut = [math.prod(tensors[i]) for i in tensors if given[i] is not None]
        size = max(cut, default=0) if separable.by_blas else max([results[0].size, *cut])
        count = size // (BLAS_BLOCK if separable.by_blas else BLOCK)
        starts = [given.get(i) for i in range(len(args))]
        is_large = count >= LEAST_BLOCKS and (converts or size >= LEAST_AS_IS)
        return cls(separable, starts, results, count) if is_large else None

    def run(self, compute: Run, feeds: Sequence[Run], args: Sequence[Any]) -> Any:
        """What `compute` returns for the arguments, each converted by its feed, but rounded already."""
        results = [_empty(kind, args[0]) for kind in self.results]
        blocks = _blocks(results[0], self.separable.axes, self.count)
        parts = [_parts(feed, arg, start, blocks[0]) for feed, arg, start in zip(feeds, args, self.starts)]

        def work(block: _Block) -> None:
            values = leaves(compute(*[part(block) for part in parts]))
            for result, kind, value in zip(results, self.results, values, strict=True):
                result[_index(result.shape, 0, block)] = cast(value, kind.dtype)

        if self.separable.by_blas:
            for block in blocks:
                work(block)
        else:
            threads.each(work, blocks)
        return results[0] if len(results) == 1 else tuple(results)


def cast_in_blocks(array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """`cast`, on several threads if the array is large."""
    if array.size < LEAST_BLOCKS * BLOCK or array.dtype == dtype.numpy:
        return cast(array, dtype)
    result = np.empty_like(array, dtype.numpy)

    def work(block: _Block) -> None:
        index = _index(array.shape, 0, block)
        result[index] = cast(array[index], dtype)

    threads.each(work, _blocks(result, range(array.ndim), array.size // BLOCK))
    return result


def _empty(kind: MetaTensor, first: Any) -> NDArray[Any]:
    """Room for a result. As in numpy, its axes lie in memory as those of the first argument do."""
    like = first._held if isinstance(first, Tensor) else None
    if isinstance(like, np.ndarray) and like.shape == kind.shape and 0 not in like.strides:
        return np.empty_like(like, kind.dtype.numpy)
    return np.empty(kind.shape, kind.dtype.numpy)


def _blocks(array: NDArray[Any], axes: Sequence[int], count: int) -> list[_Block]:
    """About `count` blocks. An axis is cut only if those that lie outside it in memory are too short."""
    cuts = {}
    for axis in sorted(axes, key=lambda axis: -array.strides[axis]):
        if count > 1 and (size := array.shape[axis]) > 1:
            step = -(-size // count)
            cuts[axis] = [slice(first, first + step) for first in range(0, size, step)]
            count //= len(cuts[axis]) if step == 1 else count
    return [dict(zip(cuts, block)) for block in product(*cuts.values())]


def _index(shape: Shape, start: int, block: _Block) -> tuple[slice, ...]:
    """The block of a tensor that begins at the axis `start`. An axis that is broadcast stays whole."""
    whole = slice(None)
    return tuple(whole if size == 1 else block.get(axis, whole) for axis, size in enumerate(shape, start))


def _parts(feed: Run, arg: Any, start: int | None, first: _Block) -> Callable[[_Block], Any]:
    """What `compute` gets of an argument for each block. If that is all of it, it is converted once."""
    if start is None or _index(arg.shape, start, first) == _index(arg.shape, start, {}):
        fed = feed(arg)
        return lambda _: fed
    held = arg._held
    return lambda block: feed(wrap(held[_index(held.shape, start, block)]))
