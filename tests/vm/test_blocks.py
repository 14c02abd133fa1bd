"""A large call runs in blocks, on several threads, and gives what the whole formula gives."""

import os
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base import Array, Unary
from opvm.ops.base.sampling import samples_of
from opvm.ops.nn.norm_layer import OverTrailingShape
from opvm.ops.nn.softmax import ByLines
from opvm.tools.generators.index import builtin_ops
from opvm.vm import threads
from opvm.vm.calls import blocks, plans
from opvm.vm.primitive import Primitive
from support.values import assert_same, each, plain

SEPARABLE = [op for op in builtin_ops() if op.separable is not Primitive.separable]


@pytest.fixture
def sized(monkeypatch):
    def set_size(block):
        monkeypatch.setattr(blocks, "BLOCK", block)
        monkeypatch.setattr(blocks, "BLAS_BLOCK", block)
        monkeypatch.setattr(blocks, "LEAST_AS_IS", 0)
        plans._memory.cache_clear()

    yield set_size
    plans._memory.cache_clear()


def results(cls, samples):
    calls = [(op := cls(**sample.attributes), sample.tensors(op)) for sample in samples]
    return [plain((op(*args), args)) for op, args in calls]


def counting(run, counts):
    return lambda blocked, *args: counts.append(blocked.count) or run(blocked, *args)


def is_small(sample):
    return not sample.why and all(np.size(arg) < 500 for arg in sample.args if isinstance(arg, np.ndarray))


@each(SEPARABLE)
def test_an_op_gives_the_same_in_blocks_as_whole(cls, sized, monkeypatch):
    counts = []
    monkeypatch.setattr(blocks.Blocked, "run", counting(blocks.Blocked.run, counts))
    chosen = [dtype for dtype in (vm.float16, vm.int32) if dtype in cls.dtypes] or cls.dtypes[:1]
    samples = [sample for dtype in chosen for sample in samples_of(cls, dtype) if is_small(sample)]
    whole = results(cls, samples)
    sized(3)
    assert_same(tuple(results(cls, samples)), tuple(whole))
    assert counts or not issubclass(cls, ByLines | OverTrailingShape)


@pytest.mark.parametrize("shape", [(700, 1001), (2, 3, 5, 20011), (1, 300_007), (40, 40, 40, 7)])
def test_a_large_call_is_right_and_the_same_with_any_number_of_threads(shape, monkeypatch):
    x = np.random.default_rng(0).standard_normal(shape).astype(np.float16)
    row = x[(0,) * (x.ndim - 1)]
    powers = np.exp(x.astype(np.float64))
    answers = []
    for count in (1, 2, 5):
        monkeypatch.setattr(threads, "_count", count)
        answers.append(vm.precise(ops.Softmax())(vm.Tensor(x)).asnumpy())
        assert np.array_equal(ops.Mul()(vm.Tensor(x), vm.Tensor(row)).asnumpy(), x * row)
    assert all(np.array_equal(answer, answers[0]) for answer in answers)
    assert_same(answers[0], (powers / powers.sum(-1, keepdims=True)).astype(np.float16))


@pytest.mark.parametrize(
    ("op", "shapes"),
    [(ops.SiLU(), [(2048, 2048)]), (ops.MatMul(transpose_b=True), [(2, 256), (16384, 256)])],
)
def test_nothing_is_widened_whole(op, shapes, monkeypatch, sized):
    monkeypatch.setattr(threads, "_count", 2)
    sized(2**16)
    args = [vm.Tensor(np.ones(shape, np.float16)) for shape in shapes]
    tracemalloc.start()
    vm.precise(op)(*args)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * args[-1].size / 2


def test_a_tall_product_with_small_weights_is_one_product(monkeypatch, sized):
    counts = []
    monkeypatch.setattr(blocks.Blocked, "run", counting(blocks.Blocked.run, counts))
    sized(64)
    y = ops.MatMul()(vm.Tensor(np.ones((500, 4), np.float32)), vm.Tensor(np.ones((4, 8), np.float32)))
    assert (y.asnumpy() == 4).all() and not counts


def test_a_large_call_works_after_the_main_thread_has_ended():
    script = """if True:
        import atexit, numpy as np
        from opvm import ops, vm

        vm.threads._count = 2
        x = vm.Tensor(np.zeros((1024, 1024), np.float16))
        ops.Exp()(x)
        atexit.register(lambda: print(ops.Exp()(x).asnumpy().min()))
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1.0\n"


def test_a_users_subclass_of_a_family_sees_its_whole_tensor():
    class Centred(Unary):
        def compute(self, x: Array) -> Array:
            return x - x.mean()

    x = np.arange(2.0**19)
    assert np.array_equal(Centred()(vm.Tensor(x)).asnumpy(), x - (2**19 - 1) / 2)


def test_an_error_in_any_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(threads, "_count", 2)
    met, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def work(_):
        met.wait()
        if threading.current_thread() is not caller:
            raise ValueError("from the helper")

    with pytest.raises(ValueError, match="from the helper"):
        threads.each(work, [0, 1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_has_threads_of_its_own(monkeypatch):
    monkeypatch.setattr(threads, "_count", 2)

    def meet():
        met = threading.Barrier(2, timeout=30)
        threads.each(lambda _: met.wait(), [0, 1])
        return 0

    meet()
    if not (child := os.fork()):
        try:
            os._exit(meet())
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
