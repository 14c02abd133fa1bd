"""Expected values from a worked example or an independent formula, for tests/ops/worked."""

import numpy as np
from opvm import vm

from .values import assert_same


def covers(*names):
    """Mark a test as the source of an outside expected value for these ops."""

    def mark(test):
        test.covers = names
        return test

    return mark


def tensor(values, dtype="float32"):
    return vm.Tensor(np.array(values, vm.dtype(dtype).numpy))


def gives(result, values, dtype="float32", exact=False):
    """Assert that `result` is the tensor of these values and this dtype."""
    assert_same(result, tensor(values, dtype), exact)
