"""MindSpore's .ckpt files."""

import os
import zlib
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, BinaryIO, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..errors import FormatError, refusal, require
from ..values import dtypes
from ..values.meta import Shape
from ..values.tensor import Parameter, Tensor, meta_of, wrap
from . import schema
from .files import AnyPath, reading, replacing
from .kinds import CHECKPOINT, check_suffix, kind_of
from .payloads import check_size, field_spans, read_array, span_of, without_payloads
from .state import UNNAMED
from .weights import owners_of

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


def load_checkpoint(path: AnyPath, into: Mapping[str, Tensor] | None = None) -> dict[str, Parameter]:
    """The tensors of a checkpoint, by name. One of a dtype that opvm lacks can only be saved again.

    With `into`, such as a program's `parameters`, each of those is also set to the tensor of its name.
    If one is missing, has another shape or overflows, none is set.
    """
    if into is not None:
        _require_tensors(into, "`into`")
    with reading(path) as file:
        found = _read(file)
    if into is not None:
        into = {name: x for name, x in into.items() if name in found or not name.startswith(UNNAMED)}
        problems = [problem for name, x in into.items() if (problem := _misfit(name, x, found.get(name)))]
        if problems:
            heading = f"{path}: does not fit the program, so nothing was loaded:"
            raise FormatError("\n  ".join([heading, *problems]))
        for name, tensor in into.items():
            tensor.assign_value(wrap(dtypes.cast(found[name]._array, tensor.dtype)))
    return found


def _require_tensors(table: Any, name: str) -> None:
    if not isinstance(table, Mapping):
        raise TypeError(f"{name} must be a dict of Tensors, like `program.parameters`, but got {table!r:.80}")
    for key, value in table.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must hold Tensors, but {key!r} is of type {type(value).__name__}")


def _misfit(name: str, tensor: Tensor, stored: Tensor | None) -> str | None:
    if stored is None:
        return f"{name!r} is missing"
    if isinstance(stored, Undecoded):
        return f"{name!r} has the unknown dtype {stored.stored_dtype!r}, but must be {meta_of(tensor)}"
    # Weights that were trained in one float type are often run in another.
    is_convertible = stored.dtype is tensor.dtype or stored.dtype.kind == tensor.dtype.kind == "f"
    if stored.shape != tensor.shape or not is_convertible:
        return f"{name!r} is {meta_of(stored)}, but must be {meta_of(tensor)}"
    if stored.dtype is not tensor.dtype and (beyond := dtypes.misfits(stored._array, tensor.dtype)).size:
        return f"{name!r} must be {meta_of(tensor)}, which cannot hold its value {beyond[0]}"
    return None


def _read(file: BinaryIO) -> dict[str, Parameter]:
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


def save_checkpoint(parameters: Mapping[str, Tensor], path: AnyPath) -> None:
    """Write tensors by name, such as a program's `parameters`, as a file that MindSpore can load."""
    _require_tensors(parameters, "`parameters`")
    if not parameters:
        raise ValueError(f"{path}: there are no parameters to save")
    check_suffix(path, ".ckpt")
    spare_weights(path)
    with replacing(path) as file:
        write_checkpoint(parameters, file)


def update_checkpoint(changed: Mapping[str, Tensor], path: AnyPath) -> None:
    """Replace or add some tensors. All the other entries stay byte for byte, whatever they hold."""
    spare_weights(path)
    with open(path, "rb") as old, replacing(path) as new:
        end, crc = _checked_end(old), 0
        for chunk in _updated(old, end, changed):
            new.write(chunk)
            crc = zlib.crc32(chunk, crc)
        if end < old.seek(0, os.SEEK_END):
            new.write(_CRC_MARK + crc.to_bytes(_CRC_SIZE, "big"))


def spare_weights(path: AnyPath) -> None:
    for program in owners_of(path):
        raise ValueError(f"{path} holds the weights of {program}; choose another name, or use vm.save")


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
