"""The exchange of the edges of an image that is cut into tiles, one for each rank."""

from ..base import *
from .group import *

# For the rows and for the columns: -1 is the start, 0 the whole, and 1 the end.
DIRECTIONS = {
    "top": (-1, 0), "top right": (-1, 1), "right": (0, 1), "bottom right": (1, 1),
    "bottom": (1, 0), "bottom left": (1, -1), "left": (0, -1), "top left": (-1, -1),
}  # fmt: skip
_SIDES = ("top", "bottom", "left", "right")

Neighbours = Annotated[tuple[int, ...], must("be a rank or -1", lambda rank: rank >= -1)]
"""A rank for each direction, or -1."""
Widths = Annotated[tuple[int, int, int, int], NOT_NEGATIVE]
"""One for each side."""


@attrs.frozen
class Border:
    """The strips along the edges of an NCHW tensor that have a neighbour."""

    ranks: Neighbours
    widths: Widths

    @property
    def peers(self) -> dict[str, int]:
        return {direction: rank for direction, rank in zip(DIRECTIONS, self.ranks) if rank >= 0}

    @property
    def margins(self) -> list[int]:
        return [width * (side in self.peers) for side, width in zip(_SIDES, self.widths)]

    def resized(self, x: MetaTensor, sign: int) -> MetaTensor:
        """`x` with the margins added or taken off."""
        top, bottom, left, right = self.margins
        return x.like((*x.shape[:2], x.shape[2] + sign * (top + bottom), x.shape[3] + sign * (left + right)))

    def require_within(self, tile: MetaTensor) -> None:
        for side, width, size in zip(_SIDES, self.widths, (tile.shape[i] for i in (2, 2, 3, 3))):
            require(width <= size, f"a {side} strip of {width} is larger than the tile {tile}")

    def messages(self, tile: MetaTensor, arrives: bool) -> list[Message]:
        """The tag is the direction of travel, so what goes up arrives from below."""
        top, bottom, left, right = self.widths
        heights, widths = (tile.shape[2], bottom, top), (tile.shape[3], right, left)
        return [
            Message(
                peer, tile.like((*tile.shape[:2], heights[i], widths[j])), (-i, -j) if arrives else (i, j)
            )
            for (i, j), peer in zip(map(DIRECTIONS.__getitem__, self.peers), self.peers.values())
        ]

    def inner(self, tile: Array) -> list[Array]:
        """The strips at the edges of a tile, as views."""
        return self._strips(tile, self.widths, slice(None), slice(None))

    def outer(self, padded: Array) -> tuple[Array, list[Array]]:
        """The tile within the margins, and the strips around it, as views."""
        top, bottom, left, right = self.margins
        rows, columns = slice(top, padded.shape[2] - bottom), slice(left, padded.shape[3] - right)
        return padded[..., rows, columns], self._strips(padded, self.margins, rows, columns)

    def _strips(self, x: Array, widths: Sequence[int], rows: slice, columns: slice) -> list[Array]:
        top, bottom, left, right = widths
        down = rows, slice(x.shape[2] - bottom, None), slice(top)
        across = columns, slice(x.shape[3] - right, None), slice(left)
        return [x[..., down[i], across[j]] for i, j in map(DIRECTIONS.__getitem__, self.peers)]


@family
class Halo(Collective):
    send_rank_ids: Neighbours
    send_lens: Widths
    recv_rank_ids: Neighbours
    recv_lens: Widths
    data_format: Annotated[Literal["NCHW"], Alias("format")]
    group: str = WORLD

    @property
    def sent(self) -> Border:
        return Border(self.send_rank_ids, self.send_lens)

    @property
    def received(self) -> Border:
        return Border(self.recv_rank_ids, self.recv_lens)

    def _require_borders(self, margins: Border) -> None:
        for border in self.sent, self.received:
            require(
                len(border.ranks) == 8, f"needs a rank or -1 for each of 8 directions, but got {border.ranks}"
            )
            require(
                len({*border.peers.values()}) == len(border.peers), f"a rank is named twice in {border.ranks}"
            )
        for corner in DIRECTIONS.keys() - _SIDES:
            is_whole = (corner in margins.peers) == all(side in margins.peers for side in corner.split())
            require(
                is_whole, f"a corner needs a rank if and only if both its sides have one: {margins.ranks}"
            )

    def _exchange(self, tile: MetaTensor) -> Exchange:
        return Exchange(sends=self.sent.messages(tile, False), receives=self.received.messages(tile, True))


@register
class NeighborExchangeV2(Halo):
    """The NCHW tile `x`, with the strips that its neighbours send around it.

    The ranks go clockwise from the top, with the corners. The lengths are top, bottom, left and right.
    """

    def validate(self) -> None:
        self._require_borders(self.received)

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        self.sent.require_within(x)
        return self.received.resized(x, 1)

    def exchange(self, x: MetaTensor) -> Exchange:
        return self._exchange(x)

    def compute(self, x: Array) -> Array:
        top, bottom, left, right = self.received.margins
        y = np.pad(x, ((0, 0), (0, 0), (top, bottom), (left, right)))
        for margin, strip in zip(self.received.outer(y)[1], self.swapped(self.sent.inner(x))):
            margin[...] = strip
        return y

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        """Tiles that are all alike, so that each receives what it sends the other way."""
        for directions in (range(8), (0, 4), (2, 3, 4), (6,)):
            ranks, (top, bottom, left, right) = (
                [i if i in directions else -1 for i in range(8)],
                draw.shape(4, 1, 3),
            )
            sent = {"send_rank_ids": (*ranks[4:], *ranks[:4]), "send_lens": (bottom, top, right, left)}
            received = {"recv_rank_ids": tuple(ranks), "recv_lens": (top, bottom, left, right)}
            yield call(draw((1, 2, 3, 4)), **sent, **received, data_format="NCHW")

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case = next(cls.samples(draw))
        yield by_name(cls, case, send_lens=(4, 1, 1, 1)).refused("a strip is larger than the tile")
        yield by_name(cls, case, recv_rank_ids=(0, -1, 2, *[-1] * 5)).refused("a corner has no rank")


@register
class NeighborExchangeV2Grad(Halo, Gradient):
    """Sends the margins of `dy` back, and adds what comes to the edges of the rest.

    Its `send_` attributes are the `recv_` ones of the forward op, and the reverse.
    """

    of = NeighborExchangeV2
    widens = True

    def validate(self) -> None:
        self._require_borders(self.sent)

    def infer(self, dy: MetaTensor) -> MetaTensor:
        require_rank(4, dy=dy)
        dx = self.sent.resized(dy, -1)
        self.received.require_within(dx)
        return dx

    def exchange(self, dy: MetaTensor) -> Exchange:
        return self._exchange(self.infer(dy))

    def compute(self, dy: Array) -> Array:
        dx, margins = self.sent.outer(dy)
        dx = dx.copy()
        for edge, strip in zip(self.received.inner(dx), self.swapped(margins)):
            edge += strip
        return dx

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        op = forward.op
        sent = {"send_rank_ids": op.recv_rank_ids, "send_lens": op.recv_lens}
        return call(
            forward.dy, **sent, recv_rank_ids=op.send_rank_ids, recv_lens=op.send_lens, data_format="NCHW"
        )

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield next(cls.samples(draw)).refused("`dy` is smaller than its margins", draw((1, 2, 1, 1)))
