"""Files in the safetensors format, and folders of them with an index."""

import json
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import FormatError, listed, require
from ..values import dtypes
from ..values.tensor import Parameter, Tensor
from .checkpoint import Undecoded
from .files import decoded, is_stream, reading, replacing
from .kinds import SAFETENSORS, kind_of
from .payloads import contents, tensor_in

SUFFIX = ".safetensors"
INDEX = "model.safetensors.index.json"
_SHARD = re.compile(r"-\d+-of-(?!0*1\.)\d+\.safetensors$")

_CODES = (
    "BOOL bool, U8 uint8, I8 int8, U16 uint16, I16 int16, U32 uint32, I32 int32, U64 uint64, I64 int64,"
    " F16 float16, BF16 bfloat16, F32 float32, F64 float64, C64 complex64, F8_E4M3 float8_e4m3fn,"
    " F8_E5M2 float8_e5m2"
)
_DTYPES = {code: dtypes.dtype(name) for code, name in map(str.split, _CODES.split(","))}
_INT4, _CRC = repr(dtypes.qint4x2), "crc_num"  # MindSpore's notes among the metadata

Notes = dict[str, str]


def read_file(path: Path) -> tuple[dict[str, Parameter], Notes]:
    """The tensors of one file, which stay on disk, and its metadata."""
    from safetensors import SafetensorError, safe_open

    with reading(path) as file:
        kind = kind_of(file)
        require(kind in (SAFETENSORS, None), f"this is {kind}, and not {SAFETENSORS}")
        try:
            with safe_open(path, "numpy") as checked:
                notes = checked.metadata() or {}
        except SafetensorError as error:
            raise ValueError(f"this is not a complete safetensors file ({error})") from None
        # The library has checked the header. It hands out only copies, so the tensors are mapped here.
        length = int.from_bytes(file.read(8), "little")
        header, data = json.loads(file.read(length)), contents(file)[8 + length :]
        header.pop("__metadata__", None)
        raw = {name: data[slice(*entry["data_offsets"])] for name, entry in header.items()}
        found = {name: _parameter(name, header[name], raw[name], notes) for name in header}
        if _CRC in notes and not any(map(_is_lone_integer, found.values())):
            require(notes[_CRC] == _checksum(raw), "the checksum is wrong, so the file is damaged")
    return found, notes


def _parameter(name: str, entry: dict[str, Any], raw: NDArray[Any], notes: Notes) -> Parameter:
    dtype, shape = _DTYPES.get(entry["dtype"]), tuple(entry["shape"])
    if dtype is None:
        return Undecoded(name, entry["dtype"], shape, raw)
    is_int4 = dtype is dtypes.int8 and notes.get(name) == _INT4
    return Parameter(tensor_in(raw, dtypes.qint4x2 if is_int4 else dtype, shape), name)


def _is_lone_integer(tensor: Tensor) -> bool:
    """For one of these, MindSpore's checksum is not over the bytes that it stores."""
    return not isinstance(tensor, Undecoded) and not tensor.shape and tensor.dtype.kind in "iu"


def _checksum(arrays: Mapping[str, NDArray[Any]]) -> str:
    crc = 0
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, zlib.crc32(name.encode(), crc))
    return str(crc)


def main_file(path: Path) -> Path:
    """For a folder, its index or its only file. Any other path is itself."""
    if not path.is_dir():
        return path
    indexes, files = sorted(path.glob(f"*{SUFFIX}.index.json")), sorted(path.glob(f"*{SUFFIX}"))
    wholes = [file for file in files if Path(f"{file}.index.json") in indexes]
    candidates = [*indexes, *(file for file in wholes if not _is_listed(file))] or files
    if not candidates:
        raise FormatError(f"{path}: this is a folder with no {SUFFIX} file in it")
    if all(map(is_shard, candidates)):
        raise FormatError(f"{path}: these shards lack their index, such as {INDEX}, which comes with them")
    if len(candidates) > 1:
        names = ", ".join(each.name for each in candidates)
        raise FormatError(f"{path}: no single index says which files belong together; give one of {names}")
    return candidates[0]


def _is_listed(file: Path) -> bool:
    return file in shards_in(Path(f"{file}.index.json")).values()


def _json(path: Path) -> dict[str, Any]:
    with reading(path) as file:
        try:
            content = json.loads(decoded(file.read(), path))
        except json.JSONDecodeError as error:
            raise FormatError(f"{path}, line {error.lineno}: it is not JSON: {error.msg}") from None
    return content if isinstance(content, dict) else {}


