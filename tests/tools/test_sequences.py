"""What a kernel remembers between calls: such a fault is shrunk, saved and replayed as a sequence."""

import pytest
from support.runs import case_file, kinds, replayed, statuses

BUGS = {
    "a stale result": (
        "Sinh",
        "value",
        """
        @vm_impl_registry.register("Sinh")
        def _(op):
            kept = {}
            return lambda x: kept.setdefault(x.shape, right(op, x))
        """,
    ),
    "a cached shape": (
        "Sign",
        "value",
        """
        @vm_impl_registry.register("Sign")
        def _(op):
            sizes = []
            def run(x):
                y = right(op, x).asnumpy().copy()
                sizes.append(y.size)
                y.reshape(-1)[sizes[0]:] = 7
                return vm.Tensor(y)
            return run
        """,
    ),
    "a rounded key": (
        "LeakyReLUExt",
        "imprecise",
        """
        @vm_impl_registry.register("LeakyReLUExt")
        def _(op):
            slopes = {}
            return lambda x, slope=0.01: right(op, x, slopes.setdefault(f"{slope:.6f}", slope))
        """,
    ),
    "a reused buffer": (
        "Atan",
        "memory",
        """
        @vm_impl_registry.register("Atan")
        def _(op):
            buffers = {}
            def run(x):
                y = right(op, x)
                return buffers.setdefault(y.shape, y).assign_value(y)
            return run
        """,
    ),
    "a global that only the history shows": (
        "Asinh",
        "value",
        """
        ranks = set()

        @kernel("Asinh")
        def _(op, x):
            ranks.add(x.ndim)
            return right(op, x + 1 if x.ndim == 3 and 0 in ranks else x)
        """,
    ),
}


@pytest.mark.parametrize(("op", "kind", "source"), BUGS.values(), ids=BUGS)
def test_a_state_bug_shrinks_to_two_calls_and_is_replayed(reporting, kernel_file, op, kind, source):
    done = reporting("test", kernel_file(source), "--dtypes", "float32")
    finding = kinds(done, op)[kind]
    assert (done.status, finding["repeats"], len(finding["case"]["before"])) == (1, True, 1)
    assert f"call 1: {op}(" in finding["shown"] and f"call 2: {op}(" in finding["shown"]
    again = replayed(reporting, done, op)
    assert again.status == 1 and kind in kinds(again, op)
    kernel_file(f"kernel({op!r})(right)")
    assert replayed(reporting, done, op).status == 0


KEEPS_LARGE_WEIGHTS = """
    @vm_impl_registry.register("MatMul")
    def _(op):
        kept = {}
        return lambda x, w: right(op, x, kept.setdefault(w.shape, w) if w.size > 4096 else w)
"""


@pytest.mark.parametrize(
    "options", [("--dtypes", "float16"), ("--call", "MatMul(float16[2, 80], float16[80, 80])")]
)
def test_weights_that_are_kept_only_if_they_are_large_are_caught(reporting, kernel_file, options):
    found = kinds(reporting("test", kernel_file(KEEPS_LARGE_WEIGHTS), *options), "MatMul")
    assert len(found["value"]["case"]["before"]) == 1


def test_a_key_without_the_dtype_is_caught(reporting, kernel_file):
    name = kernel_file("""
        @vm_impl_registry.register("Sign")
        def _(op):
            first = {}
            def run(x):
                data = x.asnumpy()
                return right(op, vm.Tensor(data.view(first.setdefault(x.shape, data.dtype)))).astype(x.dtype)
            return run
    """)
    done = reporting("test", name, "--dtypes", "int8", "uint8")
    case = kinds(done, "Sign")["value"]["case"]
    assert {case["dtype"], case["before"][0]["dtype"]} == {"int8", "uint8"}
    assert replayed(reporting, done, "Sign").status == 1


def test_a_generator_that_starts_anew_in_each_call_is_caught(reporting, kernel_file):
    source = """
        kept = np.random.default_rng(5)

        @kernel("StandardLaplace")
        def _(op, shape):
            return vm.Tensor({}.laplace(size=right(op, shape).shape), vm.float32)
    """
    done = reporting("test", kernel_file(source.format("np.random.default_rng(5)")))
    assert "the same random numbers" in kinds(done, "StandardLaplace")["value"]["message"]
    assert replayed(reporting, done, "StandardLaplace").status == 1
    name = kernel_file(source.format("kept"))
    assert replayed(reporting, done, "StandardLaplace").status == 0
    assert statuses(reporting("test", name)) == {"StandardLaplace": "pass"}


@pytest.mark.parametrize(("channels", "status"), [(2, 0), (2000, 1)])
def test_equal_masks_are_a_fault_only_over_many_channels(reporting, kernel_file, channels, status):
    name = kernel_file("""
        @kernel("Dropout2D")
        def _(op, x):
            mask = np.broadcast_to(np.random.default_rng(1).random((*x.shape[:2], 1, 1)) < 0.5, x.shape)
            return vm.Tensor(x.asnumpy() * mask * 2), vm.Tensor(mask)
    """)
    call = {"inputs": [{"dtype": "float32", "shape": [1, channels, 20, 20], "draw": "plain"}]}
    line = {"version": 2, "op": "Dropout2D", **call, "before": [call] * 5}
    assert reporting("test", name, "--cases", case_file(line)).status == status
