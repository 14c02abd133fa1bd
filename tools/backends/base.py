"""The interface of a back end."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from ...vm.primitive import Primitive
from ...vm.values.dtypes import DType

Offer = Mapping[str, Sequence[DType] | None]
"""The names of a back end's ops, each with the dtypes that it declares, or None if it declares none."""


class BackendError(ValueError):
    """A back end cannot be found or loaded. The message names it and the cause."""


class MemoryFault(Exception):
    """A kernel wrote outside its buffers, or left part of a result unwritten."""


class Declined(NotImplementedError):
    """A call was refused, and the back end cannot tell whether it lacks something or has a fault."""


@attrs.frozen
class Misnamed:
    """Something that looks like a kernel for `op`, and is never called."""

    op: str | None
    message: str
    is_sure: bool = True
    """Whether it cannot be a helper. If so, no run that would have called it succeeds."""


class Backend:
    """An implementation of some ops. It is made in a worker process, so it is free to crash."""

    modes: tuple[str, ...] = ("pynative",)
    """The modes that it can run in."""
    native: bool = False
    """Whether a call can damage its process unnoticed. If so, each op is tested in a fresh one."""
    stride: int = 1
    """Where calls are slow: a run with no budget takes one sample in so many."""

    def __init__(self, mode: str = "pynative") -> None:
        self.mode = mode

    def ops(self) -> Offer:
        """What it has. This runs no call."""
        raise NotImplementedError

    def misnamed(self) -> list[Misnamed]:
        return []

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        """The result of a call on Tensors. It raises NotImplementedError for a call that it leaves out.

        It passes a write on to the argument with `assign_value`.
        """
        raise NotImplementedError
