"""The shape arithmetic that MindSpore leaves in the gradient of a network with open sizes.

A file names each calculation and does not define it. Its meaning is what the calls around it need.
"""

import math
from collections.abc import Callable
from typing import Any

from ..base import (
    Draw,
    Ints,
    Op,
    Samples,
    Shape,
    Structural,
    axes_of,
    broadcast,
    call,
    convert,
    dtypes,
    refusal,
    refused,
    register,
    require,
)
from .shapes import summed_axes

Shapes = tuple[Shape, ...]


def _ints(value: Any) -> tuple[int, ...]:
    return () if value is None else convert(value, Ints, "inputs")


def _reduced_axes(x: Any, axis: Any) -> tuple[int, ...]:
    return axes_of(_ints(axis), len(x.shape)) or tuple(range(len(x.shape)))


def _broadcast_axes(*tensors: Any, matrix_rank: int = 0) -> Shapes:
    """For each tensor, the axes that its gradient is summed along. The last `matrix_rank` take no part."""
    return summed_axes(*(x.shape[: max(len(x.shape) - matrix_rank, 0)] for x in tensors))


def _reduction(x: Any, axis: Any, skip_mode: bool = False) -> Shapes:
    """The shape of a reduction that keeps its axes, and the counts that tile it back."""
    axes = () if skip_mode and not _ints(axis) else _reduced_axes(x, axis)
    kept = tuple(1 if i in axes else size for i, size in enumerate(x.shape))
    return kept, tuple(size if i in axes else 1 for i, size in enumerate(x.shape))


def _product(x: Any, axis: Any) -> Shapes:
    """As `_reduction`; then a matrix with a product in each column, its order of axes, and the inverse."""
    axes = _reduced_axes(x, axis)
    others = tuple(i for i in range(len(x.shape)) if i not in axes)
    matrix = tuple(math.prod(x.shape[i] for i in group) for group in (axes, others))
    order = axes + others
    return *_reduction(x, axis), matrix, order, tuple(map(order.index, range(len(order))))


def _deviation(x: Any, axis: Any) -> Shapes:
    """The shape of a reduction that keeps its axes, and its count with and without Bessel's correction."""
    kept, counts = _reduction(x, axis)
    return kept, (math.prod(counts) - 1,), (math.prod(counts),)


def _tile(x: Any, dims: Any) -> Shapes:
    """The shape that gives the copies axes of their own, and those axes."""
    counts = _ints(dims)
    rank = max(len(counts), len(x.shape))
    pairs = zip(*((1,) * (rank - len(sizes)) + sizes for sizes in (counts, x.shape)))
    return tuple(size for pair in pairs for size in pair), tuple(range(0, 2 * rank, 2))


def _concat(tensors: Any, axis: Any) -> Shapes:
    """The index of each tensor's first element in the joined one."""
    rank, start, offsets = len(tensors[0].shape), 0, []
    (axis,) = axes_of(_ints(axis), rank)
    for x in tensors:
        offsets.append(tuple(start if i == axis else 0 for i in range(rank)))
        start += x.shape[axis]
    return tuple(offsets)


def _as_matrix(shape: Shape) -> Shape:
    return math.prod(shape[:-1]), shape[-1]


def _dense(x: Any, w: Any, bias: Any, dy: Any) -> Shapes:
    """`x`, `w` and `dy` as matrices, the axes to sum for `bias`, and the shapes of `x` and `w`."""
    dy_matrix = (-1, 1) if len(w.shape) == 1 else _as_matrix(dy.shape)
    bias_axes = (0,) if bias is not None and bias.shape else ()
    return _as_matrix(x.shape), _as_matrix(w.shape), dy_matrix, bias_axes, x.shape, w.shape


def _factors(x: Any, w: Any) -> Shapes:
    """The shapes of two factors, with a vector on the left as a row and one on the right as a column."""
    return (1, *x.shape) if len(x.shape) == 1 else x.shape, (*w.shape, 1) if len(w.shape) == 1 else w.shape


def _matmul(x: Any, w: Any, dy: Any) -> Shapes:
    """The shapes of `w`, `x`, `w.T`, `dy` beside `w.T` and `dy` beside `x.T`, and an order of `dy`'s axes.

    Where only one factor has a batch, that is folded into the sum that gives the other's gradient.
    """
    left, right = _factors(x, w)
    (m, k), n, batch = left[-2:], right[-1], broadcast(left[:-2], right[:-2])
    product, order, count = (*batch, m, n), tuple(range(len(dy.shape))), math.prod(batch)
    if batch and len(right) == 2:
        return right, (count * m, k), (n, k), product, (count * m, n), order
    if batch and len(left) == 2:
        order = (order[-2], *order[:-2], order[-1]) if len(x.shape) == 2 else order
        return right, left, (count * n, k), (m, count * n), product, order
    return right, left, (*right[:-2], n, k), product, product, order


