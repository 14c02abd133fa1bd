"""The base of an op that needs the other ranks."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

from typing_extensions import Self

from ..calls import plans
from ..calls.signature import bind, signature_of
from ..context import place
from ..errors import MISTAKES, NeedsRanks, blamed, checked_by
from ..primitive import Primitive
from ..values.tensor import meta_of
from ..values.trees import mapped
from .exchange import Exchange, Formula, Place, Seat


def current_place(user: str) -> Place:
    if found := place.get():
        return found
    raise NeedsRanks(
        f"{user} needs the other ranks: run them together with vm.run_ranks, or `opvm run RANK0 RANK1 ...`"
    )


class Communicating(Primitive):
    """Its `compute` makes one exchange, through `combined`, `gathered` or `swapped`.

    Each call runs on a copy of the op that knows its `rank` and its group's `size`.
    """

    communicates = True

    _seat = Seat(None)
    _link: Any = None  # the place, with the exchange of this call

    def stated_seat(self, options: dict[str, Any]) -> Seat:
        """What the attributes and the arguments, by name, say about the group."""
        raise NotImplementedError

    def exchange(self, *args: Any) -> Exchange:
        """What a call asks of the other ranks. It takes what `infer` takes, once that has accepted it."""
        raise NotImplementedError

    @property
    def rank(self) -> int:
        """Within its group."""
        return self._seat.rank

    @property
    def size(self) -> int:
        return self._seat.size

    def combined(self, value: Any, formula: Formula) -> Any:
        """`formula` of the list of each rank's `value`. It is computed once for the whole group."""
        return self._link(value, formula, ())[0]

    def gathered(self, value: Any) -> list[Any]:
        """Each rank's `value`."""
        return self.combined(value, list)

    def swapped(self, parts: Sequence[Any]) -> list[Any]:
        """Send one of `parts` for each send of the exchange, and give an array for each receive."""
        return self._link(None, list, parts)[1]

    def options(self, args: Sequence[Any]) -> dict[str, Any]:
        return self.attributes | dict(zip(signature_of(type(self)).names, args))

    def seated(self, seat: Seat, link: Any = None) -> Self:
        op = copy(self)
        # Plans are kept by an op's identity, and a result's type may depend on the seat.
        vars(op).update(_seat=seat, _link=link, _spelled=f"{self._spelled} {seat.rank} of {seat.size}")
        return op

    def entered(self, args: Sequence[Any]) -> Self:
        """The op for one call on this rank, on tensors or on their types."""
        here, args = current_place(self.name), self.operands(args)
        try:
            types = bind(self, args).types()
            seat = here.enter(partial(self._described, args), self.stated_seat(self.options(types)))
            op = self.seated(seat)
            checked_by(op.infer, *types)
            return self.seated(seat, partial(here.exchange, op.exchange(*types)))
        except MISTAKES as error:
            raise blamed(self.name, error) from None

    def builtin(self, precise: bool = False) -> Callable[..., Any]:
        return lambda *args: plans.build(self.entered(args), precise)(*args)

    def _result_type(self, args: Sequence[Any]) -> Any:
        seat = self.stated_seat(self.options(bind(self, args).types()))
        if here := place.get():
            seat = seat.filled_from(here.seat(seat.group))
        return plans.inferred_type(self.seated(seat), args)

    def _described(self, args: Sequence[Any]) -> str:
        named = (f"{name}={value!r}" for name, value in self.attributes.items() if value is not None)
        return f"{self.name}({', '.join([*map(repr, mapped(meta_of, tuple(args))), *named])})"
