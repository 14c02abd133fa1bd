"""Sorting tokens by the experts that they chose. N tokens each choose K experts.

Every sort is stable over the (N, K) choices, read row by row.
"""

from ..array.moving import Moving
from ..base import *


def by_expert(experts: Array) -> tuple[Array, Array]:
    """The flat choices in the order of their experts, and for each choice its place in that order."""
    order = experts.ravel().argsort(kind="stable")
    return order, inverse(order)


def inverse(permutation: Array) -> Array:
    places = np.empty_like(permutation)
    places[permutation] = np.arange(permutation.size)
    return places


def as_permutation(positions: Array, name: str) -> Array:
    """`positions`, flat, given that they hold each number below their count."""
    flat = in_range(positions.ravel(), positions.size, what=f"an entry of `{name}`")
    require(np.bincount(flat).max(initial=1) == 1, f"`{name}` names a row twice")
    return flat


def queued(experts: Array) -> Array:
    """For each flat choice, how many earlier ones went to the same expert."""
    order, places = by_expert(experts)
    return places - np.searchsorted(experts.ravel()[order], experts.ravel())


def _require_choices(x: MetaTensor, expert_idx: MetaTensor) -> None:
    require_rank(2, x=x, expert_idx=expert_idx)
    require_shape((x.shape[0], expert_idx.shape[1]), expert_idx=expert_idx)


def _kept(choices: int, limit: int | None) -> int:
    return min(choices, limit) if limit else choices


def _int32(*shape: int) -> MetaTensor:
    return MetaTensor(dtypes.int32, shape)


def sample_choices(draw: Draw, tokens: int, k: int, experts: int) -> Array:
    return draw.as_int32(draw.indices((tokens, k), experts))


def sample_places(draw: Draw, count: int) -> Array:
    return draw.as_int32(draw.indices((count,), count, unique=True))


class Routing(Moving):
    """Copies each token once for each expert that it chose."""

    dtypes = FLOATS

    EXPERTS = (2, 8, 256)
    """In samples: so few that most choices tie, a usual number, and so many that most are idle."""


@register
class MoeInitRouting(Routing):
    """The tokens sorted by expert, where each choice went, and the sorted experts.

    `row_idx[n, k]` is `k * N + n`, and says where the second result has the place of that choice.
    `active_num` counts tokens: `min(active_num, N) * K` rows are kept.
    """

    def infer(
        self, x: MetaTensor, row_idx: MetaTensor, expert_idx: MetaTensor, active_num: int
    ) -> tuple[MetaTensor, ...]:
        _require_choices(x, expert_idx)
        require_shape(expert_idx.shape, row_idx=row_idx)
        rows = min(x.shape[0], active_num) * expert_idx.shape[1]
        return x.like((rows, x.shape[1])), _int32(expert_idx.size), _int32(expert_idx.size)

    def compute(
        self, x: Array, row_idx: Indices, expert_idx: Indices, active_num: Count
    ) -> tuple[Array, ...]:
        order, _ = by_expert(expert_idx)
        sources = as_permutation(row_idx, "row_idx")[order]
        kept = sources[: min(len(x), active_num) * expert_idx.shape[1]]
        return x[kept % len(x)], inverse(sources), expert_idx.ravel()[order]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for experts, active in *((experts, 2**24) for experts in cls.EXPERTS), (8, 2), (8, 7):
            k, width = draw.choice(1, 2, 3), draw.choice(4, 64)
            yield call(draw((7, width)), draw.numbered((7, k)), sample_choices(draw, 7, k, experts), active)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        choices = draw.numbered((3, 2)), sample_choices(draw, 3, 2, 4)
        yield refused("a token has no choices", draw((4, 2)), *choices, 4)


