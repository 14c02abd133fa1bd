"""Loading and saving parameters, in whichever format."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

import attrs

from ..errors import FormatError, require
from ..values.tensor import Parameter, Tensor, lazily_cast, wrap
from ..values.trees import leaves
from . import checkpoint, safetensors
from .files import AnyPath, reading, replacing
from .fitting import Rules, complaints, misfit, new_names, tied_heads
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
    """The entries that are left over, as a message names them."""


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
    is_table = isinstance(rename or {}, Mapping) and all(isinstance(x, str) for x in leaves(rename or {}))
    require(is_table, f"`rename` must be a dict of patterns and replacements, but got {rename!r}", TypeError)
    return load_into(into, path, (rename or {}).items(), partial, ("`rename`", "`partial=True`")).entries


def load_into(
    into: Mapping[str, Tensor], path: AnyPath, rules: Rules, partial: bool, options: tuple[str, str]
) -> Loaded:
    """`options` is what the caller's users write for `rules` and for `partial`."""
    _require_tensors(into, "`into`")
    file = safetensors.main_file(Path(path))
    found, notes = _read(file)
    names, ties = _matched(into, file, found, notes, rules)
    origins = {name: names[name] for name in into if name in names} | ties
    missing = [name for name in into if name not in origins and not name.startswith(UNNAMED)]
    used, renamed = set(origins.values()), {old: new for new, old in names.items() if new != old}
    unused = [f"{renamed[key]} (was {key})" if key in renamed else key for key in found if key not in used]
    misfits = [each for name, key in origins.items() if (each := misfit(name, into[name], found[key]))]
    lacking = [] if partial and origins else missing
    if problems := list(complaints(misfits, lacking, unused)):
        heading = f"{path}: does not fit the program, so nothing was loaded:"
        advice = [_advice(file, partial, *options)] if lacking else []
        raise FormatError("\n  ".join([heading, *problems, *advice]))
    for name, key in origins.items():
        value = lazily_cast(found[key], into[name].dtype)
        into[name].assign_value(wrap(value._array) if notes is None else value)  # a .ckpt is in memory anyway
    return Loaded(found, ties, missing, unused)


def _matched(
    into: Mapping[str, Tensor],
    file: Path,
    found: Mapping[str, Parameter],
    notes: safetensors.Notes | None,
    rules: Rules = (),
) -> tuple[dict[str, str], dict[str, str]]:
    """The entry that goes by each name, and the entry that each tied parameter shares."""
    # The library notes each name that it drops as a duplicate, with the one that it keeps.
    dropped = {name: kept for name, kept in (notes or {}).items() if kept in found and name not in found}
    names = new_names([*found, *dropped], rules)
    ties = {name: dropped[names[name]] for name in into if names.get(name) in dropped}
    absent = {name: x for name, x in into.items() if name not in names}
    if notes is not None and (heads := tied_heads(absent, found)) and safetensors.ties_its_head(file):
        ties = heads | ties
    return names, ties


def _advice(file: Path, is_partial: bool, rename: str, partial: str) -> str:
    if safetensors.is_shard(file):
        return "this is one shard of several; give their folder, with its index"
    rest = f", and {partial} loads the ones that are there" * (not is_partial)
    return f"{rename} gives an entry to another name{rest}"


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
    is_size = shard_bytes is None or (isinstance(shard_bytes, Real) and shard_bytes > 0)
    require(is_size, f"`shard_bytes` must be a positive number, but got {shard_bytes!r}")
    require_savable(parameters, Path(path), as_shards=shard_bytes is not None)
    if shard_bytes is not None:
        safetensors.write_shards(parameters, Path(path), shard_bytes)
    elif Path(path).suffix.lower() == safetensors.SUFFIX:
        safetensors.write_file(parameters, Path(path), {})
    else:
        with replacing(path) as file:
            checkpoint.write_checkpoint(parameters, file)


def require_savable(
    parameters: Mapping[str, Tensor], path: Path, *, as_shards: bool = False, as_update: bool = False
) -> None:
    """Refuse all that can be known before a save, so that a run need not lose its result."""
    if as_shards:
        require(path.suffix.lower() not in SUFFIXES, f"{path}: shards need a folder, and not a file")
        safetensors.require_own_folder(parameters, path)
        for file in safetensors.files_in(path):
            spare_weights(file)
        safetensors.require_storable(parameters, path)
        return
    check_suffix(path, *SUFFIXES)
    spare_weights(path)
    if as_update and _is_safetensors(path):
        safetensors.require_storable({**safetensors.read_file(path)[0], **parameters}, path)
    elif not as_update and path.suffix.lower() == safetensors.SUFFIX:
        is_rival = Path(f"{path}.index.json").exists()
        require(not is_rival, f"{path} would be taken for the shards beside it; choose another name")
        safetensors.require_storable(parameters, path)


def _is_safetensors(path: Path) -> bool:
    with reading(path) as file:
        return kind_of(file) == SAFETENSORS


def update_checkpoint(parameters: Mapping[str, Tensor], changed: list[str], path: Path) -> None:
    """Replace or add the entries of those that `changed`, after `require_savable`. All the others stay."""
    new = {name: parameters[name] for name in changed}
    if not _is_safetensors(path):
        checkpoint.update_entries(new, path)
    elif new:
        found, notes = safetensors.read_file(path)
        ties = _matched(parameters, path, found, notes)[1]
        untied = {name: parameters[name] for name, entry in ties.items() if entry in new}
        safetensors.write_file(found | untied | new, path, notes)
