"""A program's inputs: from the files that people save, or made up."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import vm
from ..vm.errors import counted
from ..vm.formats.files import AnyPath, reading
from ..vm.inputs import described_inputs
from ..vm.limits import allowed
from ..vm.values.dtypes import cast
from ..vm.values.meta import UNKNOWN
from ..vm.values.trees import leaves, mapped

OPEN_SIZE = 2
"""The size that a made-up input has where the program leaves it open."""

# numpy reads a header with Python's own parser, and lets its errors through.
_DAMAGE = (
    ValueError,
    EOFError,
    RuntimeError,
    OverflowError,
    SyntaxError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_inputs(program: vm.Program, paths: Sequence[AnyPath]) -> tuple[Any, ...]:
    """The inputs in .npy files, in order, or in one .npz, by name or in order."""
    wanted = [pair for name, kind in program.entry.inputs.items() for pair in _flattened(name, kind)]
    expected = f"the program takes {counted(len(wanted), 'input')} ({described_inputs(program.entry)})"
    found = [(path, key, array) for path in paths for key, array in _arrays(path).items()]
    keys, names = [key for _, key, _ in found], [name for name, _ in wanted]
    if any(keys) and len(paths) > 1:
        raise ValueError("give the inputs as .npy files, or as one .npz file")
    if len(found) != len(wanted):
        listed = f" ({', '.join(keys)})" if any(keys) else ""
        raise ValueError(f"{expected}, but {' and '.join(map(str, paths))} gave {len(found)}{listed}")
    if any(keys):
        orders = [
            order for order in (names, [f"arr_{i}" for i in range(len(keys))]) if set(order) == set(keys)
        ]
        if not orders:
            raise ValueError(f"{expected}, by these names or unnamed, but {paths[0]} has {', '.join(keys)}")
        found.sort(key=lambda entry: orders[0].index(entry[1]))
    values = iter([_fitted(array, name, kind, path) for (path, _, array), (name, kind) in zip(found, wanted)])
    return mapped(lambda _: next(values), tuple(program.entry.inputs.values()))


def _flattened(name: str, kind: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(kind, tuple):
        yield from ((f"{name}.{i}", leaf) for i, leaf in enumerate(leaves(kind)))
    else:
        yield name, kind


def _arrays(path: AnyPath) -> dict[str, NDArray[Any]]:
    """The arrays in a file. The one in a .npy has no name."""
    with reading(path) as file:
        try:
            if zipfile.is_zipfile(file):
                with zipfile.ZipFile(file) as archive:
                    members = archive.namelist()
                    return {
                        each.removesuffix(".npy"): np.lib.format.read_array(archive.open(each))
                        for each in members
                    }
            file.seek(0)
            return {"": np.lib.format.read_array(file)}
        except _DAMAGE as error:
            if "allow_pickle" in str(error):
                raise ValueError("it holds pickled Python objects, which opvm never unpickles") from None
            raise ValueError(f"this is not a whole .npy or .npz file ({error})") from None


def _fitted(array: NDArray[Any], name: str, kind: Any, path: AnyPath) -> Any:
    """`array` in the declared type. Floats are rounded to it; any other conversion must be exact."""
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{path}: the input `{name}` must be numbers, but has the dtype {array.dtype}")
    if kind is None:
        return vm.Tensor(array)
    declared = kind if isinstance(kind, vm.MetaTensor) else vm.MetaTensor(np.dtype(kind), ())
    if not declared.admits(declared.like(array.shape)):
        raise ValueError(f"{path}: the input `{name}` must be {declared}, but has the shape {array.shape}")
    with np.errstate(all="ignore"):
        converted = cast(array, declared.dtype)
        kept = converted == array
        if declared.dtype.kind in ("c" if array.dtype.kind == "c" else "fc"):
            kept = np.isfinite(converted) | ~np.isfinite(array)
    if not np.all(kept):
        example = array[~np.asarray(kept)].flat[0]
        raise ValueError(
            f"{path}: the input `{name}` must be {declared}, which cannot hold its value {example}"
        )
    return vm.Tensor(converted) if declared is kind else converted.item()


def random_inputs(program: vm.Program, seed: int = 0) -> tuple[Any, ...]:
    """Normal floats, and integers that are 0 or 1, since they are often indices."""
    rng = np.random.default_rng(seed)

    def made_up(kind: Any) -> Any:
        if not isinstance(kind, vm.MetaTensor):
            return kind(rng.standard_normal() if kind is float else rng.integers(2))
        shape = [OPEN_SIZE if size is UNKNOWN else size for size in kind.shape]
        allowed().check_elements(math.prod(shape), f"an input of type {kind}")
        return vm.Tensor(
            rng.standard_normal(shape) if kind.dtype.kind in "fc" else rng.integers(2, size=shape), kind.dtype
        )

    for name, kind in program.entry.inputs.items():
        if any(leaf is None or getattr(leaf, "shape", ()) is UNKNOWN for leaf in leaves(kind)):
            raise ValueError(f"the input `{name}` has no declared dtype and rank, so give it with --input")
    return mapped(made_up, tuple(program.entry.inputs.values()))
