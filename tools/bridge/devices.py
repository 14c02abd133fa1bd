"""Lets a script that asks for an accelerator run on the CPU."""

import functools
import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from types import CodeType, FrameType
from typing import Any

from .sinking import without_queue

_ACCELERATORS = ("Ascend", "Davinci", "GPU")
_REFUSING_NHWC = {
    "nn.layer.conv": ("_Conv",),
    "nn.layer.normalization": ("_BatchNorm",),
    "nn.layer.pooling": ("_PoolNd",),
    "ops.deprecated": ("BNTrainingReduce", "BNTrainingUpdate", "MaxPoolWithArgmax"),
    "ops.operations._grad_ops": ("Conv2DBackpropFilter", "MaxPoolGradWithArgmax", "_PoolGrad"),
    "ops.operations.nn_ops": ("Conv2D", "Conv2DBackpropInput", "_Pool"),
}
"""The classes of each module whose `__init__` takes that format only on a GPU. opvm has it."""


def retarget(ms: Any, tell: Callable[[str], None]) -> None:
    """`tell` gets the name of the accelerator, whenever the script asks for it."""
    set_context, get_context, set_device, jit = ms.set_context, ms.get_context, ms.set_device, ms.jit
    asked, checks = "CPU", _checks_of_format()

    def instead_of(device: Any) -> Any:
        nonlocal asked
        if device in _ACCELERATORS:
            tell(device)
        asked = device if device in (*_ACCELERATORS, "CPU") else asked
        return "CPU" if device in _ACCELERATORS else device

    def set_context_on_cpu(**options: Any) -> Any:
        if "device_target" in options:
            options["device_target"] = instead_of(options["device_target"])
        return set_context(**options)

    def get_context_as_asked(attr_key: str) -> Any:
        """The script takes its branch for the accelerator, and MindSpore its branch for the CPU."""
        is_told = attr_key == "device_target" and _may_see_accelerator(sys._getframe(1), checks)
        return asked if is_told else get_context(attr_key)

    def set_device_to_cpu(device_target: str, device_id: int | None = None) -> None:
        if instead_of(device_target) != "CPU":
            set_device(device_target, device_id)  # which refuses it

    def jit_without_ge(*args: Any, **options: Any) -> Any:
        return jit(*args, **options | ({"backend": "ms_backend"} if options.get("backend") == "GE" else {}))

    new = {
        set_context: set_context_on_cpu,
        get_context: get_context_as_asked,
        set_device: set_device_to_cpu,
        jit: jit_without_ge,
    }
    _replace(new | without_queue(ms) | dict.fromkeys(_tunings(), _ignore))


def _checks_of_format() -> set[CodeType]:
    classes = (
        getattr(import_module(f"mindspore.{module}"), name)
        for module, names in _REFUSING_NHWC.items()
        for name in names
    )
    return {inspect.unwrap(each.__init__).__code__ for each in classes}


def _may_see_accelerator(caller: FrameType, checks: set[CodeType]) -> bool:
    """Within MindSpore, only one of `checks` that would refuse the CPU."""
    if caller.f_globals.get("__name__", "").partition(".")[0] != "mindspore":
        return True
    return caller.f_code in checks and caller.f_locals.get("data_format") == "NHWC"


def _tunings() -> list[Any]:
    """The functions that tune an accelerator's kernels. They refuse to run on the CPU."""
    packages = [f"mindspore.device_context.{device}.op_" for device in ("ascend", "gpu")]
    modules = [module for name, module in sys.modules.items() if name.startswith(tuple(packages))]
    found = ((x, module) for module in modules for x in vars(module).values() if inspect.isfunction(x))
    return [x for x, module in found if x.__module__ == module.__name__]


def _ignore(*_: Any, **__: Any) -> None:
    pass


def _replace(new: dict[Any, Any]) -> None:
    """MindSpore's modules import these functions from each other, so each has many names."""
    for old, function in new.items():
        if function is not _ignore:
            functools.update_wrapper(function, old)
    for name, module in list(sys.modules.items()):
        for key, value in list(vars(module).items()) if name.partition(".")[0] == "mindspore" else ():
            if inspect.isfunction(value) and value in new:
                setattr(module, key, new[value])
