"""A small `mindspore` package of opvm's own objects, so that a file of MindSpore's getters loads as it is."""

import re
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .... import ops, vm
from ....registry import get_vm_impl_fn, vm_impl_registry
from ....vm.calls.annotations import AnyDType, convert
from ....vm.values import dtypes

_IMPORT = re.compile(rb"^\s*from mindspore\.ops\b[\w.]* import [^#\n]*\bvm_impl_registry\b", re.MULTILINE)
_OPS = (
    "ops",
    "ops.operations",
    "ops.operations._grad_ops",
    "ops.operations._inner_ops",
    "ops.auto_generate",
    "ops.auto_generate.gen_ops_prim",
)


def is_needed(source: Path) -> bool:
    """Whether a file, or one in a package, takes its registry from MindSpore."""
    files = source.glob("*.py") if source.is_dir() else [source]
    return any(_IMPORT.search(file.read_bytes()) for file in files)


def install() -> None:
    """From now on `import mindspore` finds the stand-in."""
    types = {"bool_" if each is dtypes.bool_ else each.name: each for each in dtypes.KNOWN}
    types |= {"dtype_to_nptype": lambda x: _dtype(x).numpy.type, "tensor_type": type("TensorType", (), {})()}
    values = {"Tensor": vm.Tensor, "Parameter": vm.Parameter}
    contents: dict[str, dict[str, Any]] = {
        "": values | types,
        "common": values,
        "common.tensor": values,
        "common.parameter": values,
        "common.dtype": types,
        "_c_expression": {"typing": SimpleNamespace(type_id_to_type=_dtype)},
        "_checkparam": {"check_positive_int": _check_positive_int, "check_value_type": _check_value_type},
        **{name: {"__getattr__": _op} for name in _OPS},
        "ops.vm_impl_registry": {"vm_impl_registry": vm_impl_registry, "get_vm_impl_fn": get_vm_impl_fn},
    }
    for name, content in contents.items():
        module = ModuleType(f"mindspore.{name}".strip("."), "opvm's stand-in for MindSpore")
        vars(module).update(content, __path__=[])
        sys.modules[module.__name__] = module
        if name:
            parent, _, own = module.__name__.rpartition(".")
            setattr(sys.modules[parent], own, module)
    vars(sys.modules["mindspore"])["dtype"] = sys.modules["mindspore.common.dtype"]
    vars(sys.modules["mindspore.ops"]).update(contents["ops.vm_impl_registry"])


def _op(name: str) -> Any:
    """The class of an op. One that opvm lacks can still be registered by its name, and is then reported."""
    return getattr(ops, name) if name.startswith("__") else getattr(ops, name, name)


def _dtype(given: Any) -> dtypes.DType:
    return convert(given, AnyDType, "dtype")


def _check_positive_int(value: Any, name: str = "value", *_: Any) -> Any:
    vm.require(type(value) is int and value > 0, f"`{name}` must be a positive int, but is {value!r}")
    return value


def _check_value_type(name: str, value: Any, kinds: Any, *_: Any) -> Any:
    kinds = tuple(kinds) if isinstance(kinds, tuple | list) else kinds
    vm.require(isinstance(value, kinds), f"`{name}` cannot be {value!r}", TypeError)
    return value
