"""The LU factorisation. One matrix packs both factors: `L`, whose diagonal is 1, lies below `U`."""

from ..base import *
from .matrices import *


def _unpacked(lu: Array) -> tuple[Array, Array]:
    rows, rank = lu.shape[-2], min(lu.shape[-2:])
    return np.tril(lu[..., :rank], -1) + np.eye(rows, rank, dtype=lu.dtype), np.triu(lu[..., :rank, :])


def _exchange(a: Array, row: int, others: Array) -> None:
    """In each item of a batch, exchange `row` with the row that `others` names for that item."""
    batch = np.indices(others.shape, sparse=True)
    first, second = (*batch, row), (*batch, others)
    a[first], a[second] = a[second].copy(), a[first].copy()


def _row_order(pivots: Array, rows: int) -> Array:
    """The order of the rows after row `i` was exchanged with row `pivots[i]` in turn, counted from 1."""
    require(((pivots >= 1) & (pivots <= rows)).all(), f"the pivots must be in [1, {rows}]", IndexError)
    order = np.tile(np.arange(rows), (*pivots.shape[:-1], 1))
    for i in range(pivots.shape[-1]):
        _exchange(order, i, pivots[..., i] - 1)
    return order


def _require_pivots(lu: MetaTensor, pivots: MetaTensor) -> None:
    require_min_rank(2, lu=lu)
    require_shape((*lu.shape[:-2], min(lu.shape[-2:])), pivots=pivots)


def _sample_pivots(draw: Draw, shape: Shape) -> Array:
    *batch, rows, columns = shape
    steps = np.arange(min(rows, columns))
    return draw.rng.integers(steps, rows, (*batch, steps.size)).astype(np.int32) + 1


@register
class Lu(SquareOp):
    """The packed factors of each matrix, and the order `p` of its rows: `input[p] = L @ U`."""

    output_idx_type: IndexType = dtypes.int32

    sample_options = {"output_idx_type": INDEX_DTYPES}

    def infer(self, input: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_square(input=input)
        return input, input.like(input.shape[:-1], self.output_idx_type)

    def compute(self, input: Array) -> tuple[Array, Array]:
        lu, size = double(input).copy(), input.shape[-1]
        pivots = np.empty(input.shape[:-1], np.int64)
        for k in range(size):  # Doolittle's order: column k of L, then row k of U
            here, done, rest = slice(k, k + 1), slice(k), slice(k + 1, size)
            column = lu[..., k:, here]
            column -= lu[..., k:, done] @ lu[..., done, here]
            sizes = abs(column.real) + abs(column.imag)  # LAPACK's measure, so that the same row is chosen
            pivots[..., k] = k + sizes[..., 0].argmax(-1)
            _exchange(lu, k, pivots[..., k])
            lu[..., rest, here] /= np.where(lu[..., here, here] == 0, 1, lu[..., here, here])
            lu[..., here, rest] -= lu[..., here, done] @ lu[..., done, rest]
        return lu, _row_order(pivots + 1, size)

    def admits(self, result: Any, input: Array) -> bool:
        packed, order = result
        if not (np.sort(order) == np.arange(input.shape[-1])).all():
            return False
        lower, upper = _unpacked(double(packed))
        return near(lower @ upper, np.take_along_axis(input, order[..., None], -2), input.dtype)


@register
class LuUnpack(MatrixOp):
    """`P`, `L` and `U`, whose product is the matrix. `LU_pivots` holds row swaps, counted from 1.

    As in MindSpore, all three are returned whatever the attributes say.
    """

    unpack_data: bool = True
    unpack_pivots: bool = True

    dtypes = NUMBERS
    omits = ()
    sample_options = {"unpack_data": (..., True, False), "unpack_pivots": (..., True, False)}

    @property
    def unspecified(self) -> tuple[int, ...]:
        return (() if self.unpack_pivots else (0,)) + (() if self.unpack_data else (1, 2))

    def infer(self, lu: MetaTensor, LU_pivots: MetaTensor) -> tuple[MetaTensor, ...]:
        _require_pivots(lu, LU_pivots)
        *batch, rows, columns = lu.shape
        rank = min(rows, columns)
        return tuple(lu.like((*batch, *sizes)) for sizes in ((rows, rows), (rows, rank), (rank, columns)))

    def compute(self, LU_data: Array, LU_pivots: Indices) -> tuple[Array, ...]:
        rows = LU_data.shape[-2]
        return np.arange(rows)[:, None] == _row_order(LU_pivots, rows)[..., None, :], *_unpacked(LU_data)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (_sample_pivots(draw, x.shape),)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a pivot is 0", draw((2, 2)), np.array([0, 2], np.int32))


@register
class LuUnpackGrad(Gradient):
    """The parts of `dl` below the diagonal and of `du` from it on, each shaped like `lu`.

    Their sum is the gradient of `lu`. MindSpore only ever sets both flags, so nothing else is accepted.
    """

    L_grad_flag: Literal[True]
    U_grad_flag: Literal[True]

    of = LuUnpack
    wrt = ("LU_data", None)  # the first result is the whole gradient through L
    through = 1
    dtypes = REALS
    widens = False

    def infer(self, dl: MetaTensor, du: MetaTensor, lu: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_min_rank(2, lu=lu)
        rank = min(lu.shape[-2:])
        require_shape(replaced(lu.shape, -1, rank), dl=dl)
        require_shape(replaced(lu.shape, -2, rank), du=du)
        return lu, lu

    def compute(self, dl: Array, du: Array, lu: Array) -> tuple[Array, Array]:
        lower, upper, rank = np.zeros_like(lu), np.zeros_like(lu), dl.shape[-1]
        lower[..., :rank], upper[..., :rank, :] = np.tril(dl, -1), np.triu(du)
        return lower, upper

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        lu = forward.args[0]
        return call(
            forward.dy, lu[..., : min(lu.shape[-2:]), :].copy(), lu, L_grad_flag=True, U_grad_flag=True
        )

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused(
            "`dl` is not like L", *(draw((2, 3)) for _ in range(3)), L_grad_flag=True, U_grad_flag=True
        )


@register
class LuSolve(Solver):
    """`y` with `a @ y = x`, from the packed factors of `a` and its row swaps, counted from 1."""

    def infer(self, x: MetaTensor, lu_data: MetaTensor, lu_pivots: MetaTensor) -> MetaTensor:
        require_square(lu_data=lu_data)
        _require_pivots(lu_data, lu_pivots)
        return solution_type(lu_data, x)

    def compute(self, x: Array, lu_data: Array, lu_pivots: Indices) -> Array:
        x, order = np.broadcast_arrays(x, _row_order(lu_pivots, x.shape[-2])[..., None])
        halfway = solve_triangular(lu_data, np.take_along_axis(x, order, -2), lower=True, unit=True)
        return solve_triangular(lu_data, halfway, lower=False)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return dominant(draw, shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        lu = maybe_unbatched(draw, x)
        return call(right_side(draw, x), lu, _sample_pivots(draw, lu.shape))
