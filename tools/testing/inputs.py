"""Inputs for op tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import vm


def get_inputs_np(
    shapes: Sequence[Sequence[int]], dtypes: Sequence[Any], seed: int = 0
) -> list[NDArray[Any]]:
    """An array for each shape and dtype, the same on every call. numpy's global state is left alone."""
    from ...ops.base import Draw  # here, since no other helper needs the ops package

    if len(shapes) != len(dtypes):
        raise ValueError(f"there are {len(shapes)} shapes, but {len(dtypes)} dtypes")
    rng = np.random.default_rng(seed)
    return [Draw(vm.dtype(dtype), "plain", rng)(tuple(shape)) for shape, dtype in zip(shapes, dtypes)]


def get_inputs_tensor(arrays: Sequence[Any]) -> list[vm.Tensor]:
    """A Tensor for each array."""
    return [vm.Tensor(array) for array in arrays]
