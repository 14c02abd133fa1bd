"""Divides the work of one op among testers."""

from collections.abc import Sequence

from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ..transforms.bases import MAIN_DTYPES
from .generate import dtypes_of, probed_dtypes


def shares_of(op: str, among: Sequence[str] | None, count: int) -> list[frozenset[str]]:
    """At most `count` sets of its dtypes, whose cases take about equally long."""
    shares: list[list[DType]] = [[] for _ in range(count)]
    for dtype in sorted([*dtypes_of(op, among), *probed_dtypes(op, among)], key=_cost, reverse=True):
        min(shares, key=lambda share: sum(map(_cost, share))).append(dtype)
    return [frozenset(dtype.name for dtype in share) for share in shares if share]


def _cost(dtype: DType) -> int:
    """Roughly in proportion to the time of its cases."""
    if dtype is dtypes.float32:
        return 10
    return 8 if dtype in dtypes.HALVES else 6 if dtype in MAIN_DTYPES else 1
