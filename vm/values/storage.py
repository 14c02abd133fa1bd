"""How a tensor is written, and how writes are taken back."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import attrs
from numpy.typing import NDArray

from .unconverted import Unconverted
from .views import Window


@attrs.frozen
class Patch:
    """A new value that differs from the old one in a few places: `new[index] = values`."""

    index: Any
    values: NDArray[Any]


class Storage:
    """Holds an array that never changes while anything else can see it."""

    _array: NDArray[Any]
    _unconverted: Unconverted | None = None
    """If there is one, it stands for the array, which is made anew at each read."""
    _journals: tuple["_Journal", ...] = ()
    _window: Window | None = None
    _views: "WeakValueDictionary[int, Storage] | None" = None
    """The views that hold a value which was selected from this one's."""

    @property
    def _held(self) -> NDArray[Any] | Unconverted:
        """The array, or what stands for it. It is the same object until the tensor is written."""
        return self._unconverted or self._array

    def _write(self, new: NDArray[Any] | Unconverted | Patch) -> None:
        if window := self._window:
            new = new[...] if isinstance(new, Unconverted) else patched(self._array, new)
            patch = Patch(*window.write_of(self._array, new))
            window.root._write(patch)
            return
        if self._views:
            for view in list(self._views.values()):
                view._forget()
            self._views.clear()
        if isinstance(new, Patch) and not self._unconverted and self._is_sole_holder():
            for journal in self._journals:
                journal.before_patch(self._array, new.index)
            self._array[new.index] = new.values
            return
        for journal in self._journals:
            journal.before_replacing(self._held)
        self._hold(patched(self._array, new) if isinstance(new, Patch) else new)

    def _hold(self, value: NDArray[Any] | Unconverted) -> None:
        if isinstance(value, Unconverted):
            self._unconverted = value
            self._forget()
        else:
            self._array, self._unconverted = value, None

    def _root(self) -> "Storage":
        """The tensor that a write to this one changes."""
        return self._window.root if self._window else self

    def _follow(self) -> None:
        """Have a view's value dropped at the next write to its root."""
        root = self._root()
        views = root._views or vars(root).setdefault("_views", WeakValueDictionary())
        views[id(self)] = self

    def _adopt(self, array: NDArray[Any]) -> None:
        """Take the same value, as computed another way. This is no write."""
        self._hold(array)
        if self._window:
            self._follow()

    def _forget(self) -> None:
        vars(self).pop("_array", None)

    def _is_sole_holder(self) -> bool:
        """Whether a change in place is invisible. numpy's views of the array count as holders too."""
        return self._holders() == _ALONE and self._array.flags.owndata and self._array.flags.writeable

    def _holders(self) -> int:
        return sys.getrefcount(self._array)


def patched(old: NDArray[Any], new: NDArray[Any] | Patch) -> NDArray[Any]:
    """The whole new value, with `old` left as it is."""
    if not isinstance(new, Patch):
        return new
    array = old.copy()
    array[new.index] = new.values
    return array


def _holders_of_an_unshared_array() -> int:
    probe: Any = Storage()
    probe._array = object()
    return probe._holders()


_ALONE = _holders_of_an_unshared_array()  # measured, since it varies between Python versions


class _Journal:
    """What it takes to restore one tensor. It stays as small as the tensor, however often that is written."""

    def __init__(self) -> None:
        self.snapshot: NDArray[Any] | Unconverted | None = None
        self.patches: list[Patch] = []  # to undo on the snapshot, or on the tensor if there is none
        self.nbytes = 0

    def before_replacing(self, array: NDArray[Any] | Unconverted) -> None:
        if self.snapshot is None:
            self.snapshot = array

    def before_patch(self, array: NDArray[Any], index: Any) -> None:
        if self.snapshot is None and self.nbytes >= array.nbytes:
            self.snapshot = array.copy()
        if self.snapshot is None:
            self.patches.append(Patch(index, array[index].copy()))
            self.nbytes += self.patches[-1].values.nbytes + 512  # with the objects around the values

    def restore(self, tensor: Storage) -> None:
        if self.snapshot is not None:
            tensor._write(self.snapshot)
        for patch in reversed(self.patches):
            tensor._write(patch)


@contextmanager
def transaction(tensors: Iterable[Storage], keep: bool = True) -> Iterator[None]:
    """Take back every write to `tensors` if the block fails, or in any case if `keep` is false."""
    journals = {id(root): (root, _Journal()) for root in (tensor._root() for tensor in tensors)}.values()
    for tensor, journal in journals:
        tensor._journals += (journal,)
    finished = False
    try:
        yield
        finished = True
    finally:
        for tensor, journal in journals:
            tensor._journals = tuple(other for other in tensor._journals if other is not journal)
            if not (finished and keep):
                journal.restore(tensor)
