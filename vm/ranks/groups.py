"""Which ranks a group has. An exported file gives only its name."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ..calls.signature import signature_of
from ..errors import counted
from ..function import Deferred, Name
from ..program import Program

WORLD = "hccl_world_group"
WORLDS = (WORLD, "nccl_world_group", "mccl_world_group")

Members = tuple[int, ...]
Declared = Mapping[str, Sequence[int] | Sequence[Sequence[int]]]
"""The ranks of each group. A name that stands for several groups has a list of them."""


class Groups:
    """A group that is not declared has the ranks whose programs name it."""

    def __init__(self, ranks: Sequence[Any], declared: Declared | None = None) -> None:
        if not isinstance(declared, Mapping | None):
            raise TypeError(f"`groups` must be a dict from names to ranks, but got {declared!r:.80}")
        self.size = len(ranks)
        self._world = tuple(range(self.size))
        self.declared = {name: self._checked(name, given) for name, given in (declared or {}).items()}
        users: defaultdict[str, list[int]] = defaultdict(list)
        if all(isinstance(each, Program) for each in ranks):
            for rank, program in enumerate(ranks):
                for name in sorted(groups_named_in(program) - {*self.declared, *WORLDS, ""}):
                    users[name].append(rank)
        self.inferred = {name: tuple(members) for name, members in users.items()}

    def members(self, group: Hashable, rank: int) -> Members | None:
        """The group as `rank` sees it, or None if it is not known. The empty name is that rank alone."""
        if isinstance(group, tuple):
            return group
        if not isinstance(group, str):
            return None
        if group in self.declared:
            return self.declared[group].get(rank, ())
        return self._world if group in WORLDS else self.inferred.get(group) if group else (rank,)

    def _checked(self, name: str, given: Any) -> dict[int, Members]:
        is_nested = isinstance(given, Sequence) and given and isinstance(given[0], Sequence)
        parts = given if is_nested else [given]
        if not all(isinstance(part, Sequence) and {*map(type, part)} == {int} for part in parts):
            raise TypeError(f"the group {name!r} must be a list of ranks, but got {given!r}")
        found = {rank: members for members in map(tuple, parts) for rank in members}
        if len(found) != sum(map(len, parts)):
            raise ValueError(f"the group {name!r} has a rank twice: {given}")
        if stray := [rank for rank in found if not 0 <= rank < self.size]:
            raise ValueError(
                f"the group {name!r} has rank {stray[0]}, but the run has {counted(self.size, 'rank')}"
            )
        if name in WORLDS and found.get(0) != self._world:
            raise ValueError(f"the group {name!r} must have all {self.size} ranks in order, but has {given}")
        return found


def groups_named_in(program: Program) -> set[str]:
    """`group` is an attribute of some ops, and an argument of others."""
    found = [op.attributes.get("group") for op in program.primitives if op.communicates]
    for call in (site.call for site in program.sites()):
        if not isinstance(op := call.callee, Name) and op.communicates:
            kind, args = (
                (op.op, call.args[len(op.late) :]) if isinstance(op, Deferred) else (type(op), call.args)
            )
            found.append(dict(zip(signature_of(kind).names, args)).get("group"))
    return {name for name in found if isinstance(name, str)}