def _matmul_sums(x: Any, w: Any, dx: Any, dw: Any) -> Shapes:
    """The batch axes along which the gradients of two factors are summed."""
    pairs = zip(_factors(x, w), (dx.shape, dw.shape))
    return tuple(summed_axes(shape[:-2], full[:-2])[0] for shape, full in pairs)


def _matrix_transposition(x: Any) -> Shape:
    order = tuple(range(len(x.shape)))
    return order[:-2] + order[-2:][::-1]


def _rows(indices: Any) -> Shape:
    return -1, indices.shape[-1]


def _top_k(x: Any, rows: Any) -> Shapes:
    """The size of `x`, and the end and the step of the range at which its rows start."""
    return (math.prod(x.shape),), (rows.shape[0] * x.shape[-1],), x.shape[-1:]


def _sort_axis(x: Any, axis: int) -> Shapes:
    """The length of the sorted axis, and twice the order that swaps it with the last: there and back."""
    (axis,), order = axes_of((axis,), len(x.shape)), list(range(len(x.shape)))
    order[axis], order[-1] = order[-1], axis
    return (x.shape[axis],), tuple(order), tuple(order)


def _sort_rows(indices: Any, x: Any) -> Shapes:
    size = (math.prod(x.shape),)
    return x.shape, _rows(indices), x.shape[-1:], size, size


def _gather_batches(dy: Any, indices: Any, x: Any, axis: Any, batch_dims: Any) -> Shapes:
    """`dy`, `indices` and the batches' offsets with one batch axis, and the shape of the summed `dy`."""
    (axis,), (batch_dims,) = axes_of(_ints(axis), len(x.shape)), _ints(batch_dims)
    picks, batch = indices.shape[batch_dims:], dy.shape[:batch_dims]
    summed = (*batch, x.shape[axis], *dy.shape[len(indices.shape) :])
    return (-1, *dy.shape[batch_dims:]), (-1, *picks), (math.prod(batch), *(1,) * len(picks)), summed


def _batch_offsets(x: Any, setting: tuple[int, int]) -> Shapes:
    """The step and the end of the range at which the batches of a `Gather` start."""
    axis, batch_dims = setting
    return (x.shape[axis],), (math.prod(x.shape[:batch_dims]) * x.shape[axis],)


_CALCULATIONS: dict[str, Callable[..., Any]] = {
    "BroadcastGradientArgs": lambda x, y, rank: _broadcast_axes(x, y, matrix_rank=rank),
    "CalBatchGather": _batch_offsets,
    "ReduceShape": _reduction,
    "ResizeNearestNeighborV2": lambda x, channels_first: x.shape[2:4] if channels_first else x.shape[1:3],
    "Sort_1": _sort_axis,
    "g_calc_num_segment": lambda x, axis: tuple(x.shape[i] for i in _ints(axis)),
    "g_concat": _concat,
    "g_dense_shapecalc0": _dense,
    "g_dyn_size": lambda x: (math.prod(x.shape),),
    "g_gather_reshape": _gather_batches,
    "g_matmul_ext_bprop_bc_shapecalc": _matmul_sums,
    "g_matmul_ext_bprop_shapecalc": _matmul,
    "g_matmul_ext_transpose_perm_shapecalc": _matrix_transposition,
    "g_prod_ext": _product,
    "g_reduce_prod": _product,
    "g_reduce_std": _deviation,
    "g_select_broadcast": _broadcast_axes,
    "g_sort_2": _sort_rows,
    "g_tile": _tile,
    "g_topk_1": _rows,
    "g_topk_2": _top_k,
}


@register
class ShapeCalc(Structural, Op):
    """The shapes or axes that a gradient needs, by the calculation that `functor` names, with its setting.

    Those for broadcasting, reductions, `Concat`, `Tile`, `Gather`, `Dense`, matrix products, sorting and
    nearest resizing are known. Any other is refused by name.
    """

    functor: tuple[str, Any]

    dtypes = (dtypes.float32,)

    def compute(self, *inputs: Any) -> Any:
        name, setting = self.functor
        key = name.removeprefix("ShapeCalc_")
        require(key in _CALCULATIONS, f"the calculation {name!r} is not known; export with fixed sizes")
        try:
            return _CALCULATIONS[key](*inputs, *([] if setting is None else [setting]))
        except AttributeError:
            raise refusal(f"an input of {name!r} must be a tensor, and is not", TypeError) from None

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        x = draw(draw.shape(3, 2, 4))
        yield call(x, draw.axes(3), functor=("ShapeCalc_ReduceShape", False))
        yield call(x, draw(x.shape[1:]), functor=("ShapeCalc_BroadcastGradientArgs", 0))
        yield call((x, x), draw.axis(3), functor=("ShapeCalc_g_concat", None))
        yield refused("there is no such calculation", x, functor=("ShapeCalc_", None))
