"""What an op does with the tensors that it is given. Its traits say so by name, and this by position."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import attrs

from ..values.trees import leaves, mapped
from .signature import signature_of

Argument = str | int
"""A parameter of `compute`. A base class that cannot know its name gives its position."""


@attrs.frozen
class Access:
    """The one source for the interpreter, the tracer, the passes and `verify`."""

    writes: tuple[int, ...]
    returns: int | tuple[int, ...] | None
    passes_on: tuple[int, ...]
    waits_for: tuple[int, ...]
    last: float
    """The position of a variadic parameter, which stands for all later ones too."""

    @classmethod
    @cache
    def of(cls, op: Any, writes: tuple[Argument, ...]) -> "Access":
        signature = signature_of(op)

        def position(argument: Argument | None) -> Any:
            return signature.names.index(argument) if isinstance(argument, str) else argument

        traits = writes, op.returns, (0,) if op.views else op.passes_on, op.waits_for
        last = len(signature.single) if signature.variadic else float("inf")
        return cls(*mapped(position, traits), last=last)

    def written(self, args: Sequence[Any]) -> list[Any]:
        return [args[i] for i in self.writes if i < len(args)]

    def passed_on(self, args: Sequence[Any]) -> list[Any]:
        """The arguments whose tensors may be in the result, themselves or through a view."""
        positions = *self.passes_on, *leaves(self.returns)
        return [arg for i, arg in enumerate(args) if min(i, self.last) in positions]

    def reads(self, position: int) -> bool:
        """Whether the op only looks at what an argument holds."""
        return min(position, self.last) not in (*self.writes, *self.passes_on, *self.waits_for)