@register
class MoeInitRoutingV2(Routing):
    """The tokens sorted by expert, the row of choice `n * K + k` among them, and two tallies of the experts.

    With `drop_pad_mode` 0, `active_num` rows are kept, or all for 0, and the third result has running totals
    (`tally` 1) or counts (2). With mode 1 the tokens are (experts, capacity, H), padded with zeros; a choice
    that finds its expert full has the row -1, and the last result has the counts before that, if asked.
    A tally that is not asked for is scratch.
    """

    def infer(
        self,
        x: MetaTensor,
        expert_idx: MetaTensor,
        active_num: int,
        expert_capacity: int,
        expert_num: int,
        drop_pad_mode: int,
        tally: int,
        counts_before: bool,
    ) -> tuple[MetaTensor, ...]:
        _require_choices(x, expert_idx)
        if drop_pad_mode or tally:
            require(expert_num > 0, "`expert_num` must be positive to count or to pad the experts")
        if drop_pad_mode:
            require(expert_capacity > 0, "`expert_capacity` must be positive with `drop_pad_mode` 1")
        rows = (expert_num, expert_capacity) if drop_pad_mode else (_kept(expert_idx.size, active_num),)
        return x.like((*rows, x.shape[1])), _int32(expert_idx.size), _int32(expert_num), _int32(expert_num)

    def compute(
        self,
        x: Array,
        expert_idx: Indices,
        active_num: Count,
        expert_capacity: Count,
        expert_num: Count,
        drop_pad_mode: Literal[0, 1],
        tally: Literal[0, 1, 2],
        counts_before: bool,
    ) -> tuple[Array, ...]:
        experts, k = expert_idx.ravel(), expert_idx.shape[1]
        counts = scratch = np.zeros(expert_num, np.int64)
        if drop_pad_mode or tally:
            counts = np.bincount(in_range(experts, expert_num, what="an expert"), minlength=expert_num)
        if not drop_pad_mode:
            order, places = by_expert(experts)
            kept = order[: _kept(order.size, active_num)]
            return x[kept // k], places, counts.cumsum() if tally == 1 else counts, scratch
        seats = queued(experts)
        kept = np.flatnonzero(seats < expert_capacity)
        padded = np.zeros((expert_num, expert_capacity, x.shape[1]), x.dtype)
        padded[experts[kept], seats[kept]] = x[kept // k]
        places = np.where(seats < expert_capacity, experts * expert_capacity + seats, -1)
        return padded, places, scratch, counts if counts_before else scratch

    def unspecified_in(self, *args: Any) -> dict[int, Any]:
        *_, drops, tally, counts_before = args
        return {2: bool(drops or not tally), 3: not (drops and counts_before)}

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        dropless = [(0, 0, experts, 0, tally, False) for tally, experts in zip((0, 1, 2), cls.EXPERTS)]
        active = [(0, 0, 256, 0, 1, False), (5, 0, 8, 0, 2, False), (100, 0, 2, 0, 1, False)]
        padded = [(0, 4, 2, 1, 0, True), (0, 1, 8, 1, 0, False), (0, 6, 16, 1, 0, True)]
        for options in dropless + active + padded:
            choices = sample_choices(draw, 7, draw.choice(1, 3, 3), options[2])
            yield call(draw((7, draw.choice(5, 64))), choices, *options)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, choices = draw((3, 2)), sample_choices(draw, 3, 2, 4)
        yield refused("a token has no choices", draw((4, 2)), choices, 0, 0, 4, 0, 0, False)
        yield refused("the experts have no capacity", x, choices, 0, 0, 4, 1, 0, False)


@register
class MoeTokenPermute(Routing):
    """The tokens sorted by expert, and the row of choice `n * K + k` among them.

    `num_out_tokens` shortens only the tokens. None and 0 keep them all.
    """

    def infer(
        self, tokens: MetaTensor, indices: MetaTensor, num_out_tokens: int | None, padded_mode: bool
    ) -> tuple[MetaTensor, MetaTensor]:
        require_rank(2, tokens=tokens)
        require_rank((1, 2), indices=indices)
        require_shape((tokens.shape[0], *indices.shape[1:]), indices=indices)
        k = math.prod(indices.shape[1:])
        require((k >= 1) & (k <= 512), f"a token must choose 1 to 512 experts, but chooses {k}")
        return tokens.like((_kept(indices.size, num_out_tokens), tokens.shape[1])), _int32(indices.size)

    def compute(
        self,
        tokens: Array,
        indices: Indices,
        num_out_tokens: Count | None = None,
        padded_mode: Literal[False] = False,
    ) -> tuple[Array, Array]:
        order, places = by_expert(indices)
        return tokens[order[: _kept(order.size, num_out_tokens)] // math.prod(indices.shape[1:])], places

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for experts, *limit in *zip(cls.EXPERTS), (2, 0), (8, 4), (8, 100):
            yield call(draw((7, draw.choice(5, 64))), draw.indices((7, draw.choice(2, 3)), experts), *limit)
        yield call(draw((7, 5)), draw.indices((7,), 3))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a token has no choices", draw((4, 2)), draw.indices((3, 2), 4))


@register
class MoeTokenPermuteGrad(Gradient):
    """The gradient of MoeTokenPermute's tokens: for each one, the sum of its rows of `dy` that were kept."""

    of = MoeTokenPermute

    def infer(
        self, dy: MetaTensor, sorted_indices: MetaTensor, num_topk: int, padded_mode: bool
    ) -> MetaTensor:
        require_rank(2, dy=dy)
        require_rank(1, sorted_indices=sorted_indices)
        choices = sorted_indices.size
        require(choices % num_topk == 0, f"{choices} choices are not {num_topk} for each token")
        require(dy.shape[0] <= choices, f"`dy` has {dy.shape[0]} rows for {choices} choices")
        return dy.like((choices // num_topk, dy.shape[1]))

    def compute(
        self,
        dy: Array,
        sorted_indices: Indices,
        num_topk: PositiveInt = 1,
        padded_mode: Literal[False] = False,
    ) -> Array:
        places = as_permutation(sorted_indices, "sorted_indices").reshape(-1, num_topk)
        return total(np.pad(dy, [(0, places.size - len(dy)), (0, 0)])[places], 1)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return call(forward.dy, forward.y[1], math.prod(forward.args[1].shape[1:]))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((15, 4)), sample_places(draw, 15), 3)  # any permutation is the result of some routing

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`dy` has more rows than there are choices", draw((5, 2)), draw.numbered((4,)), 2)


@register
class MoeComputeExpertTokens(Op):
    """For each expert, how many of the `sorted_experts` are that one or an earlier one: running totals."""

    dtypes = (dtypes.int32,)
    omits = ONLY_PLAIN

    def infer(self, sorted_experts: MetaTensor, num_expert: int) -> MetaTensor:
        require_rank(1, sorted_experts=sorted_experts)
        return sorted_experts.like((num_expert,))

    def compute(self, sorted_experts: Array, num_expert: PositiveInt) -> Array:
        require((sorted_experts[:-1] <= sorted_experts[1:]).all(), "`sorted_experts` must be sorted")
        return np.searchsorted(sorted_experts, np.arange(num_expert), "right")

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for count, experts in (1, 4), (7, 1), (13, 3), (5, 8), (67, 8), (131, 256):
            yield call(draw.as_int32(draw.sorted_indices(count, experts)), experts)
