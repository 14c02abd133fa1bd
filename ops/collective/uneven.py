"""Collectives on pieces of any size. A flat result with no elements is a 0-d zero, as MindSpore infers it."""

from ..base import *
from .group import *
from .reducing import Reducing

Counts = Annotated[tuple[int, ...], NOT_NEGATIVE]
"""A number for each rank."""


def pieces(x: Array, counts: Sequence[int]) -> list[Array]:
    return np.split(x.ravel(), np.cumsum(counts))[:-1]


def flat_type(x: MetaTensor, length: int) -> MetaTensor:
    return x.like((length,) if length else ())


def flat(*parts: Array) -> Array:
    joined = np.concatenate(parts)
    return joined if joined.size else np.zeros((), joined.dtype)


def require_length(x: MetaTensor, length: int) -> None:
    if x.ndim or length:
        require_shape((length,), x=x)


def require_one_each(size: int, **lists: Sequence[Any]) -> None:
    for name, counts in lists.items():
        require(len(counts) == size, f"`{name}` must have {size} items, but has {len(counts)}")


def sample_counts(draw: Draw, size: int = SAMPLE_RANKS) -> Counts:
    """Some of them are 0, and at times all."""
    return draw.shape(size, 0, draw.choice(0, 3, 3, 9))


@register
class AllGatherV(Collective):
    """The ranks' vectors `x`, joined. `sizes` has their lengths."""

    group: str = WORLD
    rank_size: RankSize = None
    rank_id: RankId = None

    extra_dtypes = dtypes.FLOAT8

    def infer(self, x: MetaTensor, sizes: Counts) -> MetaTensor:
        require_one_each(self.size, sizes=sizes)
        require_length(x, UNKNOWN if self.rank is UNKNOWN else sizes[self.rank])
        return flat_type(x, sum(sizes))

    def exchange(self, x: MetaTensor, sizes: Counts) -> Exchange:
        return self.meeting(dtype=x.dtype.name, sizes=sizes)

    def compute(self, x: Array, sizes: Counts) -> Array:
        return self.combined(x.ravel()[: sizes[self.rank]], lambda xs: flat(*xs))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x.ravel(), (x.size,) * 2, rank_size=2, rank_id=draw.integer(0, 1))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`x` has another length", draw((3,)), (3, 2), rank_size=2, rank_id=1)


@register
class ReduceScatterV(Reducing):
    """Rank `r` gets piece `r` of the AllReduce of the vector `x`, which is cut into `sizes`."""

    op: Reduction = "sum"
    group: str = WORLD
    rank_size: RankSize = None
    rank_id: RankId = None

    def infer(self, x: MetaTensor, sizes: Counts) -> MetaTensor:
        require_reducible(x, self.op)
        require_one_each(self.size, sizes=sizes)
        require_length(x, sum(sizes))
        return flat_type(x, sizes[self.rank])

    def exchange(self, x: MetaTensor, sizes: Counts) -> Exchange:
        return self.meeting(x=x, sizes=sizes, op=self.op)

    def compute(self, x: Array, sizes: Counts) -> Array:
        return flat(pieces(self.reduced(x, self.op), sizes)[self.rank])

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        sizes, seat = sample_counts(draw, 3), {"rank_size": 3, "rank_id": draw.integer(0, 2)}
        return call(draw((sum(sizes),)), sizes, **seat, **cls.sample_attributes(draw))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the sizes add up to more", draw((3,)), (2, 2), rank_size=2)


