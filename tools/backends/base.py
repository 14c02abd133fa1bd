"""The interface of a back end."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import attrs

from ...vm.primitive import Primitive
from ...vm.values.dtypes import DType, dtype

Offer = Mapping[str, Sequence[DType] | None]
"""The names of a back end's ops, each with the dtypes that it declares, or None if it declares none."""


class BackendError(ValueError):
    """A back end cannot be found or loaded. The message names it and the cause."""


class Unusable(Exception):
    """A call cannot reach a kernel, for a cause that the user must remove. That is no fault of the kernel."""


class KernelFault(Exception):
    """A back end has seen its own kernel go wrong, in a way that no result shows."""

    kind: ClassVar[str]
    """That of the finding."""


class MemoryFault(KernelFault):
    """A kernel wrote outside its buffers, or left part of a result unwritten."""

    kind = "memory"


class ShapeFault(KernelFault):
    """A kernel did not tell a shape that only it can know."""

    kind = "shape"


class Declined(NotImplementedError):
    """The back end refused a call, and cannot tell whether the call is unsupported or it has a bug."""


@attrs.frozen
class Misnamed:
    """Something that looks like a kernel for `op`, and is never called."""

    op: str | None
    message: str
    is_sure: bool = True
    """Whether it is certainly not a helper. If so, any run that would have called it fails."""


class Backend:
    """An implementation of some ops. It runs in a worker process, so a crash does not end the run."""

    modes: tuple[str, ...] = ("pynative",)
    """The modes that it can run in."""
    native: bool = False
    """Whether a call can silently corrupt its process. If so, each op is tested in a new process."""
    jobs: int = 1
    """How many ops are tested at a time, each in its own process, unless `-j` says so."""
    stride: int = 1
    """For slow back ends: a run with no budget uses only one sample in `stride`."""

    def __init__(self, mode: str = "pynative") -> None:
        self.mode = mode

    def ops(self) -> Offer:
        """The ops that it implements. This calls no kernel."""
        raise BackendError(f"{type(self).__name__} has no method ops(self)")

    def misnamed(self) -> list[Misnamed]:
        return []

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        """The result of a call on Tensors. It raises NotImplementedError for an unsupported call.

        It writes an argument with `assign_value`.
        """
        raise NotImplementedError


def offer_of(backend: Backend) -> dict[str, list[str] | None]:
    """What its `ops` returns, checked, with the names of the dtypes."""
    method, example = f"{type(backend).__name__}.ops()", '{"Abs": [vm.float32], "Neg": None}'
    offer = backend.ops()
    if not (isinstance(offer, Mapping) and all(isinstance(name, str) for name in offer)):
        raise BackendError(f"{method} must return a dict such as {example}, but returns {offer!r:.80}")

    def names(op: str, declared: Any) -> list[str]:
        if isinstance(declared, str) or not isinstance(declared, Iterable):
            raise BackendError(f"{method} must give {op} a list of dtypes or None, but gives {declared!r}")
        try:
            return [dtype(each).name for each in declared]
        except TypeError as error:
            raise BackendError(f"{method}, for {op}: {error}") from None

    return {op: None if declared is None else names(op, declared) for op, declared in offer.items()}


Kind = TypeVar("Kind", bound=type[Backend])


def with_mode(kind: Kind, mode: str, name: str = "it") -> Kind:
    if mode not in kind.modes:
        raise BackendError(f"{name} has no mode {mode!r}; it runs in {', '.join(kind.modes)}")
    return kind
