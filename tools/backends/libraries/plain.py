"""A kernel in plain C: the op's arguments are in `params`, and its attributes in an array."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....vm.calls.signature import bind
from ....vm.primitive import Primitive
from ....vm.values.dtypes import DType
from ....vm.values.meta import Shape
from ....vm.values.trees import leaves, mapped
from ...abi.arguments import promoted
from ...abi.host import c_array
from .buffers import Buffer, addresses, types
from .kernel import Call, Kernel, spread


class Attribute(ctypes.Structure):
    """`extra` points to an array of these, which ends with one whose name is NULL."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("text", ctypes.c_char_p),
        ("count", ctypes.c_int64),
        ("numbers", ctypes.POINTER(ctypes.c_double)),
    )


class Plain(Kernel):
    def inputs(self, op: Primitive, args: Sequence[Any]) -> list[Any]:
        bound = bind(op, op.operands(args))
        return spread(mapped(lambda leaf: promoted(bound, leaf), bound.args))

    def constant(self, value: Any) -> Buffer | None:
        if isinstance(value, str):
            return Buffer.holding(np.frombuffer(value.encode() + b"\0", np.uint8))
        return super().constant(mapped(lambda x: x.type_id if isinstance(x, DType) else x, value))

    def launch(
        self, call: Call, inputs: list[Buffer | None], outputs: list[Buffer]
    ) -> tuple[int, list[Shape]]:
        params = [*inputs, *outputs]
        extra = c_array(Attribute, [*(_attribute(*item) for item in call.op.attributes.items()), Attribute()])
        status = self.function(len(params), addresses(params), *types(params), None, extra)
        return status, [each.shape for each in outputs]


def _attribute(name: str, value: Any) -> Attribute:
    numbers = [leaf for leaf in leaves(value) if isinstance(leaf, bool | int | float)]
    text = value.name if isinstance(value, DType) else str(value)
    return Attribute(name.encode(), text.encode(), len(numbers), c_array(ctypes.c_double, numbers))
