"""`run_ranks`, and what a rank can ask about itself."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from ...registry.registry import Reference, Registry, vm_impl_registry
from ..context import tracing
from ..errors import counted
from ..program import Program
from ..values import streams
from ..values.meta import UNKNOWN
from ..values.storage import Storage, transaction
from ..values.tensor import Tensor
from ..values.trees import leaves
from .communicating import current_place
from .exchange import Seat
from .faults import spelled_ranks
from .groups import WORLD, Declared, Groups
from .world import World


def run_ranks(
    programs: Sequence[Program | Callable[..., Any]],
    inputs: Sequence[Any] | None = None,
    *,
    groups: Declared | None = None,
    registry: Registry | Reference = vm_impl_registry,
) -> list[Any]:
    """Run a program or a Python function for each rank, on that rank's inputs, and give each one's result.

    A deadlock, or ranks that disagree, raise `RankError`. A run that fails changes no input, and no
    parameter of a program.
    """
    if not (isinstance(programs, Sequence) and programs and all(map(callable, programs))):
        raise TypeError(f"run_ranks takes a list with a program for each rank, but got {programs!r:.80}")
    inputs = [()] * len(programs) if inputs is None else inputs
    if not isinstance(inputs, Sequence) or len(inputs) != len(programs):
        got = len(inputs) if isinstance(inputs, Sequence) else f"a {type(inputs).__name__}"
        raise TypeError(f"run_ranks needs the inputs of {counted(len(programs), 'rank')}, but got {got}")
    if tracer := tracing.get():
        tracer.give_up("it runs several ranks")
    inputs = [given if isinstance(given, tuple | list) else (given,) for given in inputs]
    functions = [
        partial(each, *given, registry=registry) if isinstance(each, Program) else partial(each, *given)
        for each, given in zip(programs, inputs)
    ]
    owners: defaultdict[int, dict[int, tuple[str, Storage]]] = defaultdict(dict)
    for rank, (program, given) in enumerate(zip(programs, inputs)):
        for label, tensor in state_of(program, given):
            owners[id(tensor._root())][rank] = label, tensor._root()
    tensors = [(*next(iter(ranks.values())), list(ranks)) for ranks in owners.values()]
    shared = [(label, x, x._held, ranks) for label, x, ranks in tensors if len(ranks) > 1]
    with transaction(x for _, x, _ in tensors):
        results = World(functions, Groups(programs, groups)).run()
        for label, tensor, before, ranks in shared:
            if tensor._held is not before and tensor is not streams.SHARED:
                advice = "give each rank its own, as with copy.deepcopy"
                raise ValueError(f"{spelled_ranks(ranks)} share {label}, and the run changes it; {advice}")
        return results


def state_of(program: Any, inputs: Sequence[Any]) -> Iterator[tuple[str, Tensor]]:
    """The tensors of a rank that outlive a run, each with the words for it."""
    if isinstance(program, Program):
        yield from ((f"the parameter `{name}`", tensor) for name, tensor in program.parameters.items())
        yield from ((f"the random state of {op.name}", op.stream) for op in program.random_ops)
    yield from (("an input", leaf) for leaf in leaves(inputs) if isinstance(leaf, Tensor))


def get_rank(group: str = WORLD) -> int:
    """The number of the calling rank within a group."""
    return _seat("get_rank", group).rank


def get_group_size(group: str = WORLD) -> int:
    return _seat("get_group_size", group).size


def _seat(user: str, group: str) -> Seat:
    seat = current_place(user).seat(group)
    if seat.rank is UNKNOWN:
        raise ValueError(f"{user}: this rank is not known to be in the group {group!r}; see `groups`")
    return seat
