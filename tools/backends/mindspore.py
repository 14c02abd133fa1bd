"""The real MindSpore, on its current device."""

import contextlib
import importlib
import inspect
import os
import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from ...registry import reference
from ...vm.calls.annotations import convert
from ...vm.calls.attributes import attribute_fields, attribute_types
from ...vm.primitive import Primitive, Structural
from ...vm.values import dtypes
from ...vm.values.dtypes import DType
from ...vm.values.layout import Layout, owner
from ...vm.values.tensor import Tensor, wrap
from ...vm.values.trees import leaves, mapped
from ..abi.arguments import writes_views
from .base import Backend, Declined, Offer

try:
    # Imported with this module, so that a worker which is forked after a crash need not import it again.
    ms: Any = importlib.import_module("mindspore")
except ModuleNotFoundError as error:
    raise ImportError(f"{error}; install opvm with the extra `mindspore`") from None

JIT_LEVELS = {"kbk": "O0", "graph": "O1"}
NO_KERNEL = re.compile("Unsupported data type|The kernel .* unregistered|Unsupported op")
"""Refusals that hold for all shapes and values. Each takes milliseconds, so the first one is cached."""
FAILED_LAUNCH = re.compile(r"\blaunch\w*\b.{0,60}\b(fail|error)|\bfail\w* to launch", re.IGNORECASE)
"""MindSpore found a kernel and the call passed its checks, so it claims to support the call."""
RESPELLINGS: tuple[Callable[[Any], Any], ...] = (
    lambda value: value,
    lambda value: value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value,
    lambda value: value[2:] if isinstance(value, tuple) and value[:2] == (1, 1) and value[2:] else value,
    lambda value: list(value) if isinstance(value, tuple) else value,
    lambda value: int(value) if isinstance(value, float) and value.is_integer() else value,
)
"""We keep an attribute in one normal form, and some constructors take only another."""
LEFT_OUT = (
    # Its kernel reads the scratch output of MindSpore's own LSTM, which the reference cannot supply.
    "LSTMGrad",
    # They write files.
    *("TensorDump", "DumpGradient"),
    # They wait for a kernel compiler, which MindSpore's wheel lacks.
    *("COO2CSR", "CSR2COO", "CSRDiv", "CSRGather", "CSRMM", "CSRMV", "CSRMul", "CSRReduceSum"),
)


class Compiled(ms.nn.Cell):
    """One call of a primitive, for the compiler."""

    def __init__(self, primitive: Any) -> None:
        super().__init__()
        self.primitive = primitive

    def construct(self, *args: Any) -> Any:
        return self.primitive(*args)


class MindSpore(Backend):
    """MindSpore raises the same exceptions for a dtype, rank or option that it lacks as for an invalid call.

    So a refusal counts as unsupported, with its message as the reason, unless it is a failed launch or the
    tester finds that only a size caused it.
    """

    modes = ("pynative", *JIT_LEVELS)
    native = True
    stride = 4  # most calls compile a kernel, which takes milliseconds

    def __init__(self, mode: str = "pynative") -> None:
        super().__init__(mode)
        self._lacking: dict[str, str] = {}
        self._kept: deque[tuple[Primitive, Any]] = deque(maxlen=4)
        os.environ.setdefault("MS_OM_PATH", tempfile.gettempdir())  # or a refusal leaves rank_0/ behind
        # A crash must happen during its call. Idle threads spin, and make a small call ten times as slow.
        ms.runtime.launch_blocking()
        self._on_cpu = ms.get_context("device_target") == "CPU"
        if self._on_cpu:
            ms.device_context.cpu.op_tuning.threads_num(1)
        with contextlib.suppress(SystemError):  # under numpy 2, the first call with a Python number fails
            ms.ops.Add()(ms.Tensor(np.ones(1, np.float32)), 1.0)
        if mode in JIT_LEVELS:
            ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": JIT_LEVELS[mode]})

    def ops(self) -> Offer:
        return dict.fromkeys(SHARED)

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        if self._on_cpu and op.name == "BatchNorm" and op.attributes["data_format"] == "NHWC":
            raise NotImplementedError("NHWC is documented only for the GPU, though the CPU accepts it")
        args = op.operands(args)
        if self._on_cpu and op.name == "InplaceCopy" and isinstance(args[0], Tensor) and _is_strided(args[0]):
            raise NotImplementedError("on the CPU it warns that it cannot copy into a view")
        signature = repr([op.name, *map(_kind, leaves((args, op.attributes)))])
        if signature in self._lacking:
            raise NotImplementedError(self._lacking[signature])
        primitive = None
        try:
            primitive = self._primitive_for(op)
            theirs = _arguments(args, self._parameters(op, args))
            result = (Compiled(primitive) if self.mode in JIT_LEVELS else primitive)(*theirs)
            result, after = mapped(_import, (result, theirs))  # kernels run late, and may fail only here
        except Exception as error:
            reason = _reason(error)
            if NO_KERNEL.search(str(error)):
                self._lacking[signature] = reason
                raise NotImplementedError(reason) from None
            if FAILED_LAUNCH.search(reason):
                raise RuntimeError(reason) from None
            if primitive is None or type(error) is TypeError:  # an attribute or a type, so never a size
                raise NotImplementedError(reason) from None
            raise Declined(reason) from None
        for arg, value in zip(leaves(args), leaves(after)):
            if isinstance(arg, Tensor) and _is_new_value(value, arg):
                arg.assign_value(value)
        return result

    def _primitive_for(self, op: Primitive) -> Any:
        """The same object for the same `op` object, so that it keeps any state from call to call."""
        for ours, theirs in self._kept:
            if ours is op:
                return theirs
        self._kept.append((op, _primitive(op)))
        return self._kept[-1][1]

    def _parameters(self, op: Primitive, args: Sequence[Any]) -> list[Tensor]:
        """The arguments that are written, but for views where the op is made to write through them."""
        written = [arg for i, arg in enumerate(args) if i in op.access.writes and isinstance(arg, Tensor)]
        takes_views = writes_views(op.name) and self.mode not in JIT_LEVELS
        return [arg for arg in written if not (takes_views and _is_strided(arg))]


