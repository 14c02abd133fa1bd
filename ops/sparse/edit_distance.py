"""The edit distance between sequences that are given as sparse tensors."""

from ..array.ragged import size_classes
from ..base import *
from .family import require_sparse


def _sample_sequences(draw: Draw, shape: Shape, alphabet: Array) -> tuple[Array, ...]:
    lengths = draw.rng.integers(0, shape[-1] + 1, (*shape[:-1], 1))
    indices = np.argwhere(np.arange(shape[-1]) < lengths)
    return indices, alphabet[draw.indices(indices.shape[:1], alphabet.size)], np.array(shape)


@register
class EditDistance(Op):
    """The Levenshtein distances of two batches of sequences, the last axes of sparse tensors, as float32.

    With `normalize` each is divided by the length of its truth. Two empty sequences have distance 0.
    """

    normalize: bool = True

    longest_axis = 4200  # it compares each symbol with each other one

    def infer(
        self,
        indices: MetaTensor,
        values: MetaTensor,
        shape: Shape,
        truth_indices: MetaTensor,
        truth_values: MetaTensor,
        truth_shape: Shape,
    ) -> MetaTensor:
        require(
            len(shape) == len(truth_shape) > 1,
            f"the shapes {shape} and {truth_shape} must have one rank, of 2 or more",
        )
        require_sparse(indices, values, len(shape))
        require_sparse(truth_indices, truth_values, len(shape))
        return MetaTensor(dtypes.float32, map(max, shape[:-1], truth_shape[:-1]))

    def compute(
        self,
        hypothesis_indices: Indices,
        hypothesis_values: Array,
        hypothesis_shape: Sizes,
        truth_indices: Indices,
        truth_values: Array,
        truth_shape: Sizes,
    ) -> Array:
        batch = tuple(map(max, hypothesis_shape[:-1], truth_shape[:-1]))
        hypotheses = _Sequences.of(hypothesis_indices, hypothesis_values, batch)
        truths = _Sequences.of(truth_indices, truth_values, batch)
        distances = np.zeros(math.prod(batch), np.int64)
        for items in size_classes(hypotheses.lengths, truths.lengths):
            distances[items] = _levenshtein(*hypotheses.padded(items), *truths.padded(items))
        if self.normalize:
            distances = np.where(distances > 0, distances / truths.lengths, 0)
        return distances.reshape(batch)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shapes in ((4, 5), (4, 3)), ((2, 3, 4), (2, 3, 6)), ((2, 67), (3, 31)):
            alphabet = draw((3,))
            hypothesis, truth = (_sample_sequences(draw, shape, alphabet) for shape in shapes)
            yield call(*hypothesis, *truth, normalize=draw.flag())

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        hypothesis, truth = (_sample_sequences(draw, shape, draw((3,))) for shape in ((2, 3), (2, 2, 3)))
        yield refused("the ranks differ", *hypothesis, *truth)


@attrs.frozen(eq=False)
class _Sequences:
    """A sequence for each item of a batch, laid end to end. Gaps in a sequence are closed."""

    symbols: Array
    starts: Array
    lengths: Array

    @classmethod
    def of(cls, indices: Array, values: Array, batch: Shape) -> "_Sequences":
        items = np.ravel_multi_index(
            [in_range(column, size) for column, size in zip(indices.T, batch)], batch
        )
        lengths = np.bincount(items, minlength=math.prod(batch))
        return cls(values[np.lexsort((indices[:, -1], items))], lengths.cumsum() - lengths, lengths)

    def padded(self, items: Array) -> tuple[Array, Array]:
        """A row for each of `items`, and how much of the row is its sequence."""
        lengths = self.lengths[items]
        positions = self.starts[items, None] + np.arange(lengths.max(initial=0))
        return self.symbols.take(positions, mode="clip"), lengths


def _levenshtein(a: Array, a_lengths: Array, b: Array, b_lengths: Array) -> Array:
    """The usual table, a row at a time and for all pairs at once."""
    if a.shape[1] > b.shape[1]:  # the distance is symmetric, so take the table with fewer rows
        return _levenshtein(b, b_lengths, a, a_lengths)
    steps = np.arange(b.shape[1] + 1)
    row = np.tile(steps, (len(b), 1))
    for i, symbols in enumerate(a.T):
        new = row + 1  # by a deletion
        new[:, 1:] = np.minimum(new[:, 1:], row[:, :-1] + (symbols[:, None] != b))  # or a substitution
        new = np.minimum.accumulate(new - steps, 1) + steps  # and then any number of insertions
        row = np.where(i < a_lengths[:, None], new, row)
    return row[np.arange(len(b)), b_lengths]
