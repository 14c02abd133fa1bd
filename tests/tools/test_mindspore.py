"""The real MindSpore as a back end. It is imported only in the processes that test it."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

HAS_MINDSPORE = find_spec("mindspore") is not None
needs_mindspore = pytest.mark.skipif(not HAS_MINDSPORE, reason="needs the extra `mindspore`")


@pytest.mark.skipif(HAS_MINDSPORE, reason="MindSpore is installed")
def test_without_mindspore_the_extra_is_named(reporting):
    done = reporting("test", "mindspore")
    assert done.status == 2 and "extra `mindspore`" in done.err


@needs_mindspore
def test_results_writes_and_refusals_cross_over_in_each_mode(reporting, mode):
    ops = ("AssignAdd", "Cast", "Split", "Roll")
    done = reporting("test", "mindspore", "--mode", mode, "--ops", *ops, "--dtypes", "int32", "--budget", 6)
    statuses = {name: op["status"] for name, op in done.json["ops"].items()}
    assert statuses == {"AssignAdd": "pass", "Cast": "pass", "Split": "pass", "Roll": "unsupported"}


@needs_mindspore
def test_a_known_fault_is_found(reporting):
    done = reporting("test", "mindspore", "--ops", "ApplyMomentum", "--dtypes", "float32", "--budget", 40)
    assert done.json["ops"]["ApplyMomentum"]["findings"][0]["case"]["attrs"] == {"use_nesterov": True}


PATCHED = """
import mindspore
from opvm.tools.backends.mindspore import MindSpore

def spoil(op, is_refused, message):
    honest = op.__call__

    def call(self, x):
        if is_refused(x):
            raise RuntimeError(message)
        return honest(self, x)

    op.__call__ = call

spoil(mindspore.ops.Abs, lambda x: x.size > 4, "the tiling has no room")
spoil(mindspore.ops.Neg, lambda x: True, "Launch kernel failed: Default/Neg-op0")
spoil(mindspore.ops.Floor, lambda x: x.ndim > 2, "the rank must be at most 2")
"""


@needs_mindspore
def test_a_failed_launch_and_a_refused_size_are_findings(reporting, tmp_path, monkeypatch):
    (tmp_path / "patched-1.dist-info").mkdir()
    (tmp_path / "patched-1.dist-info/METADATA").write_text("Name: patched\nVersion: 1\n")
    (tmp_path / "patched-1.dist-info/entry_points.txt").write_text(
        "[opvm.backends]\npatched = patched:MindSpore\n"
    )
    (tmp_path / "patched.py").write_text(PATCHED)
    monkeypatch.syspath_prepend(tmp_path)
    ops = reporting("test", "patched", "--ops", "Abs", "Neg", "Floor", "--dtypes", "float32").json["ops"]
    kinds = {name: [finding["kind"] for finding in op["findings"]] for name, op in ops.items()}
    assert (
        kinds == {"Abs": ["raises"], "Neg": ["raises"], "Floor": []} and ops["Floor"]["counts"]["unsupported"]
    )


SPYING = """
import numpy as np
from opvm import ops, vm
from opvm.tools.backends.mindspore import CLASSES, MindSpore

backend, calls = MindSpore(), []
for name in "Cast", "Sub":
    def spy(self, *args, honest=CLASSES[name].__call__):
        calls.append((self, args, (args[0].stride(), args[0].storage_offset(), args[0].is_contiguous())))
        return honest(self, *args)

    CLASSES[name].__call__ = spy

def view(shape, strides, offset, dtype=vm.float32):
    return ops.AsStridedView()(vm.Tensor(np.arange(20), dtype), shape, strides, offset)
"""


def check_with_spy(source):
    done = subprocess.run(
        [sys.executable, "-c", SPYING + source], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-2000:]


@needs_mindspore
def test_mindspore_gets_real_views():
    check_with_spy("""
for dtype in vm.float32, vm.bfloat16, vm.int8:
    for strides, offset, seen, values in [
        ((1, 2), 0, ([1, 2], 0, False), [[0, 2], [1, 3]]),
        ((6, 2), 1, ([6, 2], 1, False), [[1, 3], [7, 9]]),
        ((2, 1), 3, ([2, 1], 3, True), [[3, 4], [5, 6]]),
        ((0, 1), 0, ([0, 1], 0, False), [[0, 1], [0, 1]]),
        ((2, -1), 1, ([2, 1], 0, True), [[1, 0], [3, 2]]),
    ]:
        result = backend.run(ops.Cast(), [view((2, 2), strides, offset, dtype), vm.int32])
        assert (calls[-1][2], result.tolist()) == (seen, values)

column = view((2,), (3,), 1)
backend.run(ops.ScatterAdd(), [column, vm.Tensor([1], vm.int32), vm.Tensor([10.0])])
assert column.tolist() == [1, 14]
""")


@needs_mindspore
def test_one_object_of_ours_is_one_of_mindspores():
    check_with_spy("""
op, x, y = ops.Sub(), view((2,), (3,), 1), view((2,), (3,), 1)
for each, args in (op, (x, x)), (op, (x, y)), (ops.Sub(), (x, y)):
    assert backend.run(each, args).tolist() == [0, 0]
assert [args[0] is args[1] for _, args, _ in calls] == [True, False, False]
assert calls[0][0] is calls[1][0] is not calls[2][0]
""")
