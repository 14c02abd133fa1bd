"""A file whose bytes serve as arrays, and stay on disk until they are used."""

import mmap
import os
import weakref
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import FormatError
from .layout import owner


class _Mapping(mmap.mmap):
    name: str
    descriptor: int
    stamp: tuple[int, int]


def mapped_bytes(file: BinaryIO) -> NDArray[np.uint8]:
    """All of the file, read-only. It may be closed, replaced or deleted afterwards."""
    mapping = _Mapping(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapping.name, mapping.descriptor = file.name, os.dup(file.fileno())
    weakref.finalize(mapping, os.close, mapping.descriptor)
    mapping.stamp = _stamp(mapping.descriptor)
    return np.ndarray(len(mapping), np.uint8, mapping)


def is_mapped(array: NDArray[Any]) -> bool:
    return isinstance(owner(array).base, _Mapping)


def require_unchanged(array: NDArray[Any]) -> None:
    """After its file is written in place, a mapped array has other values, or ends the process if read."""
    mapping = owner(array).base
    if isinstance(mapping, _Mapping) and _stamp(mapping.descriptor) != mapping.stamp:
        raise FormatError(f"{mapping.name}: it has changed since its weights were loaded, so load them again")


def _stamp(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns
