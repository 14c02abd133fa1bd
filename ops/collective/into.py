"""Collectives that write to a tensor that they are given.

A call is complete on return, whatever `async_op` says.
"""

from ...vm.ranks.groups import WORLDS
from ..base import *
from .direct import Receive
from .forms import Arranged, Form, Into, Overwriting, with_an_axis
from .group import *
from .inner import InnerCommAllReduce
from .moving import AllGather, Barrier, Broadcast, CollectiveGather, CollectiveScatter
from .reducing import Reduce, ReduceScatter
from .uneven import require_one_each


@register
class DistCommAllReduce(Overwriting, InnerCommAllReduce):
    """AllReduce, written to `x`."""


@register
class DistCommReduce(Overwriting):
    """AllReduce, written to the `x` of rank `dst`. Only the world group is taken."""

    dtypes = REDUCIBLE
    sample_tail = ("sum", 0, WORLD)

    def arranged(self, x: Any, op: Reduction, dst: int, *_: Any) -> Arranged:
        return Reduce(dst, op), x

    def infer(self, x: MetaTensor, op: Reduction, dst: int, group: str, *_: Any) -> MetaTensor:
        unknown = "MindSpore does not say whether `dst` counts within the group or the world"
        require(group in WORLDS, f"the group {group!r} is not supported, since {unknown}")
        require_reducible(x, op)
        return x

    def compute(self, x: Array, op: Reduction, dst: Count, group: str, async_op: bool = True) -> Array:
        y = self.forwarded(x, op, dst)
        return y if self.rank == dst else x


@register
class DistCommAllGatherIntoTensor(Into):
    """AllGather, written to `out`. A 0-d `x` counts as a vector."""

    sample_tail = (2, WORLD)
    sample_share = 2.0

    def arranged(self, out: Any, x: Any, *_: Any) -> Arranged:
        return AllGather(), with_an_axis(x)

    def compute(
        self, out: Array, x: Array, rank_size: PositiveInt, group: str, async_op: bool = True
    ) -> Array:
        return self.forwarded(out, x)


@register
class DistCommGatherIntoTensor(Form):
    """AllGather, written to the `out` of rank `dst`. The result is that value there, and zeros elsewhere."""

    writes = ("out",)

    def arranged(self, out: Any, x: Any, _: int, dst: int, *__: Any) -> Arranged:
        return CollectiveGather(dst), with_an_axis(x)

    def infer(self, out: MetaTensor, x: MetaTensor, _: int, dst: int, *__: Any) -> MetaTensor:
        joined = self.joined_type(with_an_axis(x))
        require_shape(joined.shape, out=out if self.rank == dst else None)
        return joined

    def compute(
        self,
        out: Array,
        x: Array,
        rank_size: PositiveInt,
        dst: Count,
        rank_id: Count,
        group: str,
        async_op: bool = True,
    ) -> tuple[Array, Array]:
        y = self.forwarded(out, x, rank_size, dst)
        return (
            (y, y) if rank_id == dst else (out, np.zeros_like(np.concatenate([with_an_axis(x)] * rank_size)))
        )

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw((2 * len(x), *x.shape[1:])), x, 2, 1, draw.integer(0, 1), WORLD)


@register
class DistCommReduceScatterTensor(Into):
    """ReduceScatter, written to `out`."""

    dtypes = REDUCIBLE
    sample_tail = (2, "sum", WORLD)
    sample_share = 0.5

    def arranged(self, out: Any, x: Any, _: int, op: Reduction, *__: Any) -> Arranged:
        return ReduceScatter(op), x

    def compute(
        self, out: Array, x: Array, rank_size: PositiveInt, op: Reduction, group: str, async_op: bool = True
    ) -> Array:
        return self.forwarded(out, x, rank_size, op)


