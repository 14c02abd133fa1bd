"""Batches whose items differ in size."""

from ..base import *


def size_classes(first: Array, second: Array) -> list[Array]:
    """The positions of the items, in one or more groups within which neither of their two sizes doubles.

    Padding each group by itself then wastes little, however large the largest item is.
    """
    classes = np.frexp(first)[1] * 64 + np.frexp(second)[1]
    order = np.argsort(classes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
