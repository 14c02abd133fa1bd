"""Collectives that move tensors, or equal pieces of them."""

from ..base import *
from .group import *


class Gathering(Collective):
    extra_dtypes = dtypes.FLOAT8
    refused_shapes = {"it has no axis to join along": [()]}

    def infer(self, x: MetaTensor, *_: Any) -> MetaTensor:
        return self.joined_type(x)

    def exchange(self, x: MetaTensor, *_: Any) -> Exchange:
        return self.meeting(x=x)

    def compute(self, x: Array) -> Array:
        return self.combined(x, np.concatenate)


@register
class AllGather(Gathering):
    """The ranks' `x`, joined along axis 0."""

    group: str = WORLD
    rank_size: RankSize = None

    sample_options = {"rank_size": (..., 2, 3)}


@register
class CollectiveGather(Collective):
    """AllGather on `dest_rank`, and `[0]` on the other ranks."""

    dest_rank: Count
    group: str = WORLD
    rank_size: RankSize = None
    rank_id: RankId = None

    sample_options = {"dest_rank": (0, 1), "rank_size": (..., 2), "rank_id": (..., 1)}

    def infer(self, x: MetaTensor) -> MetaTensor:
        joined = self.joined_type(x)
        return joined if self.rank == self.dest_rank else x.like((1,))

    def exchange(self, x: MetaTensor) -> Exchange:
        return self.meeting(self.dest_rank, x=x)

    def compute(self, x: Array) -> Array:
        xs = self.gathered(x)
        return np.concatenate(xs) if self.rank == self.dest_rank else placeholder(x)


@register
class CollectiveScatter(Collective):
    """Rank `r` gets piece `r` of the `x` of `src_rank`, which is cut along axis 0."""

    src_rank: Count = 0
    group: str = WORLD
    rank_size: RankSize = None
    rank_id: RankId = None

    sample_options = {"src_rank": (0, 1), "rank_size": (..., 2), "rank_id": (..., 1)}

    def infer(self, x: MetaTensor) -> MetaTensor:
        return self.share_type(x)

    def exchange(self, x: MetaTensor) -> Exchange:
        return self.meeting(self.src_rank, x=x)

    def compute(self, x: Array) -> Array:
        return self.share(self.gathered(x)[self.src_rank])

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw((SAMPLE_RANKS * shape[0], *shape[1:]))


@register
class Broadcast(Collective):
    """The `tensors` of `root_rank`."""

    root_rank: Count
    group: str = WORLD

    def infer(self, tensors: tuple[MetaTensor, ...]) -> tuple[MetaTensor, ...]:
        return tensors

    def exchange(self, tensors: tuple[MetaTensor, ...]) -> Exchange:
        return self.meeting(self.root_rank, tensors=tensors)

    def compute(self, tensors: tuple[AnyArray, ...]) -> tuple[Array, ...]:
        return self.gathered(tensors)[self.root_rank]

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call((x, draw.mask((3,)))[: draw.integer(1, 2)], root_rank=draw.integer(0, 2))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a tensor is not a tuple", draw((2,)), root_rank=0)


@register
class AlltoAll(Collective):
    """Rank `r` gets piece `r` of each rank's `x`. It cuts along `split_dim`, and joins along `concat_dim`."""

    split_count: PositiveInt
    split_dim: int
    concat_dim: int
    group: str = WORLD

    extra_dtypes = dtypes.FLOAT8

    def infer(self, x: MetaTensor) -> MetaTensor:
        return self.joined_type(self.share_type(x, self.split_dim), self.concat_dim)

    def exchange(self, x: MetaTensor) -> Exchange:
        return self.meeting(x=x, split_dim=self.split_dim % x.ndim, concat_dim=self.concat_dim % x.ndim)

    def compute(self, x: Array) -> Array:
        return np.concatenate(
            [self.share(each, self.split_dim) for each in self.gathered(x)], self.concat_dim
        )

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        count, split, concat = draw.integer(1, 3), draw.axis(x.ndim), draw.axis(x.ndim)
        x = draw(replaced(x.shape, split, count * x.shape[split]))
        return call(x, split_count=count, split_dim=split, concat_dim=concat)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused(
            "2 ranks cannot share 3 columns", draw((2, 3)), split_count=2, split_dim=1, concat_dim=0
        )
        yield refused("the axis is out of range", draw((2, 3)), split_count=2, split_dim=0, concat_dim=2)


@register
class Barrier(Collective):
    """`[0.0]`, once each rank of the group has called it."""

    group: str = WORLD

    dtypes = (dtypes.float32,)

    def infer(self) -> MetaTensor:
        return MetaTensor(dtypes.float32, (1,))

    def exchange(self) -> Exchange:
        return self.meeting()

    def compute(self) -> Array:
        self.gathered(None)
        return np.zeros(1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call()