class FromList(Overwriting):
    """Takes a tensor like `out` for each rank."""

    def infer(self, out: MetaTensor, tensors: tuple[MetaTensor, ...], *rest: Any) -> MetaTensor:
        if self.rank == self.options((out, tensors, *rest)).get("src", self.rank):
            require_one_each(self.size, tensors=tensors)
            require_shape(out.shape, **{f"tensors[{i}]": x for i, x in enumerate(tensors)})
        super().infer(out, tensors, *rest)
        return out

    def stacked(self, out: Any, tensors: Sequence[Any]) -> Any:
        return out.like((self.size, *out.shape)) if isinstance(out, MetaTensor) else np.stack(tensors)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(x.shape), draw(x.shape)), *cls.sample_tail

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls.sample(draw, draw((2,))).refused(
            "there is one tensor for 2 ranks", draw((2,)), (draw((2,)),)
        )


@register
class DistCommReduceScatter(FromList):
    """The `out` of rank `r` gets the sum, or another `op`, of the ranks' `tensors[r]`."""

    dtypes = REDUCIBLE
    sample_tail = (2, "sum", WORLD)

    def arranged(self, out: Any, tensors: Any, _: int, op: Reduction, *__: Any) -> Arranged:
        return ReduceScatter(op), self.stacked(out, tensors)

    def compute(
        self,
        out: Array,
        tensors: tuple[Array, ...],
        rank_size: PositiveInt,
        op: Reduction,
        group: str,
        async_op: bool = True,
    ) -> Array:
        return self.forwarded(out, tensors, rank_size, op)[0]


@register
class DistCommScatter(FromList):
    """The `out` of rank `r` gets the `tensors[r]` of rank `src`."""

    sample_tail = (2, 1, 1, WORLD)

    def arranged(self, out: Any, tensors: Any, _: int, src: int, *__: Any) -> Arranged:
        return CollectiveScatter(src), self.stacked(out, tensors if self.rank == src else [out] * self.size)

    def compute(
        self,
        out: Array,
        tensors: tuple[Array, ...],
        rank_size: PositiveInt,
        src: Count,
        rank_id: Count,
        group: str,
        async_op: bool = True,
    ) -> Array:
        return self.forwarded(out, tensors, rank_size, src)[0]


@register
class DistCommScatterTensor(Into):
    """CollectiveScatter, written to `out`. Only the `x` of rank `src` is read."""

    sample_tail = (2, 1, 1, WORLD)
    sample_share = 0.5

    def arranged(self, out: Any, x: Any, _: int, src: int, *__: Any) -> Arranged:
        unread = self.joined_type(out) if isinstance(out, MetaTensor) else out
        return CollectiveScatter(src), x if self.rank == src else unread

    def compute(
        self,
        out: Array,
        x: Array,
        rank_size: PositiveInt,
        src: Count,
        rank_id: Count,
        group: str,
        async_op: bool = True,
    ) -> Array:
        return self.forwarded(out, x, rank_size, src)


@register
class DistCommBroadcast(Overwriting):
    """The `x` of rank `src`, written to `x`."""

    sample_tail = (1, 0, WORLD)

    def arranged(self, x: Any, src: int, *_: Any) -> Arranged:
        return Broadcast(src), (x,)

    def infer(self, x: MetaTensor, *_: Any) -> MetaTensor:
        return x

    def compute(self, x: Array, src: Count, rank_id: Count, group: str, async_op: bool = True) -> Array:
        return self.forwarded(x, src)[0]


@register
class DistCommBarrier(Form):
    """Barrier."""

    dtypes = Barrier.dtypes

    def arranged(self, *_: Any) -> Arranged:
        return (Barrier(),)

    def compute(self, group: str, async_op: bool = True) -> Array:
        return self.forwarded()

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(WORLD)


@register
class DistCommIrecv(Overwriting):
    """Receive, written to `x`."""

    sample_tail = (7, 1, WORLD)

    def arranged(self, x: Any, tag: int, src: int, *_: Any) -> Arranged:
        return (Receive(tag, src, x.shape, dtypes.dtype(x.dtype)),)

    def infer(self, x: MetaTensor, *_: Any) -> MetaTensor:
        return x

    def compute(self, x: Array, tag: int, src: Count, group: str) -> Array:
        return self.forwarded(x, tag, src)
