"""Values nest in tuples, lists and dicts."""

from collections.abc import Callable
from typing import Any

_CONTAINERS = (tuple, list, dict)


def leaves(tree: Any) -> list[Any]:
    """Everything in `tree` that is no container, depth first."""
    if not isinstance(tree, _CONTAINERS):
        return [tree]
    found = []
    for branch in tree.values() if isinstance(tree, dict) else tree:
        found += leaves(branch) if isinstance(branch, _CONTAINERS) else (branch,)
    return found


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with `function` applied to each leaf."""
    if not isinstance(tree, _CONTAINERS):
        return function(tree)
    if isinstance(tree, dict):
        return {key: mapped(function, branch) for key, branch in tree.items()}
    branches = [mapped(function, each) if isinstance(each, _CONTAINERS) else function(each) for each in tree]
    return getattr(tree, "_make", type(tree))(branches)  # a named tuple is built by `_make`
