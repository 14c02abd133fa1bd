"""The calculations in the gradients of reductions, matrix ops and Fourier transforms."""

from ..array.shapes import summed_axes
from ..base import *
from .shape_rules import Dims, Dims1, Dims2, Dims3, Shapes, calculation, inverse


def _reduced_axes(x: Shape, axis: Ints | None) -> Shape:
    return axes_of(axis or (), len(x))[: len(x)] or tuple(range(len(x)))


@calculation("ReduceShape")
def reduction(x: Dims, axis: Ints | None, skip_mode: bool) -> Shapes:
    """The shape of a reduction that keeps its axes, and the counts that tile it back."""
    axes = () if skip_mode and not axis else _reduced_axes(x, axis)
    kept = tuple(1 if i in axes else size for i, size in enumerate(x))
    return kept, tuple(size if i in axes else 1 for i, size in enumerate(x))


@calculation("g_reduce_prod", "g_prod_ext")
def product(x: Dims, axis: Ints | None) -> Shapes:
    """As `reduction`; then a matrix with a product in each column, its order of axes, and the inverse."""
    axes = _reduced_axes(x, axis)
    others = tuple(i for i in range(len(x)) if i not in axes)
    matrix = tuple(math.prod(x[i] for i in group) for group in (axes, others))
    return *reduction(x, axis, False), matrix, axes + others, inverse(axes + others)


@calculation("g_reduce_std", "ReduceStd")
def deviation(x: Dims, axis: Ints | None) -> Shapes:
    """The shape of a reduction that keeps its axes, and its count with and without Bessel's correction."""
    kept, counts = reduction(x, axis, False)
    return kept, (math.prod(counts) - 1,), (math.prod(counts),)


def _as_matrix(shape: Shape) -> Shape:
    return math.prod(shape[:-1]), *shape[-1:]


@calculation("g_dense_shapecalc0")
def dense(x: Dims1, w: Dims1, bias: Dims | None, dy: Dims) -> Shapes:
    """`x`, `w` and `dy` as matrices, the axes to sum for `bias`, and the shapes of `x` and `w`."""
    dy_matrix = (-1, 1) if len(w) == 1 else _as_matrix(dy)
    return _as_matrix(x), _as_matrix(w), dy_matrix, (0,) if bias else (), x, w


def _factors(x: Shape, w: Shape) -> Shapes:
    """The shapes of two factors, with a vector on the left as a row and one on the right as a column."""
    return (1, *x) if len(x) == 1 else x, (*w, 1) if len(w) == 1 else w


@calculation("g_matmul_ext_bprop_shapecalc")
def matmul(x: Dims1, w: Dims1, dy: Dims) -> Shapes:
    """The shapes of `w`, `x`, `w.T`, `dy` beside `w.T` and `dy` beside `x.T`, and an order of `dy`'s axes.

    Where only one factor has a batch, that is folded into the sum that gives the other's gradient.
    """
    left, right = _factors(x, w)
    (m, k), n, batch = left[-2:], right[-1], broadcast(left[:-2], right[:-2])
    product, order, count = (*batch, m, n), tuple(range(len(dy))), math.prod(batch)
    if batch and len(right) == 2:
        return right, (count * m, k), (n, k), product, (count * m, n), order
    if batch and len(left) == 2:
        order = (*order[-2:-1], *order[:-2], *order[-1:]) if len(x) == 2 else order
        return right, left, (count * n, k), (m, count * n), product, order
    return right, left, (*right[:-2], n, k), product, product, order


@calculation("g_matmul_ext_bprop_bc_shapecalc")
def matmul_sums(x: Dims1, w: Dims1, dx: Dims, dw: Dims) -> Shapes:
    """The batch axes along which the gradients of two factors are summed."""
    return tuple(summed_axes(shape[:-2], full[:-2])[0] for shape, full in zip(_factors(x, w), (dx, dw)))


@calculation("g_matmul_ext_transpose_perm_shapecalc", "g_cdist")
def matrix_transposition(x: Dims) -> Shape:
    order = tuple(range(len(x)))
    return order[:-2] + order[-2:][::-1]


@calculation("g_addbmm_shapecalc")
def batch_product(x: Dims3, y: Dims3) -> Shape:
    return *x[:-1], y[-1]


@calculation("g_trace_ext_shapecalc")
def whole_shape(x: Dims) -> Shape:
    return x


@calculation("g_trace_ext_grad_shapecalc")
def flat_diagonal(x: Dims2) -> Shapes:
    """The end and the step of the range at which a flattened matrix has its diagonal."""
    step = x[-1] + 1
    return (min(x[-2:]) * step,), (step,)


@calculation("g_matrix_determinant")
def one_for_each_matrix(determinants: Dims) -> Shape:
    return *determinants, 1, 1


@calculation("g_matrix_exp")
def upper_right_block(x: Dims2) -> Shapes:
    """The order that transposes `x`; the start and the shape of that block in a matrix of twice the size."""
    return matrix_transposition(x), (*(0,) * (len(x) - 1), x[-1]), x


@calculation("dynamic_calc_svd_m_n_idx", "dynamic_cal_m_n", "g_im2col_ext")
def last_two_sizes(x: Dims2) -> Shape:
    return x[-2:]


def _columns(vectors: Shape, start: int, stop: int) -> Shapes:
    """The three bounds of `vectors[..., start:stop]` for a `StridedSlice`."""
    return (*(0,) * (len(vectors) - 1), start), (*vectors[:-1], stop), (1,) * len(vectors)


@calculation("dynamic_calc_strided_slice_0_m")
def leading_singular_vectors(a: Dims2, vectors: Dims1) -> Shapes:
    return _columns(vectors, 0, min(a[-2:]))


@calculation("dynamic_calc_strided_slice_m_n")
def other_singular_vectors(a: Dims2, vectors: Dims1) -> Shapes:
    return _columns(vectors, min(a[-2:]), max(a[-2:]))


@calculation("dynamic_resize_r_shape")
def beyond_the_square(r: Dims2, rows: int, columns: int) -> Shape:
    return *r[:-1], columns - rows


@calculation("g_correlate")
def within_full_correlation(a: Dims1, v: Dims1, dy: Dims1, mode: int) -> Shapes:
    """The length of the full correlation, and where the part that `mode` keeps starts and stops in it."""
    leans_left = mode == 1 and a[0] >= v[0] and v[0] % 2 == 0  # 1 is "same"
    start = (a[0] + v[0] - dy[0]) // 2 - leans_left
    return (a[0] + v[0] - 1,), (start,), (start + dy[0],)


@calculation("g_fft_shape_dim")
def sizes_and_axes(x: Dims) -> Shapes:
    return x, tuple(range(len(x)))


@calculation("g_fft_dct_axis2tuple")
def axis_from_the_front(x: Dims1, axis: int) -> Shape:
    return (axis_of(axis, len(x)),)


@calculation("g_fft_dct_axes")
def last_axes(x: Dims, sizes: Ints) -> Shape:
    return tuple(range(len(x) - len(sizes), len(x)))


@calculation("g_fft_cmpt_double_n_dim")
def halved_axis(dy: Dims1, axes: Ints) -> Shape:
    """The size and the position of the last of `axes`, along which a real transform keeps one half."""
    require(axes, "`axes` must not be empty")
    axis = axis_of(axes[-1], len(dy))
    return dy[axis], axis
