"""`stride`, `storage_offset` and `is_contiguous`. The expected layouts are MindSpore 2.10's."""

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import tensor


def layout(x):
    return x.stride(), x.storage_offset(), x.is_contiguous()


def zeros(*shape, dtype=vm.float32):
    return vm.Tensor(np.zeros(shape), dtype)


@pytest.mark.parametrize(
    ("shape", "strides"), [((), []), ((0,), [1]), ((2, 0, 3), [0, 3, 1]), ((2, 1, 3), [3, 3, 1])]
)
def test_a_tensor_that_is_no_view_is_packed(shape, strides):
    assert layout(zeros(*shape)) == (strides, 0, True)


@pytest.mark.parametrize("dtype", [vm.bool_, vm.bfloat16, vm.float16, vm.complex128])
@pytest.mark.parametrize(
    ("select", "expected"),
    [
        (lambda x: x.T, ([1, 3], 0, False)),
        (lambda x: x[1], ([1], 3, True)),
        (lambda x: x[1:2], ([3, 1], 3, True)),
        (lambda x: x[:, 1:2], ([3, 1], 1, False)),
        (lambda x: x[1, 1], ([], 4, True)),
        (lambda x: x[:1].T, ([1, 3], 0, True)),
        (lambda x: x[0].expand_as(zeros(2, 3)), ([0, 1], 0, False)),
        (lambda x: x[1:].reshape(9), ([1], 3, True)),
        (lambda x: x.T.reshape(3, 2, 2), ([1, 6, 3], 0, False)),
        (lambda x: x[:, :2].reshape(2, 2, 2), ([6, 3, 1], 0, False)),
        (lambda x: x.T.reshape(12), ([1], 0, True)),
        (lambda x: x.T.reshape(12)[1::2], ([2], 1, False)),
        (lambda x: ops.Split(0, 2)(x)[1], ([3, 1], 6, True)),
        (lambda x: ops.Unstack(1)(x)[2], ([3], 2, False)),
        (lambda x: ops.Unstack()(x[1])[2], ([], 5, True)),
    ],
)
def test_a_view_has_its_layout_in_the_base(select, expected, dtype):
    assert layout(select(zeros(4, 3, dtype=dtype))) == expected


@pytest.mark.parametrize("dtype", [vm.int8, vm.bfloat16, vm.float64])
@pytest.mark.parametrize(
    ("shape", "strides", "offset", "contiguous", "values"),
    [
        ((2, 3), [1, 2], 1, False, [[1, 3, 5], [2, 4, 6]]),
        ((1, 3), [7, 1], 2, True, [[2, 3, 4]]),
        ((3, 1), [1, 9], 0, True, [[0], [1], [2]]),
        ((2, 3), [0, 1], 0, False, [[0, 1, 2], [0, 1, 2]]),
        ((0, 3), [5, 2], 1, True, []),
        ((), [], 3, True, 3),
    ],
)
def test_as_strided_has_the_layout_that_it_was_given(shape, strides, offset, contiguous, values, dtype):
    view = ops.AsStridedView()(vm.Tensor(np.arange(20), dtype), shape, strides, offset)
    assert layout(view) == (strides, offset, contiguous)
    assert view.tolist() == values
    assert view.asnumpy().flags.c_contiguous


def test_a_stride_that_is_never_taken_may_be_any_number():
    assert ops.AsStridedView()(tensor([1, 2]), (1,), (2**62,), 1).tolist() == [2]


def test_a_layout_does_not_depend_on_how_numpy_stores_the_base():
    base = ops.Neg()(zeros(3, 4).T)  # numpy makes this column-major
    assert layout(base) == ([3, 1], 0, True)
    assert layout(base.T) == ([1, 3], 0, False)
    assert layout(base[1]) == ([1], 3, True)


def test_a_write_keeps_the_layout():
    base = tensor([[1, 2], [3, 4]])
    column = base[:, 1]
    column[0] = 7
    assert (layout(column), base.tolist()) == (([2], 1, False), [[1, 7], [3, 4]])


def test_stride_takes_an_axis():
    x = zeros(2, 3).T
    assert (x.stride(0), x.stride(-1)) == (1, 3)
    with pytest.raises(IndexError, match=r"`dim` must be in \[-2, 2\), but got 2"):
        x.stride(2)
