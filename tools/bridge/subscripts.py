"""`x[i]` and `x[i] = y` in eager mode: Ascend's views and ops, for all that a plain CPU accepts too."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_AUGMENTED = ("add", "sub", "mul", "truediv", "floordiv", "mod")
_EVERYTHING = 9
"""An empty index of this rank stands for `:`."""


def compose_subscripts(ms: Any) -> None:
    """A negative step becomes a positive one in a flipped copy, since MindSpore has no such view."""
    mirror = _mirror_class(ms)

    def get_item(x: Any, index: Any) -> Any:
        if type(index) is int:
            return x._getitem(index)
        parts, axes = _forwards(ms, x.shape, index)
        if not axes:
            return x._getitem(parts)
        return mirror.of(ms.mint.flip(x, axes)._getitem(parts), x, index)

    def set_item(x: Any, index: Any, value: Any) -> Any:
        (parts, axes), value = _forwards(ms, x.shape, index), _as_tensor(ms, value, x.dtype)
        if not axes:
            return x._setitem(parts, value)
        flipped = ms.mint.flip(x, axes)
        flipped._setitem(parts, value)
        return x.copy_(ms.mint.flip(flipped, axes))

    ms.Tensor._getitem_origin, ms.Tensor._setitem_origin = get_item, set_item


def coordinates(ms: Any, mask: Any) -> tuple[Any, ...]:
    """For each axis, the positions of the elements that are not 0."""
    return ms.ops.auto_generate.non_zero_op(mask if mask.ndim else mask[None]).unbind(1)


def positions(ms: Any, shape: tuple[int, ...], indices: Any) -> list[Any]:
    """The indices of `Index` as int64, with coordinates for each mask."""
    found: list[Any] = []
    for index in indices:
        if index.ndim == _EVERYTHING and not index.size:
            found.append(index)
        elif index.dtype in (ms.bool_, ms.uint8):
            found += _of_mask(ms, index, shape[len(found) :])
        else:
            found.append(_checked(index).long())
    return found


def _of_mask(ms: Any, mask: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    if mask.shape != (covered := shape[: mask.ndim]):
        raise IndexError(f"opvm: a mask of shape {mask.shape} does not fit axes of sizes {covered}")
    return coordinates(ms, mask)


def _checked(index: Any) -> Any:
    if index.is_floating_point() or index.is_complex():
        raise IndexError(f"opvm: an index must hold integers or bools, but holds {index.dtype}")
    return index


def _forwards(ms: Any, shape: tuple[int, ...], index: Any) -> tuple[Any, tuple[int, ...]]:
    """The index as Ascend takes it, and the axes that must first be flipped for it."""
    wrapped = ms.ops.composite.multitype_ops._compile_utils._wrap_index_to_tuple(index)
    parts = [_plain(ms, part) for part in wrapped]
    widths = [_width(ms, part) for part in parts]
    if sum(widths) > len(shape):
        return parts[0] if wrapped[0] is index else tuple(parts), ()  # MindSpore refuses it
    found, flipped, axis = [], [], 0
    for part, width in zip(parts, widths):
        if isinstance(part, slice) and part.step is not None and part.step < 0:
            last, (start, stop, step) = shape[axis] - 1, part.indices(shape[axis])
            found.append(slice(last - start, last - stop, -step))
            flipped.append(axis)
        elif width > 1 and len(parts) > 1:  # MindSpore would go on after the mask's first axis
            found += _of_mask(ms, part, shape[axis:])
        else:
            found.append(part)
        axis += len(shape) - sum(widths) if part is ... else width
    return found[0] if len(found) == 1 and wrapped[0] is index else tuple(found), tuple(flipped)


def _plain(ms: Any, part: Any) -> Any:
    """One part of an index, with Python's numbers for numpy's, and a tensor for a sequence."""
    if isinstance(part, slice):
        return slice(*(x if x is None else operator.index(x) for x in (part.start, part.stop, part.step)))
    if isinstance(part, np.generic):
        return part.item()
    if isinstance(part, list | tuple | range | np.ndarray):
        array = np.array(part)
        is_whole = array.dtype.kind == "f" and not (array % 1).any()  # Ascend takes these; `[]` is one
        part = ms.Tensor(array.astype(np.int64) if is_whole else array)
    return _checked(part) if isinstance(part, ms.Tensor) else part


def _width(ms: Any, part: Any) -> int:
    """The number of axes that it reads."""
    if isinstance(part, ms.Tensor):
        return part.ndim if part.dtype == ms.bool_ else 1
    return int(not (part is None or part is ... or isinstance(part, bool)))


def _as_tensor(ms: Any, value: Any, dtype: Any) -> Any:
    """A Python number stays as it is."""
    if isinstance(value, list | tuple):
        return ms.ops.composite.multitype_ops._compile_utils.sequence_to_tensor(value, dtype)
    if isinstance(value, np.ndarray | np.generic | complex):
        value = ms.Tensor(np.array(value))
    return value.to(dtype) if isinstance(value, ms.Tensor) and value.dtype != dtype else value


def _is_basic(index: Any) -> bool:
    """Whether numpy gives a view for it."""

    def is_basic(part: Any) -> bool:
        is_number = isinstance(part, int | np.integer) and not isinstance(part, bool)
        return is_number or isinstance(part, slice) or part is None or part is ...

    return all(map(is_basic, index if isinstance(index, tuple) else (index,)))


def _mirror_class(ms: Any) -> Any:
    class Mirror(ms.Tensor):
        """A copy that stands for a view. A write reads its source anew, changes that, and puts it back."""

        def __new__(cls, *args: Any, **options: Any) -> Any:
            """What is made of one is ordinary. A Parameter would take on the class of its data."""
            if issubclass(cls, ms.Parameter):
                return ms.Parameter.__new__(ms.Parameter, args[0].clone())
            return ms.Tensor(*args, **options)

        @classmethod
        def of(cls, copy: Any, source: Any, index: Any) -> Any:
            if _is_basic(index):
                copy.__class__, copy._mirrored = cls, (source, index)
            return copy

        def _fresh(self) -> Any:
            source, index = self._mirrored
            return (source._fresh() if isinstance(source, Mirror) else source)[index].clone()

        def __reduce_ex__(self, _: Any) -> Any:
            return ms.Tensor, (self.clone(),)

        def __getitem__(self, index: Any) -> Any:
            part = ms.Tensor.__getitem__(self, index)
            return self if part is self else Mirror.of(part, self, index)

    def writing(name: str) -> Callable[..., Any]:
        def write(self: Any, *args: Any, **options: Any) -> Any:
            (source, index), fresh = self._mirrored, self._fresh()
            getattr(fresh, name)(*args, **options)
            source[index] = fresh
            ms.Tensor.copy_(self, fresh)
            return self

        return write

    methods = [x for x in dir(ms.Tensor) if x[0] != "_" and x[-1] == "_" and x != "requires_grad_"]
    for name in (*methods, "__setitem__", *(f"__i{x}__" for x in _AUGMENTED)):
        if callable(getattr(ms.Tensor, name, None)):
            setattr(Mirror, name, writing(name))
    Mirror.__name__ = ms.Tensor.__name__
    return Mirror
