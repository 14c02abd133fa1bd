"""Loading and saving parameters, in whichever format."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from ..errors import FormatError, require
from ..values.tensor import Parameter, Tensor, converted, wrap
from . import checkpoint, safetensors
from .files import AnyPath, reading, replacing
from .fitting import complaints, misfit, new_names, tied_heads
from .kinds import SAFETENSORS, check_suffix, kind_of
from .state import UNNAMED
from .weights import spare_weights

SUFFIXES = (".ckpt", safetensors.SUFFIX)


@attrs.frozen
class Loaded:
    entries: dict[str, Parameter]
    """All that the file has, by the names that it has there."""
    ties: dict[str, str]
    """For each parameter that the file leaves out, the entry that it shares."""
    missing: list[str]
    unused: list[str]


def load_checkpoint(
    path: AnyPath,
    into: Mapping[str, Tensor] | None = None,
    *,
    rename: Mapping[str, str] | None = None,
    partial: bool = False,
) -> dict[str, Parameter]:
    """The tensors of a .ckpt file, a .safetensors file or a folder of those, by their names in the file.

    With `into`, such as a program's `parameters`, each of those is also set to the tensor of its name.
    If one is missing, has another shape or overflows, none is set. With `partial`, some may be missing.
    `rename` maps regular expressions to their replacements, which are applied in order to the file's names.
    """
    if into is None:
        require(not (rename or partial), "`rename` and `partial` go with `into`", TypeError)
        return _read(safetensors.main_file(Path(path)))[0]
    return load_into(into, path, rename or {}, partial).entries


def load_into(into: Mapping[str, Tensor], path: AnyPath, rename: Mapping[str, str], partial: bool) -> Loaded:
    _require_tensors(into, "`into`")
    file = safetensors.main_file(Path(path))
    found, notes = _read(file)
    # The library notes each name that it drops as a duplicate, with the one that it keeps.
    dropped = {name: kept for name, kept in (notes or {}).items() if kept in found and name not in found}
    names = new_names([*found, *dropped], rename)
    absent = {name: x for name, x in into.items() if name not in names and not name.startswith(UNNAMED)}
    ties = {name: dropped[names[name]] for name in into if names.get(name) in dropped}
    if notes is not None and (heads := tied_heads(absent, found)) and safetensors.ties_its_head(file):
        ties = heads | ties
    origins = {name: names[name] for name in into if name in names} | ties
    missing, used = [name for name in absent if name not in ties], set(origins.values())
    unused = [name for name in found if name not in used]
    misfits = [each for name, key in origins.items() if (each := misfit(name, into[name], found[key]))]
    if problems := list(complaints(misfits, [] if partial and origins else missing, unused)):
        heading = f"{path}: does not fit the program, so nothing was loaded:"
        raise FormatError("\n  ".join([heading, *problems]))
    for name, key in origins.items():
        value = converted(found[key], into[name].dtype)
        into[name].assign_value(wrap(value._array) if notes is None else value)  # a .ckpt is in memory anyway
    return Loaded(found, ties, missing, unused)


def _read(path: Path) -> tuple[dict[str, Parameter], safetensors.Notes | None]:
    """The entries, and the metadata if the format has any."""
    if path.suffix.lower() == ".json":
        return safetensors.read_shards(path)
    with reading(path) as file:
        kind = kind_of(file)
        if kind == SAFETENSORS or (kind is None and path.suffix.lower() == safetensors.SUFFIX):
            return safetensors.read_file(path)
        return checkpoint.read_checkpoint(file), None


def shards_of(path: AnyPath | None) -> Iterator[Path]:
    """The files that are read for a folder or an index. One that is damaged has no more."""
    with suppress(FormatError):
        if path and (Path(path).is_dir() or Path(path).suffix.lower() == ".json"):
            yield (file := safetensors.main_file(Path(path)))
            yield from set(safetensors.shards_in(file).values()) if file.suffix.lower() == ".json" else ()


def _require_tensors(table: Any, name: str) -> None:
    if not isinstance(table, Mapping):
        raise TypeError(f"{name} must be a dict of Tensors, like `program.parameters`, but got {table!r:.80}")
    for key, value in table.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must hold Tensors, but {key!r} is of type {type(value).__name__}")


def save_checkpoint(
    parameters: Mapping[str, Tensor], path: AnyPath, *, shard_bytes: int | None = None
) -> None:
    """Write tensors by name, such as a program's `parameters`: as safetensors if `path` has that suffix.

    With `shard_bytes`, `path` is a folder, for safetensors files of at most that size and their index.
    """
    _require_tensors(parameters, "`parameters`")
    if not parameters:
        raise ValueError(f"{path}: there are no parameters to save")
    if shard_bytes is not None:
        require(shard_bytes > 0, f"`shard_bytes` must be positive, but got {shard_bytes}")
        require(Path(path).suffix.lower() not in SUFFIXES, f"{path}: shards need a folder, and not a file")
        safetensors.write_shards(parameters, Path(path), shard_bytes)
        return
    check_suffix(path, *SUFFIXES)
    spare_weights(path)
    if Path(path).suffix.lower() == safetensors.SUFFIX:
        safetensors.write_file(parameters, Path(path), {})
        return
    with replacing(path) as file:
        checkpoint.write_checkpoint(parameters, file)


def update_checkpoint(parameters: Mapping[str, Tensor], changed: list[str], path: Path) -> None:
    """Replace or add the entries of those that `changed`. All the others stay, whatever they hold."""
    spare_weights(path)
    new = {name: parameters[name] for name in changed}
    with reading(path) as file:
        is_safetensors = kind_of(file) == SAFETENSORS
    if not is_safetensors:
        checkpoint.update_entries(new, path)
    elif new:
        found, notes = safetensors.read_file(path)
        untied = {
            name: x for name, x in parameters.items() if name not in found
        }  # it may follow one that changed
        safetensors.write_file(found | untied | new, path, notes)
