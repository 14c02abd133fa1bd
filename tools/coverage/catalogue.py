"""MindSpore's primitives by name, and where each belongs."""

import json
import re
from functools import cache
from pathlib import Path

import attrs

from ...registry import reference
from .exclusions import REASONS

FORMAT = "opvm catalogue"
VERSION = 1
FILE = Path(__file__).with_name("catalogue.json")
OTHER = "other"


@attrs.frozen
class Entry:
    name: str
    module: str
    """MindSpore's module for it."""
    public: bool
    """Whether it is in `mindspore.ops.operations`."""

    @property
    def exclusion(self) -> str | None:
        """Why the reference leaves it out on purpose."""
        return None if self.name in reference else REASONS.get(self.name)


@attrs.frozen
class Catalogue:
    mindspore: str
    entries: dict[str, Entry]


@cache
def catalogue() -> Catalogue:
    stored = json.loads(FILE.read_bytes())
    entries = {
        name: Entry(name, module, side == "public")
        for side in ("public", "inner")
        for module, names in stored[side].items()
        for name in names
    }
    return Catalogue(stored["mindspore"], entries)


def module_of(name: str) -> str:
    """Where the reference defines an op, such as `nn.softmax`. A pack's module keeps its whole name."""
    return reference.primitive(name).__module__.removeprefix("opvm.ops.")


def family_of(name: str) -> str:
    """The package that has an op, or that would have it."""
    if name in reference:
        return module_of(name).partition(".")[0]
    entry = catalogue().entries.get(name)
    if entry is None:
        return OTHER
    return _families().get(entry.module.strip("_").partition("_")[0]) or _family_of_namesake(name)


@cache
def _families() -> dict[str, str]:
    """The family for each word in the names of our modules: `nn` for "nn", and `array` for "gather"."""
    paths = [module.split(".") for module in sorted(set(map(module_of, reference.names())))]
    return {path[-1]: path[0] for path in paths[::-1]} | {path[0]: path[0] for path in paths}


def _family_of_namesake(name: str) -> str:
    """The family of the longest op name inside this one: LayerNormV3 gets that of LayerNorm."""
    words = re.findall(r"[A-Z]+[a-z]*|[^A-Z]+", name)
    parts = ["".join(words[i:j]) for i in range(len(words)) for j in range(i + 1, len(words) + 1)]
    namesake = max((part for part in parts if part in reference), key=len, default="")
    return family_of(namesake) if 2 * len(namesake) >= len(name) else OTHER
