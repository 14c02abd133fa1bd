import numpy as np
import pytest
from opvm import ops, vm
from support.programs import parsed
from support.worked import gives, tensor


def test_a_refusal_names_the_op_the_argument_and_what_came():
    with pytest.raises(TypeError, match="Tanh: `x` must be a tensor, but got None"):
        ops.Tanh()(None)
    with pytest.raises(TypeError, match="ReduceMax: `keep_dims` must be a bool, but got 'yes'"):
        ops.ReduceMax(keep_dims="yes")
    with pytest.raises(TypeError, match=r"Add: takes 2 arguments \(x, y\), but got 1"):
        ops.Add()(tensor([1]))


def test_arguments_can_be_named():
    gives(ops.ReduceMax()(tensor([[1, 2], [3, 0]]), axis=1), [2, 3])
    with pytest.raises(TypeError, match=r"ReduceMax: takes .* `dim`"):
        ops.ReduceMax()(tensor([1]), dim=0)


def test_calls_that_differ_only_in_a_constant_do_not_share_a_plan():
    x, op = tensor([[1, 2], [3, 0]]), ops.ReduceMax()
    gives(op(x, tensor(0, "int64")), [3, 2])
    gives(op(x, tensor(1, "int64")), [2, 3])
    assert [np.signbit(ops.Mul()(tensor(1), zero).item()) for zero in (0.0, -0.0)] == [False, True]
    assert [ops.Add()(tensor(1, "bool"), one).dtype for one in (True, 1, 1.0)] == [
        vm.bool_,
        vm.int64,
        vm.float32,
    ]


def test_a_python_number_is_not_squeezed_into_a_narrow_dtype():
    gives(ops.Mul()(tensor([2**-10], "float16"), 2.0**17), [128], "float16")
    gives(ops.Less()(tensor([100], "int8"), 300), [True], "bool")


def test_precise_computes_in_float64_and_rounds_once():
    terms = (tensor([2**24]), tensor([1]), tensor([-(2**24)]))
    gives(vm.precise(ops.AddN())(terms), [1], exact=True)


def test_a_type_is_inferred_through_an_open_size():
    x = vm.MetaTensor(vm.float16, (None, 3))
    assert ops.Add().result_type(x, vm.MetaTensor(vm.int32, (1,))) == x
    with pytest.raises(ValueError, match="do not broadcast"):
        ops.Add().result_type(x, vm.MetaTensor(vm.float16, (4,)))


@pytest.mark.parametrize(
    ("a", "b", "common"),
    [("bfloat16", "float16", "float32"), ("uint16", "int16", "int32"), ("int64", "bfloat16", "bfloat16")],
)
def test_promotion_of_the_pairs_that_have_no_recording(a, b, common):
    gives(tensor([1], a) + tensor([2], b), [3], common)


def test_a_hook_sees_each_call_with_its_site_inputs_and_result():
    seen, builder = [], vm.Builder()
    main = builder.function("main", "x")
    main.returns(main.call(ops.Neg(), *main.inputs, name="y", scope="net/neg"))

    def hook(site, op, args, run):
        result = run(*args)
        seen.append((site and str(site), op.name, args[0].item(), result.item()))
        return result

    with vm.intercept(hook):
        abs(builder.build()(tensor(3)))
    assert seen == [("in main, call 1: y = Neg(x)  @ net/neg", "Neg", 3, -3), (None, "Abs", -3, 3)]


class Head(vm.Primitive):
    """A user's op that refuses with a plain `raise`, and whose formula has a bug."""

    def infer(self, x):
        if not x.shape:
            raise ValueError("`x` must have an axis")
        return x.like(x.shape[1:])

    def compute(self, x):
        return x[len(x)]


def test_a_mistake_in_a_formula_is_a_bug_of_the_reference_and_no_refusal():
    with pytest.raises(vm.ReferenceBug, match=r"Head: the reference has a bug.*IndexError") as raised:
        Head()(tensor([1, 2]))
    assert not isinstance(raised.value, TypeError | ValueError | IndexError)


def test_a_users_infer_may_refuse_with_a_plain_raise():
    with pytest.raises(ValueError, match="Head: `x` must have an axis"):
        Head()(tensor(1))


def test_a_python_int_beyond_64_bits_is_refused():
    with pytest.raises(ValueError, match="must fit in 64 bits"):
        ops.Add()(tensor([1]), 2**70)


def test_a_result_with_more_axes_than_numpy_has_is_refused():
    with pytest.raises(ValueError, match="Ones: the result would have 70 axes"):
        ops.Ones()((1,) * 70, vm.int8)


def test_a_hook_sees_the_calls_within_a_loop_op():
    program = parsed("def main(x):\n return ForiLoop(0, 2, body, x)\ndef body(i, x):\n return Neg(x)")
    seen = []
    with vm.intercept(lambda site, op, args, run: seen.append((site.function.name, op.name)) or run(*args)):
        program(vm.Tensor(1.0))
    assert seen == [("main", "ForiLoop"), ("body", "Neg"), ("body", "Neg")]
