"""Calls in which a term or an option that is usually negligible decides the result."""

import cmath

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import gives, tensor


def test_epsilon_is_added_to_the_divisor():
    var, m, v = (vm.Parameter(tensor([x])) for x in (10, 0, 0))
    ops.AdamW()(var, m, v, v, tensor([3]), tensor([0], "int64"), 1.0, 0.5, 0.75, 0.0, 1.0)
    gives(var, [10 - 3 / (3 + 1)])
    gives(ops.LARSUpdate(2.0, 1.0)(tensor([6]), tensor([1]), tensor(36), tensor(1), 0.0, 1.0), [6 / (1 + 2)])


def test_log1p_of_a_small_complex_number():
    gives(ops.Log1p()(tensor([0.1 - 0.3j], "complex64")), [cmath.log(1.1 - 0.3j)], "complex64")


def test_a_ragged_range_of_floats_counts_in_steps():
    splits, values = ops.RaggedRange(vm.int32)(tensor([0, 3]), tensor([1, 1]), tensor([0.25, -1]))
    gives(splits, [0, 4, 6], "int32")
    gives(values, [0, 0.25, 0.5, 0.75, 3, 2])


def test_mirrored_frequencies_are_doubled_along_the_chosen_axis():
    gives(ops.IRFFTDouble()(tensor(np.ones((3, 2))), 4, 0), [[1, 1], [2, 2], [1, 1]])


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("adjoint", [False, True])
def test_a_triangular_solve_undoes_the_product(lower, adjoint):
    matrix, x = np.array([[2, 3], [5, 4]]), [[1], [-2]]
    triangle = np.tril(matrix) if lower else np.triu(matrix)
    rhs = (triangle.T if adjoint else triangle) @ x
    gives(ops.MatrixTriangularSolve(lower, adjoint)(tensor(matrix), tensor(rhs)), x)


def test_a_valid_box_ends_at_the_last_pixel():
    boxes = tensor([[0, 0, 7, 5], [0, 0, 8, 5], [0, 0, 7, 6]])
    gives(ops.CheckValid()(boxes, tensor([3, 4, 2])), [True, False, False], "bool")


def test_random_integers_reach_both_ends_of_their_dtype():
    values = ops.NonDeterministicInts(vm.int8)(tensor([10_000], "int32")).asnumpy()
    assert (values.min(), values.max()) == (-128, 127)


@pytest.mark.parametrize(("forward", "inverse"), [(ops.DCT(), ops.IDCT()), (ops.DCTN(), ops.IDCTN())])
def test_a_cosine_transform_of_the_first_type(forward, inverse):
    """`y[k] = x[0] + (-1)**k * x[2] + 2 * x[1] * cos(pi * k / 2)`."""
    gives(forward(tensor([1, 2, 4]), 1, norm="backward"), [9, -3, 1])
    gives(inverse(tensor([9, -3, 1]), 1, norm="backward"), [1, 2, 4])


def test_a_transposed_triangle_solves_for_a_vector():
    gives(ops.SolveTriangular()(tensor([[2, 3], [0, 4]]), tensor([2, 11]), 1), [1, 2])


def test_an_update_past_the_end_is_left_out_along_any_axis():
    scatter = ops.TensorScatterElements(axis=1)
    gives(scatter(tensor([[0, 0, 0]]), tensor([[2, 3]], "int32"), tensor([[7, 8]])), [[0, 0, 7]])


def test_dropout_of_channels_keeps_its_share_and_scales_it():
    y, mask = ops.Dropout2D(0.8)(tensor(np.ones((100, 100, 1, 1))))
    assert abs(mask.asnumpy().mean() - 0.8) < 0.02
    gives(y, mask.asnumpy() / 0.8)


def test_a_complex_sigmoid_does_not_overflow():
    gives(ops.Sigmoid()(tensor([1e6 + 1j, -1e6 + 1j], "complex64")), [1, 0], "complex64")
