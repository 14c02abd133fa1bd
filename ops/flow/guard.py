"""The check that a trace records where Python code read a traced value."""

from ...vm.errors import GuardFailed
from ...vm.tracing.tracer import described_type
from ...vm.values.tensor import meta_of
from ..base import *


def _exactly(value: Any) -> Any:
    return (meta_of(value), value._array.tobytes()) if isinstance(value, Tensor) else repr(value)


@register
class Guard(Structural, Op):
    """Stops the run unless the value, the truth or the type of `x` is as it was in the trace."""

    on: Literal["value", "truth", "type"] = "value"

    io = True

    def infer(self, x: Any, expected: Any, io: Any) -> bool:
        return True

    def compute(self, x: Any, expected: Any, io: Any = None) -> bool:
        seen = x if self.on == "value" else bool(x) if self.on == "truth" else described_type(x)
        if list(map(_exactly, leaves(seen))) != list(map(_exactly, leaves(expected))):
            raise GuardFailed(f"Guard: the program was traced for the {self.on} {expected}, but got {seen}")
        return True

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(3, 3)
        yield call(2.5, True, on="truth")
        yield refused("there is nothing to compare with", draw((2,)))
