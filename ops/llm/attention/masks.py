"""Sparse modes, and the masks that go with them."""

from ...base import *
from .formula import Band

UNLIMITED = 2**31 - 1
"""The default of `pre_tokens` and `next_tokens`."""
BANDED = (2, 3, 4)
"""The sparse modes whose mask is only a token."""
TOKEN = (2048, 2048)

Hiding = Annotated[np.ndarray, Role((dtypes.bool_, dtypes.uint8, dtypes.int8))]
"""A mask that hides where it is not zero."""


def band_of(mode: int, queries: int, keys: int, before: int = UNLIMITED, after: int = UNLIMITED) -> Band:
    """Mode 2 is causal from the first key, 3 is causal to the last key, and 4 is a window along that line."""
    lead = keys - queries
    window = Band(lead - min(before, UNLIMITED), lead + min(after, UNLIMITED))
    return {2: Band(high=0), 3: Band(high=lead), 4: window}.get(mode, Band())


def require_token(mode: int, mask: MetaTensor | None) -> None:
    words = f"sparse mode {mode} needs an `attn_mask` of shape {TOKEN}"
    require(mask is not None and fits(mask.shape[-2:], TOKEN), f"{words}, but got {mask}")


def require_covers(shape: Shape, leading: Shape, queries: int, keys: int, name: str) -> None:
    """Its first axes broadcast to `leading`, and its last two reach at least as far as the scores."""
    wanted = (*leading, queries, keys)
    words = f"`{name}` must cover scores of shape {wanted}, but has shape {shape}"
    require(len(shape) == len(wanted), words)
    for size, whole in zip(shape, leading):
        require((size == 1) | (size == whole), words)
    require((shape[-2] >= queries) & (shape[-1] >= keys), words)


def as_scores(shape: Shape) -> Shape:
    """The shape of a mask as (B, N, S1, S2). One of rank 3 has no heads, and one of rank 2 no batch."""
    return {2: (1, 1, *shape), 3: (*shape[:1], 1, *shape[1:])}.get(len(shape), shape)


def entry(x: Array, batch: int) -> Array:
    """What one sequence gets of a tensor that may be shared by the batch."""
    return x[batch % len(x)]
