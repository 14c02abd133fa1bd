"""What the files of a dump do not tell of a kernel. It comes from the dump's own graph, or from the model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from .... import vm
from ....registry import reference
from ....vm.errors import FormatError
from ....vm.formats import schema
from ....vm.function import Foreign, Local, Name, ParameterName
from ....vm.values import dtypes
from ....vm.values.meta import MetaTensor
from ....vm.values.monads import Monad
from ....vm.values.tensor import meta_of
from ....vm.values.trees import leaves
from ...abi.arguments import definitions
from .labels import mislabelled_nodes
from .tensors import dumped_name

_DTYPES = dict(
    enumerate(
        (dtypes.bool_, *dtypes.SIGNED, *dtypes.UNSIGNED, dtypes.float16, dtypes.float32, dtypes.float64), 1
    )
)
_DTYPES[46] = dtypes.bfloat16
_FIELDS = {1: "flag", 11: "single", 12: "double", 13: "text"} | dict.fromkeys(range(2, 6), "signed")
_FIELDS |= dict.fromkeys(range(6, 10), "unsigned")
_TENSOR, _TUPLE, _LIST, _NONE, _TYPE, _MONADS = 14, 31, 32, 34, 39, (43, 44)


@attrs.frozen(eq=False)
class Dumped:
    """An input whose value is in a file."""

    type: MetaTensor | None = None
    origin: tuple[Any, int] | None = None
    """The key of the node that makes it, and which of its results it is."""
    parameter: str | None = None
    """The dumped name of the parameter that it is, or is loaded from."""
    constant: vm.Tensor | None = None
    """Its value in the model, for a constant such as a shape, which may have no file."""


@attrs.frozen(eq=False)
class Node:
    key: Any
    name: str
    op: str
    attributes: dict[str, Any]
    inputs: tuple[Any, ...]
    """A `Dumped` or a constant for each slot, without monads."""
    has_trailing: bool
    """Whether attributes follow the arguments among the inputs."""
    is_mislabelled: bool = False


def may_write(op: str) -> bool:
    """Also an op that we do not know."""
    return op not in reference or bool(reference.primitive(op).writes)


def _result(key: Any, op: str, inputs: list[Any], kind: MetaTensor | None) -> Any:
    """What a node is as the input of another."""
    first, *rest = inputs or [None]
    if op == "UpdateState":
        return vm.U
    if op in ("MakeTuple", "MakeList", "make_list"):
        return tuple(inputs)
    if op in ("Load", "Depend"):
        return attrs.evolve(first, type=first.type or kind) if isinstance(first, Dumped) else first
    if op == "TupleGetItem" and isinstance(first, Dumped) and first.origin and rest and type(rest[0]) is int:
        return Dumped(kind, (first.origin[0], rest[0]))
    return Dumped(kind, (key, 0))


def _slots(inputs: Sequence[Any]) -> tuple[Any, ...]:
    given = (x for x in inputs if not isinstance(x, Monad))
    return tuple(y for x in given for y in [y for y in leaves(x) if isinstance(y, Dumped)] or [x])


def nodes_of_graph(path: Path) -> Iterator[Node]:
    try:
        graph = schema.parsed("DumpedModel", path.read_bytes()).graph
    except ValueError as error:
        raise FormatError(f"{path}: {error}") from None
    mislabelled = mislabelled_nodes(path.with_suffix(".ir"))
    known = {each.name: _value(each.value) for each in graph.constants}
    known |= {
        each.name: Dumped(_type(each.type), parameter=dumped_name(each.name)) for each in graph.parameters
    }
    for node in graph.nodes:
        inputs = [known.get(each.name, Dumped()) for each in node.inputs]
        is_monad = node.type.kind in _MONADS
        known[node.name] = vm.U if is_monad else _result(node.name, node.op, inputs, _type(node.type))
        values = {each.name: _value(each.value) for each in node.attributes}
        attributes = {name: x for name, x in values.items() if not isinstance(x, Dumped)}
        yield Node(
            node.name,
            dumped_name(node.full_name),
            node.op,
            attributes,
            _slots(inputs),
            node.op in definitions(),
            dumped_name(node.full_name) in mislabelled,
        )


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
    def value(x: Any) -> Any:
        if isinstance(x, vm.Tensor):
            return Dumped(meta_of(x), constant=x)
        if isinstance(x, ParameterName):
            return Dumped(meta_of(program.parameters[x.name]), parameter=dumped_name(x.name))
        return known.get(x, Dumped()) if isinstance(x, Name) else x

    for function in program.functions.values():
        known: dict[Name, Any] = {Local(name): Dumped(_known(kind)) for name, kind in function.inputs.items()}
        for call in function.calls:
            op, args = call.callee, list(map(value, call.args))
            known[Local(call.name)] = _result(call, op.name, args, _known(call.type))
            if isinstance(op, vm.Primitive) and not isinstance(op, Foreign):
                yield Node(call, dumped_name(call.scope), op.name, op.attributes, _slots(args), False)


def _known(kind: Any) -> MetaTensor | None:
    return kind if isinstance(kind, MetaTensor) and kind.is_known else None
