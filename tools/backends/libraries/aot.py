"""A Custom AOT kernel of MindSpore's: tensors are in `params`, and all else is asked for by name."""

from collections.abc import Sequence
from typing import Any

from ....vm.calls.annotations import Input
from ....vm.calls.attributes import attribute_types
from ....vm.calls.signature import bind, signature_of
from ....vm.formats.binder import spellings
from ....vm.primitive import Primitive
from ....vm.values import dtypes
from ....vm.values.meta import Shape
from ....vm.values.trees import leaves
from ...abi.arguments import coded, promoted
from ...abi.host import Host, Value
from ..base import MemoryFault
from .buffers import INPUT_FENCE, OUTPUT_FENCE, Buffer, addresses, types
from .kernel import Call, Kernel

_MOST_KEPT = 16
_LARGEST_WORKSPACE = 2**34


class Aot(Kernel):
    has_own_results = True

    def __init__(self, function: Any, init: Any) -> None:
        super().__init__(function)
        self._init = init
        self._hosts: dict[str, tuple[Host, Any]] = {}

    def inputs(self, op: Primitive, args: Sequence[Any]) -> list[Any]:
        bound = bind(op, op.operands(args))
        return [promoted(bound, leaf) for leaf in leaves(bound.args) if isinstance(leaf, Input)]

    def launch(
        self, call: Call, inputs: list[Buffer | None], outputs: list[Buffer]
    ) -> tuple[int, list[Shape]]:
        params = [*inputs, *outputs]
        host, kinds = self._host(_named(call.op, call.args), params)
        if (most := max(host.workspaces(), default=0)) > _LARGEST_WORKSPACE:
            raise MemoryFault(f"it asks for a workspace of {most:,} bytes")
        workspaces = [Buffer(dtypes.uint8, (size,), OUTPUT_FENCE) for size in host.workspaces()]
        for each in workspaces:
            each.bytes[:] = INPUT_FENCE  # what is read before it is written is NaN
        status = host.call(self.function, addresses(params + workspaces), *kinds)
        for i, each in enumerate(workspaces):
            each.check_fences(f"workspace {i}, for which it has asked {each.bytes.size:,} bytes")
        return status, [each.shape for each in outputs]

    def _host(self, named: dict[str, tuple[Any, Any]], params: list[Buffer | None]) -> tuple[Host, Any]:
        """As in eager mode, Init runs once for calls with the same attributes and types.

        The arrays of those types live as long as the host, since a kernel may keep pointers to them.
        """
        key = repr([[x for x, _ in named.values()], [(x.name, x.shape) for x in params if x]])
        if key not in self._hosts:
            host = Host.for_aot([_value(name, *pair) for name, pair in named.items()])
            kinds = types(params)
            if self._init and (status := host.init(self._init, *kinds)):
                raise NotImplementedError(f"its Init returned {status}")
            self._hosts = dict([*self._hosts.items()][-_MOST_KEPT:]) | {key: (host, kinds)}
        return self._hosts[key]


def _named(op: Primitive, args: Sequence[Any]) -> dict[str, tuple[Any, Any]]:
    """The attributes and the arguments that are no tensors, each with its annotation, under all its names."""
    signature, kinds = signature_of(type(op)), attribute_types(type(op))
    found = {name: (op.attributes[key], kinds[key]) for name, key in spellings(type(op)).items()}
    given = list(zip(bind(op, op.operands(args)).args, signature.annotations))
    for names in (signature.single, signature.keywords):
        found |= {
            name: x for name, x in zip(names, given) if not any(isinstance(y, Input) for y in leaves(x[0]))
        }
    return found


def _value(name: str, value: Any, annotation: Any) -> Value:
    text = None if value is None else str(getattr(value, "name", value))
    return Value.of_constant(name, text, coded(value, annotation))
