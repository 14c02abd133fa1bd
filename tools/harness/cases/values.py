"""The arguments and results of calls, as plain data that can cross between processes."""

import reprlib
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.naming import named
from ....registry import reference
from ....vm.errors import ReferenceBug, Refusal
from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ....vm.values.monads import Monad
from ....vm.values.tensor import Tensor
from ....vm.values.trees import leaves
from .recipes import stated

CONSTANTS = bool | int | float | complex | str | slice | DType | Monad | type(None) | type(...)


def _is_extreme(array: Any) -> bool:
    """Whether it is not finite, a square overflows, all squares underflow, or an integer is near an end."""
    if not array.size or array.dtype.kind == "b":
        return False
    if array.dtype.kind in "iu":
        return array.itemsize > 1 and max(int(array.max()), -int(array.min())) > min(
            np.iinfo(array.dtype).max // 4, 2**53
        )
    largest, (low, high) = float(abs(array).max()), _ORDINARY.get(array.dtype.name, (2.0**-62, 2.0**63))
    return not (largest == 0 or low < largest <= high)


_ORDINARY = {
    "float16": (2.0**-14, 2.0**15),
    **dict.fromkeys(("float64", "complex128"), (2.0**-510, 2.0**511)),
}
"""The range in which squares are normal floats, where it is not float32's. That of float16 is too narrow."""
ODDITIES = {
    "empty": lambda array: not array.size,
    "nonfinite": lambda array: not np.isfinite(array).all(),
    "extreme": _is_extreme,
}
"""What may be unusual about an input. What is not finite is also extreme."""


def oddities(case: Case) -> frozenset[str]:
    numbers = [np.array(leaf) for leaf in leaves(case.args) if type(leaf) is float]
    with np.errstate(all="ignore"):
        arrays = [*map(dtypes.as_numbers, case.arrays()), *numbers]
        found = {name for name, has in ODDITIES.items() if any(map(has, arrays))}
    return frozenset(found | {"extreme"} if case.flavour in ("huge", "tiny") else found)


def can_be_made(case: Case) -> bool:
    """An op whose attributes are refused never exists, so such a case cannot reach a back end."""
    try:
        stated(case).primitive()
    except Refusal:
        return False
    except ReferenceBug:
        pass  # the judge gets the same error, and reports it
    return True


@attrs.frozen
class Foreign:
    """Stands for a value that no op returns, such as a bare numpy array."""

    description: str

    def __repr__(self) -> str:
        return self.description


def arrays_in(tree: Any) -> list[Any]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, np.ndarray)]


def without_masks(case: Case) -> list[Any]:
    """The arrays of a call, but for those that only hide elements, whose size says nothing about it."""
    op = reference.primitive(case.op)
    masks = [named(op, case).get(name) for name in getattr(op, "masks", ())]
    return [x for x in case.arrays() if not any(x is mask for mask in masks)]


def plain(tree: Any) -> Any:
    """`tree` with an array for each tensor, shared with it, and a `Foreign` for any unknown object."""
    if isinstance(tree, tuple | list):
        return (list if isinstance(tree, list) else tuple)(map(plain, tree))
    if isinstance(tree, dict):
        return {key: plain(branch) for key, branch in tree.items()}
    if isinstance(tree, Tensor):
        return np.asarray(tree._array)
    if isinstance(tree, np.generic):
        return tree.item()
    if isinstance(tree, np.ndarray):
        return Foreign("a numpy array (wrap it in vm.Tensor)")
    return tree if isinstance(tree, CONSTANTS) else Foreign(reprlib.repr(tree))


def identical(a: Any, b: Any) -> bool:
    """Whether the tensors in two plain values agree in every bit."""
    left, right = arrays_in(a), arrays_in(b)
    return len(left) == len(right) and all(
        x is y or (x.dtype == y.dtype and x.shape == y.shape and np.array_equal(_bits(x), _bits(y)))
        for x, y in zip(left, right)
    )


def _bits(array: Any) -> Any:
    return array[..., None].view(f"u{min(array.itemsize, 8)}")


def main_dtype(args: Any) -> str:
    """The dtype that a call is counted under: that of its first float tensor, or else of its first tensor."""
    found = [dtypes.dtype(leaf.dtype) for leaf in leaves(args) if hasattr(leaf, "shape")]
    return next((each for each in found if each.kind in "fc"), found[0] if found else dtypes.float32).name
