"""A kernel of MindSpore's CPU op plugin: attributes follow the arguments, and an input may be a view."""

import ctypes
import math
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_uint32, c_uint64
from typing import Any

import numpy as np

from ....vm.primitive import Primitive
from ....vm.values.layout import Layout
from ....vm.values.meta import UNKNOWN, MetaTensor, Shape
from ....vm.values.tensor import Tensor, snapshot
from ....vm.values.trees import leaves, mapped
from ...abi.arguments import kernel_inputs
from ...abi.host import Host, Value, c_array
from ..base import BackendError, ShapeFault
from .buffers import Buffer, addresses, types
from .kernel import Call, Kernel, numbers, spread

_TYPE_OF_NONE = 7


class _Settings(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("version", c_uint32),
        ("count", c_uint64),
        ("keys_and_values", POINTER(c_char_p)),
        ("reserved", c_uint64),
    )


def registered_ops(library: ctypes.CDLL) -> list[str]:
    """Set a plugin up as MindSpore does, and give the names that it lists."""
    if not (hasattr(library, "GetRegisteredOpCount") and hasattr(library, "GetAllRegisteredOps")):
        raise BackendError(
            "an op plugin of MindSpore 2.10 needs GetRegisteredOpCount and GetAllRegisteredOps"
        )
    settings = _Settings(ctypes.sizeof(_Settings), 1, 1, c_array(c_char_p, [b"op_threads_num", b"1"]))
    if hasattr(library, "OpPluginConfSetup") and (
        status := library.OpPluginConfSetup(ctypes.byref(settings))
    ):
        raise BackendError(f"its OpPluginConfSetup returned {status}")
    count, library.GetAllRegisteredOps.restype = library.GetRegisteredOpCount(), POINTER(c_char_p)
    return [name.decode(errors="replace") for name in library.GetAllRegisteredOps()[:count]]


class Plugin(Kernel):
    def __init__(self, function: Any, has_other_strings: bool) -> None:
        super().__init__(function)
        self._has_other_strings = has_other_strings

    def inputs(self, op: Primitive, args: Sequence[Any]) -> list[Any]:
        return spread(kernel_inputs(op, args))

    def layout(self, x: Tensor) -> Layout | None:
        """A slice with a negative step is a copy in MindSpore."""
        layout = x._layout()
        is_view = layout != Layout.packed(x.shape) and x.size and min(layout.strides, default=0) >= 0
        return layout if is_view else None

    def constant(self, value: Any) -> Buffer | None:
        if isinstance(value, str):
            buffer = Buffer.holding(np.frombuffer(value.encode() + b"\0", np.uint8))
            buffer.name, buffer.shape = "string", ()
            return buffer
        if value is None:
            return None
        array = numbers(value)
        return Buffer.holding(array.astype(np.float32) if array.dtype.kind == "f" else array)

    def room(self, op: Primitive, args: Sequence[Any], results: list[MetaTensor]) -> list[MetaTensor]:
        """An open size gets that of an input which has the other sizes too, or else an input's elements."""
        inputs = [x.shape for x in leaves(args) if isinstance(x, Tensor)]

        def largest(kind: MetaTensor, least: Shape) -> Shape:
            if kind.shape is UNKNOWN or not inputs or sum(n is UNKNOWN for n in kind.shape) > 1:
                return least
            like = [shape for shape in inputs if len(shape) > 1 and kind.admits(kind.like(shape))]
            sizes = like[0] if like else [max(map(math.prod, inputs))] * len(least)
            return tuple(max(a, b) if n is UNKNOWN else n for n, a, b in zip(kind.shape, sizes, least))

        return [kind.like(largest(kind, shape)) for kind, shape in zip(results, _right_shapes(op, args))]

    def launch(
        self, call: Call, inputs: list[Buffer | None], outputs: list[Buffer]
    ) -> tuple[int, list[Shape]]:
        buffers = {id(x): buffer for x, buffer in zip(call.given, inputs)}
        written = [buffers.get(id(call.args[i])) for i in leaves(call.op.access.returns) if i is not None]
        values = [_value(f"input {i}", *pair) for i, pair in enumerate(zip(call.given, inputs))]
        host, params = Host.for_plugin(values, self._has_other_strings), [*inputs, *outputs, *written]
        status = host.call(self.function, addresses(params), *types(params))
        told = [host.shape(i) for i in range(len(outputs))]
        if not status:
            _require_shapes(call, outputs, told)
        return status, [each.shape if shape is None else shape for each, shape in zip(outputs, told)]


def _right_shapes(op: Primitive, args: Sequence[Any]) -> list[Shape]:
    return [x.shape for x in leaves(op.builtin()(*mapped(snapshot, args)))]


def _require_shapes(call: Call, outputs: list[Buffer], told: list[Shape | None]) -> None:
    """Without a shape, a result keeps that of its room."""
    for i, (kind, room, shape) in enumerate(zip(leaves(call.op.result_type(*call.args)), outputs, told)):
        if shape is None and not kind.is_known and room.shape != _right_shapes(call.op, call.args)[i]:
            advice = f"call SetOutputShapeInfo with output_shapes[{i}], and with shape_calculated[{i}] true"
            raise ShapeFault(f"it set no shape for output {i}, whose shape depends on the data; {advice}")


def _value(name: str, given: Any, buffer: Buffer | None) -> Value:
    if buffer is None:
        return Value.of_constant(name, None, None, _TYPE_OF_NONE)
    if isinstance(given, Tensor):
        return Value.of_tensor(name, buffer.dtype.type_id, buffer.layout)
    numbers = given if isinstance(given, str) else buffer.array.tolist()
    return Value.of_constant(name, str(given), numbers, buffer.dtype.type_id)
