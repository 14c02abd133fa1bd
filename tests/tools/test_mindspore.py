"""The real MindSpore as a back end. It is imported only in the processes that test it."""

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
