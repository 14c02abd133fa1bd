"""Ops that take another way through a long axis, compared with the plain formula."""

import numpy as np
import pytest
from opvm import ops
from opvm.ops.random.laws import truncated_normal
from opvm.vm.values.meta import MetaTensor
from scipy.stats import truncnorm
from support.worked import gives, tensor


@pytest.mark.parametrize("seed", range(5))
def test_a_few_long_rows_are_sorted_as_python_sorts_them(seed):
    rng = np.random.default_rng(seed)
    rows = (rng.random((9, 40)) < 0.03) * rng.integers(-2, 3, (9, 40))
    values, *_ = ops.UniqueDim()(tensor(rows), True, True, 0)
    gives(values, sorted(set(map(tuple, rows.tolist()))))


def test_rows_that_share_a_nan_are_ordered_by_what_follows_it():
    rows = np.zeros((2, 20))
    rows[:, 3], rows[:, 11] = np.nan, [5, 4]
    gives(ops.UniqueDim()(tensor(rows), True, True, 0)[0], rows[::-1])


@pytest.mark.parametrize(("kernel", "dilation", "stride"), [(7, 1, 1), (4, 2, 3), (2, 1, 1)])
def test_windows_are_added_where_they_came_from(kernel, dilation, stride):
    count, want = (11 - (kernel - 1) * dilation - 1) // stride + 1, np.zeros(11)
    columns = np.arange(kernel * count).reshape(kernel, count)
    for (i, j), value in np.ndenumerate(columns):
        want[i * dilation + j * stride] += value
    op = ops.Col2Im((1, kernel), (1, dilation), (0, 1), (1, stride))
    gives(op(tensor([[columns]]), tensor([1, 9], "int32")), [[[want[1:-1]]]])


@pytest.mark.parametrize("n", range(6))
@pytest.mark.parametrize("reach", [3, 2**20])
def test_a_power_of_integers_is_exact_and_wraps(n, reach):
    x = np.random.default_rng(n).integers(-reach, reach, (40, 40))
    gives(ops.MatrixPower(n)(tensor(x, "int64")), np.linalg.matrix_power(x, n), "int64", exact=True)


def test_the_coordinate_that_is_outside_is_named():
    shape = tensor([4, 3, 5], "int64")
    with pytest.raises(IndexError, match=r"\[0, 3\), but got 3"):
        ops.SparseSlice()(tensor([[1, 3, 2]], "int64"), tensor([1]), shape, shape, shape)


@pytest.mark.parametrize("bounds", [(-2, 2), (-np.inf, 0.5), (7, 9)])
def test_truncated_normal_draws_are_those_of_scipy(bounds):
    want = truncnorm.rvs(*bounds, size=100, random_state=np.random.default_rng(0))
    got = truncated_normal(0, 1, *bounds).draw(np.random.default_rng(0), MetaTensor(want.dtype, (100,)))
    np.testing.assert_allclose(got, want, rtol=1e-9)
