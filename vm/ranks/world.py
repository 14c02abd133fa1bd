"""Gives the ranks their turns, and pairs their calls.

One rank runs at a time, until it has to wait. Ranks start in rank order and go on in the order in which
they became ready, so each run does the same. A call that is at fault never returns: the other ranks go as
far as they can, and the finding then tells where each one stands.
"""

import traceback
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, NoReturn

import attrs

from ..context import place, setting
from ..errors import counted, locate, require
from ..function import Site
from ..values.meta import UNKNOWN
from .exchange import Exchange, Formula, Message, Seat, agree
from .faults import RankError, Wait
from .groups import Groups, Members
from .turns import Task


class _Meeting:
    """One call of each rank of a group."""

    def __init__(self, members: Members, formula: Formula) -> None:
        self.members, self._formula = members, formula
        self.terms: dict[int, Any] = {}
        self.values: dict[int, Any] = {}

    def disagreement(self) -> str | None:
        first, *others = self.members
        for what, ours in self.terms[first].items():
            for rank in others:
                if not agree(ours, theirs := self.terms[rank].get(what)):
                    return (
                        f"the ranks disagree on {what}: rank {first} has {ours}, and rank {rank} has {theirs}"
                    )
        return None

    @cached_property
    def result(self) -> Any:
        return self._formula([self.values.pop(rank) for rank in self.members])


@attrs.define(eq=False)
class _End:
    """One end of a message."""

    rank: "_Rank"
    message: Message
    data: Any = None
    is_paired: bool = False


class _Rank:
    """The `Place` of one rank. Its methods run on that rank's thread."""

    def __init__(self, world: "World", number: int, function: Callable[[], Any]) -> None:
        self.world, self.number = world, number
        self.task = Task(partial(self._run, function))
        self.pending = 0
        """How many meetings and messages its call still needs."""
        self._call: Callable[[], str] = str
        self._seat = Seat(None)
        self._members: Members = ()
        self._meeting: _Meeting | None = None
        self._ends: list[_End] = []

    def _run(self, function: Callable[[], Any]) -> Any:
        with setting(place, self):
            return function()

    def seat(self, group: Hashable) -> Seat:
        members = self.world.groups.members(group, self.number) or ()
        return (
            Seat(group, members.index(self.number), len(members)) if self.number in members else Seat(group)
        )

    def enter(self, call: Callable[[], str], stated: Seat) -> Seat:
        self.task.leave_if_stopped()
        groups, group, seat = self.world.groups, stated.group, self.seat(stated.group)
        members = groups.members(group, self.number)
        require(members is not None, f"the ranks of the group {group!r} are not known; give them in `groups`")
        self._call, self._seat, self._members = call, seat, members or ()
        if seat.rank is UNKNOWN:
            self._fail(f"is not in the group {group!r}")
        if isinstance(group, tuple) and max(group) >= groups.size:
            self._fail(f"names rank {max(group)}, but the run has {counted(groups.size, 'rank')}")
        if seat.size == 1 and group in groups.inferred and stated.size is UNKNOWN:
            self._fail(f"is alone in naming the group {group!r}; if that is meant, declare the group")
        if not agree(stated.size, seat.size):
            self._fail(
                f"makes a call for {counted(stated.size, 'rank')}, but the group {group!r} has {seat.size}"
            )
        if not agree(stated.rank, seat.rank):
            self._fail(
                f"makes a call for rank {stated.rank} of the group {group!r}, but is its rank {seat.rank}"
            )
        return seat

    def exchange(
        self, exchange: Exchange, value: Any, formula: Formula, parts: Sequence[Any]
    ) -> tuple[Any, list[Any]]:
        if fault := exchange.stray_rank(self._seat):
            self._fail(fault)
        world, members, meets = self.world, self._members, exchange.terms is not None
        group = self._seat.group, members[0]
        data = parts or [None] * len(exchange.sends)
        sends = [_End(self, message, part) for message, part in zip(exchange.sends, data, strict=True)]
        receives = [_End(self, message) for message in exchange.receives]
        self._ends, self.pending = sends + receives, len(sends) + len(receives) + meets
        meeting = self._meeting = (
            world.meet(group, members, self, exchange, value, formula) if meets else None
        )
        for end in sends:
            world.post((group, meets, self.number, members[end.message.peer]), end, is_send=True)
        for end in receives:
            world.post((group, meets, members[end.message.peer], self.number), end, is_send=False)
        if meets or self._ends:
            self.task.pause()
        self._meeting, self._ends, self._call = None, [], str  # or they would keep their arrays alive
        return meeting and meeting.result, [end.data for end in receives]

    def _fail(self, fault: str) -> NoReturn:
        self.world.faults.append(f"rank {self.number} {fault}")
        while True:
            self.task.pause()

    def wait(self) -> Wait:
        """Where it stood when it was stopped."""
        if not (stopped := self.task.stopped):
            return Wait(self.number)
        awaited = {self._members[end.message.peer] for end in self._ends if not end.is_paired}
        awaited |= set(self._members) - self._meeting.terms.keys() if self._meeting else set()
        sites = tuple(where for where in stopped.places if isinstance(where, Site))
        lines = [
            f"at {frame.f_code.co_filename}:{line}"
            for frame, line in traceback.walk_tb(stopped.__traceback__)
            if not frame.f_globals.get("__name__", "").startswith("opvm.")
        ]
        return Wait(self.number, self._call(), tuple(sorted(awaited)), sites, lines[-1] if lines else None)


