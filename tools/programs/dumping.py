"""The values inside the layers that `opvm run --dump` names."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from ... import vm
from ...vm.context import Run
from ...vm.errors import listed, require
from ...vm.function import Function
from ...vm.layers import GRADIENT, block_of
from ...vm.primitive import Structural
from .marks import structural, tensors_in
from .ranks import Ranks


def _holders(layer: str) -> Iterator[str]:
    """A layer, and those that hold it."""
    while layer:
        yield layer
        layer = layer.rpartition(".")[0]


def _matches(layer: str, pattern: str) -> bool:
    """`a.*` matches `a` too, whose own calls lie between those of its parts."""
    return any(fnmatchcase(name, pattern) or fnmatchcase(f"{name}.", pattern) for name in _holders(layer))


def _forward_calls(function: Function) -> int:
    """How many calls come before the backward pass and the updates."""
    backward = (i for i, call in enumerate(function.calls) if call.scope.startswith(GRADIENT))
    return next(backward, len(function.calls))


class Dump:
    """A hook. A layer's result goes by the layer's name, and that of each call in it by `layer/call`."""

    def __init__(self, ranks: Ranks, patterns: Sequence[str]) -> None:
        self._are_ranks = ranks.are_together
        self._entries = {program.entry for program in ranks.programs}
        self._wants = cache(lambda layer: any(_matches(layer, pattern) for pattern in patterns))
        self._forward_calls = cache(_forward_calls)
        self.values: list[dict[str, vm.Tensor]] = [{} for _ in ranks.programs]
        """For each rank. A call that runs again replaces its value."""
        sites = (site for program in ranks.programs for site in program.sites())
        layers = dict.fromkeys(site.layer for site in sites if site.layer)
        known = f"the layers are {listed(list(dict.fromkeys(map(block_of, layers))))}"
        unnamed = "the program has no layers, which are named after parameters such as `fc1.weight`"
        for pattern in patterns:
            is_used = any(_matches(layer, pattern) for layer in layers)
            require(is_used, f"--dump: no layer matches {pattern!r}; {known if layers else unnamed}")

    def __call__(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
        if isinstance(op, Structural):
            return structural(self, op, args, run)
        result = run(*args)
        if self._wants(site.layer) and (tensors := list(map(vm.Tensor, tensors_in(result)))):
            values = self.values[vm.get_rank() if self._are_ranks else 0]
            function = "" if site.function in self._entries else f"{site.function.name}."
            key = f"{site.layer}/{function}{site.call.name}"
            values |= {key + f".{i}" * (len(tensors) > 1): tensor for i, tensor in enumerate(tensors)}
            if site.index < self._forward_calls(site.function):
                values |= dict.fromkeys(filter(self._wants, _holders(site.layer)), tensors[0])
        return result
