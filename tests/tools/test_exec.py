"""`opvm exec` on scripts of our own. The answers are worked by hand, or are numpy's."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support.values import DATA

EXAMPLES = Path(__file__).parents[2] / "examples"
HAS_MINDSPORE = importlib.util.find_spec("mindspore") is not None
needs_mindspore = pytest.mark.skipif(not HAS_MINDSPORE, reason="MindSpore is not installed")
OPVM = [sys.executable, "-c", "import sys; from opvm.tools.cli import main; sys.exit(main())"]
HEAD = "import sys, numpy as np, mindspore as ms\nfrom mindspore import mint, ops\n"
FORGETFUL = """
from opvm.registry import vm_impl_registry
vm_impl_registry.register("Neg")(lambda op: lambda x: None)
"""
HELPERS = """
from pytest import raises
T = ms.Tensor

def count(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
"""
BLIND_TO_LAYOUTS = """
import itertools, numpy as np
from opvm import vm
from opvm.registry import vm_impl_registry

def kernel(name, function):
    vm_impl_registry.register(name)(lambda op: function)

def unless(is_wrong, array):
    return vm.Tensor(array * np.float32(0 if is_wrong else 1))

calls = itertools.count(1)
kernel("Neg", lambda x: unless(not x.is_contiguous(), -x.asnumpy()))
kernel("Abs", lambda x: unless(x.storage_offset(), abs(x.asnumpy())))
kernel("Square", lambda x: unless(0 in x.stride(), x.asnumpy() ** 2))
kernel("Mul", lambda x, y: unless(x is y, x.asnumpy() * y.asnumpy()))
kernel("InplaceCopy", lambda x, y, *_: x.assign_value(y) if x.is_contiguous() else x)
kernel("InplaceMul", lambda x, y: x.assign_value(vm.Tensor(x.asnumpy() * y.asnumpy())))
kernel("Floor", lambda x: unless(next(calls) == 9, np.floor(x.asnumpy())))
kernel("Dense", lambda x, *_: x)
"""


@pytest.fixture
def opvm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, given="", **variables):
        command, environment = [*OPVM, *map(str, words)], os.environ | variables
        return subprocess.run(command, input=given, capture_output=True, text=True, env=environment)

    return run


def script(body, name="script.py", first=""):
    Path(name).write_text(f"{first}\n" + HEAD + textwrap.dedent(body).lstrip())
    return name


def passes(opvm, body, *options):
    done = opvm("exec", *options, script(HELPERS + textwrap.dedent(body)))
    assert done.returncode == 0, done.stderr
    return " ".join(done.stderr.split())


def report():
    return json.loads(Path("report.json").read_text())


@needs_mindspore
def test_eager_mode_a_graph_a_gradient_and_vmap_run_on_the_reference(opvm):
    name = script("""
        ms.set_device("Ascend")
        ms.set_context(device_target="Ascend")
        ms.device_context.ascend.op_precision.matmul_allow_hf32(False)
        assert ms.get_context("device_target") == "Ascend"
        x = ms.Tensor([[1.0, 2], [3, 4]], ms.bfloat16)

        def squares(x):
            return mint.sum(mint.matmul(x, x))

        def line(start, stop):
            return ops.LinSpace()(start, stop, 3)

        for total in squares, ms.jit(squares, backend="GE"):
            assert total(x).float().item() == 7 + 10 + 15 + 22
        assert ms.grad(squares)(x).float().tolist() == [[7, 11], [9, 13]]
        assert ms.vmap(line)(ms.Tensor([0.0, 1]), ms.Tensor([2.0, 5])).tolist() == [[0, 1, 2], [1, 3, 5]]
        # An old-style op with attributes, a shape that depends on data, lists, and a write through a view.
        image = x[None, None]
        assert ops.MaxPool((1, 2), (1, 2))(image).float().tolist() == [[[[2], [4]]]]
        assert mint.nn.functional.max_pool2d(image.float(), 2).item() == 4
        assert (mint.nonzero(x > 2) + 1).tolist() == [[2, 1], [2, 2]]
        assert mint.cat([x, x[:1]]).float().tolist() == [[1, 2], [3, 4], [1, 2]]
        assert ops.ReduceSum(skip_mode=True)(x.float(), ()).shape == (2, 2)
        x[:, 1].mul_(x[:, 0])
        assert x.float().tolist() == [[1, 2], [3, 12]]
    """)
    done = opvm("exec", "--json", "report.json", name)
    assert (done.returncode, done.stderr.count("asks for Ascend")) == (0, 1), done.stderr
    assert {"MatMulExt", "MaxPool", "LinSpace", "NonZero"} <= set(report()["ops"]["reference"])


@needs_mindspore
def test_a_graph_passes_any_tuple_view_or_batch_to_the_reference(opvm):
    name = script("""
        ms.set_context(mode=ms.GRAPH_MODE, enable_graph_kernel=True)
        x = ms.Tensor([[0.0, 1, 2], [3, 4, 5]])

        class OfUnknownRank(ms.nn.Cell):
            def construct(self, x):
                halves = ops.FillV2()(x.shape, ms.Tensor(0.5, ms.bfloat16))
                return ops.ReduceSum()(x * halves.float(), tuple(range(1, ops.rank(x))))

        cell = OfUnknownRank()
        cell.set_inputs(ms.Tensor(shape=None, dtype=ms.float32))
        assert (cell(x).tolist(), cell(x[None]).tolist()) == ([1.5, 6], [7.5])

        def diagonal(row):
            return ops.Diag()(row)

        assert ms.vmap(diagonal)(x[:, :2]).tolist() == [[[0, 0], [0, 1]], [[3, 0], [0, 4]]]

        @ms.jit(jit_level="O1")
        def with_views(x):
            y = ops.exp(x * 0) + x
            mint.narrow(y, 1, 1, 1).add_(10)
            return y, ops.BatchMatMul()(x[None], ops.ones((2, 3, 1), ms.float32))

        y, sums = with_views(x)
        assert (y.tolist(), sums.tolist()) == ([[1, 12, 3], [4, 15, 6]], [[[3], [12]]] * 2)

        def product(x):
            return ops.Einsum("ij,j->i")((x, ms.Tensor([1.0, 2, 3])))

        assert ms.jit(ms.grad(product))(x).tolist() == [[1, 2, 3]] * 2

        @ms.jit
        def of_number(n):
            return ops.ScalarToTensor()(n)

        assert of_number(ms.mutable(3)).item() == 3
    """)
    done = opvm("exec", "--json", "report.json", name)
    assert done.returncode == 0, done.stderr
    assert {"FillV2", "ReduceSum", "Diag", "Exp", "BatchMatMul"} <= set(report()["ops"]["reference"])


@needs_mindspore
def test_ops_and_subscripts_that_only_ascend_makes_of_others(opvm):
    name = script("""
        data = np.arange(24.0).reshape(2, 3, 4)
        x = ms.Tensor(data, ms.float32)
        for index in False, ([0, 1], ..., [0, 1]), (0, data[0] > 4), slice(None, None, -1):
            assert x[index].tolist() == data[index].tolist()
        assert ms.grad(lambda x: x[[1, 1], 2, [3, 3]])(x)[1, 2].tolist() == [0, 0, 0, 2]
        x[0], x[1, 0] = ms.Tensor([[[-1.0] * 4]]), [1, 2, 3, 4]
        assert x[:, 0].tolist() == [[-1] * 4, [1, 2, 3, 4]]
        y = mint.zeros((2, 2))
        y[0][:] = [2, 1]
        y[1:0:-1][0][0] = 3
        assert y.tolist() == [[2, 1], [3, 0]]

        base = mint.zeros((2, 2))
        ops.ScatterUpdate()(base[1], ms.Tensor([0]), ms.Tensor([7.0]))
        assert base.tolist() == [[0, 0], [7, 0]]

        tokens, weights = ms.Tensor([[1.0], [2], [3]]), ms.Tensor([[[10.0]], [[100]]])
        for groups, kind in ([1, 3], 0), (ms.Tensor([1, 2]), 1):
            def experts(x, w):
                return ops.function.math_func.gmm([x], [w], group_list=groups, group_list_type=kind)[0]

            y, (dx, dw) = ms.value_and_grad(experts, (0, 1))(tokens, weights)
            assert [t.flatten().tolist() for t in (y, dx, dw)] == [[10, 200, 300], [10, 100, 100], [1, 5]]

        def dot(x, y):
            return mint.einsum("ij,ij", x.type_as(y), y)

        def like(x, y):
            return ops.auto_generate.type_as(x, y)

        assert ms.jit(like)(tokens, tokens.half()).dtype == ms.float16
        assert [f(tokens, tokens.half()).item() for f in (dot, ms.jit(dot))] == [14, 14]
        assert ms.grad(dot)(tokens, tokens.half()).tolist() == tokens.tolist()
        assert [t.tolist() for t in mint.where(tokens > 1)] == [[1, 2], [0, 0]]
        assert [t.tolist() for t in mint.nonzero(tokens - 2, as_tuple=True)] == [[0, 2], [0, 0]]
        channels = mint.nn.functional.dropout2d(mint.ones((8, 8, 1, 2)), 0.75).reshape(64, 2).tolist()
        assert set(map(tuple, channels)) == {(0, 0), (4, 4)}
        opposite = mint.nn.functional.cosine_embedding_loss(tokens, -tokens, mint.ones(3))
        assert abs(opposite.item() - 2) < 1e-6

        places, shares = ms.Tensor([2, 0, 1], ms.int32), ms.Tensor([[1.0, 0.5, 2]])
        assert ops.moe_token_unpermute(tokens.bfloat16(), places, shares).float().item() == 3 + 0.5 + 4
    """)
    done = opvm("exec", name)
    assert done.returncode == 0, done.stderr


@needs_mindspore
def test_subscripts_read_and_write_as_in_numpy(opvm):
    passes(opvm, """
        import pickle
        back, mask = slice(None, None, -1), count(2, 3) % 2 == 0
        for index in (
            back, np.s_[:, 2:0:-1], np.s_[..., None, ::-2], np.s_[1, ::-1], np.s_[0:1:-1],
            np.s_[::-1, [0, 2]], np.s_[np.int64(1), np.int32(1):], (mask, 1), (mask, back), [], np.array([1]),
        ):
            want = count(2, 3, 4)
            x, value = T(want.copy()), -1 - count(*want[index].shape)
            assert (x[index].shape, x[index].tolist()) == (value.shape, want[index].tolist()), index
            x[index], want[index] = T(value), value
            assert x.tolist() == want.tolist(), index

        for text in (
            "r = x[3:0:-1]; x[1] = 100; r[0] = 7",
            "c = x[3:0:-1][[0, 1]]; c[0] = 50",
            "r = x[::-1]; x[0] = 9; r[1:][::-1][0] = 5; r *= 2",
            "r = x[::-1][...][:][1]; r += 1",
            "x[::-1] += x * 2",
            "v = x[1]; x[::-1] = x * 2; v[::-1] = [5, 6]",
        ):
            got, want = T(count(4, 2)), count(4, 2)
            for each in got, want:
                exec(text, {"x": each})
            assert got.tolist() == want.tolist(), text
        x = T(count(4))
        assert x[3:1:-1].zero_().tolist() == [0, 0] and x.tolist() == [0, 1, 0, 0]
        assert ms.grad(lambda x: x[:0:-1] * T([1.0, 2, 3]))(x).tolist() == [0, 3, 2, 1]
        assert pickle.loads(pickle.dumps(x[::-1])).tolist() == [0, 0, 1, 0]
        assert (ms.Parameter(x[::-1]) * 2).tolist() == [0, 0, 2, 0]
        assert ms.jit(mint.neg)(x[::-1]).tolist() == [0, 0, -1, 0]

        for index in T([True, False]), (back, T([True])), T([[True]]), T([1.5]), [1.5], T(1.5), 3, T(7):
            with raises(IndexError):
                T(count(3, 4))[index]
        assert x[[1.0, 0.0]].tolist() == [1, 0]
        with raises(IndexError):
            ops.auto_generate.index(x, [T([1.5])])
        with raises((ValueError, RuntimeError)):
            x[T([True, True, False, True])] = T([7.0, 8])
    """)  # fmt: skip


@needs_mindspore
def test_eager_einsum_and_gmm_have_their_gradients(opvm):
    said = passes(opvm, """
        import contextlib
        with contextlib.suppress(SystemError):  # with numpy 2, MindSpore fails once in such a call
            mint.permute(T(count(1, 2)), (1, 0))
        for equation, *shapes in (
            ("iij,jk->ik", (2, 2, 3), (3, 4)), ("ii", (3, 3)), ("ba,Ab", (2, 3), (4, 2)), (",i->i", (), (3,)),
            ("...j,...j->...", (2, 3), (1, 3)), ("ij,jk,kl->l", (2, 1), (3, 2), (2, 2)), ("i,j", (2,), (3,)),
            ("bqhd,bkhd->bhqk", (2, 3, 2, 4), (2, 1, 2, 4)), ("iii->i", (2, 2, 2)),
        ):
            first, *rest = arrays = [count(*shape) if shape else np.array(2, np.float32) for shape in shapes]
            y, dx = ms.value_and_grad(lambda *xs: mint.einsum(equation, *xs))(*map(T, arrays))
            assert y.tolist() == np.einsum(equation, *arrays).tolist(), equation
            units = np.eye(first.size).reshape(-1, *first.shape)  # it is linear in each operand
            assert dx.flatten().tolist() == [np.einsum(equation, x, *rest).sum() for x in units], equation
        x = T(count(2, 2))
        assert mint.einsum("ij,jk", [x, x]).tolist() == [[2, 3], [6, 11]]
        mint.einsum("ij->ji", x)[0].add_(10)
        assert x.tolist() == [[10, 1], [12, 3]]
        with raises(ValueError, match="both size"):
            mint.einsum("ij,jk", x, T(count(3, 2)))

        gmm, arrays = ops.function.math_func.gmm, (count(3, 1) + 1, count(2, 1, 1), count(2, 1))
        for groups in [1, 3], T([1, 3]):
            def experts(x, w, b):
                y = gmm([x], [w], bias=[b], group_list=groups)[0]
                groups[0] = 2
                return y

            found = ms.grad(experts, (0, 1, 2))(*map(T, arrays))
            assert [each.flatten().tolist() for each in found] == [[0, 1, 1], [1, 5], [1, 2]]

        def overwriting(x, w):
            y = gmm([h := x * 1], [w], group_list=[1, 3])[0]
            h.mul_(0)
            return y

        with raises(RuntimeError, match="in.?place"):
            ms.grad(overwriting, 1)(*map(T, arrays[:2]))
        assert x.type_as(x.half()).dtype == ms.float16
    """, "--keep", "TypeAs")  # fmt: skip
    assert "of other ops): EinsumExt" in said and "names them): TypeAs" in said


@needs_mindspore
def test_infer_boost_gives_attention_and_quantisation_their_other_meaning(opvm):
    said = passes(opvm, """
        def attend(layout, shape, shift=None, mask=None, lengths=None, **options):
            zeros, values = mint.zeros(shape, dtype=ms.float16), T([4, 8, 12], ms.float16).reshape(shape)
            op = ops.auto_generate.FlashAttentionScore(1, scale_value=0.5, input_layout=layout, **options)
            y = op(zeros, zeros, values, shift, None, None, mask, None, lengths, lengths)[3]
            return y.float().round(decimals=1).flatten().tolist()

        shift = T(np.log([[[[1, 1, 2]] * 3]]), ms.float16)
        triangle = T(np.triu(np.full((128, 128), -10000), 1), ms.float16)
        assert attend("BSH", (1, 3, 1), shift * 2) == [9] * 3
        ms.set_context(jit_config={"jit_level": "O0", "infer_boost": "on"})
        assert attend("BSH", (1, 3, 1), shift) == [9] * 3  # the weights are 1/4, 1/4 and 1/2
        assert attend("BSH", (1, 3, 1), next_tokens=0) == [4, 6, 8]
        assert attend("BNSD", (1, 1, 3, 1), mask=triangle[:3, :3], lengths=[3]) == [4, 6, 8]
        assert attend("TH", (3, 1), mask=triangle, lengths=[1, 2]) == [4, 8, 10]
        with raises(RuntimeError, match="a count of queries"):
            attend("TND", (3, 1, 1), lengths=[1, 3])
        with raises(RuntimeError, match="float mask"):
            attend("BSH", (1, 3, 1), mask=shift)

        x, scale, quantise = T([[6, 12]], ms.float16), T([2, 3], ms.float16), ops.auto_generate.QuantV2()
        assert quantise(x, scale, T([1, -1], ms.int8)).tolist() == [[4, 3]]
        ms.set_context(jit_config={"jit_level": "O0", "infer_boost": "off"})
        with raises(RuntimeError, match="int8"):
            quantise(x, scale, T([1, -1], ms.int8)).asnumpy()

        class Boosted(ms.nn.Cell):
            @ms.jit(infer_boost="on")
            def construct(self, x, scale, offset):
                return quantise(x, scale, offset)

        boosted = Boosted()
        for _ in range(2):
            assert boosted(x, scale, T([1, -1], ms.int8)).tolist() == [[4, 3]]
            assert quantise(x, scale, scale).tolist() == [[14, 39]]
    """)  # fmt: skip
    assert "since `infer_boost` is on: FlashAttentionScore, QuantV2" in said


@needs_mindspore
def test_a_dataset_in_sink_mode_has_one_queue(opvm):
    said = passes(opvm, """
        def batches():
            return ms.dataset.NumpySlicesDataset({"x": count(3, 2)}, shuffle=False)

        data = batches()
        assert ms.DatasetHelper(data).get_data_info() == ([np.float32], [[2]])
        firsts = [[x[0].item() for x, in ms.DatasetHelper(data, sink_size=2)] for _ in range(2)]
        assert firsts == [[0, 2], [4, 0]] and len(list(data)) == 3

        @ops.constexpr
        def note_compilation():
            compilations.append(True)
            return 100

        def step(x):
            return x.sum() + note_compilation()

        def other(x):
            return -x

        compilations = []
        options = {"jit_config": ms.JitConfig(jit_level="O2"), "input_signature": [mint.ones(2)]}
        assert ms.data_sink(step, batches(), 2, **options)().item() == 105 and len(compilations) == 1
        assert ms.data_sink(other, batches(), 2, **options)().tolist() == [-2, -3]
        with raises(ValueError, match="shape"):
            ms.data_sink(step, batches(), input_signature=[mint.ones(5)])
    """)  # fmt: skip
    assert "does not have" not in said


@needs_mindspore
def test_a_back_end_meets_the_layouts_of_the_script(opvm):
    Path("mine.py").write_text(BLIND_TO_LAYOUTS)
    name = script("""
        x, y = ms.Tensor([[1.0, 2], [3, 4]]), mint.ones((2, 2))
        row = mint.broadcast_to(x[0], (2, 2))
        found = mint.neg(x.t()), mint.abs(x[1]), mint.square(row), mint.mul(x, x), mint.mul(x, y)
        y[:, 1] = x[1]
        x[:, 1].mul_(x[:, 1])
        print([each.sum().item() for each in (*found, y, x)])
        for _ in range(9):
            mint.floor(x)
        mint.nn.functional.linear(x, x)
    """)
    done = opvm("exec", "--backend", "mine.py", name)
    assert done.stdout == "[0.0, 0.0, 0.0, 0.0, 10.0, 4.0, 24.0]\n", done.stderr
    assert "was not given their calls: Dense" in done.stderr
    saving = "--save", "faults.jsonl", "--save-calls", "calls.jsonl", "--json", "report.json"
    said = opvm("exec", "--diff", "mine.py", *saving, name).stderr
    faulty = {"Neg", "Abs", "Square", "Mul", "InplaceCopy"}
    assert {fault["op"] for fault in report()["faults"]} == faulty | {"Floor"}, said
    assert (said.count("shrunk to"), said.count("It does not fail so in a new process")) == (5, 1)
    assert "was not given their calls: Dense" in said
    calls = [json.loads(line) for line in Path("calls.jsonl").read_text().splitlines()]
    assert {x["op"]: x["layouts"] for x in calls if "layouts" in x and x["op"] in faulty} == {
        "Neg": {"0": "transposed"},
        "Abs": {"0": "offset"},
        "Square": {"0": "broadcast 0"},
        "Mul": {"1": "same as 0"},
        "InplaceCopy": {"0": "every other", "1": "offset"},
    }
    assert opvm("test", "mine.py", "--like", "calls.jsonl", "--ops", "Neg").returncode == 1


@needs_mindspore
def test_a_run_with_no_call_to_save_fails(opvm):
    Path("empty.py").touch()
    done = opvm("exec", "--save-calls", "calls.jsonl", "empty.py")
    assert done.returncode == 2 and "no call to save" in done.stderr and not Path("calls.jsonl").exists()


@needs_mindspore
def test_what_needs_an_accelerator_in_mindspore_runs(opvm):
    name = script("""
        ms.set_device("GPU")
        last = ms.nn.Conv2d(2, 1, 1, weight_init="ones", data_format="NHWC")
        assert last(ms.Tensor([[[[1.0, 2], [3, 4]]]])).tolist() == [[[[3], [7]]]]

        def batches():
            return ms.dataset.NumpySlicesDataset({"x": np.float32([[1], [2], [3]])}, shuffle=False)

        helper = ms.DatasetHelper(batches(), sink_size=2)
        net = ms.connect_network_with_dataset(ms.nn.Identity(), helper)
        assert [[net(*inputs).item() for inputs in helper] for _ in range(2)] == [[1, 2], [3, 1]]
        steps = ms.data_sink(mint.neg, batches(), sink_size=2)
        assert [steps().item(), steps().item()] == [-2, -1]

        shuffle = ops.Randperm(max_length=50)
        first, second = (shuffle(ms.Tensor([50], ms.int32)).tolist() for _ in range(2))
        assert first != second and sorted(first) == list(range(50))

        _, weight = ops.NLLLoss()(mint.ones((1, 2)), ms.Tensor([1], ms.int32), ms.Tensor([1, 3], ms.float16))
        assert (weight.item(), weight.dtype) == (3, ms.float32)

        @ms.jit(capture_mode="bytecode")
        def in_parts(x):
            return mint.erf(ms.Tensor(x.asnumpy())).asnumpy()

        assert in_parts(mint.zeros(1)) == 0

        # With one key, attention gives its value: (5 + 1) * 0.5 from a cache of int8.
        ms.set_context(jit_config={"jit_level": "O0", "infer_boost": "on"})
        cache, pair = ms.Tensor(np.full((1, 16, 1, 16), 5, np.int8)), mint.ones((2, 16), dtype=ms.float16)
        pages = ms.Tensor([[0]], ms.int32), ms.Tensor([1], ms.int32)
        attend = ops.auto_generate.PagedAttention(1, 1.0, 1)
        assert attend(pair[None, :1], cache, cache, *pages, pair / 2, pair).tolist() == [[[3] * 16]]
    """)
    done = opvm("exec", name)
    assert done.returncode == 0 and "opvm/vm/" not in done.stderr, done.stderr


@needs_mindspore
def test_mindspores_own_kernels_read_and_write_views_rightly(opvm):
    name = script("""
        pool, data = ops.MaxPool(2, 2), np.random.default_rng(0).permutation(16).reshape(1, 1, 4, 4)
        x, want = ms.Tensor(data, ms.float32), data.swapaxes(2, 3).reshape(2, 2, 2, 2).max((1, 3))

        def given(view):
            return pool(view)

        def inside(x):
            return pool(mint.transpose(x + 0, 2, 3))

        for got in ms.jit(given)(mint.transpose(x, 2, 3)), ms.jit(inside)(x):
            assert got[0, 0].tolist() == want.tolist()

        x, data = x[0, 0], data[0, 0]
        for view, want in (x.t(), data.T), (x[2:], data[2:]), (x[::2, 1], data[::2, 1]), (x[:1], data[:1]):
            assert mint.neg(view).tolist() == (-want).tolist()
            assert mint.sum(view).item() == want.sum()  # MindSpore makes it of ReduceSum, which is ours
            assert mint.cat([view, view * 2]).tolist() == np.concatenate([want, want * 2]).tolist()
        assert ms.grad(mint.mul)(x, x.t()).tolist() == data.T.tolist()
        assert x.tolist() == data.tolist()

        base = mint.ones((2, 2))
        ops.ApplyGradientDescent()(base[:, 1], 2.0, mint.ones(2))
        assert base.tolist() == [[1, -1], [1, -1]]
    """)
    kept = "ApplyGradientDescent", "Concat", "MaxPool", "Mul", "Neg", "SumExt"
    done = opvm("exec", *(f"--keep={op}" for op in kept), name)
    assert done.returncode == 0, done.stderr
    assert f"(--keep names them): {', '.join(kept)}" in " ".join(done.stderr.split())


@needs_mindspore
def test_a_kept_gradient_gets_the_scratch_space_of_mindspores_own_forward_op(opvm):
    name = script("""
        ms.set_seed(0)
        cell, x = ms.nn.LSTM(1, 2), ms.Tensor([[[0.5]]])

        def total(x):
            return cell(x)[0].sum()

        slope = (total(x + 0.01) - total(x - 0.01)).item() / 0.02
        assert abs(ms.grad(total)(x).item() / slope - 1) < 0.01
    """)
    done = opvm("exec", "--keep", "LSTMGrad", name)
    assert done.returncode == 0 and "scratch space): LSTM" in " ".join(done.stderr.split()), done.stderr


@needs_mindspore
def test_arguments_streams_and_the_exit_status_are_the_scripts_and_children_are_covered(opvm):
    body = "ms.set_device('Ascend'); print(mint.erfinv(ms.Tensor([0.0], ms.bfloat16)).float().tolist())"
    script(body, "child.py")
    Path("parent.py").write_text(
        "import subprocess, sys\nprint(sys.argv[1:], input(), flush=True)\n"
        "subprocess.run([sys.executable, 'child.py'], stderr=subprocess.DEVNULL)\nsys.exit(7)"
    )
    done = opvm("exec", "-m", "parent", "--diff", "-x", "--", "a b", given="typed\n")
    assert (done.returncode, done.stdout) == (7, "['--diff', '-x', '--', 'a b'] typed\n[0.0]\n")
    assert "Erfinv" in done.stderr and "asks for Ascend" in done.stderr


@needs_mindspore
def test_a_refusal_and_a_type_that_differs_from_the_inference_reach_the_script(opvm):
    name = script("""
        x = ms.Tensor([1, 2], ms.int32)
        for call in lambda: mint.index_select(x, 0, x + 5), lambda: ops.Erf()(x):
            try:
                call().asnumpy()
            except RuntimeError as error:
                print(error)
    """)
    said = opvm("exec", name).stdout
    assert "must be in [" in said and "is float32[2] on opvm, but MindSpore infers int32[2]" in said


@needs_mindspore
def test_what_a_signals_handler_raises_reaches_the_script_wherever_a_launch_is(opvm):
    name = script("""
        import signal
        x = mint.ones((1, 1, 2, 2))
        pool, slope = ops.MaxPool(), ms.grad(mint.erf)
        for call in lambda: mint.erf(x), lambda: x * x, lambda: pool(x), lambda: slope(x):
            call()
            for step, kind in enumerate([KeyboardInterrupt, SystemExit, TimeoutError] * 10):
                def handle(*_):
                    raise kind(step)
                signal.signal(signal.SIGALRM, handle)
                try:
                    signal.setitimer(signal.ITIMER_REAL, (step + 1) / 10_000)
                    for _ in range(10_000):
                        call()
                    print("lost")
                except kind as error:
                    assert error.args == (step,)
    """)
    done = opvm("exec", name)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@needs_mindspore
def test_diff_names_the_line_and_the_saved_calls_are_a_model(opvm):
    path, kernels = EXAMPLES / "scripts/attention_block.py", EXAMPLES / "kernels.py"
    saving = "--save", "faults.jsonl", "--save-calls", "calls.jsonl", "--json", "report.json"
    done = opvm("exec", "--diff", kernels, *saving, path)
    losses = [float(line.split()[-1]) for line in done.stdout.splitlines()]
    assert done.returncode == 1 and losses[-1] < losses[0] / 2, done.stderr
    [fault] = report()["faults"]
    assert fault["op"] == "Softmax" and "mint.softmax" in path.read_text().splitlines()[fault["line"] - 1]
    stored = json.loads((DATA / "formats/exec_v1.json").read_text())
    assert stored.keys() <= report().keys() and stored["faults"][0].keys() <= fault.keys()
    assert opvm("test", kernels, "--cases", "faults.jsonl").returncode == 1
    assert opvm("test", kernels, "--like", "calls.jsonl", "--ops", "Softmax").returncode == 1
    opvm("coverage", "--backend", kernels, "--model", "calls.jsonl", "--json", "report.json")
    assert {"FlashAttentionScore", "FlashAttentionScoreGrad"} <= set(report()["missing"])


@needs_mindspore
def test_a_back_end_runs_the_calls_that_it_supports_and_a_run_that_never_uses_it_fails(opvm):
    Path("mine.py").write_text(
        textwrap.dedent("""
            from opvm import vm
            from opvm.registry import vm_impl_registry

            @vm_impl_registry.register("Neg")
            def _(op):
                def run(x):
                    if x.size > 1:
                        raise NotImplementedError
                    return vm.Tensor([42.0])
                return run
        """)
    )
    name = script("print([mint.neg(mint.ones(int(n))).tolist() for n in sys.argv[1:]])")
    done = opvm("exec", "--backend", "mine.py", name, 1, 2)
    assert (done.returncode, done.stdout) == (0, "[[42.0], [-1.0, -1.0]]\n")
    for option in "--backend", "--diff":
        assert opvm("exec", option, "mine.py", name, 2).returncode == 2


@needs_mindspore
def test_a_library_gets_only_the_dtypes_that_it_declares(opvm):
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "kernels.so", EXAMPLES / "kernels.c", "-lm"], check=True)
    name = script("print([mint.square(ms.Tensor([2, 3], t)).tolist() for t in (ms.int32, ms.float32)])")
    done = opvm("exec", "--backend", "kernels.so", name)
    assert (done.returncode, done.stdout) == (0, "[[4, 9], [4.0, 9.0]]\n"), done.stderr


@needs_mindspore
def test_a_back_end_hides_no_module_of_a_script_that_has_moved_and_must_return_a_tensor(opvm):
    Path("app").mkdir()
    Path("mine.py").write_text(FORGETFUL)
    for name in "helper.py", "app/helper.py", "app/mine.py":
        Path(name).write_text(f"NAME = {name!r}")
    name = script("""
        import helper, mine
        print(helper.NAME, mine.NAME, flush=True)
        mint.neg(mint.ones(2))
    """, "app/script.py", first="import os; os.chdir('/')")  # fmt: skip
    done = opvm("exec", "--backend", "mine", name)
    assert done.stdout == "app/helper.py app/mine.py\n", done.stderr
    assert "Neg in mine: TypeError: it returned None in place of a tensor" in done.stderr


@needs_mindspore
def test_the_script_gets_each_signal_once_and_does_not_outlive_the_command(tmp_path):
    (tmp_path / "script.py").write_text(
        "import signal\nwanted = signal.SIGINT, signal.SIGUSR1, signal.SIGTERM\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, wanted)\nimport numpy\nprint(0, flush=True)\n"
        "while (number := signal.sigtimedwait(wanted, 30)): print(number.si_signo, flush=True)\n"
        "print('outlived')"
    )
    with subprocess.Popen(
        [*OPVM, "exec", tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as run:
        assert run.stdout.readline() == b"0\n"
        for send, number in [
            (os.killpg, signal.SIGUSR1),
            (os.kill, signal.SIGTERM),
            (os.kill, signal.SIGINT),
        ]:
            send(run.pid, number)
            assert int(run.stdout.readline()) == number
        run.kill()
        assert run.stdout.read() == b""


@needs_mindspore
def test_long_and_relative_folders_and_an_ignored_sigchld_do_no_harm(opvm, tmp_path):
    (folder := tmp_path / ("é " * 60)).mkdir()
    cache = os.path.relpath(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    first = "import os, signal; os.chdir(os.environ['TMPDIR']); signal.signal(signal.SIGCHLD, signal.SIG_IGN)"
    name = script("print(mint.neg(ms.Tensor([2])).item(), flush=True); os._exit(5)", first=first)
    done = opvm("exec", "--save-calls", "calls.jsonl", name, TMPDIR=str(folder), XDG_CACHE_HOME=cache)
    assert (done.returncode, done.stdout) == (5, "-2\n"), done.stderr
    assert json.loads(Path("calls.jsonl").read_text())["op"] == "Neg"


@needs_mindspore
def test_diff_drops_an_invalid_call_and_a_lost_judge_loses_nothing_else(opvm):
    Path("mine.py").write_text(
        textwrap.dedent("""
            import os
            from opvm.registry import vm_impl_registry

            vm_impl_registry.register("IndexSelect")(lambda op: lambda x, axis, index: x)
            vm_impl_registry.register("InplaceMuls")(lambda op: lambda x, factor: x)
            vm_impl_registry.register("Neg")(lambda op: lambda x: os.kill(os.getppid(), 9))
        """)
    )
    name = script("""
        x = ms.Tensor([1.0, 2])
        try:
            mint.index_select(x, 0, ms.Tensor([5]))
        except RuntimeError:
            print(mint.abs(mint.neg(x.mul_(3))).tolist())
    """)
    done = opvm("exec", "--diff", "mine.py", "--save-calls", "calls.jsonl", "--json", "report.json", name)
    assert done.stdout == "[3.0, 6.0]\n" and done.returncode and '"Abs"' in Path("calls.jsonl").read_text()
    [fault], [problem] = report()["faults"], report()["problems"]
    assert fault["op"] == "InplaceMuls" and problem.startswith("the later calls were not checked")


@needs_mindspore
def test_a_missing_compiler_is_named(opvm, tmp_path):
    done = opvm("exec", script(""), CXX="no-such-compiler", XDG_CACHE_HOME=str(tmp_path))
    assert done.returncode == 2 and "there is no no-such-compiler: install g++" in done.stderr


@pytest.mark.skipif(HAS_MINDSPORE, reason="MindSpore is installed")
def test_a_missing_mindspore_is_named(opvm):
    done = opvm("exec", script(""))
    assert done.returncode == 2 and "pip install mindspore==2.10.0" in done.stderr


def test_another_release_of_mindspore_is_refused(opvm, tmp_path):
    for name in "mindspore/__init__.py", "mindspore-2.11.0.dist-info/METADATA":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("Version: 2.11.0")
    done = opvm("exec", script(""))
    assert done.returncode == 2 and "not tested with MindSpore 2.11.0" in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((), "give a script"),
        (("absent.py",), "absent.py: No such file"),
        (("--save", "a.jsonl", "script.py"), "--save needs --diff"),
        (("--keep", "Sofmax", "script.py"), "Softmax"),
        (("--keep", "InplaceMul", "script.py"), "would lose what it writes"),
    ],
)
def test_a_mistake_in_the_command_is_named(opvm, words, cause):
    script("")
    done = opvm("exec", *words)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr
