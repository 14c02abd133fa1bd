"""The standard methods of a tensor. Each is made of primitives, so it can be traced and tested."""

import math
import operator
from typing import TYPE_CHECKING, Any

from . import dtypes
from .lowering import configured, op

if TYPE_CHECKING:
    from .tensor import Tensor

Axes = int | tuple[int, ...] | list[int] | None


def _sequence(given: tuple[Any, ...]) -> Any:
    """`f(2, 3)` and `f((2, 3))` mean the same."""
    return given[0] if len(given) == 1 and isinstance(given[0], tuple | list) else given


def _axis(axis: int, rank: int, method: str) -> int:
    rank = max(rank, 1)
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"{method}: an axis must be in [{-rank}, {rank}), but got {axis}")
    return axis % rank


def _reduced(name: str, x: Any, axis: Axes, keep_dims: bool) -> "Tensor":
    return configured(name, keep_dims=keep_dims)(x, () if axis is None else axis)


def _with_initial(name: str, reduced: Any, initial: Any) -> "Tensor":
    return reduced if initial is None else op(name)(reduced, initial).astype(reduced.dtype, copy=False)


def _position(name: str, x: Any, axis: int | None, keepdims: bool, dtype: dtypes.DType) -> "Tensor":
    along = x.ravel() if axis is None or not x.ndim else x
    found = configured(name, axis=axis or 0, output_type=dtype)(along)
    if not keepdims:
        return found
    kept = [1 if axis is None or i == axis % x.ndim else size for i, size in enumerate(x.shape)]
    return op("Reshape")(found, kept)


class Methods:
    def mean(self, axis: Axes = None, keep_dims: bool = False) -> "Tensor":
        return _reduced("ReduceMean", self, axis, keep_dims)

    def sum(
        self, axis: Axes = None, dtype: Any = None, keepdims: bool = False, initial: Any = None
    ) -> "Tensor":
        """Integers and bools are summed as int64, unless `dtype` says otherwise."""
        total = op("SumExt")(self, axis, keepdims, None if dtype is None else dtypes.dtype(dtype))
        return _with_initial("Add", total, initial)

    def max(self, axis: Axes = None, keepdims: bool = False, *, initial: Any = None) -> "Tensor":
        return _with_initial("Maximum", _reduced("ReduceMax", self, axis, keepdims), initial)

    def min(self, axis: Axes = None, keepdims: bool = False, *, initial: Any = None) -> "Tensor":
        return _with_initial("Minimum", _reduced("ReduceMin", self, axis, keepdims), initial)

    def all(self, axis: Axes = None, keep_dims: bool = False) -> "Tensor":
        return _reduced("ReduceAll", self, axis, keep_dims)

    def any(self, axis: Axes = None, keep_dims: bool = False) -> "Tensor":
        return _reduced("ReduceAny", self, axis, keep_dims)

    def argmax(self, axis: int | None = None, keepdims: bool = False) -> "Tensor":
        return _position("Argmax", self, axis, keepdims, dtypes.int64)

    def argmin(self: Any, axis: int | None = None, keepdims: bool = False) -> "Tensor":
        """As in MindSpore, the result is int32 unless `self` is 0-d. That of `argmax` is always int64."""
        return _position("Argmin", self, axis, keepdims, dtypes.int32 if self.ndim else dtypes.int64)

    def abs(self) -> "Tensor":
        return op("Abs")(self)

    def floor(self) -> "Tensor":
        return op("Floor")(self)

    def trunc(self) -> "Tensor":
        return op("Trunc")(self)

    def astype(self: Any, dtype: Any, copy: bool = True) -> "Tensor":
        dtype = dtypes.dtype(dtype)
        return self if dtype is self.dtype and not copy else op("Cast")(self, dtype)

    def expand_as(self, x: "Tensor") -> "Tensor":
        return configured("BroadcastTo", shape=x.shape)(self)

    def contiguous(self: Any) -> "Tensor":
        return self if self.is_contiguous() else op("TensorMove")(self)

    def reshape(self: Any, *shape: Any) -> "Tensor":
        return op("Reshape")(self, _sequence(shape))

    def view(self, *shape: Any) -> "Tensor":
        return self.reshape(*shape)

    def ravel(self) -> "Tensor":
        return self.reshape(-1)

    def flatten(self: Any, order: str = "C", *, start_dim: int = 0, end_dim: int = -1) -> "Tensor":
        """Merge the axes from `start_dim` to `end_dim`. Order "F" reverses the axes first."""
        if order not in ("C", "F"):
            raise ValueError(f"flatten: `order` must be 'C' or 'F', but got {order!r}")
        start, end = (_axis(axis, self.ndim, "flatten") for axis in (start_dim, end_dim))
        if start > end:
            raise ValueError(f"flatten: `start_dim` {start_dim} comes after `end_dim` {end_dim}")
        x = self.T if order == "F" else self
        return x.reshape(*x.shape[:start], math.prod(x.shape[start : end + 1]), *x.shape[end + 1 :])

    def squeeze(self: Any, axis: Axes = None) -> "Tensor":
        return configured("Squeeze", axis=() if axis is None else axis)(self)

    def transpose(self: Any, *axes: Any) -> "Tensor":
        """Permute the axes, or reverse them if none are given."""
        order = tuple(range(self.ndim))[::-1] if axes in ((), (None,), ((),)) else _sequence(axes)
        return op("Transpose")(self, order)

    @property
    def T(self) -> "Tensor":
        return self.transpose()

    def swapaxes(self: Any, axis0: int, axis1: int) -> "Tensor":
        first, second = (_axis(axis, self.ndim, "swapaxes") for axis in (axis0, axis1))
        return self.transpose([{first: second, second: first}.get(i, i) for i in range(self.ndim)])
