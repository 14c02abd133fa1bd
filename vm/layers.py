"""The layer of each call, from the names of the parameters around it.

An export's scopes mislead: an op that many layers share has the scope of the first. The name of a parameter
is always true. So a call that applies a weight is an *anchor*, in that weight's layer, and any other call
lies in the smallest layer that holds the anchors before and after it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from .names import Local, ParameterName
from .primitive import Primitive, Structural

if TYPE_CHECKING:
    from .function import Call, Function

Path = tuple[str, ...]

GRADIENT = "Gradients/"
"""How the scope of a gradient op starts."""

_TRAINED = re.compile(r"(weight|bias|gamma|beta|table)$")
_EXPORTED = re.compile(r"-op\d+|^\d+$")
_MOST_IN_A_WEIGHT = 8  # what is made of more parameters, such as a penalty, is no layer's weight


def layers_in(function: "Function") -> list[str]:
    used = (arg.name for call in function.calls for arg in call.args if type(arg) is ParameterName)
    names = {name for name in (*used, *function.given.values()) if "." in name}
    cells = {part for name in names for part in name.split(".")[:-1]}
    paths = _Layers(function, names).paths() if names else [()] * len(function.calls)
    return [".".join(path) or _by_scope(call.scope, cells) for path, call in zip(paths, function.calls)]


def block_of(layer: str) -> str:
    """The outermost numbered layer that holds `layer`, as `layers.3` holds `layers.3.mlp`; or else itself."""
    found = re.match(r".*?\d(\.\d+)*(?=\.|$)", layer)
    return found[0] if found else layer


def pattern_of(layer: str) -> str:
    """The name of a layer and of its like in the other blocks: `layers.*.mlp.0` for `layers.3.mlp.0`."""
    block = block_of(layer)
    return re.sub(r"(?<=\.)\d+(?=\.|$)", "*", block) + layer[len(block) :]


def _by_scope(scope: str, cells: set[str]) -> str:
    """An export's scope is believed only if it names no cell with parameters, as that of a loss does."""
    if not _EXPORTED.search(scope):
        return scope
    parts = [part.rpartition("-")[0] for part in scope.split("/")[:-1] if "-" in part]
    return ".".join(parts) if cells.isdisjoint(parts) else ""


def _common(paths: Iterable[Path]) -> Path:
    return tuple(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths)))


def _between(before: Path, after: Path) -> Path:
    """What ends a numbered block, such as the sum with its input, belongs to it and not to the next one."""
    common = _common([before, after])
    rest = ".".join(before[len(common) : -1])
    return (*common, *block_of(rest).split(".")) if re.search(r"\d(\.|$)", rest) else common


def _data(call: "Call") -> Sequence[Any]:
    op = call.callee
    if not isinstance(op, Primitive):
        return (op, *call.args)
    return op.access.passed_on(call.args) if op.waits_for else call.args


