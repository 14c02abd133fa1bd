"""Finds out which sizes a back end takes along each group, as for a kernel with a fixed head size."""

from collections.abc import Callable

import attrs

from ....ops.base.case import Case
from .resizable import Resizable
from .slots import Group

_UNITS = {1: 67, 16: 48, 32: 96, 64: 192, 128: 384}
"""Each with a multiple that is none of the next, and is no usual head size either."""
_HEAVIEST = 500_000


def fitted_groups(base: Resizable, supports: Callable[[Case], bool], tile: int) -> list[Group]:
    """The groups of a supported call, each with its unit. One that the back end keeps fixed is left out."""

    def fitted(group: Group) -> Group | None:
        for unit, size in _UNITS.items():
            if unit >= tile:
                found = base.near(base.sizes, group, size, unit)
                if not found or found[1] > _HEAVIEST:
                    return group
                if supports(base.at(found[0])):
                    return attrs.evolve(group, unit=unit) if unit > tile else group
        return None

    return list(filter(None, map(fitted, base.groups)))
