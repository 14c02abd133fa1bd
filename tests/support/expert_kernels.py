"""Kernels for the rotary, cache and expert ops that round as a device does, and the same with real bugs."""

from functools import partial

import numpy as np
from opvm import vm

from .kernels import kernel, right

HONEST, FAULTY = {}, {}
DTYPES = "float16 bfloat16 float32 int8"
honest, fault = partial(kernel, HONEST, dtypes=DTYPES), partial(kernel, FAULTY, dtypes=DTYPES)
f32 = np.float32


def scratch(shape=(1,)):
    return np.full(shape, 77, np.int32)


def partners(x, mode):
    """The other feature of each pair, with its sign."""
    at, half = np.arange(x.shape[-1]), x.shape[-1] // 2
    other = x[..., at ^ 1 if mode else (at + half) % (2 * half)]
    return np.where(at % 2 == 0 if mode else at < half, -other, other)


@honest("RotaryPositionEmbedding")
def rotary_that_rounds_each_product(op, x, cos, sin, mode=0):
    return x * cos + partners(x, mode) * sin


@fault("RotaryPositionEmbedding")
def the_other_pairing(op, x, cos, sin, mode=0):
    return right(op, x, cos, sin, 1 - mode)


@fault("RotaryPositionEmbedding")
def half_of_a_table_serves_for_both(op, x, cos, sin, mode=0):
    return right(op, x, cos, sin if mode else np.tile(sin[..., : sin.shape[-1] // 2], 2), mode)


@honest("RotaryPositionEmbeddingGrad")
def rotary_gradient_that_leaves_scratch(op, dy, cos, sin, x=None, mode=0):
    dx = dy * cos - partners(dy * sin, mode)
    return (dx, scratch(), scratch()) if x is None else (dx, *right(op, dy, cos, sin, x, mode)[1:])


@fault("ApplyRotaryPosEmb")
def positions_wrap_at_4096(op, query, key, cos, sin, positions):
    return right(op, query, key, cos, sin, positions % 4096)


def cached(place, op, key, value, key_cache, value_cache, slots):
    for new, cache in ((key, key_cache), (value, value_cache))[: 1 + (value is not None)]:
        held = cache.asnumpy().copy()
        held[place(slots.asnumpy(), *held.shape[:2])] = new.asnumpy().reshape(-1, *held.shape[2:])
        cache.assign_value(vm.Tensor(held))
    return key


@honest("ReshapeAndCache", wrapped=True)
def cache_by_block_and_offset(*args):
    return cached(lambda slots, blocks, size: (slots // size, slots % size), *args)


@fault("ReshapeAndCache", wrapped=True)
def the_offset_is_masked_as_if_blocks_were_a_power_of_two(*args):
    return cached(lambda slots, blocks, size: (slots // size, slots & size - 1), *args)


@fault("ReshapeAndCache", wrapped=True)
def a_slot_has_16_bits(*args):
    return cached(lambda slots, blocks, size: np.divmod(slots % 2**16, size), *args)


@honest("AddRmsNorm")
def norm_of_a_rounded_sum(op, x1, x2, gamma, epsilon=1e-6):
    x = (x1 + x2).astype(f32)
    squares = (x * x).mean(tuple(range(-gamma.ndim, 0)), np.float64, keepdims=True)
    rstd = (1 / np.sqrt(squares + epsilon)).astype(f32)
    return (x * rstd).astype(x1.dtype) * gamma, rstd, x1 + x2


@honest("AddLayerNormV2")
def layer_norm_of_a_rounded_sum(op, x1, x2, gamma, beta, epsilon=1e-5, has_sum=False):
    return *right(op, x1 + x2, np.zeros_like(x2), gamma, beta, epsilon)[:3], x1 + x2 if has_sum else scratch()


def gated(x, finished, k, rank):
    powers = np.exp(x.astype(f32) - x.max(-1, keepdims=True).astype(f32))
    p = (powers / powers.sum(-1, keepdims=True)).astype(x.dtype)
    experts = rank(p.astype(f32))[..., :k]
    rows = np.arange(experts.size, dtype=np.int32).reshape(experts.shape[::-1]).T
    done = False if finished is None else finished[..., None]
    return np.take_along_axis(p, experts, -1), np.where(done, x.shape[-1], experts).astype(np.int32), rows


@honest("MoeGatingTopKSoftmax")
def gate_that_ranks_rounded_probabilities(op, x, finished=None, k=1):
    return gated(x, finished, k, lambda p: np.argsort(-p, kind="stable"))


@fault("MoeGatingTopKSoftmax")
def the_last_of_equal_experts_wins(op, x, finished=None, k=1):
    return gated(x, finished, k, lambda p: np.argsort(p, kind="stable")[..., ::-1])


@fault("MoeInitRouting")
def the_map_is_indexed_token_by_token(op, x, row_idx, expert_idx, active_num):
    tokens, places, experts = right(op, x, row_idx, expert_idx, active_num)
    return tokens, places[row_idx.ravel()], experts


@fault("MoeTokenPermute")
def a_sort_that_is_stable_only_within_a_tile(op, tokens, indices, limit=None):
    at = np.arange(indices.size)
    order = np.lexsort((at, -(at // 2048), indices.ravel()))
    return tokens[order[: limit or None] // (indices.size // len(tokens))], order.argsort().astype(np.int32)


@fault("MoeInitRoutingV2")
def an_expert_has_8_bits(op, x, expert_idx, *options):
    return right(op, x, expert_idx % 256, *options)


@honest("MoeInitRoutingV2")
def routing_that_leaves_scratch(op, x, expert_idx, *options):
    tokens, places, tallies, counts = right(op, x, expert_idx, *options)
    return tokens, places, tallies if options[4] else scratch(), counts if options[5] else scratch()


def finalized(x, x1, x2, bias, scales, places, experts):
    rows = (x[places] + bias[experts]) * scales[..., None]
    y = rows.astype(f32).sum(1, np.float64) + x1.astype(f32) + (0 if x2 is None else x2.astype(f32))
    return y.astype(x.dtype)


@honest("MoeFinalizeRouting")
def combining_that_rounds_each_term(op, x, x1, x2, bias, scales, places, experts):
    return finalized(x, x1, x2, bias, scales, places.reshape(scales.shape[::-1]).T, experts)


@fault("MoeFinalizeRouting")
def the_map_is_read_token_by_token(op, x, x1, x2, bias, scales, places, experts):
    return finalized(x, x1, x2, bias, scales, places.reshape(scales.shape), experts)


def with_groups(change, op, *args):
    """GroupedMatmulV4 with the running totals that `change` makes of the list and its type."""
    if len(args) < 15 or args[13] != 0:
        return right(op, *args)
    ends = np.minimum(change(args[8], args[14]), len(args[0][0]))
    return right(op, *args[:8], ends, *args[9:14], 0)


@fault("GroupedMatmulV4")
def running_totals_are_read_as_counts(*args):
    return with_groups(lambda groups, _: groups.cumsum(), *args)


@fault("GroupedMatmulV4")
def an_empty_expert_shifts_the_rest(*args):
    def packed(groups, are_counts):
        sizes = groups if are_counts else np.diff(groups, prepend=0)
        return sizes[np.argsort(sizes == 0, kind="stable")].cumsum()

    return with_groups(packed, *args)


@honest("GroupedMatmulV4")
def experts_that_round_their_weights_and_skip_other_rows(op, *args):
    if len(args) < 15 or args[13] != 0:
        raise NotImplementedError
    [x], [weight], bias, _, _, scale, offset, _, groups = args[:9]
    weight = (weight.astype(x.dtype) + offset[0][:, None]) * scale[0][:, None] if scale else weight
    y, ends = np.full((len(x), weight.shape[2]), np.nan, f32), groups.cumsum() if args[14] else groups
    for i in np.flatnonzero(np.diff(ends, prepend=0)):
        rows = slice(ends[i - 1] if i else 0, ends[i])
        y[rows] = x[rows].astype(f32) @ weight[i].astype(f32) + (bias[0][i].astype(f32) if bias else 0)
    return (y.astype(x.dtype),)


@fault("GmmV2Backward")
def an_idle_expert_keeps_a_stale_gradient(op, dy, x, weight, groups, are_counts):
    dx, dweight = right(op, dy, x, weight, groups, are_counts)
    is_idle = (groups if are_counts else np.diff(groups, prepend=0)) == 0
    return dx, np.where(is_idle[:, None, None], np.roll(dweight, 1, 0), dweight)


@honest("FFNExt")
def feed_forward_that_rounds_its_hidden_layer(op, x, w1, w2, counts, b1, b2, *quantisation):
    if op.activation != "silu" or counts is not None:
        raise NotImplementedError
    hidden = (x.astype(f32) @ w1.astype(f32) + b1.astype(f32)).astype(x.dtype).astype(f32)
    hidden = (hidden / (1 + np.exp(-hidden))).astype(x.dtype).astype(f32)
    return (hidden @ w2.astype(f32) + b2.astype(f32)).astype(x.dtype)
