"""MindSpore's primitives by name, and where each belongs."""

import json
import re
from functools import cache
from pathlib import Path

import attrs

from ...registry import reference

FORMAT = "opvm catalogue"
VERSION = 1
FILE = Path(__file__).with_name("catalogue.json")
OTHER = "other"


@attrs.frozen
class Exclusion:
    """A kind of op that the reference leaves out on purpose. `pattern` is searched in `module.Name`."""

    family: str
    reason: str
    pattern: str


EXCLUSIONS = (
    Exclusion(
        "collective",
        "It exchanges data between devices, and the reference runs on one.",
        r"^(comm|reshard)_ops|Comm[A-Z]|AllGather|AllReduce|ReduceScatter|NeighborExchange|Distribute"
        r"|\.(Sync|Parallel|Signal|(Get|Put)Mem|Pu(ll|sh)$)|Shard|SymmetricMemory",
    ),
    Exclusion(
        "quantisation",
        "It belongs to quantisation-aware training, which the reference does not model.",
        r"^_quant_ops",
    ),
    Exclusion(
        "device",
        "It works on one device's memory, layouts or status, and has no answer apart from that device.",
        r"\.(NPU|Cus[A-Z]|Cudnn|Gpu|SilentCheck|(Copy|Update|Move)To|(Free|GetNext|FormatCast|TransShape)$)"
        r"|To(Device|Other)$|^control_ops",
    ),
)


@attrs.frozen
class Entry:
    name: str
    module: str
    """MindSpore's module for it."""
    public: bool
    """Whether it is in `mindspore.ops.operations`."""

    @property
    def exclusion(self) -> Exclusion | None:
        if self.name in reference:
            return None
        return next((e for e in EXCLUSIONS if re.search(e.pattern, f"{self.module}.{self.name}")), None)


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
    if exclusion := entry.exclusion:
        return exclusion.family
    return _families().get(entry.module.strip("_").partition("_")[0]) or _family_of_namesake(name)


@cache
def _families() -> dict[str, str]:
    """The family for each word in the names of our modules: `nn` for "nn", and `array` for "sparse"."""
    paths = [module.split(".") for module in sorted(set(map(module_of, reference.names())))]
    return {path[-1]: path[0] for path in paths[::-1]} | {path[0]: path[0] for path in paths}


def _family_of_namesake(name: str) -> str:
    """The family of the longest op name inside this one: LayerNormV3 gets that of LayerNorm."""
    words = re.findall(r"[A-Z]+[a-z]*|[^A-Z]+", name)
    parts = ["".join(words[i:j]) for i in range(len(words)) for j in range(i + 1, len(words) + 1)]
    namesake = max((part for part in parts if part in reference), key=len, default="")
    return family_of(namesake) if 2 * len(namesake) >= len(name) else OTHER