class Swapping(Collective):
    """Piece `r` of `x` goes to rank `r`, and the pieces that come are joined in rank order."""

    extra_dtypes = dtypes.FLOAT8

    def counts(self, *args: Any) -> tuple[Sequence[int], Sequence[int]]:
        """How many elements go to each rank, and how many come from it."""
        raise NotImplementedError

    def infer(self, x: MetaTensor, *rest: Any) -> MetaTensor:
        sent, received = self.counts(*rest)
        require_length(x, sum(sent))
        return flat_type(x, sum(received))

    def exchange(self, x: MetaTensor, *rest: Any) -> Exchange:
        sends, receives = (
            [Message(peer, x.like((count,))) for peer, count in enumerate(counts)]
            for counts in self.counts(*rest)
        )
        return attrs.evolve(self.meeting(), sends=sends, receives=receives)

    def pieces_for(self, x: Array, *rest: Any) -> list[Array]:
        return self.swapped(pieces(x, self.counts(*rest)[0]))


@register
class AlltoAllV(Swapping):
    """AlltoAll of a vector: `sent[r]` blocks go to rank `r`, and `received[r]` come from it."""

    group: str = WORLD
    block_size: PositiveInt = 1

    def counts(self, sent: Counts, received: Counts) -> tuple[Sequence[int], Sequence[int]]:
        require_one_each(self.size, sent=sent, received=received)
        return [n * self.block_size for n in sent], [n * self.block_size for n in received]

    def compute(self, x: Array, sent: Counts, received: Counts) -> Array:
        return flat(*self.pieces_for(x, sent, received))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        sent, block = sample_counts(draw), draw.choice(1, 2)
        return call(draw((sum(sent) * block,)), sent, sample_counts(draw), block_size=block)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("it sends more than it has", draw((3,)), *[(1,) * SAMPLE_RANKS] * 2)


@register
class AlltoAllVC(Swapping):
    """AlltoAllV in which `matrix[i, j]` blocks go from rank `i` to rank `j`. The matrix may be flat."""

    group: str = WORLD
    block_size: PositiveInt = 1
    transpose: bool = False
    rank_size: RankSize = None
    rank_id: RankId = None

    def counts(self, matrix: Any) -> tuple[Sequence[int], Sequence[int]]:
        size, rank, numbers = self.size, self.rank, [n * self.block_size for n in leaves(matrix)]
        require_one_each(size * size, matrix=numbers)
        row, column = numbers[rank * size :][:size], numbers[rank::size]
        return (column, row) if self.transpose else (row, column)

    def compute(self, x: Array, matrix: Counts | tuple[Counts, ...]) -> Array:
        return flat(*self.pieces_for(x, matrix))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        matrix, rank = np.reshape(sample_counts(draw, 9), (3, 3)), draw.integer(0, 2)
        options: dict[str, Any] = {"block_size": draw.choice(1, 2), "transpose": draw.flag()}
        sent = (matrix.T if options["transpose"] else matrix)[rank].sum() * options["block_size"]
        given = draw.choice(matrix, tuple(matrix.ravel().tolist()))
        return call(draw((int(sent),)), given, rank_size=3, rank_id=rank, **options)


@register
class _AllSwap(Swapping):
    """AlltoAllV of the rows of a matrix. `sent` and `received` count elements, and not rows."""

    group: str = WORLD

    def counts(self, sent: Counts, received: Counts) -> tuple[Sequence[int], Sequence[int]]:
        require_one_each(self.size, sent=sent, received=received)
        return sent, received

    def infer(self, x: MetaTensor, sent: Counts, received: Counts) -> MetaTensor:
        require_rank(2, x=x)
        require(sum(sent) == x.size, f"`sent` must add up to the size of {x}, but is {sent}")
        width = x.shape[1]
        require(width > 0, "`x` must have a column")
        for count in leaves(self.counts(sent, received)):
            require(count % width == 0, f"{count} elements are not whole rows of {width}")
        return x.like((sum(received) // width, width))

    def compute(self, x: Array, sent: Counts, received: Counts) -> Array:
        return np.concatenate(self.pieces_for(x, sent, received)).reshape(-1, x.shape[1])

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        sent, received = (np.array(sample_counts(draw), np.int64) for _ in range(2))
        return call(draw((int(sent.sum()), 3)), 3 * sent, 3 * received)
