"""The family of ops that need the other ranks of a group."""

from functools import reduce

from ...vm.ranks.communicating import Communicating
from ...vm.ranks.exchange import Exchange, Message, Seat
from ...vm.ranks.groups import WORLD
from ..base import *

__all__ = [
    "REDUCIBLE", "SAMPLE_RANKS", "WORLD", "Collective", "Exchange", "Message", "RankId", "RankSize",
    "Reduction", "placeholder", "require_reducible",
]  # fmt: skip

SAMPLE_RANKS = 8
"""A sample is the call of one rank. If it states no size, it is for a group of this many."""
REDUCIBLE = (*BOOL, *NUMBERS)

Reduction = Literal["sum", "max", "min", "prod", "avg"]
RankSize = PositiveInt | None
"""The size of the group. MindSpore's constructor looks it up, and an export records it."""
RankId = Count | None
"""The caller's rank within the group, which is looked up and recorded likewise."""

_SIZES = ("rank_size", "world_size", "device_num", "split_count")
_FOLDS = {"sum": np.add, "avg": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


class Collective(Communicating, Op):
    """A rank in an attribute or an argument counts within the group."""

    widens = False
    sample_ranks = (1, 2)

    def stated_seat(self, options: dict[str, Any]) -> Seat:
        size = next((options[name] for name in _SIZES if options.get(name) is not None), UNKNOWN)
        rank = UNKNOWN if options.get("rank_id") is None else options["rank_id"]
        require(rank < size, f"`rank_id` must be below {size}, the size of the group, but is {rank}")
        return Seat(options.get("group", WORLD), rank, size)

    def meeting(self, root: int | None = None, **terms: Any) -> Exchange:
        """Each rank of the group must call this op, with this root and these terms."""
        named = {f"`{name}`": value for name, value in terms.items()}
        return Exchange({"the op": self.name, "the root": root, **named}, root=root)

    def reduced(self, x: Array, op: Reduction) -> Array:
        """The ranks' `x`, folded in rank order, and floats in 64 bits."""

        def formula(xs: list[Array]) -> Array:
            result = reduce(_FOLDS[op], xs[1:], widened(xs[0]))
            return result / len(xs) if op == "avg" else result

        return self.combined(x, formula)

    def share(self, x: Array, axis: int = 0) -> Array:
        """This rank's piece, when `x` is cut into an equal one for each rank."""
        length = x.shape[axis] // self.size
        return x.take(np.arange(self.rank * length, (self.rank + 1) * length), axis)

    def share_type(self, x: MetaTensor, axis: int = 0) -> MetaTensor:
        require_min_rank(1, x=x)
        length = x.shape[axis_of(axis, x.ndim)]
        require(
            length % self.size == 0, f"{self.size} ranks cannot share the {length} along axis {axis} of {x}"
        )
        return x.like(replaced(x.shape, axis, length // self.size))

    def joined_type(self, x: MetaTensor, axis: int = 0) -> MetaTensor:
        require_min_rank(1, x=x)
        return x.like(replaced(x.shape, axis, x.shape[axis_of(axis, x.ndim)] * self.size))


def require_reducible(x: MetaTensor, op: Reduction) -> None:
    require(op != "avg" or x.dtype in INEXACT, f'"avg" has no stated rounding for {x.dtype.name}', TypeError)
    require(op not in ("max", "min") or x.dtype not in COMPLEX, f'"{op}" takes no complex data', TypeError)


def placeholder(x: Array) -> Array:
    """The result on a rank that gets none."""
    return np.zeros(1, x.dtype)
