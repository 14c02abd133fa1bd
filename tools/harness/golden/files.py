"""One tensor in a file: raw little-endian bytes in a .bin, or a .npy."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....vm.values import dtypes
from ....vm.values.meta import MetaTensor
from ...backends.base import KernelFault

FORMATS = ("bin", "npy")


class FileFault(KernelFault):
    """A tensor's file is missing, or does not hold that tensor."""

    kind = "file"


def _stored(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A .npy cannot name bfloat16 or a quantised dtype, so those are stored as their bits."""
    is_named = dtypes.dtype(dtype) in dtypes.ALL and dtypes.dtype(dtype) is not dtypes.bfloat16
    return dtype if is_named else np.dtype(f"u{dtype.itemsize}")


def _little(array: NDArray[Any]) -> NDArray[Any]:
    stored = _stored(array.dtype)
    return np.asarray(array.view(stored), stored.newbyteorder("<"), order="C")


def checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(_little(array).reshape(-1).view(np.uint8).data)


def write_tensor(path: Path, array: NDArray[Any]) -> None:
    np.save(path, _little(array)) if path.suffix == ".npy" else _little(array).tofile(path)


def read_tensor(path: Path, kind: MetaTensor) -> NDArray[Any]:
    if not path.is_file():
        raise FileFault(f"{path.name} is missing")
    stored = _stored(kind.dtype.numpy)
    array = _read_npy(path, kind, stored) if path.suffix == ".npy" else _read_raw(path, kind, stored)
    return np.asarray(array, stored, order="C").view(kind.dtype.numpy)


def _read_raw(path: Path, kind: MetaTensor, stored: np.dtype[Any]) -> NDArray[Any]:
    size, needed = path.stat().st_size, kind.size * stored.itemsize
    if size != needed:
        sizes = f"it has {size:,} bytes, and {kind} has {needed:,}"
        raise FileFault(f"{path.name} is too {'short' if size < needed else 'long'}: {sizes}")
    return np.fromfile(path, stored.newbyteorder("<")).reshape(kind.shape)


def _read_npy(path: Path, kind: MetaTensor, stored: np.dtype[Any]) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            array, surplus = np.lib.format.read_array(file), file.read(1)
    except (ValueError, EOFError, MemoryError) as error:
        raise FileFault(f"{path.name} is cut short, or is no .npy file ({error})") from None
    if surplus:
        raise FileFault(f"{path.name} is too long: it goes on after its array")
    if array.dtype.kind in "Vi" and array.itemsize == stored.itemsize and stored != kind.dtype.numpy:
        array = array.view(stored)  # as ml_dtypes and PyTorch's users save such bits
    if (array.dtype.name, array.shape) != (stored.name, kind.shape):
        bits = f" as {stored.name}" * (stored != kind.dtype.numpy)
        raise FileFault(
            f"{path.name} holds {array.dtype.name}{list(array.shape)}, and must hold {kind}{bits}"
        )
    return array
