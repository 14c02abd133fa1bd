"""What a framework does around a kernel: it checks the call, promotes, and allocates the results."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....ops.base.op import unspecified_parts
from ....vm.calls.signature import bind
from ....vm.primitive import Primitive, Structural
from ....vm.values.dtypes import Number
from ....vm.values.layout import Layout
from ....vm.values.meta import MetaTensor, Shape
from ....vm.values.tensor import Tensor
from ....vm.values.trees import leaves, mapped
from ...abi.arguments import promoted
from ..base import MemoryFault
from .buffers import OUTPUT_FENCE, Buffer

POISONS = (0xFF, 0x7B)
"""What an output holds before a call: NaN, then a huge number. An element that keeps both is unwritten."""


class Call(NamedTuple):
    op: Primitive
    args: Sequence[Any]
    given: list[Any]
    """The tensor or the constant for each input in `params`."""


class Kernel:
    """A function of a library. Each interface is a subclass."""

    has_own_results = False
    """Whether a result gets a buffer of its own even if the op returns what it has written."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def inputs(self, op: Primitive, args: Sequence[Any]) -> list[Any]:
        """What is `given` for this call."""
        raise NotImplementedError

    def launch(
        self, call: Call, inputs: list[Buffer | None], outputs: list[Buffer]
    ) -> tuple[int, list[Shape]]:
        """The status, and the shapes of the outputs."""
        raise NotImplementedError

    def room(self, op: Primitive, args: Sequence[Any], results: list[MetaTensor]) -> list[MetaTensor]:
        """The types to allocate for results whose sizes depend on the data."""
        raise NotImplementedError("its results cannot be allocated before the call")

    def layout(self, x: Tensor) -> Layout | None:
        """How an input lies in its buffer, unless it is packed."""
        return None

    def constant(self, value: Any) -> Buffer | None:
        return None if value is None else Buffer.holding(numbers(value))

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        result_type = op.result_type(*args)
        returns = None if self.has_own_results else op.access.returns
        results = leaves(result_type) if returns is None else []
        if isinstance(op, Structural) or not all(isinstance(each, MetaTensor) for each in results):
            raise NotImplementedError("its results are not tensors")
        if not all(each.is_known for each in results):
            results = self.room(op, args, results)
        bound = bind(op, op.operands(args))
        written = {i: promoted(bound, bound.args[i]) for i in op.access.writes if i < len(args)}
        converted = [written.get(i, arg) for i, arg in enumerate(args)]
        given = self.inputs(op, converted)
        inputs, outputs = self._call(Call(op, converted, given), results)
        for x, buffer in zip(given, inputs):
            if buffer and isinstance(x, Tensor) and buffer.array.tobytes() != x._array.tobytes():
                x.assign_value(Tensor(buffer.array))
        for i, x in written.items():
            if x is not args[i]:
                args[i].assign_value(Tensor(x, args[i].dtype))
        if returns is not None:
            return mapped(lambda position: args[position], returns)
        arrays = iter(outputs)
        return mapped(lambda _: Tensor(next(arrays)), result_type)

    def _call(self, call: Call, results: list[MetaTensor]) -> tuple[list[Buffer | None], list[NDArray[Any]]]:
        """The inputs and outputs after the call. If any poison is left, it is repeated with the other."""
        skip, suspects = unspecified_parts(call.op, call.args), [np.True_] * len(results)
        for poison in POISONS:
            inputs = self._buffers(call.given)
            outputs = [Buffer(each.dtype, each.shape, OUTPUT_FENCE) for each in results]
            for output in outputs:
                output.bytes[:] = poison
            status, shapes = self.launch(call, inputs, outputs)
            for side, buffers in (("input", inputs), ("output", outputs)):
                for i, buffer in enumerate(buffers):
                    if buffer:
                        buffer.check_fences(f"{side} {i}")
            if status:
                raise NotImplementedError(f"it returned {status}")
            arrays = [_start(x.array, shape, i) for i, (x, shape) in enumerate(zip(outputs, shapes))]
            suspects = [
                old & ~np.asarray(skip.get(i, False)) & _start(x.holds(poison), shape, i)
                for i, (old, x, shape) in enumerate(zip(suspects, outputs, shapes))
            ]
            if not any(mask.any() for mask in suspects):
                return inputs, arrays
        i, mask = next((i, mask) for i, mask in enumerate(suspects) if mask.any())
        raise MemoryFault(
            f"it left {mask.sum()} of the {mask.size} elements of output {i} unwritten, "
            f"the first at flat index {mask.argmax()}"
        )

    def _buffers(self, given: list[Any]) -> list[Buffer | None]:
        """Copies. A tensor that is given twice is one buffer."""
        tensors = {id(x): x for x in given if isinstance(x, Tensor)}
        made = {key: Buffer.holding(x._array, self.layout(x)) for key, x in tensors.items()}
        return [made[id(x)] if isinstance(x, Tensor) else self.constant(x) for x in given]


def spread(args: Sequence[Any]) -> list[Any]:
    """With an entry for each tensor of a sequence."""
    return [x for arg in args for x in [y for y in leaves(arg) if isinstance(y, Tensor)] or [arg]]


def numbers(value: Any) -> NDArray[Any]:
    """A number or a tuple of numbers, in bool, int64 or float64."""
    if not all(isinstance(leaf, Number) for leaf in leaves(value)):
        raise NotImplementedError(f"{value!r} cannot be passed to C")
    array = np.array(value)
    return array.astype(np.int64) if array.dtype.kind == "i" or not array.size else array


def _start(room: NDArray[Any], shape: Shape, i: int) -> NDArray[Any]:
    """The first elements of an output's buffer."""
    if min(shape, default=0) < 0 or (size := int(np.prod(shape))) > room.size:
        raise MemoryFault(
            f"it gives output {i} the shape {shape}, and there is room for {room.size} elements"
        )
    return room.reshape(-1)[:size].reshape(shape)
