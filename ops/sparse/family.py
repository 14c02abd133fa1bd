"""The types and the samples that the sparse ops share."""

from ..base import *
from ..base.draw import Source
from ..base.naming import named
from ..linalg.matmul import product_shape
from .entries import Entries

MatrixShape = Annotated[tuple[int, int], NOT_NEGATIVE]


def require_sparse(indices: MetaTensor, values: MetaTensor, rank: int) -> None:
    require_rank(1, values=values)
    require_shape((values.shape[0], rank), indices=indices)


def require_alike(shape: Shape, other: Shape) -> None:
    require(fits(shape, other), f"the operands must have one shape, but have {shape} and {other}")


def sparse_type(values: MetaTensor, rank: int, count: int = UNKNOWN) -> tuple[MetaTensor, ...]:
    """That of the coordinates, the values and the shape of a sparse tensor with `count` entries."""
    return MetaTensor(dtypes.int64, (count, rank)), values.like((count,)), MetaTensor(dtypes.int64, (rank,))


def swapped(shape: Shape, swaps: bool = True) -> Shape:
    """That of the transposed matrices."""
    return (*shape[:-2], shape[-1], shape[-2]) if swaps else shape


def sparse_product_shape(
    left: Shape, right: Shape, turns_left: bool = False, turns_right: bool = False
) -> Shape:
    """That of a product of two matrices, or of two equal batches of them. Either may be transposed."""
    require(len(left) == len(right), f"the factors must have one rank, but have shapes {left} and {right}")
    require(fits(left[:-2], right[:-2]), f"the factors must have one batch, but have {left} and {right}")
    return product_shape(swapped(left, turns_left), swapped(right, turns_right))


def some_entries(draw: Draw, x: Array) -> Entries:
    """Distinct elements of `x` in row-major order. They are few, so that some rows are empty, or many."""
    is_stored = draw.rng.random(x.shape) < draw.choice(0.2, 0.5, 0.8)
    if x.size:
        is_stored.flat[draw.integer(0, x.size - 1)] = True
    return Entries(np.argwhere(is_stored), x[is_stored], x.shape)


def scattered_entries(draw: Draw, shape: Shape, unique: bool = False) -> Entries:
    """Entries in any order, which repeat unless `unique`. The tester can draw any number of these."""
    size = math.prod(shape)
    flat = draw.rng.choice(size, min(size, draw.integer(size // 3 + 1, size + 1)), replace=not unique)
    indices = np.stack(np.unravel_index(flat, [max(n, 1) for n in shape]), -1)
    return Entries(
        draw.noted(indices, Source("coordinates", shape, ("unique",) * unique)), draw(flat.shape), shape
    )


def reversed_lines(x: Entries) -> Entries:
    """Mirrored along the last axis, so that the lines are in order and the entries of each are not."""
    last = x.shape[-1] - 1 - x.indices[:, -1]
    return Entries(np.column_stack([x.indices[:, :-1], last]), x.values, x.shape)


class Sparse(Op):
    """An op on stored entries, whose positions it takes as `indices`. A sample is made from a dense `x`."""

    sample_ranks = (1, 4)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(*some_entries(draw, x), *cls.sample_arguments(draw, x), **cls.sample_attributes(draw))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case = cls.sample(draw, draw((3, 4)))
        indices = named(cls, case)["indices"]
        for why, change in {
            "an index is out of range": lambda each: each + 99,
            "an index is negative": lambda each: each - 99,
            "`indices` has an axis too many": lambda each: each[None],
        }.items():
            yield by_name(cls, case, indices=mapped(change, indices)).refused(why)
