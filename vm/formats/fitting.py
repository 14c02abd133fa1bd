"""Which entry of a checkpoint goes into which parameter, and what does not fit."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..errors import counted, listed, require
from ..values import dtypes
from ..values.tensor import Parameter, Tensor, meta_of
from .checkpoint import Undecoded

_HEAD = re.compile(r"(.*\.)?(lm_head|embed_out)\.weight")
_EMBEDDING = re.compile(r"(.*\.)?(embed_tokens|embed_in|wte|word_embeddings|shared)\.weight")
_MOST_SHOWN = 40

Rules = Iterable[tuple[str, str]]
"""Regular expressions, each with its replacement."""


def new_names(names: Sequence[str], rules: Rules) -> dict[str, str]:
    """For each name that an entry goes by, its name in the file. It keeps that too, if it is free."""
    renamed = {name: name for name in names}
    for pattern, replacement in rules:
        rule = f"the rule {pattern}={replacement}"
        try:
            is_used = any(re.search(pattern, new) for new in renamed.values())
            renamed = {old: re.sub(pattern, replacement, new) for old, new in renamed.items()}
        except (re.error, IndexError) as error:
            raise ValueError(f"{rule} is no regular expression with its replacement: {error}") from None
        require(is_used, f"{rule} renames nothing; the names are {listed(list(renamed.values()))}")
    origins: dict[str, str] = {}
    for old, new in renamed.items():
        require(origins.setdefault(new, old) == old, f"{origins[new]!r} and {old!r} both become {new!r}")
    return {name: name for name in names} | origins


def tied_heads(wanted: Mapping[str, Tensor], found: Mapping[str, Parameter]) -> dict[str, str]:
    """The embedding's entry, for each output layer among `wanted`, unless the file has such a layer."""
    embeddings = list(filter(_EMBEDDING.fullmatch, found))
    is_tied = len(embeddings) == 1 and not any(map(_HEAD.fullmatch, found))
    return dict.fromkeys(filter(_HEAD.fullmatch, wanted), embeddings[0]) if is_tied else {}


def misfit(name: str, tensor: Tensor, stored: Tensor) -> str | None:
    if isinstance(stored, Undecoded):
        return f"{name!r} has the unknown dtype {stored.stored_dtype!r}, but must be {meta_of(tensor)}"
    # Weights that were trained in one float type are often run in another.
    is_convertible = stored.dtype is tensor.dtype or stored.dtype.kind == tensor.dtype.kind == "f"
    if stored.shape != tensor.shape or not is_convertible:
        return f"{name!r} is {meta_of(stored)}, but must be {meta_of(tensor)}"
    is_exact = stored.dtype is tensor.dtype or tensor.itemsize > max(stored.itemsize, 2)
    if not is_exact and (beyond := dtypes.misfits(stored._array, tensor.dtype)).size:
        return f"{name!r} must be {meta_of(tensor)}, which cannot hold its value {beyond[0]}"
    return None


def complaints(misfits: Sequence[str], missing: Sequence[str], unused: Sequence[str]) -> Iterator[str]:
    lines = [*misfits, *(f"{name!r} is missing" for name in missing)]
    yield from lines[:_MOST_SHOWN]
    if len(lines) > _MOST_SHOWN:
        yield f"and {counted(len(lines) - _MOST_SHOWN, 'more parameter')}"
    if lines and unused:
        yield f"left over in the file ({len(unused):,}): {listed(unused, _MOST_SHOWN)}"