class _Layers:
    def __init__(self, function: "Function", names: set[str]) -> None:
        self.calls, self.names, self.given = function.calls, names, function.given
        self.index: dict[str, int] = {}
        self.parents: list[list[int]] = []
        self.weights: list[set[str]] = []
        """The parameters that each call reads, directly or through values that are made of them alone."""
        self.varies: list[bool] = []
        """Whether each result depends on more than parameters and constants."""
        for call in self.calls:
            self._add(call)
        self.users = self._users(function.result)

    def _add(self, call: "Call") -> None:
        parents, weights, varies = [], set(), False
        for arg in _data(call):
            if type(arg) is ParameterName:
                weights.add(arg.name)
            elif type(arg) is Local and arg.name in self.given:
                weights.add(self.given[arg.name])
            elif type(arg) is Local:
                parent = self.index.get(arg.name)
                if parent is None or self.varies[parent]:
                    varies |= parent is not None or call.callee.name != "Load" or arg is call.args[0]
                elif len(self.weights[parent]) <= _MOST_IN_A_WEIGHT:
                    weights |= self.weights[parent]
                if parent is not None and self.calls[parent].callee.name != "UpdateState":
                    parents.append(parent)
        self.index[call.name] = len(self.parents)
        self.parents.append(parents)
        self.weights.append(weights & self.names)
        self.varies.append(varies)

    def _users(self, result: Any) -> list[list[int] | None]:
        """For each call, those that use its result, in order. It is None for one that only orders others."""
        users: list[Any] = [[] for _ in self.calls]
        needed = {self.index.get(result.name)} if type(result) is Local else set()
        for i, call in reversed(list(enumerate(self.calls))):
            if i not in needed and isinstance(call.callee, Structural):
                users[i] = None
                continue
            users[i].reverse()
            needed.update(self.parents[i])
            for parent in self.parents[i]:
                if self._is_forward(i) or not self._is_forward(parent):
                    users[parent].append(i)
        return users

    def _is_forward(self, i: int) -> bool:
        return not self.calls[i].scope.startswith(GRADIENT)

    def _layer_of(self, weights: set[str]) -> Path:
        """An optimizer's state, such as `moment1.fc.weight`, goes with its parameter."""
        paths = [name.split(".") for name in weights]
        own = (path[1:] if ".".join(path[1:]) in weights else path for path in paths)
        return _common(tuple(path[:-1]) for path in own)

    def _anchors(self) -> dict[int, Path]:
        """A buffer that many calls use, such as a mask or a table of angles, says nothing of their layers."""
        applying = [i for i, users in enumerate(self.users) if users is not None and self.varies[i]]
        applying = [i for i in applying if not isinstance(self.calls[i].callee, Structural)]
        uses = Counter(name for i in applying if self._is_forward(i) for name in self.weights[i])
        telling = {name for name in self.names if uses[name] < 2 or _TRAINED.search(name)}
        return {i: path for i in applying if (path := self._layer_of(self.weights[i] & telling))}

    def paths(self) -> list[Path]:
        anchors, count = self._anchors(), len(self.calls)
        before: list[tuple[int, int] | None] = []  # the deepest anchor up to each call, after its depth
        for i, parents in enumerate(self.parents):
            latest = max(filter(None, map(before.__getitem__, parents)), default=None)
            before.append(((latest[0] if latest else 0) + 1, i) if i in anchors else latest)

        paths: list[Path] = [()] * count
        after = [count] * count  # the first anchor from each call on
        claimed: dict[int, int] = {}  # the anchor that a call only prepares an argument for
        for i in reversed(range(count)):
            users, latest = self.users[i] or [], before[i]
            after[i] = i if i in anchors else min(map(after.__getitem__, users), default=count)
            owners = {claimed.get(user) for user in users}
            if i in anchors:
                paths[i] = anchors[i]
                if self._is_update(i) or self.calls[i].callee.name == "Mul":
                    claimed[i] = i
            elif not self.varies[i] and self.weights[i]:
                paths[i] = self._layer_of(self.weights[i])
            elif not latest:
                paths[i] = _common(paths[user] for user in users)
            elif len(owners) == 1 and (owner := owners.pop()) is not None and self._serves(i, owner, before):
                paths[i], claimed[i] = anchors[owner], owner
            elif self._is_forward(i) or not self._is_forward(latest[1]):  # and not the gradient of the loss
                paths[i] = _between(anchors[latest[1]], anchors.get(after[i], ()))

        for i, call in enumerate(self.calls):
            if (self.users[i] is None and (self.varies[i] or not paths[i])) or self._is_item(i):
                known = [self.index[a.name] for a in call.args if type(a) is Local and a.name in self.index]
                paths[i] = paths[max(known)] if known else ()
        return paths

    def _is_update(self, i: int) -> bool:
        return bool(getattr(self.calls[i].callee, "writes", ())) and len(self.weights[i]) > 1

    def _is_item(self, i: int) -> bool:
        return self.calls[i].callee.name == "TupleGetItem"

    def _serves(self, i: int, anchor: int, before: list[Any]) -> bool:
        """An update owns its gradient. A norm that is spelled out owns all from its one input to its gain."""
        if self._is_update(anchor):
            return True
        return len({before[parent] for parent in self.parents[i]} - {None}) == 1
