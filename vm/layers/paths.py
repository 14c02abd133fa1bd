"""The names of layers, and what the names of parameters say of them."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile

Path = tuple[str, ...]
"""A layer's name, split at its dots."""

GRADIENT = "Gradients/"
"""How the scope of a gradient op starts."""


def block_of(layer: str) -> str:
    """The outermost numbered layer that holds `layer`, as `layers.3` holds `layers.3.mlp`; or else itself."""
    found = re.match(r".*?[\d*](\.[\d*]+)*(?=\.|$)", layer)
    return found[0] if found else layer


def pattern_of(layer: str) -> str:
    """The name of a layer and of its like in the other blocks: `layers.*.mlp.0` for `layers.3.mlp.0`."""
    block = block_of(layer)
    return re.sub(r"(?<=\.)\d+(?=\.|$)", "*", block) + layer[len(block) :]


def holders(layer: str) -> Iterator[str]:
    """A layer, and those that hold it."""
    while layer:
        yield layer
        layer = layer.rpartition(".")[0]


def holds(outer: Path, inner: Path) -> bool:
    return inner[: len(outer)] == outer


def common(paths: Iterable[Path]) -> Path:
    """The smallest layer that holds them all."""
    return tuple(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths)))


def block_apart(path: Path, other: Path) -> Path:
    """The outermost numbered layer that holds `path` and not `other`, or nothing."""
    start = len(common([path, other]))
    rest = ".".join(path[start:])
    return (*path[:start], *block_of(rest).split(".")) if re.search(r"[\d*](\.|$)", rest) else ()


def layer_of(parameters: Collection[str]) -> Path:
    """An optimizer's state, such as `moment1.fc.weight`, goes with its parameter.

    A name with no dot, such as `head`, is a layer of its own, and counts only if it is alone.
    """
    paths = [name.split(".") for name in parameters if "." in name]
    if not paths:
        return common((name,) for name in parameters)
    return common(tuple(path[".".join(path[1:]) in parameters : -1]) for path in paths)
