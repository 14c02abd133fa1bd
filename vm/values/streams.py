"""Random numbers. A stream's state is a cell, so a failed run takes its draws back like any write."""

from collections.abc import Iterable

import numpy as np

from .tensor import Tensor


def new_stream(identity: int = 0) -> Tensor:
    """A stream that has not been drawn from: the pair (identity, number of draws)."""
    return Tensor(np.array([identity, 0], np.int64))


SHARED = new_stream()
"""Serves the eager calls of ops that have no seed of their own."""


def set_seed(seed: int) -> None:
    """Restart the random numbers of eager and traced ops that have no seed of their own."""
    SHARED._write(new_stream(seed)._array)


def next_generator(stream: Tensor, seeds: Iterable[int]) -> "np.random.Generator":
    """A generator for one call, which depends on nothing but the seeds and the stream's state."""
    identity, draws = stream._array.tolist()
    stream._write(np.array([identity, draws + 1], np.int64))
    return np.random.default_rng([number % 2**64 for number in (*seeds, identity, draws)])
