"""Real sizes for an op whose tensors are so tied to each other that it builds each larger call itself."""

from collections.abc import Iterator
from itertools import cycle, islice

from ....ops.base.case import Case
from ....vm.values import dtypes
from ..resizing.resizable import Resizable
from .bases import Bases
from .cancelling import TRIED_OUT, cancelled
from .stretching import THRESHOLDS
from .tiling import TILES

LENGTHS = (*(size + side for size in THRESHOLDS[:3] for side in (-1, 1)), 2048 + 37, 8192 + 37)
_RAGGED_CALLS = 12
_ONE_MORE = (129, 257) * 5


class Rebuilder:
    """Each call has the options of a sample. float64, which no accelerator has for such ops, gets a few."""

    def __init__(self, bases: Bases) -> None:
        self._bases, self._is_brief = bases, bases.dtype is dtypes.float64 or not bases.is_main

    def tiled(self) -> Iterator[Case]:
        """First each sample as one large tile, so that a kernel for one layout and one mode gets a call."""
        for form in () if self._is_brief else self._bases.forms:
            yield from self._call(form, TILES[-1], TILES[-1])
        for tile, form in zip(TILES * (1 if self._is_brief else 2), self._forms()):
            yield from self._call(form, tile * self._bases.draw.integer(2, 3), tile)

    def long(self) -> Iterator[Case]:
        """Just below and just above each threshold."""
        lengths = [size for size in LENGTHS if size <= self._bases.longest]
        for size, form in zip(lengths[1:2] if self._is_brief else lengths, self._forms()):
            yield from self._call(form, size)

    def ragged(self) -> Iterator[Case]:
        """Lengths of a few tiles and a remainder."""
        for _, form in zip(range(2 if self._is_brief else _RAGGED_CALLS), self._forms()):
            yield from self._call(form, self._bases.draw.integer(65, min(400, self._bases.longest)))

    def ends(self) -> Iterator[Case]:
        """One more than some whole tiles, with data in which the last position counts most."""
        lengths = [size for size in _ONE_MORE if size <= self._bases.longest and not self._is_brief]
        for size, form in zip(lengths, self._forms()):
            yield from (self._bases.fresh(Resizable(case), None, "tail") for case in self._call(form, size))

    def flavoured(self) -> Iterator[Case]:
        for flavour, form in zip(() if self._is_brief else self._bases.flavours[1:] * 2, self._forms()):
            yield from self._call(form, min(300, self._bases.longest), flavour=flavour)

    def cancelling(self) -> Iterator[Case]:
        """Not every form has terms that can cancel, so each is first tried at a size that costs little."""

        def calls(form: Case, size: int) -> Iterator[Case]:
            return (x for case in self._call(form, min(size, self._bases.longest)) for x in cancelled(case))

        forms = self._bases.shuffled(self._bases.forms)[:8] if self._bases.dtype in dtypes.HALVES else ()
        fitting = (form for form in forms if any(calls(form, TRIED_OUT)))
        return islice((case for form in fitting for case in islice(calls(form, 4096 + 37), 1)), 2)

    def _forms(self) -> Iterator[Case]:
        return cycle(self._bases.shuffled(self._bases.forms))

    def _call(self, form: Case, size: int, tile: int = 1, flavour: str = "plain") -> Iterator[Case]:
        bases = self._bases
        if case := bases.rebuilt(form, bases.aligned(size), max(tile, bases.tile), flavour):
            yield case
