"""Stand-ins for the other ranks, so that a collective's samples can be called one at a time."""

import numpy as np
from opvm.ops.collective.group import SAMPLE_RANKS
from opvm.vm.errors import require
from opvm.vm.ranks.exchange import Seat, agree
from opvm.vm.values.dtypes import cast
from opvm.vm.values.meta import UNKNOWN
from opvm.vm.values.trees import mapped


class Mirror:
    """The place of a rank whose peers make the same call, each on this rank's rows in another rotation.

    A message that comes is one that this rank sends, if one fits. So a gradient's law holds for this rank.
    """

    def seat(self, group):
        return Seat(group, 0, SAMPLE_RANKS)

    def enter(self, call, stated):
        self._seat = stated.filled_from(self.seat(stated.group))
        require(self._seat.rank < self._seat.size < 100, "there is no such group")
        return self._seat

    def exchange(self, exchange, value, formula, parts):
        fault = exchange.stray_rank(self._seat)
        require(not fault, fault)
        if exchange.terms and "`sizes`" in exchange.terms and "`dtype`" in exchange.terms:
            values = [np.resize(value, size) for size in exchange.terms["`sizes`"]]
        else:
            values = [rotated(value, rank - self._seat.rank) for rank in range(self._seat.size)]
        sent = list(zip(exchange.sends, parts))
        return formula(values), [arriving(message, sent) for message in exchange.receives]


def rotated(value, turns):
    return mapped(lambda x: np.roll(x, turns, 0) if np.ndim(x) else x, value)


def arriving(message, sent):
    for other, part in sent:
        if other.tag == message.tag and agree(other.type, message.type):
            return part
    shape = [2 if size is UNKNOWN else size for size in message.type.shape]
    return cast(np.arange(np.prod(shape)).reshape(shape) % 7, message.type.dtype)
