"""The values at which a careless elementwise kernel goes wrong."""

from math import inf, log, nan, pi

import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base.sampling import samples_of
from support.worked import gives, tensor

BIG = 2**62 + 1
EULER = 0.5772156649015329


@pytest.mark.parametrize(
    ("op", "quotient"),
    [(ops.FloorDiv(), -(2**61) - 1), (ops.TruncateDiv(), -(2**61)), (ops.RealDiv(), -(2**61))],
)
def test_a_quotient_of_64_bit_integers_is_exact(op, quotient):
    gives(op(tensor([-BIG, BIG], "int64"), tensor([2, 1], "int64")), [quotient, BIG], "int64")
    gives(op(tensor(2**64 - 1, "uint64"), 2), 2**63 - 1, "uint64")


def test_other_arithmetic_on_64_bit_integers_is_exact():
    gives(ops.Mod()(tensor(-BIG, "int64"), 2), -1, "int64")
    gives(ops.FloorMod()(tensor(-BIG, "int64"), 2), 1, "int64")
    gives(ops.Pow()(tensor(3, "int64"), 39), 3**39, "int64")
    gives(ops.Floor()(tensor(BIG, "int64")), BIG, "int64")
    gives(ops.AddExt()(tensor(BIG, "uint64"), tensor(BIG, "uint64"), 2), 3 * BIG, "uint64")
    gives(ops.IsClose(0.0, 0.0)(tensor(BIG, "int64"), tensor(BIG + 1, "int64")), False, "bool")


@pytest.mark.parametrize("op", [ops.RealDiv(), ops.FloorDiv(), ops.TruncateDiv(), ops.FloorMod(), ops.Mod()])
def test_an_integer_division_by_zero_is_refused(op):
    with pytest.raises(ValueError, match="divided by zero"):
        op(tensor([1, 2], "int32"), tensor([1, 0], "int32"))


@pytest.mark.parametrize("op", [ops.Div(), ops.RealDiv(), ops.FloorDiv(), ops.TruncateDiv()])
def test_the_sign_of_a_zero_divisor_counts(op):
    gives(op(tensor([2, 2]), tensor([0.0, -0.0])), [inf, -inf])


@pytest.mark.parametrize("op", [ops.Mod(), ops.FloorMod()])
def test_a_remainder_by_infinity_is_the_number_and_by_zero_is_nan(op):
    gives(op(tensor([3, 0]), tensor([inf, 0])), [3, nan])


def test_nan_survives_a_clamp():
    gives(ops.ClampScalar()(tensor([nan, 9]), 0, 1), [nan, 1])
    gives(ops.ClampTensor()(tensor([5, 5]), tensor([nan, 0]), tensor([9, nan])), [nan, nan])


def test_a_sum_of_half_floats_is_rounded_once():
    terms = [tensor(2048, "float16")] + [tensor(1, "float16")] * 8
    gives(ops.AddN()(terms), 2056, "float16", exact=True)


def test_no_step_overflows_if_the_result_does_not():
    gives(ops.Hypot()(tensor(3e30), tensor(4e30)), 5e30)
    gives(ops.ComplexAbs()(tensor(3e30 + 4e30j, "complex64")), 5e30)
    gives(ops.Sigmoid()(tensor([-200, 200])), [0, 1])
    gives(ops.Sigmoid()(tensor([-200 + 1j, 200 + 1j], "complex64")), [0, 1], "complex64")


def test_small_terms_are_not_cancelled():
    gives(ops.Lerp()(tensor(1e8), tensor(1), 1.0), 1, exact=True)
    gives(ops.Sinc()(tensor(1e6)), 0, exact=True)
    gives(ops.Logit(eps=1e-9)(tensor([0, 1])), [log(1e-9), log(1e9)])
    assert ops.Log1p()(tensor(1e-20 + 0j, "complex128")).item().real == pytest.approx(1e-20, abs=0)


def test_functions_take_their_limits():
    gives(ops.BesselI0()(tensor([inf, -inf])), [inf, inf])
    gives(ops.BesselI1()(tensor([inf, -inf])), [inf, -inf])
    gives(ops.BesselY1()(tensor(0)), -inf)
    gives(ops.Sinc()(tensor(False, "bool")), 1)
    gives(ops.Pow()(tensor([-inf, 4]), 0.5), [inf, 2])
    gives(ops.Xlogy()(tensor([0, 0, 0]), tensor([0, inf, nan])), [0, 0, nan])
    gives(ops.NextAfter()(tensor(inf, "float16"), tensor(0, "float16")), 65504, "float16", exact=True)


@pytest.mark.parametrize("op", [ops.BesselK0, ops.BesselK1e, ops.BesselY0, ops.Igamma, ops.Betainc])
@pytest.mark.parametrize("flavour", ["ties", "large", "special"])
def test_no_sample_asks_for_a_special_function_where_it_is_undefined(op, flavour):
    firsts = [sample.args[0] for sample in samples_of(op, vm.float32, flavour) if not sample.why]
    assert flavour in op.omits or not any(np.any(first < 0) for first in firsts)


def test_the_gamma_family_has_float64_accuracy():
    one = tensor(1, "float64")
    assert ops.Digamma()(one).item() == pytest.approx(-EULER, rel=1e-14)
    assert ops.Polygamma()(tensor(1, "int32"), one).item() == pytest.approx(pi**2 / 6, rel=1e-14)
    # At a = x = 1 the derivative is -(E1(1) + EULER / e).
    assert ops.IgammaGradA()(one, one).item() == pytest.approx(-0.4317297106348987, rel=1e-10)


def test_nan_to_num_takes_the_ends_of_a_half_float():
    gives(ops.NanToNum()(tensor([inf, -inf, nan], "float16")), [65504, -65504, 0], "float16", exact=True)
    gives(ops.NanToNum()(tensor(inf, "bfloat16")), 255 * 2.0**120, "bfloat16", exact=True)


def test_an_infinite_part_leaves_the_other_part_alone():
    assert ops.Complex()(tensor(1), tensor(inf)).item() == complex(1, inf)


def test_a_python_number_need_not_fit_the_dtype_of_the_tensor():
    gives(ops.Less()(tensor(100, "int8"), 300), True, "bool")
    gives(ops.ClampScalar()(tensor(44, "uint8"), -1, 300), 44, "uint8")
    gives(ops.Divs()(tensor(1000, "float16"), 1e5), 0.01, "float16")


def test_the_number_of_remainder_scalar_tensor_counts_with_its_whole_dtype():
    gives(ops.RemainderScalarTensor()(2049.5, tensor([4], "float16")), [1.5])
    gives(ops.RemainderScalarTensor()(2**40 + 1, tensor([4], "int32")), [1], "int64")
    gives(ops.RemainderScalarTensor()(7, tensor([4], "float16")), [3], "float16")


def test_some_results_keep_the_dtype_of_the_first_operand():
    half, wide = tensor([1], "float16"), tensor([1e5])
    gives(ops.LogAddExp2()(half, tensor([1])), [2], "float16")
    gives(ops.AddcdivExt()(half, wide, wide), [2], "float16")
    gives(ops.AddcmulExt()(half, wide, tensor([1e-5])), [2], "float16")
    gives(ops.LogAddExp2()(tensor([1], "int32"), tensor([1], "int32")), [2])
