"""What the files of a dump do not tell of a kernel. It comes from the dump's own graph, or from the model."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from .... import vm
from ....vm.errors import FormatError
from ....vm.formats import schema
from ....vm.function import Foreign, Local, Name, ParameterName
from ....vm.values import dtypes
from ....vm.values.meta import MetaTensor
from ....vm.values.monads import Monad
from ....vm.values.trees import leaves
from ...abi.arguments import definitions
from .tensors import Launch, dumped_name

_DTYPES = dict(
    enumerate(
        (dtypes.bool_, *dtypes.SIGNED, *dtypes.UNSIGNED, dtypes.float16, dtypes.float32, dtypes.float64), 1
    )
)
_DTYPES[46] = dtypes.bfloat16
_FIELDS = {1: "flag", 11: "single", 12: "double", 13: "text"} | dict.fromkeys(range(2, 6), "signed")
_FIELDS |= dict.fromkeys(range(6, 10), "unsigned")
_TENSOR, _TUPLE, _LIST, _NONE, _TYPE, _MONADS = 14, 31, 32, 34, 39, (43, 44)


@attrs.frozen
class Dumped:
    """An input whose value is in a file."""

    type: MetaTensor | None = None
    parameter: str | None = attrs.field(default=None, eq=False)
    """The dumped name of the parameter that it is, or is loaded from."""


@attrs.frozen(eq=False)
class Node:
    name: str
    op: str
    attributes: dict[str, Any]
    inputs: tuple[Any, ...]
    """A `Dumped` or a constant for each slot, without monads."""
    has_trailing: bool
    """Whether attributes follow the arguments among the inputs."""


def nodes_of_graph(path: Path) -> list[Node]:
    try:
        graph = schema.parsed("DumpedModel", path.read_bytes()).graph
    except ValueError as error:
        raise FormatError(f"{path}: {error}") from None
    known: dict[str, Any] = {
        each.name: Dumped(_type(each.type), dumped_name(each.name)) for each in graph.parameters
    }
    known |= {each.name: _value(each.value) for each in graph.constants}
    nodes = []
    for node in graph.nodes:
        inputs = [known.get(each.name, Dumped()) for each in node.inputs]
        is_monad = node.op == "UpdateState" or node.type.kind in _MONADS
        is_passed_on = node.op in ("Load", "Depend") and inputs and inputs[0] != Dumped()
        known[node.name] = vm.U if is_monad else inputs[0] if is_passed_on else Dumped(_type(node.type))
        attributes = {
            each.name: x for each in node.attributes if not isinstance(x := _value(each.value), Dumped)
        }
        slots = tuple(x for x in inputs if not isinstance(x, Monad))
        nodes.append(Node(dumped_name(node.full_name), node.op, attributes, slots, node.op in definitions()))
    return nodes


def _type(proto: Any) -> MetaTensor | None:
    if proto.tensor.dtype not in _DTYPES or any(each.size < 0 for each in proto.tensor.shape.sizes):
        return None
    return MetaTensor(_DTYPES[proto.tensor.dtype], [each.size for each in proto.tensor.shape.sizes])


def _value(proto: Any) -> Any:
    if proto.kind in (_TUPLE, _LIST):
        items = tuple(map(_value, proto.items))
        return Dumped() if any(isinstance(x, Dumped) for x in items) else items
    if proto.kind in _FIELDS:
        return getattr(proto, _FIELDS[proto.kind])
    if proto.kind == _TYPE:
        return _DTYPES.get(proto.type.tensor.dtype or proto.type.kind, Dumped())
    return {_NONE: None, **dict.fromkeys(_MONADS, vm.U)}.get(proto.kind, Dumped())


def nodes_of_model(program: vm.Program) -> Iterator[Node]:
    for function in program.functions.values():
        known: dict[Name, Any] = {Local(name): Dumped(_known(kind)) for name, kind in function.inputs.items()}
        for name, x in program.parameters.items():
            known[ParameterName(name)] = Dumped(MetaTensor(x.dtype, x.shape), dumped_name(name))
        for call in function.calls:
            op, args = call.callee, [known.get(x, Dumped()) if isinstance(x, Name) else x for x in call.args]
            args = [Dumped(MetaTensor(x.dtype, x.shape)) if isinstance(x, vm.Tensor) else x for x in args]
            passed = {"Load": args[:1], "Depend": args[:1], "MakeTuple": [tuple(args)], "UpdateState": [vm.U]}
            [known[Local(call.name)]] = passed.get(op.name, [Dumped(_known(call.type))])
            if isinstance(op, vm.Primitive) and not isinstance(op, Foreign):
                slots = (
                    y
                    for x in op.operands(args)
                    for y in [y for y in leaves(x) if isinstance(y, Dumped)] or [x]
                )
                yield Node(dumped_name(call.scope), op.name, op.attributes, tuple(slots), False)


def _known(kind: Any) -> MetaTensor | None:
    return kind if isinstance(kind, MetaTensor) and kind.is_known else None


def candidates(launches: Sequence[Launch], nodes: Sequence[Node]) -> list[list[Node]]:
    """For each launch, the nodes that it may be, the likeliest first.

    The number at the end of a name may differ between a file and a graph, but the order does not.
    """
    alike, launched = defaultdict[str, list[Node]](list), defaultdict[str, dict[str, None]](dict)
    for node in nodes:
        alike[_stem(node.op, node.name)].append(node)
    for launch in launches:
        launched[_stem(launch.op, launch.name)][launch.name] = None
    in_order = {
        name: [node]
        for stem, names in launched.items()
        if len(names) == len(alike[stem])
        for name, node in zip(names, alike[stem])
    }
    return [in_order.get(launch.name) or alike[_stem(launch.op, launch.name)] for launch in launches]


def _stem(op: str, name: str) -> str:
    return f"{op} {re.sub(r'-op[0-9]+$', '', name)}"
