"""An op that takes the quantised dtypes only moves their elements, and every other op refuses them."""

import attrs
import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base.sampling import samples_of
from opvm.tools.generators.index import builtin_ops
from opvm.tools.harness.judging.oracle import Oracle
from opvm.vm.values.dtypes import FLOAT8, QUANTISED, as_numbers, cast
from opvm.vm.values.trees import leaves, mapped
from support.values import each

MOVING = [op for op in builtin_ops() if op.extra_dtypes and not issubclass(op, ops.Cast | ops.ViewDtype)]


@each(MOVING)
def test_an_op_moves_quantised_elements_as_it_moves_their_values(cls):
    for dtype in cls.extra_dtypes:
        wide = vm.float32 if dtype in FLOAT8 else vm.int8

        def widened(leaf, dtype=dtype, wide=wide):
            is_tensor = isinstance(leaf, np.ndarray)
            return as_numbers(leaf) if is_tensor else wide if leaf is dtype else leaf

        for case in [case for case in samples_of(cls, dtype) if not case.why][1::2]:
            twin = attrs.evolve(case, args=mapped(widened, case.args))
            got, want = (
                leaves((x.result, [*x.after.values()])) for x in (Oracle(case).working, Oracle(twin).working)
            )
            for ours, theirs in zip(got, want, strict=True):
                if isinstance(ours, np.ndarray) and ours.dtype == dtype.numpy:
                    theirs = cast(theirs, dtype)  # a fill value is rounded
                np.testing.assert_array_equal(widened(ours), widened(theirs), strict=True)


@pytest.mark.parametrize("dtype", QUANTISED, ids=str)
def test_arithmetic_is_refused(dtype):
    x, ordinary = vm.Tensor([[1, 2]], dtype), vm.Tensor([[1.0, 2.0]])
    calls = [
        lambda: x + x,
        lambda: x * 2,
        lambda: x + ordinary,
        lambda: x @ x.T,
        lambda: x < x,
        x.sum,
        lambda: ops.Concat()((x, ordinary)),
        lambda: ops.SumExt()(ordinary, None, False, dtype),
    ]
    for call in calls:
        with pytest.raises(TypeError, match=f"{dtype.name}|not quantised"):
            call()
