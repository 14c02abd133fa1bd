"""Choosing experts from their scores. Of equal scores, the earlier expert comes first."""

from ..base import *
from ..base.draw import numbered
from ..elementwise.activation_smooth import sigmoid
from ..nn.softmax import softmax
from .ranking import are_distinct, ranked


def _in_best_groups(scores: Array, groups: int, kept: int, leaders: int) -> Array:
    """`scores` with 0 outside the `kept` groups whose `leaders` best scores have the largest sum."""
    grouped = scores.reshape(*scores.shape[:-1], groups, scores.shape[-1] // groups)
    merits = np.sort(grouped)[..., -leaders:].sum(-1)
    return np.where(ranked(merits).argsort()[..., None] < kept, grouped, 0).reshape(scores.shape)


def _require_groups(experts: int, groups: int, kept: int, leaders: int) -> None:
    require(experts % groups == 0, f"{experts} experts do not make {groups} equal groups")
    require(kept <= groups, f"cannot keep {kept} of {groups} groups")
    require(leaders <= experts // groups, f"cannot sum {leaders} scores in a group of {experts // groups}")


def _tie_width(p: Array, logits: Array) -> Array:
    """How far below `p` a probability may lie and still round to the same one."""
    # A kernel rounds the result, and before that `logit - max` in float32. It may flush a tiny one to zero.
    return 2 * (double(np.spacing(cast_like(p, logits))) + 2.0**-18 * p + 1e-37)


def _near_ties(logits: Array) -> Array:
    """For each rank, whether its probability may round to that of a different logit."""
    ordered = -np.sort(-double(logits))
    p, falls = softmax(ordered, -1), ordered[..., 1:] < ordered[..., :-1]
    is_close = falls & (p[..., :-1] - p[..., 1:] <= _tie_width(p[..., :-1], logits))
    levels = np.insert(falls, 0, True, -1).cumsum().reshape(p.shape)  # equal logits share one
    return np.isin(levels, [levels[..., :-1][is_close], levels[..., 1:][is_close]])


@register
class MoeGatingTopKSoftmax(Op):
    """The `k` largest of `softmax(x)`, not normalised again, their experts, and `row_idx[n, k] = k * N + n`.

    A `finished` row keeps its weights, and gets the number of experts for each expert. A kernel may order
    two experts either way if their logits differ but their probabilities are equal up to rounding.
    """

    dtypes = FLOATS
    error_scale = "element"
    omits = ("nan", "special", "huge")

    def infer(self, x: MetaTensor, finished: MetaTensor | None, k: int) -> tuple[MetaTensor, ...]:
        require_rank((2, 3), x=x)
        require_shape(x.shape[:-1], finished=finished)
        require(k <= x.shape[-1], f"cannot choose {k} of {x.shape[-1]} experts")
        y = x.like(replaced(x.shape, -1, k))
        return y, y.like(dtype=dtypes.int32), y.like(dtype=dtypes.int32)

    def compute(self, x: Array, finished: Mask | None = None, k: PositiveInt = 1) -> tuple[Array, ...]:
        chosen = ranked(x)[..., :k]
        experts = chosen if finished is None else np.where(finished[..., None], x.shape[-1], chosen)
        rows = numbered((math.prod(x.shape[:-1]), k)).reshape(chosen.shape)
        return np.take_along_axis(softmax(x, -1), chosen, -1), experts, rows

    def reconciled(self, result: Any, answer: Any, x: Array, finished: Array | None, k: int) -> Any:
        (weights, experts, rows), best, last = result, answer[1], x.shape[-1] - 1
        if np.array_equal(experts, best):
            return result
        p = softmax(double(x), -1)
        theirs, ours = (np.take_along_axis(p, each.clip(0, last), -1) for each in (experts, best))
        is_tied = _near_ties(x)[..., :k] & (abs(theirs - ours) <= _tie_width(np.maximum(theirs, ours), x))
        is_valid = (experts >= 0) & (np.maximum(experts, best) <= last) & are_distinct(experts)
        return weights, np.where(is_tied & is_valid, best, experts), rows

    def unspecified_in(self, x: Array, *_: Any) -> dict[int, Any]:
        """MindSpore does not say how the rows of a batch are numbered."""
        return {2: x.ndim == 3}

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, k in ((5, 8), 2), ((7, 3), 3), ((3, 256), 8), ((2, 3, 5), 2):
            yield call(draw(shape), None, k)
        for shape in (7, 8), (2, 3, 5):
            yield call(draw(shape), draw.mask(shape[:-1]), 3)
        yield call(draw((5, 67)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("there are fewer experts than `k`", draw((2, 3)), None, 4)


@register
class GroupTopk(Op):
    """Sets the scores in `token` to 0, except in the `k` best of `group_num` groups of experts.

    A group is judged by the sum of its `k_inner` best scores. `idx_arr` counts from 0.
    """

    dtypes = FLOATS
    writes = ("token",)
    returns = "token"
    omits = all_but("plain", "ties", "large")

    def infer(
        self, token: MetaTensor, idx_arr: MetaTensor, group_num: int, k: int, k_inner: int
    ) -> MetaTensor:
        require_rank((2, 3), token=token)
        require_rank(1, idx_arr=idx_arr)
        require(idx_arr.size >= token.shape[-1], f"`idx_arr` must number all {token.shape[-1]} experts")
        _require_groups(token.shape[-1], group_num, k, k_inner)
        return token

    def compute(
        self, token: Array, idx_arr: Indices, group_num: PositiveInt, k: PositiveInt, k_inner: PositiveInt = 1
    ) -> Array:
        experts = token.shape[-1]
        require((idx_arr[:experts] == np.arange(experts)).all(), "`idx_arr` must count from 0")
        return _in_best_groups(token, group_num, k, k_inner)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, *options in ((5, 6), 3, 1), ((7, 12), 4, 2, 2), ((3, 256), 8, 4, 2), ((2, 3, 8), 2, 1, 4):
            yield call(draw(shape), draw.numbered((1024,)), *options)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the groups are not equal", draw((2, 7)), draw.numbered((7,)), 2, 1)


@register
class FusedAddTopKDiv(Op):
    """The float32 weights `sigmoid(x)` of the `k` best experts, and those experts.

    They are ranked by GroupTopk of `sigmoid(x) + add_num`, which keeps `group_topk` groups by their `n` best
    scores. With `is_norm`, each token's weights are scaled to add up to `scale`.
    """

    dtypes = FLOATS
    omits = ONLY_PLAIN  # a sigmoid near 0 or 1 makes ties that rounding breaks

    def infer(self, x: MetaTensor, add_num: MetaTensor, *options: Any) -> tuple[MetaTensor, MetaTensor]:
        group_num, group_topk, n, k = options[:4]
        require_rank(2, x=x)
        require_shape(x.shape[1:], add_num=add_num)
        _require_groups(x.shape[1], group_num, group_topk, n)
        kept = x.shape[1] // group_num * group_topk
        require(k <= kept, f"cannot choose {k} of the {kept} experts in the groups that are kept")
        return x.like((x.shape[0], k), dtypes.float32), x.like((x.shape[0], k), dtypes.int32)

    def compute(
        self,
        x: Array,
        add_num: Floats,
        group_num: PositiveInt,
        group_topk: PositiveInt,
        n: PositiveInt,
        k: PositiveInt,
        activate_type: Literal[0] = 0,
        is_norm: bool = True,
        scale: float = 2.5,
        mapping_num: None = None,
        mapping_table: None = None,
        enable_expert_mapping: Literal[False] = False,
    ) -> tuple[Array, Array]:
        scores = sigmoid(x)
        chosen = ranked(_in_best_groups(scores + add_num, group_num, group_topk, n))[:, :k]
        weights = np.take_along_axis(scores, chosen, 1)
        return weights / total(weights, 1, keepdims=True) * scale if is_norm else weights, chosen

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for experts, *options in (
            (12, 4, 2, 2, 3),
            (6, 1, 1, 1, 2, 0, False),
            (8, 2, 1, 4, 4, 0, True, 1.0),
            (256, 8, 4, 2, 8),
        ):
            yield call(draw((5, experts)), draw.between(0, 1, (experts,)), *options)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the groups that are kept have too few experts", draw((2, 8)), draw((8,)), 4, 1, 2, 3)
