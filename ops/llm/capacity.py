"""Routers that give each expert a fixed number of seats, and drop the choices that find none."""

from ..base import *
from ..base.draw import Source
from .routing import queued

_ZERO: Any = 0.0


def _seated(experts: Array, is_wanted: Array, capacity: int, count: int, by_rank: int) -> tuple[Array, Array]:
    """What the routers return, if only the choices that are wanted queue for a seat."""
    batch, token, _ = np.asarray(np.indices(experts.shape))
    queues = np.where(is_wanted, batch * count + in_range(experts, count, what="an expert"), -1)
    axes = (0, 2, 1) if by_rank else (0, 1, 2)
    seats = queued(turn := queues.transpose(axes)).reshape(turn.shape).transpose(axes)
    has_seat = is_wanted & (seats < capacity)
    dispatch = np.zeros((len(experts), count, capacity), np.int64)
    dispatch[batch[has_seat], experts[has_seat], seats[has_seat]] = token[has_seat] + 1
    return dispatch, experts * (capacity + 1) + np.where(has_seat, seats + 1, 0)


class Router(Op):
    """Seats the (batch, N, K) choices at experts of a fixed capacity."""

    dtypes = INDEX_DTYPES
    omits = ONLY_PLAIN

    def infer(self, experts: MetaTensor, capacity: int, expert_num: int, *_: Any) -> tuple[MetaTensor, ...]:
        require_rank(3, input=experts)
        return experts.like((experts.shape[0], expert_num, capacity)), experts

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for capacity, count, drop_type in (6, 4, 0), (6, 4, 1), (1, 8, 0), (16, 4, 1), (4, 256, 0):
            experts = draw.noted(
                draw.uniform(0, count - 1, (2, 7, 3), draw.dtype), Source("indices", (count,))
            )
            yield call(experts, capacity, count, drop_type, *cls.sample_arguments(draw, experts))


@register
class TopKRouter(Router):
    """For each seat of each expert its token, and for each choice `expert * (capacity + 1) + seat`.

    Tokens and seats count from 1, so 0 is an empty seat, and seat 0 is a dropped choice. With `drop_type` 0
    the choices queue token by token, and with 1 all first choices come before the second ones.
    """

    def compute(
        self, experts: Array, capacity: Count, expert_num: PositiveInt, drop_type: Literal[0, 1] = 0
    ) -> tuple[Array, Array]:
        return _seated(experts, np.ones(experts.shape, bool), capacity, expert_num, drop_type)


@register
class TopPRouter(Router):
    """TopKRouter, which also drops each choice at which a token's total `router_prob` reaches `threshold`."""

    def infer(self, experts: MetaTensor, *options: Any) -> tuple[MetaTensor, ...]:
        require_shape(experts.shape, router_prob=options[-1])
        return super().infer(experts, *options)

    def compute(
        self,
        experts: Array,
        capacity: Count,
        expert_num: PositiveInt,
        drop_type: Literal[0, 1] = 0,
        threshold: float = 0.0,
        router_prob: Coefficient = _ZERO,
    ) -> tuple[Array, Array]:
        # float32 under `vm.precise` too, since a total such as 0.5 + 0.2 must meet a threshold of 0.7.
        is_wanted = router_prob.cumsum(-1, np.float32) < np.float32(threshold)
        return _seated(experts, is_wanted, capacity, expert_num, drop_type)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.choice(0.5, 0.75), draw.between(0, 0.5, x.shape, dtypes.float32)
