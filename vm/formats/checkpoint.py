"""MindSpore's .ckpt files."""

import os
import zlib
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, BinaryIO, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..errors import refusal, require
from ..values import dtypes
from ..values.meta import Shape
from ..values.tensor import Parameter, Tensor, wrap
from . import schema
from .files import AnyPath, replacing
from .kinds import CHECKPOINT, kind_of
from .payloads import check_size, field_spans, read_array, span_of, without_payloads

_CONTENT = (1, 2, 3)  # Checkpoint.entries, Entry.tensor, Stored.content
_PIECE = 512 * 2**20  # a larger tensor is cut into consecutive entries of one name
_CRC_MARK, _CRC_SIZE = b"crc_num", 10
_DTYPES = {repr(each): each for each in dtypes.KNOWN}


class Undecoded(Parameter):
    """An entry of a dtype that opvm lacks. It can be saved again as it is, and any other use is refused."""

    def __init__(self, name: str, stored_dtype: str, dims: Shape, content: NDArray[Any]) -> None:
        self.name, self.stored_dtype, self.dims, self.content = name, stored_dtype, dims, content
        self.requires_grad = False

    @property
    def _array(self) -> NoReturn:
        raise refusal(f"{self.name!r} has the unknown dtype {self.stored_dtype!r}", TypeError)

    @property
    def shape(self) -> Shape:
        return self.dims

    def __repr__(self) -> str:
        return f"Parameter(name={self.name!r}, shape={list(self.dims)}, unknown dtype {self.stored_dtype!r})"

    __str__ = __repr__


def read_checkpoint(file: BinaryIO) -> dict[str, Parameter]:
    if (kind := kind_of(file)) not in (CHECKPOINT, None):
        raise ValueError(f"this is {kind}, and not a checkpoint that opvm can read")
    entries = schema.parsed("Checkpoint", without_payloads(file, _checked_end(file), _CONTENT)).entries
    if not any(entry.tensor.dtype for entry in entries):
        raise ValueError("this is not a MindSpore checkpoint")
    found = {}
    for name, pieces in groupby(entries, lambda entry: entry.name):
        tensors = [piece.tensor for piece in pieces]
        if tensors[0].dtype in ("str", ""):  # a note or a hash table that was saved with the weights
            continue
        require(name not in found, f"it has two entries called {name!r}")
        dtype, spans = _DTYPES.get(tensors[0].dtype), [span_of(tensor.content) for tensor in tensors]
        nbytes = sum(length for _, length in spans)
        if dtype is None:
            content = read_array(file, spans, dtypes.uint8, (nbytes,))
            found[name] = Undecoded(name, tensors[0].dtype, tuple(tensors[0].dims), content)
            continue
        shape = () if list(tensors[0].dims) == [0] and nbytes else tuple(tensors[0].dims)  # old files, 0-d
        check_size(name, dtype, shape, nbytes)
        found[name] = Parameter(wrap(read_array(file, spans, dtype, shape)), name=name)
    return found


def _checked_end(file: BinaryIO) -> int:
    """Where the message ends: before the checksum, if there is one and it is right."""
    size = file.seek(0, os.SEEK_END)
    end = file.seek(max(0, size - len(_CRC_MARK) - _CRC_SIZE))
    trailer = file.read()
    file.seek(0)
    if not trailer.startswith(_CRC_MARK):
        return size
    crc = 0
    while file.tell() < end:
        crc = zlib.crc32(file.read(min(2**24, end - file.tell())), crc)
    if crc != int.from_bytes(trailer[len(_CRC_MARK) :], "big"):
        raise ValueError("the checksum is wrong, so the file is damaged")
    file.seek(0)
    return end


def update_entries(changed: Mapping[str, Tensor], path: AnyPath) -> None:
    """Replace or add some tensors. All the other entries stay byte for byte, whatever they hold."""
    with open(path, "rb") as old, replacing(path) as new:
        end, crc = _checked_end(old), 0
        for chunk in _updated(old, end, changed):
            new.write(chunk)
            crc = zlib.crc32(chunk, crc)
        if end < old.seek(0, os.SEEK_END):
            new.write(_CRC_MARK + crc.to_bytes(_CRC_SIZE, "big"))


def _updated(file: BinaryIO, end: int, changed: Mapping[str, Tensor]) -> Iterator[bytes]:
    unwritten = dict(changed)
    for start, stop in field_spans(file, end):
        file.seek(start)
        entries = schema.parsed("Checkpoint", without_payloads(file, stop, _CONTENT)).entries
        name = entries[0].name if entries else None
        if name in unwritten:
            yield from _entries(name, unwritten.pop(name))
        elif name not in changed:
            file.seek(start)
            yield file.read(stop - start)
    for name, tensor in unwritten.items():
        yield from _entries(name, tensor)


def write_checkpoint(parameters: Mapping[str, Tensor], file: BinaryIO) -> None:
    for name, tensor in parameters.items():
        file.writelines(_entries(name, tensor))


def _entries(name: str, tensor: Tensor) -> Iterator[bytes]:
    if isinstance(tensor, Undecoded):
        dtype, content = tensor.stored_dtype, tensor.content
    else:
        dtype, content = repr(tensor.dtype), np.ascontiguousarray(tensor._array).reshape(-1).view(np.uint8)
    for start in range(0, max(content.size, 1), _PIECE):
        piece: dict[str, Any] = {"dims": tensor.shape, "dtype": dtype}
        message = schema.message("Checkpoint")
        message.entries.add(name=name, tensor=piece | {"content": content[start : start + _PIECE].tobytes()})
        yield message.SerializeToString()
