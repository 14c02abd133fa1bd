"""Bringing the experts' rows back to their tokens, each with its weight."""

from ..base import *
from .routing import as_permutation, inverse, sample_choices, sample_places


def _unpermuted(tokens: MetaTensor, sorted_indices: MetaTensor, probs: MetaTensor | None) -> MetaTensor:
    require_rank(2, permuted_tokens=tokens, probs=probs)
    require_shape(tokens.shape[:1], sorted_indices=sorted_indices)
    if probs is None:
        return tokens
    require(probs.shape[1] > 0, f"`probs` must have a column, but has shape {probs.shape}")
    require(probs.size == tokens.shape[0], f"`probs` has {probs.size} weights for {tokens.shape[0]} rows")
    return tokens.like((probs.shape[0], tokens.shape[1]))


@register
class MoeTokenUnpermute(Op):
    """`sum over k of probs[n, k] * tokens[sorted_indices[n * K + k]]`, or without `probs` just those rows."""

    aliases = ("InnerMoeTokenUnpermute",)
    dtypes = FLOATS

    def infer(
        self, tokens: MetaTensor, sorted_indices: MetaTensor, probs: MetaTensor | None, *_: Any
    ) -> MetaTensor:
        return _unpermuted(tokens, sorted_indices, probs)

    def compute(
        self,
        tokens: Array,
        sorted_indices: Indices,
        probs: Floats | None = None,
        padded_mode: Literal[False] = False,
        restore_shape: Ints | None = None,
    ) -> Array:
        places = as_permutation(sorted_indices, "sorted_indices")
        return (
            tokens[places]
            if probs is None
            else total(probs[..., None] * tokens[places.reshape(probs.shape)], 1)
        )

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for count, k, width in (7, 3, 5), (5, 2, 7), (3, 1, 64), (1, 5, 128):
            probs = draw.between(0, 1, (count, k))
            yield call(draw((count * k, width)), sample_places(draw, count * k), probs)
        yield call(draw((7, 5)), sample_places(draw, 7))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a row has no weight", draw((6, 2)), sample_places(draw, 6), draw((2, 2)))


@register
class MoeTokenUnpermuteGrad(Gradient):
    """The gradients of MoeTokenUnpermute's tokens and `probs`. Without `probs` the second is scratch."""

    of = MoeTokenUnpermute
    wrt = ("tokens", "probs")
    omits = ("huge",)

    def infer(
        self,
        tokens: MetaTensor,
        dy: MetaTensor,
        sorted_indices: MetaTensor,
        probs: MetaTensor | None,
        *_: Any,
    ) -> tuple[MetaTensor, MetaTensor]:
        require_shape(_unpermuted(tokens, sorted_indices, probs).shape, dy=dy)
        return tokens, tokens.like(probs.shape if probs else ())

    def compute(
        self,
        tokens: Array,
        dy: Array,
        sorted_indices: Indices,
        probs: Floats | None = None,
        padded_mode: Literal[False] = False,
        restore_shape: Ints | None = None,
    ) -> tuple[Array, Array]:
        places = as_permutation(sorted_indices, "sorted_indices")
        if probs is None:
            return dy[inverse(places)], np.zeros(())
        by_choice = (probs[..., None] * dy[:, None]).reshape(tokens.shape)
        return by_choice[inverse(places)], total(tokens[places.reshape(probs.shape)] * dy[:, None], 2)

    def unspecified_in(self, *args: Any) -> dict[int, Any]:
        return {1: options_of(self, *args)["probs"] is None}


@register
class MoeFinalizeRouting(Op):
    """`x1 + x2 + sum over k of scales[n, k] * (expanded_x[row_idx[k * N + n]] + bias[expert_idx[n, k]])`.

    `row_idx` is the map of MoeInitRouting, and not that of MoeInitRoutingV2. Only `x2` may be None.
    """

    dtypes = FLOATS

    def infer(self, expanded_x: MetaTensor, x1: MetaTensor, x2: MetaTensor | None, *rest: Any) -> MetaTensor:
        bias, scales, row_idx, expert_idx = rest
        needs = "needs `bias`, `scales`, `expanded_row_idx` and `expanded_expert_idx`"
        require(all(rest), needs, TypeError)
        require_rank(2, x1=x1, bias=bias, scales=scales)
        count, width = x1.shape
        require_shape(x1.shape, x2=x2)
        require_shape((bias.shape[0], width), bias=bias)
        require_shape((count, scales.shape[1]), scales=scales, expanded_expert_idx=expert_idx)
        require_shape((scales.size, width), expanded_x=expanded_x)
        require_shape((scales.size,), expanded_row_idx=row_idx)
        return x1

    def compute(
        self,
        expanded_x: Array,
        x1: Array,
        x2: Array | None = None,
        bias: Array | None = None,
        scales: Floats | None = None,
        row_idx: Indices | None = None,
        expert_idx: Indices | None = None,
    ) -> Array:
        assert bias is not None and scales is not None and row_idx is not None and expert_idx is not None
        places = as_permutation(row_idx, "expanded_row_idx").reshape(scales.shape[::-1]).T
        rows = expanded_x[places] + bias[in_range(expert_idx, len(bias), what="an expert")]
        return total(scales[..., None] * rows, 1) + (x1 if x2 is None else x1 + x2)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for count, k, width, experts in (7, 3, 5, 8), (5, 3, 7, 2), (3, 1, 64, 11), (7, 3, 4, 256):
            skips = draw.plain((count, width)), None if width == 7 else draw.plain((count, width))
            weights = draw.plain((experts, width)), draw.between(0, 1, (count, k))
            routes = sample_places(draw, count * k), sample_choices(draw, count, k, experts)
            yield call(draw((count * k, width)), *skips, *weights, *routes)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield next(cls.samples(draw)).refused("a choice has no row", draw((20, 5)))
