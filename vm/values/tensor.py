"""Tensor and Parameter: how they are made, read and stored. Their arithmetic is in the two mixins."""

import math
import operator
from collections.abc import Callable
from copy import deepcopy
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ..context import clock, tracing
from . import dtypes
from .dtypes import DType
from .indexing import Indexing
from .layout import Layout
from .lowering import op
from .meta import MetaTensor, Shape
from .methods import Methods
from .operators import Operators
from .storage import Storage
from .symbolic import Symbolic
from .unconverted import Unconverted

_PICKLE_VERSION = 1
_new = object.__new__


class _Fallback:
    """An attribute that is computed whenever the instance has none of that name."""

    def __init__(self, compute: Callable[[Any], NDArray[Any]]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else self.compute(instance)


class Tensor(Methods, Operators, Indexing, Storage):
    """A mutable slot that holds an array.

    It is made from an array, a sequence, a number or a Tensor, or from `dtype` and `shape` alone, which gives
    zeros that take no memory before their first use. Python's floats are float32, and its ints int64.
    """

    _born = 0
    _pending: MetaTensor | None = None  # the type, as long as there is no array
    _init_flag: bool | None = None

    def __init__(self, input_data: Any = None, dtype: Any = None, shape: Shape | None = None) -> None:
        self._born = next(clock)
        if isinstance(input_data, DType) and shape is None:  # `Tensor(float32, (2, 3))`
            input_data, dtype, shape = None, input_data, dtype
        if isinstance(input_data, Symbolic):
            input_data = op("ScalarToTensor")(input_data, dtypes.dtype(dtype or input_data.__class__))
        if shape is not None:
            if input_data is not None or dtype is None:
                raise ValueError("Tensor: `shape` goes with `dtype`, and without data")
            self._pending = MetaTensor(dtype, shape)
            if not self._pending.is_known:
                raise ValueError(f"Tensor: every size must be known; use a MetaTensor for {self._pending}")
        elif isinstance(input_data, Tensor):
            source = input_data if dtype is None else input_data.astype(dtype)
            self._hold(source._held)
            if tracer := tracing.get():
                tracer(None, op("TensorMove"), [source], lambda _: self)
        else:
            self._array = _array_from(input_data, None if dtype is None else dtypes.dtype(dtype))

    @staticmethod
    def _plain(data: Any, dtype: Any = None) -> "Tensor":
        """The constructor, for the mixins, which cannot import it."""
        return Tensor(data, dtype)

    def _missing_array(self) -> NDArray[Any]:
        if self._unconverted:
            return self._unconverted[...]
        if self._window:
            self._follow()
            self._array = self._window.selected_from(self._window.root._array)
        else:
            self._array, self._pending = np.zeros(self.shape, self.dtype.numpy), None
        return self._array

    _array: Any = _Fallback(_missing_array)

    def _hold(self, value: NDArray[Any] | Unconverted) -> None:
        super()._hold(value)
        self._pending = None

    @property
    def dtype(self) -> DType:
        return self._pending.dtype if self._pending else dtypes.dtype(self._held.dtype)

    @property
    def shape(self) -> Shape:
        return self._pending.shape if self._pending else self._held.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dim(self) -> int:
        return self.ndim

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """The steps in bytes of the row-major array that `asnumpy` gives."""
        return tuple(self.itemsize * step for step in Layout.packed(self.shape).strides)

    def _layout(self) -> Layout:
        return self._window.storage_layout() if self._window else Layout.packed(self.shape)

    def is_contiguous(self) -> bool:
        """False for a transposed, broadcast or gapped view. No result depends on it."""
        return self._window is None or self._layout().is_contiguous

    @overload
    def stride(self, dim: None = None) -> list[int]: ...
    @overload
    def stride(self, dim: int) -> int: ...
    def stride(self, dim: int | None = None) -> list[int] | int:
        """The step in the storage, in elements, along each axis or along `dim`."""
        strides = list(self._layout().strides)
        if dim is not None and not -self.ndim <= operator.index(dim) < self.ndim:
            raise IndexError(f"stride: `dim` must be in [{-self.ndim}, {self.ndim}), but got {dim}")
        return strides if dim is None else strides[dim]

    def storage_offset(self) -> int:
        """How many elements of the storage come before the first of this tensor."""
        return self._layout().offset

    def is_init(self) -> bool:
        """Whether it has its data, unless `set_init_flag` has said otherwise."""
        return self._pending is None if self._init_flag is None else self._init_flag

    def set_init_flag(self, flag: bool) -> None:
        self._init_flag = flag

    def assign_value(self, value: Any) -> "Tensor":
        """Take the value of another tensor, with its dtype and shape. Kernels write with this."""
        value = value if isinstance(value, Tensor) else Tensor(value)

        def write(*_: Tensor) -> Tensor:
            self._write(value._held)
            return self

        return tracer(None, op("Assign"), [self, value], write) if (tracer := tracing.get()) else write()

    def set_dtype(self, dtype: Any) -> DType:
        """Convert the value in this tensor."""
        return self.assign_value(self.astype(dtype)).dtype

    def _snapshot(self) -> "Tensor":
        """A new tensor with the present value, at no cost."""
        copy = holding(self._unconverted) if self._unconverted else wrap(self._array)
        return tracer(None, op("TensorMove"), [self], lambda _: copy) if (tracer := tracing.get()) else copy

    def _read(self, truth_only: bool = False) -> NDArray[Any]:
        """The array, for Python to look at. Every way from a tensor's data to Python passes here."""
        if tracer := tracing.get():
            tracer.read(self, truth_only)
        array = self._array
        return dtypes.as_numbers(array) if array.dtype.names else array

    def asnumpy(self) -> NDArray[Any]:
        """A copy of the value. numpy lacks two dtypes: hifloat8 comes as float32, and qint4x2 as int8."""
        return self._read().copy()

    def tolist(self) -> Any:
        return self._read().tolist()

    def item(self) -> Any:
        return self._only_element("item").item()

    def value_equal(self, other: "Tensor") -> bool:
        """Whether dtype, shape and all elements are equal. `==` compares element by element."""
        return meta_of(self) == meta_of(other) and bool(np.array_equal(self._read(), other._read()))

    def _only_element(self, purpose: str, truth_only: bool = False) -> NDArray[Any]:
        if self.size != 1:
            raise ValueError(f"{purpose}() needs a tensor of one element, but got {meta_of(self)}")
        return self._read(truth_only)

    def __bool__(self) -> bool:
        return bool(self._only_element("bool", truth_only=True).item())

    def __int__(self) -> int:
        return int(self._only_element("int").item())

    def __float__(self) -> float:
        return float(self._only_element("float").item())

    def __complex__(self) -> complex:
        return complex(self._only_element("complex").item())

    def __index__(self) -> int:
        if self.dtype.kind not in "iub" or self.size != 1:
            raise TypeError(f"only an integer tensor of one element is an index, but got {meta_of(self)}")
        return int(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Tensor hands out only copies of its value")
        return np.array(self._read(), dtype, order="C")

    def __dlpack__(self, **options: Any) -> Any:
        return self.asnumpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the CPU

    def __str__(self) -> str:
        return str(self._read())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        line_break = "\n" if self.ndim > 1 else ""
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value={line_break}{self._read()})"

    def __copy__(self) -> "Tensor":
        return Tensor(self)

    def __deepcopy__(self, memo: Any) -> "Tensor":
        """The copy of a view is a view of its base's copy, so that a copied Cell works like the original."""
        if not (window := self._window):
            return self.__copy__()
        call = window.selection
        views = call.op(deepcopy(call.base, memo), *call.rest)
        return views if window.index is None else views[window.index]

    def __reduce__(self) -> tuple[Any, ...]:
        data = dtypes.cast(self._read(), self.dtype).tobytes()
        return unpickled, (_PICKLE_VERSION, self.dtype.name, self.shape, data)


class Parameter(Tensor):
    """A named tensor that a program keeps between runs. `+=` and its like write it."""

    _updates_in_place = True

    def __init__(self, default_input: Any, name: str | None = None, requires_grad: bool = True) -> None:
        super().__init__(default_input)
        self.name = "Parameter" if name is None else name
        self.requires_grad = requires_grad

    def set_data(self, data: Any) -> "Parameter":
        """Write a value of this shape, converted to this dtype."""
        value = Tensor(data, self.dtype)
        if value.shape != self.shape:
            raise ValueError(f"set_data: {self.name} has the shape {self.shape}, but got {value.shape}")
        given = Tensor(data)._array
        given = np.trunc(given) if self.dtype in dtypes.INTS and given.dtype.kind == "f" else given
        if self.dtype.kind in "iuqf" and (lost := dtypes.misfits(given, self.dtype)).size:
            raise ValueError(f"set_data: {self.name} is {self.dtype.name}, which cannot hold {lost[0]}")
        self.assign_value(value)
        return self

    def __copy__(self) -> "Parameter":
        return Parameter(self, self.name, self.requires_grad)

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled, (*super().__reduce__()[1], self.name, self.requires_grad)

    def __repr__(self) -> str:
        return f"Parameter(name={self.name!r}, {super().__repr__().removeprefix('Tensor(')}"


def unpickled(version: int, dtype: str, shape: Shape, data: bytes, *parameter: Any) -> Tensor:
    """Stored pickles name this function. They hold plain bytes, so they open under any version of numpy."""
    if version > _PICKLE_VERSION:
        raise ValueError(f"this is a pickle of version {version}, and opvm reads up to {_PICKLE_VERSION}")
    tensor = Tensor(np.frombuffer(data, dtypes.dtype(dtype).numpy).reshape(shape))
    return Parameter(tensor, *parameter) if parameter else tensor


def _array_from(data: Any, dtype: DType | None) -> NDArray[Any]:
    try:
        array = np.array(data, order="C")
        natural = dtypes.dtype(array.dtype)
    except (TypeError, ValueError):
        raise TypeError(f"Tensor: the data must be numbers in a regular shape, not {data!r:.80}") from None
    if natural is dtypes.float64 and type(data) in (float, list, tuple):
        natural = dtypes.float32
    if dtype in dtypes.INTS and array.dtype.kind == "f" and type(data) in (list, tuple):
        exact = np.array(data, object)  # numpy makes float64 of small ints beside one above 2**63
        if all(type(item) is int for item in exact.flat):
            array = (exact % 2**64).astype(np.uint64)
    if array.dtype is (dtype or natural).numpy:
        return array
    with np.errstate(all="ignore"):
        return dtypes.cast(array, dtype or natural)


def wrap(array: NDArray[Any]) -> Tensor:
    """A new tensor around `array`, with no copy. Nothing may write to the array afterwards."""
    tensor = _new(Tensor)
    tensor._array = array
    return tensor


def holding(value: NDArray[Any] | Unconverted) -> Tensor:
    """As `wrap`, and also for what stands for an array."""
    tensor = _new(Tensor)
    tensor._hold(value)
    return tensor


def lazily_cast(tensor: Tensor, dtype: DType) -> Tensor:
    """The tensor in another dtype, with no copy that lasts."""
    if tensor.dtype is dtype:
        return holding(tensor._held)
    lazy = tensor._unconverted
    is_exact = lazy and (lazy.source.dtype == lazy.dtype or lazy.source.itemsize < lazy.to.itemsize)
    return holding(Unconverted(lazy.source if lazy and is_exact else tensor._array, dtype))


def snapshot(value: Any) -> Any:
    """What a tensor holds now, in a new tensor. Any other value is itself."""
    return value._snapshot() if isinstance(value, Tensor) else value


def meta_of(value: Any) -> Any:
    """The type of a tensor. Any other value is its own type."""
    return MetaTensor(value.dtype, value.shape) if isinstance(value, Tensor) else value
