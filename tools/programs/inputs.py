"""A program's inputs: read from files, or generated at random."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ... import vm
from ...vm.calls.blocks import cast_in_blocks
from ...vm.calls.inputs import described_inputs
from ...vm.context import allowed
from ...vm.errors import counted
from ...vm.formats.files import AnyPath, reading
from ...vm.formats.kinds import ZIP, kind_of
from ...vm.values.dtypes import QUANTISED, cast, misfits
from ...vm.values.meta import UNKNOWN
from ...vm.values.tensor import wrap
from ...vm.values.trees import leaves, mapped

OPEN_SIZE = 2
"""The size that a random input has where the program leaves it open."""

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
    """The inputs in .npy files or in one .npz: by name if they have the inputs' names, and else in order."""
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
    else:
        found = [found[position] for position in _order_of([Path(path) for path in paths], names)]
    values = iter([_fitted(array, name, kind, path) for (path, _, array), (name, kind) in zip(found, wanted)])
    return mapped(lambda _: next(values), tuple(program.entry.inputs.values()))


def _order_of(paths: list[Path], names: list[str]) -> list[int]:
    """Which file is each input. A shell sorts `*.npy` by name, which is seldom the order of the inputs."""
    owners = [_named_after(path, names) for path in paths]
    patterns = {_word(owner or "").sub("*", path.stem) for path, owner in zip(paths, owners)}
    if set(owners) == set(names) and (len(patterns) == 1 or owners == names):
        return list(map(owners.index, names))
    for path, owner, name in zip(paths, owners, names):
        if owner not in (None, name):
            raise ValueError(
                f"{path} is named after the input `{owner}`, but is given for `{name}`; "
                f"name each file after its input, or give them in the order {', '.join(names)}"
            )
    require_counted_up([path.name for path in paths])
    return list(range(len(paths)))


def require_counted_up(files: list[str]) -> None:
    """A shell puts `rank10` before `rank2`."""
    is_series = len({re.sub(r"\d+", "", file) for file in files}) == 1
    counted_up = sorted(files, key=lambda file: list(map(int, re.findall(r"\d+", file))))
    if is_series and files == sorted(files) != counted_up:
        raise ValueError(f"the files are sorted as text; give them in the order {' '.join(counted_up)}")


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![^\W_]){re.escape(name)}(?![^\W_])")


def _named_after(path: Path, names: list[str]) -> str | None:
    """The longest of `names` that is a word of the file's name, as `mask` is of `batch0_mask.npy`."""
    words = [name for name in names if _word(name).search(path.stem)]
    return path.stem if path.stem in names else max(words, key=len, default=None)


def _flattened(name: str, kind: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(kind, tuple):
        yield from ((f"{name}.{i}", leaf) for i, leaf in enumerate(leaves(kind)))
    else:
        yield name, kind


def _arrays(path: AnyPath) -> dict[str, NDArray[Any]]:
    """The arrays in a file. The one in a .npy has no name."""
    with reading(path) as file:
        try:
            if kind_of(file) == ZIP:
                with zipfile.ZipFile(file) as archive:
                    members = archive.namelist()
                    return {each.removesuffix(".npy"): _array(archive.open(each)) for each in members}
            return {"": _array(file)}
        except _DAMAGE as error:
            if "allow_pickle" in str(error):
                raise ValueError("it holds pickled Python objects, which opvm never unpickles") from None
            raise ValueError(f"this is not a complete .npy or .npz file ({error})") from None


def _array(file: IO[bytes]) -> NDArray[Any]:
    try:
        return np.lib.format.read_array(file)
    except ValueError as error:
        if "'<f1'" not in str(error):  # numpy writes that for float8_e5m2, and cannot read it
            raise
    file.seek(0)
    as_bytes = BytesIO(file.read().replace(b"'<f1'", b"'|u1'", 1))
    return np.lib.format.read_array(as_bytes).view(vm.float8_e5m2.numpy)


def _fitted(array: NDArray[Any], name: str, kind: Any, path: AnyPath) -> Any:
    """`array` in the declared type. Floats are rounded to it; any other conversion must be exact."""
    if array.dtype.kind == "V" and array.itemsize == 2 and not array.dtype.names:  # how numpy saves bfloat16
        array = array.view(vm.bfloat16.numpy)
    elif array.dtype == "V1" and getattr(kind, "dtype", None) in QUANTISED:
        array = array.view(kind.dtype.numpy)
    elif array.dtype.kind not in "biufc":
        raise ValueError(f"{path}: the input `{name}` must be numbers, but has the dtype {array.dtype}")
    if kind is None:
        return vm.Tensor(array)
    declared = kind if isinstance(kind, vm.MetaTensor) else vm.MetaTensor(np.dtype(kind), ())
    if not declared.admits(declared.like(array.shape)):
        raise ValueError(f"{path}: the input `{name}` must be {declared}, but has the shape {array.shape}")
    if (
        array.dtype.kind in "iu"
        and declared.dtype.kind == "f"
        and array.itemsize == declared.dtype.itemsize <= 2
    ):
        bits = "'V1'" if array.itemsize == 1 else declared.dtype.name
        raise ValueError(
            f"{path}: the input `{name}` must be {declared}, and {array.dtype.name} may hold its bits or its "
            f"numbers; save array.view({bits}) for bits, or array.astype(float32) for numbers"
        )
    if (beyond := misfits(array, declared.dtype)).size:
        raise ValueError(
            f"{path}: the input `{name}` must be {declared}, which cannot hold its value {beyond[0]}"
        )
    converted = cast(array, declared.dtype)
    return vm.Tensor(converted) if declared is kind else converted.item()


def random_inputs(program: vm.Program, seed: int = 0) -> tuple[Any, ...]:
    """Normal floats, and integers that are 0 or 1, since they are often indices."""
    rng = np.random.default_rng(seed)

    def made_up(kind: Any) -> Any:
        if not isinstance(kind, vm.MetaTensor):
            return kind(rng.standard_normal() if kind is float else rng.integers(2))
        shape = [OPEN_SIZE if size is UNKNOWN else size for size in kind.shape]
        allowed().check_elements(math.prod(shape), f"an input of type {kind}")
        drawn = rng.standard_normal(shape) if kind.dtype.kind in "fc" else rng.integers(2, size=shape)
        return wrap(cast_in_blocks(np.asarray(drawn), kind.dtype))

    for name, kind in program.entry.inputs.items():
        if any(leaf is None or getattr(leaf, "shape", ()) is UNKNOWN for leaf in leaves(kind)):
            raise ValueError(f"the input `{name}` has no declared dtype and rank, so give it with --input")
    return mapped(made_up, tuple(program.entry.inputs.values()))
