"""The programs of one command: a single one, or one for each rank."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from ... import vm
from ...vm.context import Run, emit, holding_prints
from ...vm.ranks.faults import spelled_ranks
from ...vm.ranks.groups import WORLDS, Declared, Groups


@attrs.frozen
class Ranks:
    sources: Sequence[str]
    programs: Sequence[vm.Program]
    declared: Declared = attrs.Factory(dict)

    @property
    def are_together(self) -> bool:
        """A single program is a whole world only if that is declared. It may be one rank of many."""
        return len(self.programs) > 1 or any(name in self.declared for name in WORLDS)

    @property
    def has_parameters(self) -> bool:
        return any(program.parameters for program in self.programs)

    @property
    def groups(self) -> Groups:
        return Groups(self.programs, self.declared)

    def inferred_groups(self) -> Iterator[str]:
        for name, members in self.groups.inferred.items() if self.are_together else ():
            yield f"group {name}: {spelled_ranks(members)}, by the programs that name it (--group changes it)"

    def label(self, rank: int, separator: str = ", ") -> str:
        return f"rank {rank}{separator}" * (len(self.programs) > 1)

    def __call__(self, *inputs: Sequence[Any]) -> list[Any]:
        """Each rank's result, given each rank's inputs."""
        if not self.are_together:
            return [self.programs[0](*inputs[0])]
        return vm.run_ranks(self.programs, inputs, groups=self.declared)

    @property
    def mix_prints(self) -> bool:
        ops = (op for program in self.programs for op in program.primitives)
        return len(self.programs) > 1 and any(getattr(op, "io", False) for op in ops)

    def labelling_prints(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
        """A hook that says which rank prints."""
        if not op.io:
            return run(*args)
        lines = []
        try:
            with holding_prints() as lines:
                return run(*args)
        finally:
            emit(*(self.label(vm.get_rank(), ": ") + line for line in lines))
