"""The figures of calls, gathered by layer."""

from collections.abc import Callable, Mapping

import attrs

from ....vm.function import Site
from .runs import Figures


@attrs.frozen
class Row:
    """A layer, or a call that lies in none."""

    layer: str
    error: float
    """The largest among the values that leave it."""
    inherited: float
    """The largest among the values that come from other layers."""
    own: float
    """The largest among its calls."""
    kept_error: float | None
    """`error`, with some calls in float32."""
    largest: float
    elements: int
    overflows: int
    underflows: int


def rows_of(calls: list[Figures], kept: Mapping[Site, float], group_of: Callable[[str], str]) -> list[Row]:
    """In the order in which they end. `kept` has each call's error with some calls in float32."""
    groups: dict[str, list[Figures]] = {}
    for each in calls:
        name = group_of(each.site.layer) if each.site.layer else f"({each.site.call.name})"
        groups[name] = groups.pop(name, [])
        groups[name].append(each)
    layers = {each: name for name, group in groups.items() for each in group}
    leaving = {source for each in layers for source in each.sources if layers.get(source) != layers[each]}

    def row(layer: str, group: list[Figures]) -> Row:
        last = [group[-1], *leaving.intersection(group)]
        outer = {source for each in group for source in each.sources}.difference(group)
        return Row(
            layer,
            max(each.error for each in last),
            max((source.error for source in outer), default=0.0),
            max(each.own for each in group),
            max((kept[each.site] for each in last if each.site in kept), default=None),
            max(each.largest for each in group),
            sum(each.elements for each in group),
            sum(each.overflows for each in group),
            sum(each.underflows for each in group),
        )

    return [row(name, group) for name, group in groups.items()]
