"""A C library whose symbols are named after ops, with the signature of MindSpore's Custom AOT kernels."""

import ctypes
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...ops.base.op import unspecified_parts
from ...registry import reference
from ...vm.calls.annotations import Input
from ...vm.calls.signature import bind
from ...vm.primitive import Primitive, Structural
from ...vm.values import dtypes
from ...vm.values.dtypes import DType, Number, cast
from ...vm.values.meta import MetaTensor
from ...vm.values.tensor import Tensor
from ...vm.values.trees import leaves, mapped
from .base import Backend, BackendError, MemoryFault, Misnamed, Offer
from .symbols import near_misses

POISONS = (0xFF, 0x7B)
"""What an output holds before a call: NaN, then a huge number. An element that keeps both is unwritten."""
INPUT_FENCE = 0xFF  # a float that is read past the end is NaN
OUTPUT_FENCE = 0xA5  # differs from the above, or a copy that overruns both buffers would go unnoticed


class Attribute(ctypes.Structure):
    """`extra` points to an array of these, which ends with one whose name is NULL."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("text", ctypes.c_char_p),
        ("count", ctypes.c_int64),
        ("numbers", ctypes.POINTER(ctypes.c_double)),
    )


class Buffer:
    """An array with guard bytes (a fence) on each side."""

    def __init__(self, dtype: DType, shape: tuple[int, ...], fence: int) -> None:
        self.dtype, size = dtype, math.prod(shape) * dtype.itemsize
        self._margin, self._fence = 64 * min(64 + size // 8, 4096), fence
        memory = np.full(size + 2 * self._margin + 64, fence, np.uint8)
        self._memory = memory[-memory.ctypes.data % 64 :]  # aligned for any vector load
        self.bytes = self._memory[self._margin : self._margin + size]
        self.array = self.bytes.view(dtype.numpy).reshape(shape)
        self.address = self._memory.ctypes.data + self._margin

    @classmethod
    def holding(cls, array: NDArray[Any]) -> "Buffer":
        buffer = cls(dtypes.dtype(array.dtype), array.shape, INPUT_FENCE)
        buffer.array[...] = array
        return buffer

    def check_fences(self, label: str) -> None:
        if (self._memory[: self._margin] != self._fence).any():
            raise MemoryFault(f"it wrote before the start of {label}")
        if (damage := np.flatnonzero(self._memory[self._margin + self.bytes.size :] != self._fence)).size:
            raise MemoryFault(f"it wrote up to {damage[-1] + 1} bytes past the end of {label}")

    def holds(self, poison: int) -> NDArray[Any]:
        """For each element, whether all its bytes are `poison`."""
        return (self.bytes == poison).reshape(-1, self.array.itemsize).all(1)


class Library(Backend):
    """Does what the framework does around a kernel: checks the call, promotes, and allocates the results."""

    native = True
    jobs = 2

    def __init__(self, path: Path, mode: str = "pynative") -> None:
        super().__init__(mode)
        try:
            self._library = ctypes.CDLL(str(path))
        except OSError as error:
            raise BackendError(f"the loader says: {error}") from None
        self._names = [name for name in reference.names() if hasattr(self._library, name)]
        self._misnamed = near_misses(path, self._names)
        if not self._names:
            cause = 'it exports no symbol that is named after an op (C++ needs extern "C")'
            raise BackendError("\n  ".join([cause, *(each.message for each in self._misnamed)]))

    def misnamed(self) -> list[Misnamed]:
        return self._misnamed

    def ops(self) -> Offer:
        return {name: self._declared(name) for name in self._names}

    def _declared(self, name: str) -> list[DType] | None:
        declare = getattr(self._library, f"{name}_dtypes", None)
        if declare is None:
            return None
        declare.restype = ctypes.c_char_p
        try:
            return list(map(dtypes.dtype, (declare() or b"").decode().replace(",", " ").split()))
        except TypeError as error:
            raise BackendError(f"{name}_dtypes(): {error}") from None

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        result_type = op.result_type(*args)
        types = [] if op.access.returns is not None else list(leaves(result_type))
        if isinstance(op, Structural) or not all(isinstance(t, MetaTensor) and t.is_known for t in types):
            raise NotImplementedError("its results cannot be allocated before the call")
        given = list(_parameters(op, args))
        inputs, outputs = self._call(op, given, types, unspecified_parts(op, args))
        for (array, tensor), buffer in zip(given, inputs):
            if (
                buffer
                and tensor is not None
                and array is not None
                and buffer.array.tobytes() != array.tobytes()
            ):
                tensor.assign_value(Tensor(buffer.array, tensor.dtype))
        if op.access.returns is not None:
            return mapped(lambda position: args[position], op.access.returns)
        results = iter(outputs)
        return mapped(lambda _: Tensor(next(results).array), result_type)

    def _call(
        self, op: Primitive, given: list[tuple[Any, Any]], types: list[MetaTensor], skip: dict[int, Any]
    ) -> tuple[list[Buffer | None], list[Buffer]]:
        """The buffers after the call. If any poison is left, the call is repeated with the other value."""
        suspects = [~np.broadcast_to(skip.get(i, False), each.shape).ravel() for i, each in enumerate(types)]
        for poison in POISONS:
            inputs = _input_buffers(given)
            outputs = [Buffer(each.dtype, each.shape, OUTPUT_FENCE) for each in types]
            for output in outputs:
                output.bytes[:] = poison
            status = _invoke(self._library[op.name], [*inputs, *outputs], op.attributes)
            for side, buffers in (("input", inputs), ("output", outputs)):
                for i, buffer in enumerate(buffers):
                    if buffer:
                        buffer.check_fences(f"{side} {i}")
            if status:
                raise NotImplementedError(f"it returned {status}")
            suspects = [mask & output.holds(poison) for mask, output in zip(suspects, outputs)]
            if not any(mask.any() for mask in suspects):
                return inputs, outputs
        i, mask = next((i, mask) for i, mask in enumerate(suspects) if mask.any())
        raise MemoryFault(
            f"it left {mask.sum()} of the {mask.size} elements of output {i} unwritten, "
            f"the first at flat index {mask.argmax()}"
        )


def _parameters(op: Primitive, args: Sequence[Any]) -> Iterator[tuple[NDArray[Any] | None, Tensor | None]]:
    """The array for each of `params`, with the tensor that it came from."""
    bound = bind(op, op.operands(args))
    for arg in bound.args:
        tensors = [leaf for leaf in leaves(arg) if isinstance(leaf, Input)]
        for leaf in tensors:
            if isinstance(leaf.value, Tensor):
                dtype = bound.dtype_of(leaf) if leaf.role.promotes else leaf.value.dtype
                yield cast(leaf.value.asnumpy(), dtype), leaf.value
            else:
                yield cast(leaf.value, bound.dtype_of(leaf)), None
        if not tensors:
            yield _constant(arg), None


def _input_buffers(given: list[tuple[Any, Any]]) -> list[Buffer | None]:
    """Packed copies. A tensor that is given twice is one buffer, unless promotion has converted it."""
    made: dict[Any, Buffer] = {}

    def buffer(array: NDArray[Any], tensor: Tensor | None) -> Buffer:
        key = id(array if tensor is None else tensor), array.dtype
        if key not in made:
            made[key] = Buffer.holding(array)
        return made[key]

    return [None if array is None else buffer(array, tensor) for array, tensor in given]


def _constant(value: Any) -> NDArray[Any] | None:
    if value is None:
        return None
    if isinstance(value, str):
        return np.frombuffer(value.encode() + b"\0", np.uint8)
    numbers = mapped(lambda leaf: leaf.type_id if isinstance(leaf, DType) else leaf, value)
    if not all(isinstance(leaf, Number) for leaf in leaves(numbers)):
        raise NotImplementedError(f"{value!r} cannot be passed to C")
    array = np.array(numbers)
    return array.astype(np.int64) if array.dtype.kind == "i" or not array.size else array


def _attribute(name: str, value: Any) -> Attribute:
    numbers = [leaf for leaf in leaves(value) if isinstance(leaf, bool | int | float)]
    text = value.name if isinstance(value, DType) else str(value)
    return Attribute(name.encode(), text.encode(), len(numbers), _c_array(ctypes.c_double, numbers))


def _c_array(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)


def _invoke(kernel: Any, buffers: list[Buffer | None], attributes: dict[str, Any]) -> int:
    shapes = [buffer.array.shape if buffer else () for buffer in buffers]
    return kernel(
        len(buffers),
        _c_array(ctypes.c_void_p, [buffer.address if buffer else None for buffer in buffers]),
        _c_array(ctypes.c_int, list(map(len, shapes))),
        _c_array(ctypes.POINTER(ctypes.c_int64), [_c_array(ctypes.c_int64, shape) for shape in shapes]),
        _c_array(ctypes.c_char_p, [each.dtype.name.encode() if each else b"none" for each in buffers]),
        None,
        _c_array(Attribute, [*(_attribute(*item) for item in attributes.items()), Attribute()]),
    )
