import copy
import pickle

import numpy as np
import pytest
from opvm import ops, vm
from support.values import DATA, assert_same
from support.worked import gives, tensor


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1, "int64"),
        (1.0, "float32"),
        (True, "bool"),
        ([1, 2.0], "float32"),
        ((1j,), "complex128"),
        ([], "float32"),
    ],
)
def test_python_data_gets_mindspores_default_dtype(data, dtype):
    gives(vm.Tensor(data), data, dtype)


def test_an_array_keeps_its_dtype_in_any_layout():
    array = np.asfortranarray(np.arange(6, dtype=">f8").reshape(2, 3))[:, ::-1]
    gives(vm.Tensor(array), [[2, 1, 0], [5, 4, 3]], "float64")


def test_big_integers_are_exact():
    assert vm.Tensor([1, 2**64 - 1], vm.uint64).tolist() == [1, 2**64 - 1]


@pytest.mark.parametrize("data", [None, "a", [[1], [1, 2]], {1: 2}])
def test_what_is_not_numbers_is_refused(data):
    with pytest.raises(TypeError, match="Tensor: the data must be numbers"):
        vm.Tensor(data)


def test_a_dtype_and_a_shape_are_allocated_on_first_use():
    huge = vm.Tensor(dtype=vm.int16, shape=(10**6, 10**6))
    assert (huge.nbytes, huge.strides, huge.dim(), huge.is_init()) == (2 * 10**12, (2 * 10**6, 2), 2, False)
    small = vm.Tensor(vm.int16, (2,))
    gives(small + 1, [1, 1], "int16")
    assert small.is_init()
    small.set_init_flag(False)
    assert not small.is_init()


def test_identity_is_stable_while_the_value_changes():
    x, twin = tensor([1, 2]), tensor([1, 2])
    assert x.value_equal(twin) and not x.value_equal(twin.astype(int))
    table = {x: "x", twin: "twin"}
    assert x.set_dtype(vm.int8) is vm.int8
    gives(x, [1, 2], "int8")
    assert table[x] == "x"


def test_repr_has_mindspores_frame():
    assert repr(tensor([1, 2.5])) == "Tensor(shape=[2], dtype=Float32, value=[1.  2.5])"
    assert f"{tensor(1 / 3):.2f} {vm.uint8} {vm.bfloat16}" == "0.33 UInt8 BFloat16"


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_clone_is_a_tensor_of_its_own(clone):
    w = vm.Parameter(tensor([1, 2], "bfloat16"), name="w")
    twin = clone(w)
    w += 1
    gives(twin, [1, 2], "bfloat16")
    assert (type(twin), twin.name) == (vm.Parameter, "w")


def test_pickles_of_version_1_open():
    x, w = pickle.loads((DATA / "formats/tensors_v1.pickle").read_bytes())
    assert_same((x, w), (tensor([[1, 2]], "int16"), tensor(0.5)))
    assert (w.name, w.requires_grad) == ("w", False)


def test_numpy_takes_a_tensor_directly_and_by_dlpack():
    x = tensor([[1, 2], [3, 4]]).T
    assert np.from_dlpack(x).tolist() == np.asarray(x).tolist() == [[1, 3], [2, 4]]
    gives(np.ones(2, np.float32) - x, [[0, -2], [-1, -3]])


def test_augmented_assignment_writes_a_parameter_and_leaves_a_tensor():
    x, w = tensor([1]), vm.Parameter(tensor([1]))
    y, v = x, w
    y += 1
    v *= 3
    assert_same((x, y, w), (tensor([1]), tensor([2]), tensor([3])))
    assert v is w
    gives(w.set_data([7]), [7])
    with pytest.raises(ValueError, match="shape"):
        w.set_data([7, 7])


def test_argmax_tells_apart_what_float32_cannot():
    assert vm.Tensor([2**62, 2**62 + 1]).argmax().item() == 1
    assert tensor([1 + 1e-12, 1], "float64").argmin().item() == 1


def test_iteration_and_contiguity():
    x = tensor([[1, 2], [3, 4]])
    assert [row.tolist() for row in x] == [[1, 2], [3, 4]]
    assert (x.is_contiguous(), x.T.is_contiguous(), x.T.contiguous().is_contiguous()) == (True, False, True)


def test_ones_like_and_zeros_like_follow_nesting():
    nested = (tensor([5], "int8"), (tensor(2),))
    assert_same(ops.ones_like(nested), (tensor([1], "int8"), (tensor(1),)))
    assert_same(ops.zeros_like(nested, dtype=vm.bool_), (tensor([0], "bool"), (tensor(0, "bool"),)))


@pytest.mark.parametrize("sign", [1, -1])
def test_bfloat16_is_reached_by_one_rounding(sign):
    """It has 8 bits, so 1 + 2**-8 is a tie, and float32 cannot tell that from its near neighbours."""
    near_ties = np.array([1 + 2**-8 + 2**-40, 1 + 2**-8, 1 + 3 * 2**-8 - 2**-40, 1e300, np.inf, 1e-300])
    rounded = [1 + 2**-7, 1, 1 + 2**-7, np.inf, np.inf, 0]
    assert vm.Tensor(sign * near_ties, vm.bfloat16).tolist() == [sign * each for each in rounded]
    assert vm.Tensor(sign * (2**30 + 2**22 + 1), vm.bfloat16).item() == sign * (2**30 + 2**23)
    assert np.isnan(vm.Tensor(np.float64("nan"), vm.bfloat16).item())


@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_many_tiny_values_are_rounded_to_float16_as_numpy_does(source):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(source)
    ties = (halves[:-1] + np.minimum(halves[1:], 2**16)) / 2
    near = [halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [np.nan, 1e38, 1e-44]]
    values = np.concatenate([*near, np.full(50_000, 3e-6)], dtype=source)
    values = np.stack([values, -values]).T
    with np.errstate(all="ignore"):
        assert vm.Tensor(values, vm.float16).asnumpy().tobytes() == values.astype(np.float16).tobytes()
