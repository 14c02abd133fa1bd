"""Tiled attention kernels that compute as an accelerator does. `opvm test examples/attention.py` passes.

The softmax is online: each tile of keys updates a running maximum and a running sum in float32. The weights
are rounded to the half float of the data before the second product.
"""

# ruff: noqa: ANN001, ANN002, ANN201, ANN202

import numpy as np
from opvm import ops, vm
from opvm.registry import vm_impl_registry

TILE = 128


def online_softmax(q, k, v, adjust):
    """One sequence, as (heads, positions, features). `adjust` scales and masks a tile of scores."""
    half, shared = q.dtype, np.arange(len(q)) // (len(q) // len(k))
    q, k, v = (x.astype(np.float32) for x in (q, k[shared], v[shared]))
    top = np.full((*q.shape[:2], 1), -np.inf, np.float32)
    total, y = np.zeros_like(top), np.zeros((*q.shape[:2], v.shape[2]), np.float32)
    for start in range(0, k.shape[1], TILE):
        keys = np.arange(start, min(start + TILE, k.shape[1]))
        scores = adjust(q @ k[:, keys].swapaxes(1, 2), keys)
        old, top = top, np.maximum(top, scores.max(-1, keepdims=True))
        level = np.where(top == -np.inf, 0, top)  # a row may have seen no key yet
        weights, decay = np.exp(scores - level), np.exp(old - level)
        total = decay * total + weights.sum(-1, keepdims=True)
        y = decay * y + weights.astype(half).astype(np.float32) @ v[:, keys]
    return (y / np.where(total == 0, 1, total)).astype(half), top, total


def arrays(query, *others):
    if query.dtype not in (vm.float16, vm.bfloat16):
        raise NotImplementedError("only half floats")
    return [None if x is None else x.asnumpy() for x in (query, *others)]


@vm_impl_registry.register(ops.FlashAttentionScore)
def vm_impl_flash_attention_score(self):
    def flash_attention_score(query, key, value, shift=None, drop=None, padding=None, mask=None, *_):
        if self.input_layout != "BNSD" or self.sparse_mode > 4 or drop is not None:
            raise NotImplementedError("only BNSD, without a prefix or dropout")
        q, k, v, shift, mask = arrays(query, key, value, shift, mask)
        i, lead = np.arange(q.shape[2])[:, None], k.shape[2] - q.shape[2]

        def adjust(b, scores, j):
            if shift is not None:
                scores = scores + shift[b % len(shift)][..., j].astype(np.float32)
            if self.sparse_mode == 4:
                hidden = (j < i + lead - self.pre_tokens) | (j > i + lead + self.next_tokens)
            elif self.sparse_mode in (2, 3):
                hidden = j > i + lead * (self.sparse_mode == 3)
            else:
                hidden = mask is not None and (mask[b % len(mask)] if mask.ndim == 4 else mask)[..., j] != 0
            return np.where(hidden, -np.inf, scores * np.float32(self.scale_value))

        each = (online_softmax(q[b], k[b], v[b], lambda *tile, b=b: adjust(b, *tile)) for b in range(len(q)))
        y, top, total = map(np.stack, zip(*each))
        return tuple(map(vm.Tensor, (top.repeat(8, -1), total.repeat(8, -1), np.zeros(1, y.dtype), y)))

    return flash_attention_score


@vm_impl_registry.register(ops.PagedAttention)
def vm_impl_paged_attention(self):
    def paged_attention(query, key_cache, value_cache, block_tables, context_lens, *more):
        if any(x is not None for x in more) or self.mla_v_dim or query.shape[0] != context_lens.shape[0]:
            raise NotImplementedError("only plain decoding")
        q, keys, values, tables, lengths = arrays(query, key_cache, value_cache, block_tables, context_lens)
        size, y = keys.shape[1], []
        for b, length in enumerate(lengths):
            positions = np.arange(length)
            at = tables[b, positions // size], positions % size
            k, v = keys[at].swapaxes(0, 1), values[at].swapaxes(0, 1)
            heads = q[b].reshape(self.head_num, 1, keys.shape[3])
            y.append(online_softmax(heads, k, v, lambda scores, _: scores * np.float32(self.scale_value))[0])
        return vm.Tensor(np.reshape(y, q.shape))

    return paged_attention
