import numpy as np
import pytest
from opvm import ops
from support.worked import covers, gives, tensor

PADS = [f"{kind}Pad{rank}D" for kind in ("Reflection", "Replication") for rank in (1, 2, 3)]


@covers(*PADS, *(f"{name}Grad" for name in PADS))
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(
    ("kind", "padded", "copies"),
    [("Reflection", [3, 2, 1, 2, 3, 2], [1, 3, 2]), ("Replication", [1, 1, 1, 2, 3, 3], [3, 1, 2])],
)
def test_the_first_pair_pads_the_last_axis_and_the_gradient_counts_copies(rank, kind, padded, copies):
    x, padding = tensor(np.array([1, 2, 3], ndmin=rank + 1)), (2, 1, 0, 0, 0, 0)[: 2 * rank]
    y = getattr(ops, f"{kind}Pad{rank}D")()(x, padding)
    gives(y, np.array(padded, ndmin=rank + 1))
    dx = getattr(ops, f"{kind}Pad{rank}DGrad")()(tensor(np.ones(y.shape)), x, padding)
    gives(dx, np.array(copies, ndmin=rank + 1))


@covers("ConstantPadND")
def test_a_negative_amount_cuts():
    gives(ops.ConstantPadND()(tensor([[1, 2, 3]]), (-1, 1, 1, 0), 9), [[9, 9, 9], [2, 3, 9]])


def test_a_reflection_may_show_what_the_other_end_cuts():
    gives(ops.ReflectionPad1D()(tensor([[1, 2, 3]]), (2, -1)), [[3, 2, 1, 2]])
    gives(ops.PadV3Grad()(tensor([[[30, 20, 1, 2]]]), (2, -1)), [[[1, 22, 30]]])


def test_what_is_cut_off_does_not_wrap_around():
    gives(ops.PadV3("circular")(tensor([[[1, 2, 3, 4]]]), (2, -1)), [[[2, 3, 1, 2, 3]]])


def test_the_constant_takes_the_dtype_of_the_data():
    gives(ops.PadV3()(tensor([1], "int16"), (1, 0), tensor(7, "int64")), [7, 1], "int16")


def test_a_64_bit_constant_is_exact():
    big = 2**64 - 1
    gives(ops.PadV3()(tensor([1], "uint64"), (1, 0), tensor(big, "uint64")), [big, 1], "uint64")
    gives(ops.ConstantPadND()(tensor([1], "int64"), (1, 0), 2**62 + 1), [2**62 + 1, 1], "int64")
