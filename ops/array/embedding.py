"""Ops that look rows up in a table."""

from ..base import *
from ..math.norms import norm
from .indexing import Places
from .moving import Moving


@register
class EmbeddingLookup(Moving):
    """The rows of `input_params` at `input_indices - offset`, and zeros where there is no such row."""

    sample_ranks = (1, 3)
    refused_shapes = {"the table has three axes": [(3, 2, 2)]}

    def infer(self, table: MetaTensor, indices: MetaTensor, offset: int) -> MetaTensor:
        require_rank((1, 2), input_params=table)
        return table.like(indices.shape + table.shape[1:])

    def compute(self, input_params: Table, input_indices: Indices, offset: int) -> Array:
        rows = input_indices - offset
        present = (rows >= 0) & (rows < input_params.shape[0])
        result = np.zeros(rows.shape + input_params.shape[1:], input_params.dtype)
        result[present] = input_params[rows[present]]
        return result

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw((5, draw.choice(1, 3, 67))), draw.indices(x.shape, 9), draw.choice(0, 2))


def _require_row(padding_idx: int | None, rows: int) -> None:
    if padding_idx is not None:
        inside = (padding_idx >= -rows) & (padding_idx < rows)
        require(inside, f"`padding_idx` must be in [{-rows}, {rows}), but got {padding_idx}")


@register
class Embedding(Op):
    """The rows of `weight` at `input`. `padding_idx` and `scale_grad_by_freq` concern only the gradient.

    First, each such row whose norm exceeds `max_norm` is scaled in `weight` by `max_norm / (norm + 1e-7)`.
    """

    dtypes = FLOATS
    widens = False
    writes = ("weight",)

    def infer(
        self, indices: MetaTensor, weight: MetaTensor, padding_idx: int | None, *_: object
    ) -> MetaTensor:
        require_rank(2, weight=weight)
        _require_row(padding_idx, weight.shape[0])
        return weight.like(indices.shape + weight.shape[1:])

    def compute(
        self,
        input: Indices,
        weight: Table,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
    ) -> tuple[Table | Patch, Array]:
        rows = weight.take(in_range(input, weight.shape[0]), 0)
        if max_norm is None:
            return weight, rows
        wide = widened(rows)
        norms = norm(wide, (-1,), norm_type)[..., None]
        rows = cast_like(np.where(norms > max_norm, wide * (max_norm / (norms + 1e-7)), wide), rows)
        return Patch(input, rows), rows

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(max_rank=2):
            yield call(draw.indices(shape, 5), draw((5, draw.choice(1, 3, 67))))
        yield call(draw.indices((2, 4), 5), draw((5, 3)), -1, None, 2.0, True)
        yield call(draw.indices((6,), 5), draw((5, 3)), None, 2.5)
        yield call(draw.indices((2, 3), 5), draw((5, 3)), 0, 3.0, draw.choice(1.0, 3.0))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is out of range", np.array([3]), draw((3, 2)))
        yield refused("the padding row does not exist", np.array([0]), draw((3, 2)), 3)


@register
class EmbeddingDenseBackward(Gradient):
    """The gradient of `Embedding` for a table of `num_weights` rows.

    Row `padding_idx` gets none. With `scale_grad_by_freq` a row gets the mean of its gradients.
    """

    of = Embedding
    wrt = ("weight",)

    def infer(
        self, grad: MetaTensor, indices: MetaTensor, rows: int, padding_idx: int | None, _: bool
    ) -> MetaTensor:
        require_min_rank(1, grad=grad)
        require_shape(grad.shape[:-1], indices=indices)
        _require_row(padding_idx, rows)
        return grad.like((rows, grad.shape[-1]))

    def compute(
        self,
        grad: Array,
        indices: Indices,
        num_weights: Count,
        padding_idx: int | None = None,
        scale_grad_by_freq: bool = False,
    ) -> Array:
        places = Places.slices((num_weights, grad.shape[-1]), 0, indices)
        if scale_grad_by_freq:
            grad = grad / np.bincount(indices.ravel())[indices][..., None]
        table = places.summed(grad)
        if padding_idx is not None:
            table[padding_idx] = 0
        return table

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        indices, weight, *options = forward.args
        return call(forward.dy, indices, len(weight)) if options == [None, None, 2.0, False] else None

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        for padding_idx, scaled in (1, False), (-1, True), (None, True):
            yield call(draw((3, 4, 2)), draw.indices((3, 4), 4), 4, padding_idx, scaled)
        yield call(draw((2999, 2)), draw.indices((2999,), 2), 3)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is out of range", draw((1, 2)), np.array([3]), 3)
