"""Collectives that write pieces of any size to a tensor that they are given."""

from ..base import *
from .forms import Arranged, Form, Overwriting, flattened
from .group import *
from .uneven import AllGatherV, AlltoAllV, AlltoAllVC, Counts, ReduceScatterV


def filled(out: Array, y: Array) -> Array:
    """A flat result in the shape of `out`. One with no elements leaves `out` as it is."""
    return y.reshape(out.shape) if y.ndim else out


class ByRows(Overwriting):
    """An uneven collective whose sizes count rows. With no sizes, the ranks have equal shares."""

    def elements(self, whole: Any, rows: Counts) -> Counts:
        require_min_rank(1, **{"the whole tensor": whole})
        rows = rows or (whole.shape[0] // self.size,) * self.size
        require(sum(rows) == whole.shape[0], f"the sizes {rows} must add up to {whole.shape[0]}")
        return tuple(n * math.prod(whole.shape[1:]) for n in rows)

    def infer(self, out: MetaTensor, x: MetaTensor, *rest: Any) -> MetaTensor:
        require_min_rank(1, out=out, x=x)
        require(fits(out.shape[1:], x.shape[1:]), f"{out} and {x} may differ only along axis 0")
        y = super().infer(out, x, *rest)
        require(out.size == y.size * y.ndim, f"`out` must have {y.size * y.ndim} elements, but is {out}")
        return out


@register
class DistCommAllGatherIntoTensorUneven(ByRows):
    """The ranks' `x`, joined along axis 0 and written to `out`. `rows` has their lengths."""

    def arranged(self, out: Any, x: Any, rows: Counts, *_: Any) -> Arranged:
        return AllGatherV(), flattened(x), self.elements(out, rows)

    def compute(
        self, out: Array, x: Array, rows: Counts, rank_size: PositiveInt, group: str, async_op: bool = True
    ) -> Array:
        return filled(out, self.forwarded(out, x, rows))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw((2 * len(x), *x.shape[1:])), x, draw.choice((), (len(x),) * 2), 2, WORLD)


@register
class DistCommReduceScatterTensorUneven(ByRows):
    """The `out` of rank `r` gets the next `rows[r]` rows of the AllReduce of `x`."""

    dtypes = REDUCIBLE

    def arranged(self, out: Any, x: Any, rows: Counts, _: int, op: Reduction, *__: Any) -> Arranged:
        return ReduceScatterV(op), flattened(x), self.elements(x, rows)

    def compute(
        self,
        out: Array,
        x: Array,
        rows: Counts,
        rank_size: PositiveInt,
        op: Reduction,
        group: str,
        async_op: bool = True,
    ) -> Array:
        return filled(out, self.forwarded(out, x, rows, rank_size, op))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw((len(x) + 2, *x.shape[1:])), (len(x), 2), 2, "sum", WORLD


class Refilling(Form):
    """Writes the flat result to `out`, which may have any shape, and gives it too."""

    writes = (0,)

    def infer(self, out: MetaTensor, *rest: Any) -> MetaTensor:
        y = super().infer(out, *rest)
        if y.ndim:
            require(out.size == y.size, f"`out` must have {y.size} elements, but is {out}")
        return y


@register
class DistCommAllToAllVSingle(Refilling):
    """AlltoAllV, also written to `out`."""

    def arranged(self, out: Any, x: Any, _: str, sent: Counts, received: Counts, *__: Any) -> Arranged:
        return AlltoAllV(), flattened(x), sent, received

    def compute(
        self,
        out: Array,
        x: Array,
        group: str,
        sent: Counts,
        received: Counts,
        rank_size: PositiveInt,
        split_sizes_empty: bool,
        async_op: bool = True,
    ) -> tuple[Array, Array]:
        y = self.forwarded(out, x, group, sent, received)
        return filled(out, y), y

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw((3,)), WORLD, (1, 2), (x.size // 3, x.size - x.size // 3), 2, False


@register
class DistCommAllToAllVC(Refilling):
    """AlltoAllVC, also written to `out`."""

    def arranged(self, out: Any, x: Any, _: str, matrix: Counts, *__: Any) -> Arranged:
        return AlltoAllVC(), flattened(x), matrix

    def compute(
        self,
        out: Array,
        x: Array,
        group: str,
        matrix: Counts,
        rank_size: PositiveInt,
        rank_id: Count,
        async_op: bool = True,
    ) -> tuple[Array, Array]:
        y = self.forwarded(out, x, group, matrix)
        return filled(out, y), y

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw((3,)), WORLD, (2, x.size, 3, 0), 2, 1
