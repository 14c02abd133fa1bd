"""The cache of an embedding table. MindSpore's answers for its other ops are in tests/data/cases."""

from opvm import ops, vm
from support.worked import covers, gives, tensor


def table():
    return vm.Parameter(tensor([[1], [2], [3]]), name="table")


@covers("UpdateCache")
def test_an_update_skips_the_rows_outside_its_range():
    cache = table()
    ops.UpdateCache()(cache, tensor([[-1, 1, 2, 1]], "int32"), tensor([[10], [20], [30], [40]]), 2)
    gives(cache, [[1], [40], [3]])


@covers("CacheSwapTable")
def test_a_swap_returns_what_each_write_replaces():
    cache = table()
    old = ops.CacheSwapTable()(cache, tensor([2, -1, 0, 2], "int32"), tensor([[10], [20], [30], [40]]))
    gives(old, [[3], [0], [1], [10]])
    gives(cache, [[30], [2], [40]])


def test_a_part_may_be_shifted_beyond_the_length_of_its_source():
    y = ops.PadAndShift()(tensor([7, 8], "int32"), tensor([0, 3, 4, 5], "int32"), 1)
    gives(y, [-1, -1, -1, 7, -1], "int32")


@covers("DynamicAssign", "CopyWithSlice")
def test_an_assignment_to_a_view_reaches_its_base():
    cache = table()
    ops.DynamicAssign()(cache, tensor([[4], [5], [6]]))
    ops.CopyWithSlice()(cache[::2], tensor([[7], [8]]))
    gives(cache, [[7], [5], [8]])
