"""Random numbers. A stream's state is a tensor, so a failed run takes its draws back like any write."""

import operator
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from ..context import tracing
from .tensor import Tensor


@attrs.define
class _Seeding:
    seed: int = 0
    restarts: int = 0
    """How often `set_seed` has been called."""


_seeding = _Seeding()


class Stream(Tensor):
    """How often an op has drawn, and since which call of `set_seed`. `site` keeps equal ops apart."""

    def __init__(self, site: int = -1, draws: int = 0) -> None:
        super().__init__([draws, _seeding.restarts])
        self.site = site

    def draws(self, is_seeded: bool) -> int:
        draws, restarts = self._array.tolist()
        return draws if is_seeded or restarts == _seeding.restarts else 0

    def __reduce__(self) -> Any:
        """Pickled programs name this class and `SHARED`. Only a stream with a site follows `set_seed`."""
        return "SHARED" if self is SHARED else (Stream, (self.site, self.draws(self.site < 0)))

    def __deepcopy__(self, _: Any) -> "Stream":
        return self if self is SHARED else Stream(*self.__reduce__()[1])


SHARED = Stream()
"""Serves the eager and traced calls of ops that have no seed of their own."""


def set_seed(seed: int) -> None:
    """Restart the random numbers of all ops that have no seed of their own, in programs too."""
    if tracer := tracing.get():
        tracer.before_reseeding()
    _seeding.seed, _seeding.restarts = operator.index(seed), _seeding.restarts + 1


def next_generator(stream: Any, seeds: Iterable[int]) -> "np.random.Generator":
    """A generator for one call, which depends on nothing but the seeds and the stream's state."""
    seeds = tuple(seeds)
    draws = stream.draws(any(seeds))
    stream._write(np.array([draws + 1, _seeding.restarts], np.int64))
    origin = 0 if any(seeds) else _seeding.seed
    site = [stream.site + 1] * (stream.site >= 0)
    return np.random.default_rng([number % 2**64 for number in (*seeds, origin, draws, *site)])
