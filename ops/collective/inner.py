"""Collectives with their options as arguments. A call is complete on return, whatever `async_op` says."""

from ..base import *
from .direct import Extent, Receive, Send
from .forms import Arranged, Form, flattened
from .group import *
from .moving import AllGather
from .reducing import AllReduce, ReduceScatter
from .uneven import AlltoAllV, Counts


@register
class InnerCommAllReduce(Form):
    """AllReduce."""

    dtypes = REDUCIBLE
    sample_tail = ("sum", WORLD)

    def arranged(self, x: Any, op: Reduction, *_: Any) -> Arranged:
        return AllReduce(op), x

    def compute(self, x: Array, op: Reduction, group: str, async_op: bool = True) -> Array:
        return self.forwarded(x, op)


@register
class InnerCommAllGather(Form):
    """AllGather."""

    sample_tail = (2, WORLD)

    def arranged(self, x: Any, *_: Any) -> Arranged:
        return AllGather(), x

    def compute(self, x: Array, rank_size: PositiveInt, group: str, async_op: bool = True) -> Array:
        return self.forwarded(x)


@register
class InnerCommReduceScatter(Form):
    """ReduceScatter."""

    dtypes = REDUCIBLE
    sample_tail = (2, "sum", WORLD)

    def arranged(self, x: Any, _: int, op: Reduction, *__: Any) -> Arranged:
        return ReduceScatter(op), x

    def compute(
        self, x: Array, rank_size: PositiveInt, op: Reduction, group: str, async_op: bool = True
    ) -> Array:
        return self.forwarded(x, rank_size, op)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw((2 * shape[0], *shape[1:]))


@register
class InnerCommAllToAllV(Form):
    """AlltoAllV."""

    def arranged(self, x: Any, _: str, sent: Counts, received: Counts, *__: Any) -> Arranged:
        return AlltoAllV(), flattened(x), sent, received

    def compute(
        self,
        x: Array,
        group: str,
        sent: Counts,
        received: Counts,
        rank_size: PositiveInt,
        split_sizes_empty: bool,
        async_op: bool = True,
    ) -> Array:
        return self.forwarded(x, group, sent, received)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return WORLD, (x.size // 3, x.size - x.size // 3), draw.shape(2, 0, 3), 2, False


@register
class InnerCommIsend(Form):
    """Send, with a 0-d zero for its result."""

    aliases = ("DistCommIsend",)
    sample_tail = (1, WORLD, 7)

    def arranged(self, x: Any, dst: int, _: str, tag: int) -> Arranged:
        return Send(tag, dst), x

    def infer(self, x: MetaTensor, *_: Any) -> MetaTensor:
        return x.like(())

    def compute(self, x: Array, dst: Count, group: str, tag: int) -> Array:
        return np.zeros_like(self.forwarded(x, dst, group, tag), shape=())


@register
class InnerCommIrecv(Form):
    """Receive."""

    def arranged(self, tag: int, src: int, shape: Extent, _: str, dtype: DType) -> Arranged:
        return (Receive(tag, src, shape, dtype),)

    def compute(self, tag: int, src: Count, shape: Extent, group: str, dtype: DType) -> Array:
        return self.forwarded(tag, src, shape, group, dtype)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(7, 1, x.shape, WORLD, draw.dtype)
