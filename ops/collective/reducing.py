"""Collectives that fold the ranks' tensors element by element."""

from ..base import *
from .group import *


class Reducing(Collective):
    dtypes = REDUCIBLE
    omits = ("huge", "tiny")  # whether a partial product is lost depends on the order

    def exchange(self, *args: Any) -> Exchange:
        options = self.options(args)
        return self.meeting(options.get("dest_rank"), x=args[0], op=options["op"])

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        ops = {"f": ("max", "min", "avg"), "c": ("avg",)}.get(draw.dtype.kind, ("max", "min"))
        return super().sample_attributes(draw) | {"op": draw.choice("sum", "prod", *ops)}


@register
class AllReduce(Reducing):
    """The sum, or another `op`, of the ranks' `x`."""

    op: Reduction = "sum"
    group: str = WORLD

    sample_ranks = (0, 2)

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_reducible(x, self.op)
        return x

    def compute(self, x: Array) -> Array:
        return self.reduced(x, self.op)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("integers have no average", draw((2,), dtypes.int32), op="avg")


@register
class Reduce(Reducing):
    """AllReduce on `dest_rank`, and `[0]` on the other ranks."""

    dest_rank: Count
    op: Reduction = "sum"
    group: str = WORLD

    sample_options = {"dest_rank": (0, 0, 1)}

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_reducible(x, self.op)
        return x if self.rank == self.dest_rank else x.like((1,))

    def compute(self, x: Array) -> Array:
        y = self.reduced(x, self.op)
        return y if self.rank == self.dest_rank else placeholder(x)


class Scattering(Reducing):
    def infer(self, x: MetaTensor) -> MetaTensor:
        require_reducible(x, self.attributes["op"])
        return self.share_type(x)

    def compute(self, x: Array) -> Array:
        return self.share(self.reduced(x, self.attributes["op"]))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw((SAMPLE_RANKS * shape[0], *shape[1:]))


@register
class ReduceScatter(Scattering):
    """Rank `r` gets piece `r` of the AllReduce of `x`, which is cut along axis 0."""

    op: Reduction = "sum"
    group: str = WORLD
    rank_size: RankSize = None

    sample_options = {"rank_size": (..., 2, 4)}

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("2 ranks cannot share 3 rows", draw((3, 2)), rank_size=2)
