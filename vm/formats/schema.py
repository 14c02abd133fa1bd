"""The protobuf messages of MindIR, of checkpoints and of a dump's graph, as far as opvm reads them."""

from functools import cache
from typing import Any

# A field is `number [*]type name`, where `*` means repeated. Enums are read as plain integers.
_MESSAGES = {
    "Model": "1 string ir_version, 2 string producer_name, 5 string model_version, 7 Graph graph,"
    " 8 *Graph functions, 10 bool little_endian, 12 *Primitive primitives, 13 int64 mind_ir_version",
    "Graph": "1 *Node node, 2 string name, 3 *Tensor parameter, 5 *Value input, 6 *Value output,"
    " 10 *bytes map_parameter",
    "Node": "1 *string input, 2 *string output, 4 string op_type, 5 *Attribute attribute, 7 string domain",
    "Primitive": "1 string name, 2 string op_type, 3 *Attribute attribute, 5 int32 prim_type",
    "Value": "1 string name, 2 *Tensor tensor, 5 Attribute attr_info",
    "Attribute": "1 string name, 2 float f, 3 int64 i, 4 double d, 5 bytes s, 6 Tensor t, 8 *float floats,"
    " 9 *double doubles, 10 *int64 ints, 11 *bytes strings, 12 *Tensor tensors, 15 string ref_attr_name,"
    " 16 int32 type, 17 *Attribute values, 18 SequenceInfo seq_info, 19 Functor functor",
    "Functor": "2 string name, 3 *Attribute values",
    "SequenceInfo": "1 bool is_dyn_len",
    "Tensor": "1 *int64 dims, 2 int32 data_type, 7 string name, 9 bytes raw_data, 12 External external_data,"
    " 13 string ref_key, 16 int32 compression_type",
    "External": "1 string location, 2 int64 offset, 3 int64 length",
    "Checkpoint": "1 *Entry entries",
    "Entry": "1 string name, 2 Stored tensor",
    "Stored": "1 *int64 dims, 2 string dtype, 3 bytes content",
    "DumpedModel": "4 DumpedGraph graph",
    "DumpedGraph": "1 *DumpedNode nodes, 3 *DumpedParameter parameters, 5 *DumpedName constants",
    "DumpedNode": "1 *DumpedInput inputs, 2 string name, 3 string op, 5 *DumpedName attributes,"
    " 6 DumpedType type, 8 string full_name",
    "DumpedInput": "1 string name",
    "DumpedParameter": "1 string name, 2 DumpedType type",
    "DumpedName": "1 string name, 2 DumpedValue value",
    "DumpedValue": "1 int32 kind, 2 bool flag, 3 int64 signed, 4 uint64 unsigned, 5 float single,"
    " 6 double double, 7 string text, 18 *DumpedValue items, 20 DumpedType type",
    "DumpedType": "1 int32 kind, 2 DumpedTensor tensor",
    "DumpedTensor": "1 int32 dtype, 2 DumpedShape shape",
    "DumpedShape": "1 *DumpedSize sizes",
    "DumpedSize": "1 int64 size",
}


@cache
def _pool() -> Any:
    """A pool of our own, so that MindSpore's descriptors can live in the same process."""
    from google.protobuf import descriptor_pb2, descriptor_pool

    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="opvm.proto", package="opvm", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, kind, field_name in map(str.split, fields.split(",")):
            label = kinds.LABEL_REPEATED if kind.startswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            kind = kind.lstrip("*")
            # proto3 refuses a string that is not UTF-8. The rest is as in the files' own proto2.
            if label == kinds.LABEL_OPTIONAL:
                field.oneof_index = len(message.oneof_decl)
                message.oneof_decl.add(name=f"has_{field_name}")
            elif kind in ("int64", "float", "double"):
                field.options.packed = False
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".opvm.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def message(name: str) -> Any:
    """An empty message."""
    from google.protobuf import message_factory

    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"opvm.{name}"))()


def parsed(name: str, data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    result = message(name)
    try:
        result.ParseFromString(data)
    except DecodeError as error:
        raise ValueError("the file is damaged, encrypted or of another format") from error
    return result
