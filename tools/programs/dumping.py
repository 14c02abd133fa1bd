"""The values inside the layers that `opvm run --dump` names."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from ... import vm
from ...vm.context import Run
from ...vm.errors import counted, listed, require
from ...vm.layers import block_of, holders, results_in
from ...vm.primitive import Structural
from .marks import tensors_in
from .ranks import Ranks


def _matches(layer: str, pattern: str) -> bool:
    """`a.*` matches `a` too, whose own calls lie between those of its parts."""
    return any(fnmatchcase(name, pattern) or fnmatchcase(f"{name}.", pattern) for name in holders(layer))


def _near(pattern: str, layers: Sequence[str]) -> str:
    """The layers within the innermost that holds `pattern`, or else the blocks."""
    if not layers:
        return "the program has no layers, which are named after parameters such as `fc1.weight`"
    if "/" in pattern:
        return "give the layer without the call, since a layer is saved with all its calls"
    for holder in holders(pattern):
        if inner := [layer for layer in layers if layer.startswith(f"{holder}.")]:
            names = inner if block_of(inner[0]) in holders(holder) else map(block_of, inner)
            return f"the layers in {holder} are {listed(list(dict.fromkeys(names)))}"
    return f"the layers are {listed(list(dict.fromkeys(map(block_of, layers))))}"


class Dump:
    """A hook. A layer's result goes by the layer's name, and that of each call in it by `layer/call`."""

    def __init__(self, ranks: Ranks, patterns: Sequence[str]) -> None:
        self._are_ranks = ranks.are_together
        self._entries = {program.entry for program in ranks.programs}
        self._wants = cache(lambda layer: any(_matches(layer, pattern) for pattern in patterns))
        self._results = cache(lambda function: results_in(function, self._wants))
        self.values: list[dict[str, vm.Tensor]] = [{} for _ in ranks.programs]
        """For each rank. A call that runs again replaces its value."""
        sites = (site for program in ranks.programs for site in program.sites())
        layers = list(dict.fromkeys(site.layer for site in sites if site.layer))
        for pattern in patterns:
            is_used = any(_matches(layer, pattern) for layer in layers)
            require(is_used, f"--dump: no layer matches {pattern!r}; {_near(pattern, layers)}")

    def __call__(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
        result = run(*args)
        if self._wants(site.layer) and (tensors := list(map(vm.Tensor, tensors_in(result)))):
            values = self.values[vm.get_rank() if self._are_ranks else 0]
            values |= dict.fromkeys(self._results(site.function).get(site.index, ()), tensors[0])
            if not isinstance(op, Structural):
                function = "" if site.function in self._entries else f"{site.function.name}."
                key = f"{site.layer}/{function}{site.call.name}"
                values |= {key + f".{i}" * (len(tensors) > 1): tensor for i, tensor in enumerate(tensors)}
        return result

    def __str__(self) -> str:
        keys = list(dict.fromkeys(key for values in self.values for key in values))
        layers = [key for key in keys if "/" not in key]
        which = f" ({listed(layers, 6)})" if layers else ""
        calls = counted(len(keys) - len(layers), "value")
        return f"dumped: the results of {counted(len(layers), 'layer')}{which}, and {calls} of calls"
