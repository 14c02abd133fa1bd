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