def shards_in(index: Path) -> dict[str, Path]:
    """The file of each tensor. It may be a link, as in Hugging Face's cache."""
    table = _json(index).get("weight_map")
    if not isinstance(table, dict):
        raise FormatError(f"{index}: this is no index of safetensors files, since it has no `weight_map`")
    for name, file in table.items():
        if not isinstance(file, str) or Path(file).name != file or file in ("", ".."):
            raise FormatError(f"{index}: {name!r} is said to be in {file!r}, which is no file of this folder")
    return {name: index.with_name(file) for name, file in table.items()}


def read_shards(index: Path) -> tuple[dict[str, Parameter], Notes]:
    shards = shards_in(index)
    files = {path: read_file(path) for path in dict.fromkeys(shards.values())}
    for name, path in shards.items():
        if name not in files[path][0]:
            raise FormatError(f"{index}: {name!r} is said to be in {path.name}, but is not")
    notes = {key: note for _, each in files.values() for key, note in each.items()}
    return {name: files[path][0][name] for name, path in shards.items()}, notes


def ties_its_head(path: Path) -> bool:
    """Whether a Hugging Face configuration beside `path` has the output layer share the embedding."""
    file = path.with_name("config.json")
    config = _json(file) if file.is_file() else {}
    parts = [each for each in (config, config.get("text_config")) if isinstance(each, dict)]
    given = [part["tie_word_embeddings"] for part in parts if "tie_word_embeddings" in part]
    return all(each is True for each in given) if given else "model_type" in config  # true is their default


def write_file(tensors: Mapping[str, Tensor], path: Path, notes: Notes) -> None:
    with replacing(path) as file:
        _write(tensors, file, notes, path)


def files_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob(f"*{SUFFIX}"), *folder.glob(f"*{SUFFIX}.index.json")])


def is_shard(file: Path) -> bool:
    return bool(_SHARD.search(file.name))


def require_own_folder(tensors: Mapping[str, Tensor], folder: Path) -> None:
    """Shards may replace only those of the same model."""
    old = shards_in(folder / INDEX) if (folder / INDEX).exists() else {}
    others = [file.name for file in files_in(folder) if file not in (folder / INDEX, *old.values())]
    require(not others, f"{folder} holds other weights ({listed(others, 3)}); choose another folder")
    lost = [name for name in old if name not in tensors]
    require(not lost, f"{folder} holds other weights ({listed(lost, 3)}); choose another folder")


def write_shards(tensors: Mapping[str, Tensor], folder: Path, most_bytes: int) -> None:
    """A tensor that is larger than `most_bytes` has a file to itself. The folder's old shards go."""
    old = files_in(folder)
    shards: list[dict[str, Tensor]] = []
    room = 0
    for name, tensor in tensors.items():
        if tensor.nbytes > room or not shards:
            shards.append({})
            room = most_bytes
        shards[-1][name] = tensor
        room -= tensor.nbytes
    named = {f"model-{i:05}-of-{len(shards):05}{SUFFIX}": shard for i, shard in enumerate(shards, 1)}
    index = {
        "metadata": {"total_size": sum(tensor.nbytes for tensor in tensors.values())},
        "weight_map": {name: file for file, shard in named.items() for name in shard},
    }
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:  # no file is replaced before all are written, and the index is the last
        files.enter_context(replacing(folder / INDEX)).write(json.dumps(index, indent=2).encode())
        for file, shard in named.items():
            _write(shard, files.enter_context(replacing(folder / file)), {}, folder / file)
    for stale in (file for file in old if file.name not in (INDEX, *named)):
        stale.unlink()


def require_storable(tensors: Mapping[str, Tensor], path: Path) -> None:
    require("__metadata__" not in tensors, f"{path}: the format keeps the name '__metadata__' for itself")
    for name, tensor in tensors.items():
        if isinstance(tensor, Undecoded) or tensor.dtype not in (*_DTYPES.values(), dtypes.qint4x2):
            dtype = tensor.stored_dtype if isinstance(tensor, Undecoded) else tensor.dtype.name
            raise ValueError(f"{path}: {name!r} is {dtype}, which opvm writes only to a .ckpt file")


def _write(tensors: Mapping[str, Tensor], file: BinaryIO, notes: Notes, path: Path) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save, save_file

    arrays = {name: np.asarray(tensor._read(), order="C") for name, tensor in tensors.items()}
    notes = {"format": "ms"} | notes | {name: _INT4 for name, x in tensors.items() if x.dtype.kind == "q"}
    if notes.pop(_CRC, None) and not any(map(_is_lone_integer, tensors.values())):
        notes[_CRC] = _checksum(arrays)
    try:
        if is_stream(path):
            file.write(save(arrays, notes))
            return
        mode = os.stat(file.name).st_mode
        save_file(arrays, file.name, notes)  # with no second copy in memory; it may put a new file there
    except SafetensorError as error:
        raise ValueError(f"{path}: {error}") from None
    with open(file.name, "ab") as written:
        os.fsync(written.fileno())
    os.chmod(file.name, mode)
