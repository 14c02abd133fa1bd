"""Reads the programs that MindSpore exports."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, BinaryIO

from numpy.typing import NDArray

from ..errors import locate
from ..function import Call, Function, FunctionName, Local, Name, ParameterName
from ..names import Names
from ..program import Program
from ..values.tensor import Parameter, wrap
from . import schema
from .binder import bind_exported
from .files import AnyPath, beside
from .mindir_values import Unreadable, dtype_of, tensor_type, type_of, value_of
from .order import with_gradients_first
from .overflow import with_watched_values
from .payloads import check_size, contents, read_array, span_of, tensor_in, without_payloads
from .state import with_state_as_parameters

NEWEST_VERSION = 3
_RAW_DATA = (7, 3, 9)  # Model.graph, Graph.parameter, Tensor.raw_data
_ATTRIBUTES_TRAIL = 2  # a Primitive.prim_type
_REFERENCE = "REF::"
_MARKS = str.maketrans({"↵": "loop_", "↻": "body_", "↓": "after_", "✓": "then_", "✗": "else_", "ф": ""})


def model_without_weights(file: BinaryIO) -> Any:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return schema.parsed("Model", without_payloads(file, size, _RAW_DATA))


def read_mindir(file: BinaryIO, path: AnyPath) -> Program:
    model = model_without_weights(file)
    if model.mind_ir_version > NEWEST_VERSION:
        version = model.mind_ir_version
        raise ValueError(f"this is MindIR version {version}, and opvm reads up to {NEWEST_VERSION}")
    if not model.graph.output:
        raise ValueError("there is no graph in it, so it is cut short or not a MindIR file")
    if model.HasField("little_endian") and not model.little_endian:
        raise ValueError("it was exported on a big-endian machine, which opvm does not support")
    if model.graph.map_parameter:
        raise ValueError("it has a MapParameter, which opvm does not support")
    external = cache(partial(_data_file, path))
    parameters = {proto.name: _parameter(proto, file, external) for proto in model.graph.parameter}
    return with_state_as_parameters(_Reader(model, parameters).program())


def _data_file(path: AnyPath, location: str) -> NDArray[Any]:
    with beside(path, location).open("rb") as file:
        return contents(file)


def _parameter(proto: Any, file: BinaryIO, external: Callable[[str], NDArray[Any]]) -> Parameter:
    name, dtype, shape = proto.name.partition(":")[2] or proto.name, dtype_of(proto), tuple(proto.dims)
    if proto.compression_type:
        raise ValueError(f"{name!r} is compressed, which opvm does not support")
    if not proto.HasField("external_data"):
        span = span_of(proto.raw_data)
        check_size(name, dtype, shape, span[1])
        return Parameter(wrap(read_array(file, [span], dtype, shape)), name=name)
    stored = proto.external_data
    location, offset, length = stored.location, stored.offset, stored.length
    check_size(name, dtype, shape, length)
    data = external(location)
    if not 0 <= offset <= data.size - length:
        raise ValueError(f"the data file {location!r} is too short for {name!r}")
    return Parameter(tensor_in(data[offset : offset + length], dtype, shape), name=name)


class _Reader:
    def __init__(self, model: Any, parameters: dict[str, Parameter]) -> None:
        self.graphs = [model.graph, *model.functions]
        self.release = tuple(map(int, re.findall(r"\d{1,9}", model.model_version)[:2]))
        self.primitives = {entry.name: entry for entry in model.primitives}
        self.attributes = {entry.name: _attributes(entry.attribute) for entry in model.primitives}
        self.parameters = {parameter.name: parameter for parameter in parameters.values()}
        self.shared: dict[str, Any] = {key: ParameterName(each.name) for key, each in parameters.items()}
        names = Names(["main"])
        for graph in self.graphs:
            name = "main" if graph is self.graphs[0] else names.fresh(_function_hint(graph.name))
            self.shared[graph.name] = FunctionName(name)
            # A constant is listed in one graph, and used from any.
            for node in graph.node:
                if len(node.output) != 1 or (node.op_type == "Constant" and not node.attribute):
                    raise ValueError(f"a node of {name} is damaged")
                if node.op_type == "Constant":
                    self.shared[node.output[0]] = value_of(node.attribute[0])

    def program(self) -> Program:
        functions = list(map(self._function, self.graphs))
        if len({function.name for function in functions}) != len(functions):
            raise ValueError("two graphs have the same name")
        return Program({function.name: function for function in functions}, self.parameters)

    def _function(self, graph: Any) -> Function:
        names, name = Names(), self.shared[graph.name]
        if not isinstance(name, FunctionName) or len(graph.output) != 1:
            raise ValueError(f"the graph {graph.name!r} is damaged")
        nodes = [node for node in graph.node if node.op_type != "Constant"]
        local = {value.name: Local(names.fresh(_hint(value.name, graph) or "x")) for value in graph.input}
        for node in nodes:
            key, hint = node.output[0], _hint(node.output[0], graph)
            fresh = names.fresh(hint) if hint else names.result_of(self._op_name(node) or "call")
            local.setdefault(key, Local(fresh))

        def resolve(key: str) -> Any:
            if key not in local and key not in self.shared:  # for `verify` to report, and a run to refuse
                local[key] = Local(names.fresh(key))
            return local[key] if key in local else self.shared[key]

        inputs = {local[value.name].name: _input_type(value) for value in graph.input}
        calls = with_watched_values([self._call(node, local, resolve) for node in nodes])
        return Function(name.name, inputs, with_gradients_first(calls), resolve(graph.output[0].name))

    def _op_name(self, node: Any) -> str | None:
        """None for the call of a graph or of a function value."""
        if not node.op_type.startswith(_REFERENCE):
            return node.op_type
        entry = self.primitives.get(node.op_type.removeprefix(_REFERENCE))
        return entry.op_type if entry is not None else None

    def _call(self, node: Any, local: dict[str, Local], resolve: Any) -> Call:
        op, key = self._op_name(node), node.op_type.removeprefix(_REFERENCE)
        args = tuple(map(resolve, node.input))
        try:
            if op is None:
                if key not in self.shared and key not in local:
                    raise ValueError(f"{key!r} is called, but is not in the file, which may be cut short")
                callee = resolve(key)
                if not isinstance(callee, Name):
                    raise ValueError("a constant is called")
            elif key in self.primitives:
                trailing = self.primitives[key].prim_type == _ATTRIBUTES_TRAIL
                callee, args = bind_exported(op, self.attributes[key], args, trailing, self.release)
            else:  # up to MindSpore 1.6, the attributes sit on the node
                callee, args = bind_exported(op, _attributes(node.attribute), args, False, self.release)
        except (TypeError, ValueError) as error:
            locate(error, f"in {node.domain or node.output[0]}")
            raise
        declared = next((type_of(attribute) for attribute in node.attribute if _is_shape(attribute)), None)
        return Call(resolve(node.output[0]).name, callee, args, declared, node.domain)


def _is_shape(attribute: Any) -> bool:
    label = attribute.ref_attr_name
    return label.startswith("shape:") if label else attribute.name == "shape"


def _attributes(attributes: Any) -> dict[str, Any]:
    found = {}
    for attribute in attributes:
        if attribute.name and not attribute.ref_attr_name.startswith("shape:"):
            with suppress(Unreadable):
                found[attribute.name] = value_of(attribute)
    return found


def _input_type(value: Any) -> Any:
    if value.HasField("attr_info"):
        return type_of(value.attr_info)
    return tensor_type(value.tensor[0]) if len(value.tensor) == 1 else None


def _hint(key: str, graph: Any) -> str:
    """The name that a value had in the network's source, if it had one."""
    hint = key.removeprefix(f"{graph.name}:").partition(":")[0].translate(_MARKS)
    return "" if re.match(r"\d|\[|.*CNode|Parameter_\d", hint) else hint


def _function_hint(name: str) -> str:
    return re.sub(r"^[\d_]+|__main___", "", name).translate(_MARKS)
