import pickle

import pytest
from opvm import ops, vm
from support.worked import gives, tensor


@pytest.fixture
def computed():
    names = []

    def count(site, op, args, run):
        names.append(op.name)
        return run(*args)

    with vm.intercept(count):
        yield names


@pytest.mark.parametrize("need", [vm.StubTensor.stub_sync, vm.Tensor.asnumpy, str, repr, pickle.dumps])
def test_a_stub_knows_its_type_and_computes_once_on_demand(need, computed):
    with vm.lazy():
        y = ops.Transpose()(tensor([[1, 2, 3]]) + 1, (1, 0))
        assert ops.Shape()(y) == (3, 1)
    assert isinstance(y, vm.StubTensor)
    assert (y.shape, y.dtype, y.ndim, y.strides, computed) == ((3, 1), vm.float32, 2, (4, 4), [])
    need(y), need(y)
    assert computed == ["Add", "Transpose"]
    gives(y, [[2], [3], [4]])


def test_the_results_of_one_call_share_its_computation(computed):
    with vm.lazy():
        left, right = ops.Split(0, 2)(tensor([1, 2]))
    assert (right.tolist(), left.tolist(), computed) == ([2], [1], ["Split"])


def test_a_stub_sees_its_inputs_as_they_were():
    w = vm.Parameter(tensor([1, 2]))
    with vm.lazy():
        doubled = w * 2
        later = doubled + 1
        w += 10
        doubled[0] = 0
    gives(later, [3, 5])
    gives(doubled, [0, 4])


def test_a_long_chain_does_not_overflow_the_stack():
    add, one = ops.Add(), tensor(1)
    x = tensor(0)
    with vm.lazy():
        for _ in range(100_000):
            x = add(x, one)
    gives(x, 100_000)


def test_a_wrong_type_is_refused_at_once_and_a_late_error_names_its_call():
    with vm.lazy():
        with pytest.raises(ValueError, match="do not broadcast"):
            tensor([1, 2]) + tensor([1, 2, 3])
        y = ops.Gather()(tensor([1, 2]), vm.Tensor([5]), 0) + 1
    with pytest.raises(
        IndexError, match=r"lazy call Gather\(float32\[2\], int64\[1\], 0\), made at .*test_lazy.py"
    ):
        y.asnumpy()
