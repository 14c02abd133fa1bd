"""Reads the weights in a protobuf file straight into arrays, and maps those in a data file.

Parsing a whole file would hold each weight three times. So the bytes of the weights are skipped while the
rest goes to the protobuf library, with a note of where they lie in their place.
"""

import math
import os
import struct
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..values.dtypes import DType
from ..values.mapping import is_mapped, mapped_bytes
from ..values.tensor import Tensor, holding
from ..values.unconverted import Unconverted

_SPAN = struct.Struct("<QQ")
_SMALLEST_MAPPED = 2**24
_VARINT, _DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


def without_payloads(file: BinaryIO, end: int, path: Sequence[int]) -> bytes:
    """The message up to `end`, with a span in place of each field that the numbers in `path` lead to."""
    kept = bytearray()
    while file.tell() < end:
        tag = _read_varint(file)
        kept += _varint(tag)
        number, wire_type = divmod(tag, 8)
        if not number or wire_type not in (_VARINT, _DELIMITED, *_FIXED_SIZES):
            raise ValueError("the file is damaged, encrypted or of another format")
        if wire_type == _VARINT:
            kept += _varint(_read_varint(file))
            continue
        size = _FIXED_SIZES.get(wire_type) or _read_varint(file)
        start = file.tell()
        if start + size > end:
            raise ValueError("the file is cut short, or damaged")
        if wire_type != _DELIMITED or number != path[0]:
            content = file.read(size)
        else:
            content = without_payloads(file, start + size, path[1:]) if path[1:] else _SPAN.pack(start, size)
            file.seek(start + size)
        kept += _varint(len(content)) + content if wire_type == _DELIMITED else content
    return bytes(kept)


def field_spans(file: BinaryIO, end: int) -> list[tuple[int, int]]:
    """Where each field of a sound message of messages starts and stops."""
    spans = []
    while (start := file.tell()) < end:
        _read_varint(file)
        spans.append((start, file.seek(_read_varint(file), os.SEEK_CUR)))
    return spans


def span_of(note: bytes) -> tuple[int, int]:
    """The offset and the length of a payload. One that is absent is empty."""
    return _SPAN.unpack(note) if note else (0, 0)


def check_size(name: str, dtype: DType, shape: Sequence[int], nbytes: int) -> None:
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != nbytes:
        raise ValueError(f"{name!r} is declared as {dtype.name}{list(shape)}, but has {nbytes} bytes")


def read_array(
    file: BinaryIO, spans: Iterable[tuple[int, int]], dtype: DType, shape: Sequence[int]
) -> NDArray[Any]:
    """The little-endian array whose bytes lie at `spans`. Its size has been checked."""
    array = np.empty(shape, dtype.numpy)
    buffer, filled = array.reshape(-1).view(np.uint8), 0
    for offset, length in spans:
        file.seek(offset)
        filled += file.readinto(buffer[filled : filled + length])  # pyright: ignore[reportAttributeAccessIssue]
    if filled != array.nbytes:
        raise ValueError("the file is cut short")
    return array


def contents(file: BinaryIO) -> NDArray[np.uint8]:
    """The bytes of a file, read-only. Those of a large one stay on disk until they are used."""
    is_large = file.seek(0, os.SEEK_END) >= _SMALLEST_MAPPED
    file.seek(0)
    return mapped_bytes(file) if is_large else np.frombuffer(file.read(), np.uint8)


def tensor_in(raw: NDArray[np.uint8], dtype: DType, shape: Sequence[int]) -> Tensor:
    """The tensor that these bytes are, with no copy. Its size has been checked."""
    array = raw.view(dtype.numpy).reshape(shape)
    return holding(array if array.flags.aligned and not is_mapped(array) else Unconverted(array, dtype))


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            raise ValueError("the file is cut short")
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("the file is damaged, encrypted or of another format")


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes((*encoded, value))