class World:
    def __init__(self, functions: Sequence[Callable[[], Any]], groups: Groups) -> None:
        self.groups = groups
        self.faults: list[str] = []
        self._ranks = [_Rank(self, number, function) for number, function in enumerate(functions)]
        self._ready = deque(self._ranks)
        self._meetings: dict[Hashable, _Meeting] = {}
        self._unpaired: defaultdict[Hashable, list[_End]] = defaultdict(list)

    def run(self) -> list[Any]:
        """Each function's result. However this ends, no thread is left behind."""
        with ExitStack() as stack:
            for rank in reversed(self._ranks):
                stack.callback(rank.task.stop)
            while self._ready:
                rank = self._ready.popleft()
                rank.task.resume()
                if error := rank.task.error:
                    if isinstance(error, Exception):
                        locate(error, f"on rank {rank.number}")
                    raise error
            if all(rank.task.is_done for rank in self._ranks):
                return [rank.task.result for rank in self._ranks]
        waits = [rank.wait() for rank in self._ranks]
        if self.faults:
            raise RankError("mismatch", self.faults[0], waits)
        raise RankError("deadlock", "no rank can go on", waits)

    def meet(
        self, group: Hashable, members: Members, rank: _Rank, exchange: Exchange, value: Any, formula: Formula
    ) -> _Meeting:
        meeting = self._meetings.setdefault(group, _Meeting(members, formula))
        meeting.terms[rank.number], meeting.values[rank.number] = exchange.terms, value
        if len(meeting.terms) == len(members):
            del self._meetings[group]
            if fault := meeting.disagreement():
                self.faults.append(fault)
            else:
                self._advance(*(self._ranks[number] for number in members))
        return meeting

    def post(self, channel: Hashable, end: _End, is_send: bool) -> None:
        """Pair `end` with the first that fits at the other side of the channel, or leave it there."""
        others = self._unpaired[channel, not is_send]
        other = next((each for each in others if each.message.pairs_with(end.message)), None)
        if other is None:
            self._unpaired[channel, is_send].append(end)
            return
        others.remove(other)
        send, receive = (end, other) if is_send else (other, end)
        send.is_paired = receive.is_paired = True
        if agree(send.message.type, receive.message.type):
            receive.data = send.data
            self._advance(other.rank, end.rank)
        else:
            sent = f"rank {send.rank.number} sends {send.message.type}"
            self.faults.append(f"{sent}, but rank {receive.rank.number} expects {receive.message.type}")

    def _advance(self, *ranks: _Rank) -> None:
        for rank in ranks:
            rank.pending -= 1
            if not rank.pending:
                self._ready.append(rank)
