"""Values nest in tuples, lists and dicts."""

from collections.abc import Callable, Iterator
from typing import Any


def leaves(tree: Any) -> Iterator[Any]:
    """Everything in `tree` that is no container, depth first."""
    if isinstance(tree, tuple | list | dict):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves(branch)
    else:
        yield tree


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with `function` applied to each leaf."""
    if isinstance(tree, dict):
        return {key: mapped(function, branch) for key, branch in tree.items()}
    if not isinstance(tree, tuple | list):
        return function(tree)
    branches = [mapped(function, branch) for branch in tree]
    return getattr(tree, "_make", type(tree))(branches)  # a named tuple is built by `_make`
