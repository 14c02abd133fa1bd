"""Comparing results."""

from pathlib import Path

import numpy as np
import pytest
from opvm import vm
from opvm.tools.testing import compare

DATA = Path(__file__).parents[1] / "data"
TOLERANCES = {"bfloat16": 2e-2, "float16": 5e-3, "float32": 1e-4, "complex64": 1e-4}


def each(classes):
    return pytest.mark.parametrize("cls", classes, ids=lambda cls: cls.__name__)


def plain(value):
    """`value` with an array for each tensor."""
    if isinstance(value, tuple | list):
        return tuple(map(plain, value))
    return value.asnumpy() if isinstance(value, vm.Tensor) else value


def flat(value):
    return [leaf for item in value for leaf in flat(item)] if isinstance(value, tuple | list) else [value]


def is_inexact(array):
    return isinstance(array, np.ndarray) and array.dtype.kind not in "biu"


def assert_same(got, want, exact=False, atol=None):
    """The same structure, dtypes and shapes, equal integers, and close floats. `...` matches anything."""
    got, want = plain(got), plain(want)
    if want is ...:
        return
    if isinstance(want, tuple):
        assert isinstance(got, tuple) and len(got) == len(want), f"got {got!r}, want {want!r}"
        for pair in zip(got, want):
            assert_same(*pair, exact, atol)
    elif isinstance(want, np.ndarray | np.generic):
        assert isinstance(got, np.ndarray), f"got {got!r}, want a tensor"
        compare(got, want, *(0, 0) if exact else (TOLERANCES.get(want.dtype.name, 1e-6), atol))
    else:
        assert type(got) is type(want), f"got {got!r}, want {want!r}"
        compare(got, want, 1e-6, 0)
