"""Every op against answers from outside the implementation."""

import importlib.util
from pathlib import Path

import pytest
from opvm import ops
from opvm.registry import reference
from support.recordings import CASES, FILES, cases_of, decoded
from support.values import assert_same

CANCELLING = ("BatchNormGrad", "Expm1", "Log1p", "Sinc")
"""MindSpore's formulas for these lose the digits of a small result."""


def run(case, args):
    attributes = {name: decoded(value) for name, value in case["attrs"].items()}
    owner, _, name = case["op"].rpartition(".")
    if not owner:
        return getattr(ops, name)(**attributes)(*args)
    member = getattr(args[0], name)
    result = member(*args[1:], **attributes) if callable(member) else member
    if result is NotImplemented:
        raise TypeError(name)
    return result


@pytest.mark.parametrize("name", CASES)
def test_an_op_gives_the_recorded_answers(name):
    for case in cases_of(name):
        atol = (1e-3 if "float16" in str(case["inputs"]) else 1e-6) if name in CANCELLING else None
        print(case["id"])
        args = decoded(case["inputs"])
        if "raises" in case:
            with pytest.raises((TypeError, ValueError, IndexError), match=None if "." in name else name):
                run(case, args)
        else:
            assert_same(run(case, args), decoded(case["output"]), atol=atol)
        for i, before in enumerate(case["inputs"]):
            if isinstance(before, dict) and "data" in before:
                assert_same(args[i], decoded(case.get("after", {}).get(str(i), before)))


def test_every_op_has_an_expected_value_from_outside():
    covered = {name for name in CASES if any("output" in case for case in cases_of(name))}
    for path in (Path(__file__).parent / "worked").glob("test_*.py"):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        covered |= {
            name for test in vars(module).values() for name in getattr(test, "__dict__", {}).get("covers", ())
        }
    assert sorted(set(reference.names()) - covered) == [], "give each a worked test with @covers"


def test_the_recordings_stay_a_thin_slice():
    assert sum(path.stat().st_size for path in FILES) < 3_000_000
