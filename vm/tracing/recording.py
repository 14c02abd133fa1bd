"""One function of a trace, with the monads threaded so that its effects keep Python's order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ..context import clock
from ..function import Call, Function, Local, Name, ParameterName
from ..names import Names
from ..primitive import Primitive
from ..values.lowering import op
from ..values.monads import IO, U


class Recording:
    """Cells are given as arguments are: a Name, or a constant Tensor.

    A tensor that only this function can reach is read directly until it is first written. Any other is
    *shared*, and read with Load. Each write waits for the reads before it that it could disturb.
    """

    def __init__(self, name: str, outer: "Recording | None" = None) -> None:
        self.name, self.outer, self.started = name, outer, next(clock)
        self.inputs: dict[str, Any] = {}
        self.captured: dict[Any, Local] = {}
        """The values of the outer function that this one uses. They are its leading inputs."""
        self.writes = 0
        """How many of its calls so far may write."""
        self._names = Names(["u", "io"] if outer else [])
        self._calls: list[Call] = []
        self._u: Any = Local("u") if outer else U
        self._io: Any = Local("io") if outer else IO
        self._shared: set[Any] = set()
        self._loads: dict[Any, Local] = {}
        self._readers: defaultdict[Any, list[Local]] = defaultdict(list)
        self._reads_to_await: list[Local] = []

    def input(self, hint: str, kind: Any = None) -> Local:
        name = self._names.fresh(hint)
        self.inputs[name] = kind
        return Local(name)

    def capture(self, outer_value: Any) -> Local:
        if outer_value not in self.captured:
            self.captured[outer_value] = Local(self._names.fresh(getattr(outer_value, "name", "constant")))
            self.share(self.captured[outer_value])
        return self.captured[outer_value]

    def add(self, callee: Primitive | Name, *args: Any) -> Local:
        self._calls.append(Call(self._names.result_of(callee.name), callee, args))
        return Local(self._calls[-1].name)

    def is_shared(self, tensor: Any) -> bool:
        return tensor in self._shared or isinstance(tensor, ParameterName)

    def share(self, tensor: Any) -> None:
        """From here on `tensor` may be written under another name."""
        self._shared.add(tensor)
        self._reads_to_await += self._readers.pop(tensor, [])

    def read(self, tensor: Any) -> Any:
        """The argument that stands for what `tensor` holds now."""
        if not self.is_shared(tensor):
            return tensor
        if tensor not in self._loads:
            self._loads[tensor] = self.add(op("Load"), tensor, self._u)
            self._reads_to_await.append(self._loads[tensor])
        return self._loads[tensor]

    def call(
        self, callee: Any, args: Sequence[Any], reads: Iterable[Any], writes: Sequence[Any] | None
    ) -> Local:
        """A call that reads some tensors directly, and writes others unless `writes` is None."""
        if writes is not None:
            # The caller may pass one tensor twice, or a Parameter that is also used by name.
            for tensor in (*writes, *map(Local, self.inputs)):
                self.share(tensor)
            self._await_reads()
            self.writes += 1
        is_function = isinstance(callee, Name)
        monads = [self._u] * (writes is not None) + [self._io] * (is_function or callee.io)
        result = self.add(callee, *args, *monads)
        if writes is not None:
            self._u, self._loads = self.add(op("UpdateState"), self._u, result), {}
        if is_function or callee.io:
            self._io = self.add(op("UpdateState"), self._io, result)
        for tensor in reads:
            self._readers[tensor].append(result)
        return result

    def _await_reads(self) -> None:
        if self._reads_to_await:
            self._u = self.add(op("UpdateState"), self._u, *dict.fromkeys(self._reads_to_await))
            self._reads_to_await = []

    def finish(self, result: Any) -> Function:
        """The function. An inner one takes what it captured, its inputs, and then both monads."""
        if self.outer:
            self._await_reads()
        for monad in (self._u, self._io):
            if monad not in (U, IO) and not (self.outer and monad in (Local("u"), Local("io"))):
                result = self.add(op("Depend"), result, monad)
        leading = dict.fromkeys(local.name for local in self.captured.values())
        monads = {"u": None, "io": None} if self.outer else {}
        return Function(self.name, leading | self.inputs | monads, tuple(self._calls), result)