def _kind(value: Any) -> Any:
    """What decides whether MindSpore has a kernel. A view may need one more, which packs it."""
    if isinstance(value, Tensor):
        return value.dtype, _is_strided(value)
    return value if isinstance(value, DType) else type(value)


def _is_new_value(value: Tensor, arg: Tensor) -> bool:
    is_alike = (arg.dtype, arg.shape) == (value.dtype, value.shape)
    return is_alike and arg._array.tobytes() != value._array.tobytes()


def _reason(error: Exception) -> str:
    """The first line of a message that is not a separator, a heading, or a request to report the error."""
    lines = (line for line in str(error).splitlines() if line[:1] not in "-")
    return next((line for line in lines if "create an issue" not in line), repr(error))


def _is_generated(primitive: type) -> bool:
    return "auto_generate" in primitive.__module__


def _classes() -> dict[str, type]:
    """MindSpore's primitives by name. Of two with one name, the public or else the generated one wins."""

    def descendants(base: type) -> Iterator[type]:
        for each in base.__subclasses__():
            yield each
            yield from descendants(each)

    def rank(each: type) -> tuple[bool, bool]:
        return getattr(ms.ops, each.__name__, None) is each, _is_generated(each)

    return {each.__name__: each for each in sorted(descendants(ms.ops.Primitive), key=rank)}


CLASSES = _classes()
SHARED = [
    name
    for name in reference.names()
    if name in CLASSES and name not in LEFT_OUT and not issubclass(reference.primitive(name), Structural)
]
"""Found once, since it imports every op, and a worker is forked for each op and after each crash."""


def _primitive(op: Primitive) -> Any:
    """MindSpore's op. An attribute that has its default is left out, so MindSpore's default is tested too."""
    theirs = CLASSES[op.name]
    parameters = inspect.signature(theirs.__init__).parameters
    defaults = _defaults(op)
    given = {
        name: mapped(_export, value)
        for name, value in op.attributes.items()
        if name not in defaults
        or repr(value) != repr(defaults[name])
        or (name in parameters and parameters[name].default is inspect.Parameter.empty)
    }
    refusals = []
    for respelled in RESPELLINGS:
        try:
            primitive = theirs(**{name: respelled(given[name]) for name in given.keys() & parameters.keys()})
        except (TypeError, ValueError) as refusal:
            refusals.append(refusal)
            continue
        for name in given.keys() - parameters.keys():  # exports have attributes that no constructor takes
            primitive.add_prim_attr(name, given[name])
        return primitive
    raise refusals[0]


def _defaults(op: Primitive) -> dict[str, Any]:
    kind = type(op)
    annotations = attribute_types(kind)
    return {
        field.name: convert(field.default, annotations[field.name], field.name)
        for field in attribute_fields(kind)
        if field.default is not attrs.NOTHING
    }


def _arguments(args: Sequence[Any], parameters: Sequence[Tensor]) -> list[Any]:
    """`args` for MindSpore, with one of its tensors for each of ours. A Parameter is always packed."""
    made = {id(each): ms.Parameter(_export(each), name=f"p{i}") for i, each in enumerate(parameters)}

    def argument(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return _export(value)
        if id(value) not in made:
            made[id(value)] = _view(value) if _is_strided(value) else _export(value)
        return made[id(value)]

    return [mapped(argument, arg) for arg in args]


def _is_strided(x: Tensor) -> bool:
    """Whether its layout needs a view that MindSpore has. A slice with a negative step is a copy there."""
    layout = x._layout()
    return layout != Layout.packed(x.shape) and x.size > 0 and min(layout.strides, default=0) >= 0


def _view(x: Tensor) -> Any:
    """A view with the strides and the offset of `x`, over a copy of its whole storage."""
    assert x._window
    storage = owner(x._window.laid_out(x._window.root._array)).reshape(-1).view(x.dtype.numpy)
    return CLASSES["AsStrided"]()(_export(wrap(storage)), x.shape, tuple(x.stride()), x.storage_offset())


def _export(value: Any) -> Any:
    if isinstance(value, DType):
        return getattr(ms, "bool_" if value is dtypes.bool_ else value.name)
    if not isinstance(value, Tensor):
        return value
    if value.dtype is dtypes.bfloat16:  # MindSpore's own numpy bfloat16 is not ml_dtypes'
        return ms.Tensor(value.asnumpy().astype(np.float32), ms.bfloat16)
    if value.dtype in dtypes.QUANTISED:  # as bytes, since its own conversion to hifloat8 changes values
        raw = ms._c_expression.TensorPy.convert_bytes_to_tensor
        return ms.Tensor(raw(value._array.tobytes(), value.shape, _export(value.dtype)))
    return ms.Tensor(value.asnumpy())


def _import(value: Any) -> Any:
    if isinstance(value, ms.dtype.Type):
        return dtypes.of_mindspore(value)
    if not hasattr(value, "asnumpy"):
        return value
    if value.dtype == ms.bfloat16:
        return Tensor(value.astype(ms.float32).asnumpy(), dtypes.bfloat16)
    if (dtype := dtypes.of_mindspore(value.dtype)) in dtypes.QUANTISED:
        return Tensor(np.frombuffer(value.contiguous().get_bytes(), dtype.numpy).reshape(value.shape))
    return Tensor(value.asnumpy())
