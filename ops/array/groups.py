"""Group lists: how the rows of one tensor are shared among experts or sequences."""

from ..base import *


def group_sizes(
    group_list: Any, rows: int, are_totals: bool, may_stop_short: bool = False, name: str = "group_list"
) -> Array:
    """The size of each group, given those sizes or their running totals. Together they have `rows` rows."""
    given = np.asarray(group_list, np.int64)
    sizes = np.diff(given, prepend=0) if are_totals else given
    rule = "running totals, which start at 0 or more and never fall" if are_totals else "sizes of 0 or more"
    require((given >= 0).all() and (sizes >= 0).all(), f"`{name}` must hold {rule}")
    covered = sum(sizes.tolist())
    fills = covered == rows or (may_stop_short and covered < rows)
    require(fills, f"the groups of `{name}` have {covered} rows in all, but there are {rows}")
    return sizes


def spans(sizes: Array) -> Iterator[tuple[int, slice]]:
    """The number and the rows of each group that is not empty."""
    ends = sizes.cumsum()
    return ((i, slice(ends[i] - sizes[i], ends[i])) for i in np.flatnonzero(sizes).tolist())
