"""A back end that cannot say why it refuses, as MindSpore cannot, is at fault if only a size is the cause."""

import numpy as np
import pytest
from opvm.ops.base.case import Case
from opvm.tools.harness.resizing.refusals import accepted_resized


def ones(*shape):
    return np.ones(shape, np.float32)


LAST_IS_NEGATIVE = np.int32([0, 1, 0, 1, -1])
REFUSALS = {
    "too many elements": (True, "Abs", (ones(5, 7),), lambda x: x.size > 4),
    "no elements": (True, "Add", (ones(0, 3), ones(3)), lambda x, y: not x.size),
    "a long batch": (True, "BatchMatMul", (ones(300, 2, 3), ones(300, 3, 4)), lambda a, b: len(a) > 255),
    "unaligned": (True, "MatMul", (ones(5, 7), ones(7, 3)), lambda a, b: a.shape[1] % 16),
    "a shape argument": (True, "BroadcastToView", (ones(90), (3, 90)), lambda x, shape: x.size > 64),
    "a rank": (False, "Abs", (ones(2, 3, 4),), lambda x: x.ndim > 2),
    "broadcasting": (False, "Add", (ones(5, 3), ones(1, 3)), lambda x, y: x.shape != y.shape),
    "an axis": (False, "CumSum", (ones(2, 3, 4), 2), lambda x, axis: axis == 2),
    "a value": (False, "Gather", (ones(2), LAST_IS_NEGATIVE, 0), lambda x, at, axis: at.min() < 0),
}


@pytest.mark.parametrize(("is_by_size", "op", "args", "refuses"), REFUSALS.values(), ids=REFUSALS)
def test_a_refused_size_is_distinguished_from_what_a_kernel_lacks(is_by_size, op, args, refuses):
    assert refuses(*args)
    accepted = accepted_resized(Case(args, {}, op=op, dtype="float32"), lambda case: not refuses(*case.args))
    assert (accepted is not None) == is_by_size


def test_no_variant_broadcasts_to_a_huge_result():
    """At 16 along each axis, these two would give 16**7 elements."""
    asked = []
    case = Case((ones(2, 1, 2, 1, 2, 1, 2), ones(2, 1, 2, 1, 2, 1)), {}, op="Add", dtype="float32")
    assert accepted_resized(case, asked.append) is None
    assert 0 < max(np.broadcast(*each.args).size for each in asked) < 10_000
