"""The calculations in the gradients of the ops that move, repeat, pick and sort elements."""

from ..array.shapes import summed_axes
from ..base import *
from .shape_rules import Dims, Dims1, Dims2, Shapes, calculation, inverse


@calculation("g_dyn_size", "g_dyn_size_2")
def size(x: Dims) -> Shape:
    return (math.prod(x),)


@calculation("BroadcastGradientArgs")
def broadcast_axes(x: Dims, y: Dims, matrix_rank: Count) -> Shapes:
    """For each tensor, the axes that its gradient is summed along. The last `matrix_rank` take no part."""
    return summed_axes(*(shape[: max(len(shape) - matrix_rank, 0)] for shape in (x, y)))


@calculation("g_select_broadcast")
def selection_axes(condition: Dims, x: Dims, y: Dims) -> Shapes:
    return summed_axes(condition, x, y)


@calculation("g_transpose")
def transposition_back(order: Ints) -> Shape:
    return inverse(axes_of(order, len(order), "order"))


@calculation("g_tile")
def tiles(x: Dims, counts: Ints) -> Shapes:
    """The shape that gives the copies axes of their own, and those axes."""
    rank = max(len(counts), len(x))
    pairs = zip(*((1,) * (rank - len(sizes)) + sizes for sizes in (counts, x)))
    return tuple(size for pair in pairs for size in pair), tuple(range(0, 2 * rank, 2))


@calculation("g_repeat")
def repeats(x: Dims, counts: Ints) -> Shapes:
    """(1,) unless the result is empty; the axes that `x` lacks; then `tiles` for the axes that repeat."""
    require(len(counts) >= len(x), f"`counts` needs an item for each axis of {x}, but is {counts}")
    if 0 in x or 0 in counts:
        return (), (), (), ()
    added, shape, axes = len(counts) - len(x), [], []
    for size, count in zip(x, counts[added:]):
        if count > 1:
            axes.append(len(shape))
            shape.append(count)
        shape.append(size)
    return (1,), tuple(range(added)), tuple(shape), tuple(axes)


@calculation("g_meshgrid")
def grid_axes(vectors: list[Dims], indexing: int) -> Shapes:
    """For each vector, the axes along which its grid repeats it. Indexing 1, "xy", swaps the first two."""
    own = list(range(len(vectors)))
    if indexing == 1:
        own[:2] = own[1::-1]
    return tuple(tuple(axis for axis in range(len(own)) if axis != each) for each in own)


@calculation("g_concat")
def offsets(tensors: list[Dims1], axis: int) -> Shapes:
    """The index of each tensor's first element in the joined one."""
    rank, start, found = len(tensors[0]), 0, []
    require(all(len(shape) == rank for shape in tensors), f"the ranks of {tensors} differ")
    for shape in tensors:
        found.append(replaced((0,) * rank, axis, start))
        start += shape[axis]
    return tuple(found)


@calculation("g_narrow")
def around_run(x: Dims1, axis: int, start: int, length: int) -> Shapes:
    """The shapes of what lies before and after a run along `axis`."""
    size = x[axis_of(axis, len(x))]
    start = start + size if start < 0 else start
    return replaced(x, axis, start), replaced(x, axis, size - start - length)


@calculation("g_select_ext")
def around_index(x: Dims1, axis: int, index: int) -> Shapes:
    return around_run(x, axis, index, 1)


@calculation("Diagonal")
def diagonal_matrices(x: Dims2, y: Dims1, axes: tuple[int, int]) -> Shape:
    """The shape of `x` with the axes of the diagonal last."""
    return *y[:-1], *(x[axis] for axis in axes_of(axes, len(x)))


@calculation("g_calc_num_segment", "g_cumprod_axis2tuple", "g_fft_axes_shape")
def sizes_along(x: Dims1, axes: Ints) -> Shape:
    return tuple(x[axis_of(axis, len(x))] for axis in axes)


@calculation("g_gather_drop_negative")
def leading_mask(gathered: Dims, mask: Dims) -> Shape:
    """The shape in which `mask` meets the first axes of `gathered`."""
    return *mask, *(1,) * (len(gathered) - len(mask))


@calculation("g_segment_mean")
def segment_column(x: Dims1, segment_ids: Dims) -> Shape:
    return *segment_ids, *(1,) * (len(x) - 1)


@calculation("g_regenerate_output")
def gathered(x: Dims1, indices: Dims, axis: int, batch_dims: Count) -> Shape:
    return replaced(x, axis, *indices[batch_dims:])


@calculation("g_perms")
def gather_orders(x: Dims1, dy: Dims, indices: Dims, axis: int, batch_dims: Count) -> Shapes:
    """The order that puts the picked axes of `dy` right after its batch, and the order back to `x`."""
    axis = axis_of(axis, len(x))

    def forward(picked: int, rank: int) -> Shape:
        end = axis + picked
        return *range(batch_dims), *range(axis, end), *range(batch_dims, axis), *range(end, rank)

    require(batch_dims <= axis, f"`batch_dims` must be at most {axis}, but is {batch_dims}")
    return forward(len(indices) - batch_dims, len(dy)), inverse(forward(1, len(x)))


@calculation("g_gather_reshape")
def gather_batches(dy: Dims, indices: Dims, x: Dims1, axis: int, batch_dims: Count) -> Shapes:
    """`dy`, `indices` and the batches' offsets with one batch axis, and the shape of the summed `dy`."""
    picks, batch = indices[batch_dims:], dy[:batch_dims]
    summed = (*batch, x[axis_of(axis, len(x))], *dy[len(indices) :])
    return (-1, *dy[batch_dims:]), (-1, *picks), (math.prod(batch), *(1,) * len(picks)), summed


@calculation("CalBatchGather")
def batch_offsets(x: Dims1, setting: tuple[int, int]) -> Shapes:
    """The step and the end of the range at which the batches of a `Gather` start."""
    axis, batch_dims = setting
    step = x[axis_of(axis, len(x))]
    return (step,), (math.prod(x[:batch_dims]) * step,)


@calculation("g_masked_scatter", "inplace_masked_scatter")
def unused_count(source: Dims, used: Dims) -> Shape:
    """How many elements of `source` a mask has left over."""
    return (math.prod(source) - math.prod(used),)


@calculation("g_topk_1")
def rows(indices: Dims1) -> Shape:
    return -1, indices[-1]


@calculation("g_topk_2")
def row_starts(x: Dims1, rows: Dims1) -> Shapes:
    """The size of `x`, and the end and the step of the range at which its rows start."""
    return size(x), (rows[0] * x[-1],), x[-1:]


@calculation("Sort_1")
def sorted_axis(x: Dims1, axis: int) -> Shapes:
    """The length of the sorted axis, and twice the order that swaps it with the last: there and back."""
    axis, order = axis_of(axis, len(x)), list(range(len(x)))
    order[axis], order[-1] = order[-1], axis
    return (x[axis],), tuple(order), tuple(order)


@calculation("g_sort_2")
def sorted_rows(indices: Dims1, x: Dims1) -> Shapes:
    return x, rows(indices), x[-1:], size(x), size(x)


@calculation("moe_token_permute_shapecalc")
def experts_per_token(indices: Dims1) -> Shapes:
    return indices, indices[1:] if len(indices) == 2 else (1,)
