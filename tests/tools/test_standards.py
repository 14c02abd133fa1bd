"""CANN's accuracy rule, on numbers that can be checked by hand against its published tables."""

import numpy as np
import pytest
from opvm import vm
from opvm.tools.harness.judging.standards import cann

pytestmark = pytest.mark.filterwarnings("error")


def breach(got, exact, benchmark=None, dtype=vm.float32):
    arrays = got, exact, exact if benchmark is None else benchmark
    text = cann(*(np.array(each, dtype.numpy) for each in arrays))
    return text and text.removeprefix(" breaks CANN's rule: ")


def test_a_breach_is_the_rest_of_a_sentence():
    one = np.float16([1])
    assert cann(np.float16([1 + 2**-9]), one, one) == (
        " breaks CANN's rule: the mean relative error is 0.00195, and must be under 0.000977"
    )


@pytest.mark.parametrize(
    ("dtype", "bound"),
    [(vm.float16, 2**-10), (vm.bfloat16, 2**-7), (vm.float32, 2**-13), (vm.float64, 2**-13)],
)
def test_the_mean_is_bounded_and_each_element_by_ten_times_as_much(dtype, bound):
    def with_errors(*units):
        return breach([1 + each * bound for each in units], [1] * len(units), dtype=dtype)

    assert with_errors(2, 1, 0, 0) is None
    assert with_errors(2, 2, 1, 0).startswith("the mean")
    assert with_errors(9, *[0] * 19) is None
    assert with_errors(11, *[0] * 19).startswith("the largest")


@pytest.mark.parametrize(
    ("dtype", "small", "error"),
    [(vm.float16, 2**-11, 2**-16), (vm.bfloat16, 2**-8, 2**-16), (vm.float32, 2**-14, 2**-30)],
)
def test_small_values_have_an_absolute_bound_that_two_may_miss(dtype, small, error):
    assert breach([error] * 9, [0] * 9, dtype=dtype) is None
    assert breach([2 * error] * 2, [0] * 2, dtype=dtype) is None
    assert "off by more than" in breach([2 * error] * 3, [0] * 3, dtype=dtype)
    assert "off by more than" in breach([0] * 3, [-0.75 * small] * 3, dtype=dtype)
    assert "relative error" in breach([0] * 3, [-small] * 3, dtype=dtype)


def test_small_values_may_miss_twice_as_often_as_the_benchmark():
    exact, benchmark = [0] * 5, [1e-8, 1e-8, 0, 0, 0]
    assert breach([1e-8] * 4 + [0], exact, benchmark) is None
    assert breach([1e-8] * 5, exact, benchmark) == (
        "5 values below 6.1e-05 are off by more than 9.3e-10, and at most 4 may"
    )


def test_small_values_that_meet_the_relative_bounds_need_not_meet_the_absolute_one():
    assert breach([2**-15 + 2**-29] * 3, [2**-15] * 3) is None  # relative 2**-14, absolute 2**-29


def test_small_values_neither_spoil_nor_dilute_the_mean_of_the_others():
    assert breach([1, 1e-8], [1, 0]) is None
    assert breach([1 + 2**-12, 1e-8] + [0] * 999, [1] + [0] * 1000).startswith("the mean")


@pytest.mark.parametrize(("dtype", "edge"), [(vm.float16, 2**-5), (vm.bfloat16, 2**-3), (vm.float32, 2**-8)])
def test_two_values_may_be_lost_to_cancellation(dtype, edge):
    below = 0.75 * edge
    assert breach([0] * 2, [below] * 2, dtype=dtype) is None
    assert breach([0] * 3, [below] * 3, dtype=dtype).startswith("3 values below")
    assert breach([0] * 3, [below] * 3, [0, 0, below], dtype) is None
    assert breach([0], [edge], dtype=dtype).startswith("the largest")
    assert breach([edge], [below], dtype=dtype).startswith("the largest")


def test_ordinary_values_may_miss_only_if_the_benchmark_does():
    exact, benchmark = [1, 1, 1], [1, 1, 1.5]
    assert breach([1.5, 1, 1], exact) == "the largest relative error is 0.5, and must be under 0.00122"
    assert breach([1.5, 1.5, 1], exact, benchmark) is None
    assert breach([1.5] * 3, exact, benchmark) == (
        "3 values have a relative error of 0.0012 or more, and at most 2 may"
    )
    assert breach([1.5, 1.001, 1.001], exact, benchmark).startswith("the mean")


@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_nonfinite_elements_are_left_out_and_excuse_nothing(odd):
    assert breach([odd, 1, odd, 1], [1, odd, odd, 1]) is None
    assert breach([odd], [1]) is None
    assert breach([odd, 2], [1, 1]).startswith("the largest")
    assert breach([2], [1], [odd]).startswith("the largest")


def test_a_complex_error_is_a_distance():
    assert breach([4 + 0.0004j], [4], dtype=vm.complex64) is None
    assert "is 0.25," in breach([4 + 1j], [4], dtype=vm.complex64)


def test_any_shape_and_size_is_judged():
    assert breach([[]], [[]]) is None
    assert "is 1," in breach(2, 1)
    assert "is 2," in breach([[6e4]], [[-6e4]], dtype=vm.float16)
    assert breach([1.5e308], [-1.5e308], dtype=vm.float64).startswith("the largest")
