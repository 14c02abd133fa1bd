"""The other meaning that `infer_boost` gives to two ops, as MindSpore's tests for Ascend show it."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...registry import reference
from ...vm.errors import require
from ...vm.values import dtypes
from ...vm.values.tensor import Tensor, wrap
from .launches import Launch

BOOSTED_OPS = (b'["FlashAttentionScore",', b'["QuantV2",')
"""How the descriptions of their launches start."""
_LAYOUT, _TND, _TH = 16, 4, 5
"""The place of `input_layout` among the inputs, and two of its codes."""
_HIDING = -9984
"""-10000 in bfloat16."""
_UNDER = "with `infer_boost`, opvm knows FlashAttentionScore only"

Array = NDArray[Any]


def respelled(inputs: list[Any]) -> list[Any]:
    """The layout TH as TND. The rank of the query still tells them apart."""
    return [_TND if i == _LAYOUT and x == _TH else x for i, x in enumerate(inputs)]


def boosted(launch: Launch) -> Callable[..., Any] | None:
    """What runs the call, or None if it has the usual meaning."""
    op: Any = launch.op
    if op.name == "QuantV2":
        return partial(_quantised, op) if launch.args[2].dtype == np.int8 else None
    shift, _, _, mask, _, *lengths = launch.args[3:]
    is_usual = shift is None and not any(lengths) and op.input_layout != "TND"
    is_usual &= op.next_tokens > 0 if mask is None else mask.dtype.kind in "biu"
    return None if is_usual else partial(_attention, launch)


def _floats(x: Tensor) -> Array:
    return x._array.astype(np.float32)


def _quantised(op: Any, x: Tensor, scale: Tensor, offset: Tensor, sqrt_mode: bool, *options: Any) -> Any:
    """With an int8 offset, it divides by the scale."""
    require(
        not sqrt_mode, "with `infer_boost` and an int8 `offset`, opvm does not know QuantV2's `sqrt_mode`"
    )
    arrays = _floats(x) / _floats(scale), np.ones(scale.shape, np.float32), _floats(offset)
    return op.builtin()(*map(wrap, arrays), False, *options)


def _attention(launch: Launch, *args: Any) -> tuple[Tensor, ...]:
    """Lengths are counts, and a shift is added after the scale, in place of the mask. Statistics are NaN."""
    op: Any = launch.op
    query, key, value, shift, drop_mask, padding_mask, mask, prefix, *lengths = args
    is_plain = all(x is None for x in (drop_mask, padding_mask, prefix)) and op.keep_prob == 1
    require(is_plain and not op.sparse_mode, f"{_UNDER} in sparse mode 0, with no dropout, padding or prefix")
    q, k, v = map(_floats, (query, key, value))
    attend = partial(_attended, op, None if shift is None else _floats(shift), _hidden(mask))
    if op.input_layout == "TND":
        q_counts, k_counts = (tuple(each or ()) for each in lengths)
        fits = (sum(q_counts), sum(k_counts), len(q_counts)) == (len(q), len(k), len(k_counts))
        require(fits, f"{_UNDER} with a count of queries and of keys for each sequence, but got {lengths}")
        parts = _sequences(q, q_counts), _sequences(k, k_counts), _sequences(v, k_counts)
        output = np.concatenate([attend("BSH", *each) for each in zip(*parts)], 1)
    else:
        axis = op.input_layout.index("S")
        are_full = all(set(counts or ()) <= {x.shape[axis]} for counts, x in zip(lengths, (q, k)))
        require(are_full, f"{_UNDER} with sequences that fill the tensors in {op.input_layout}")
        output = attend(op.input_layout, q, k, v)
    *statistics, last = launch.results
    arrays = [*(np.full(x.shape, np.nan) for x in statistics), output.reshape(last.shape)]
    return tuple(wrap(dtypes.cast(x, dtypes.dtype(each.dtype))) for x, each in zip(arrays, launch.results))


def _sequences(x: Array, counts: tuple[int, ...]) -> list[Array]:
    """Each as a batch of one in BSH."""
    return np.split(x.reshape(1, len(x), -1), list(accumulate(counts))[:-1], 1)


def _hidden(mask: Tensor | None) -> Array | None:
    """A float mask hides a key with a large negative number, and in bfloat16 also with 1."""
    if mask is None:
        return None
    values = _floats(mask)
    hidden = values != 0 if mask.dtype.kind != "f" else values <= _HIDING
    hidden |= (values == 1) & (mask.dtype == dtypes.bfloat16)
    require(not values[~hidden].any(), f"{_UNDER} with a float mask of 0 and of -10000 or less")
    return hidden


def _attended(op: Any, shift: Array | None, hidden: Array | None, layout: str, *qkv: Array) -> Array:
    rows, columns = (x.shape[layout.index("S")] for x in qkv[:2])
    is_causal, is_open = op.next_tokens == 0 and shift is None, op.next_tokens >= columns
    require(
        op.pre_tokens >= rows and (is_causal or is_open), f"{_UNDER} with no window, or causal with no shift"
    )
    if shift is not None:
        shift, hidden = shift[..., :rows, :columns] / np.float32(op.scale_value), None
    elif hidden is not None and (op.input_layout == "TND" or hidden.shape[-2:] != (rows, columns)):
        is_triangle = hidden.ndim == 2 and np.array_equal(hidden, _later(*hidden.shape)) and rows == columns
        require(is_triangle, f"{_UNDER} with a whole mask, or a triangle for as many queries as keys")
        hidden, is_causal = None, True
    if is_causal:
        hidden = _later(rows, columns) if hidden is None else hidden | _later(rows, columns)
    usual = reference.primitive(op.name)(op.head_num, scale_value=op.scale_value, input_layout=layout)
    tensors = (None if x is None else wrap(x) for x in (*qkv, shift, None, None, hidden))
    return usual.builtin()(*tensors)[3]._array


def _later(rows: int, columns: int) -> Array:
    return ~np.tri(rows, columns, dtype=bool)
