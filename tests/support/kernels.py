"""Writing kernels for the judge to try, as functions on arrays."""

import numpy as np
from opvm import vm
from opvm.registry import reference


def arrays(value):
    if isinstance(value, tuple | list):
        return tuple(map(arrays, value))
    return value.asnumpy() if isinstance(value, vm.Tensor) else value


def tensors(value):
    if isinstance(value, tuple | list):
        return tuple(map(tensors, value))
    return vm.Tensor(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def right(op, *args, **changes):
    """The reference's answer on arrays, with some attributes changed."""
    op = type(op)(**op.attributes | changes)
    return arrays(reference.get(op.name)(op)(*tensors(args)))


def kernel(table, name, dtypes="float32", wrapped=False):
    """Register `function(op, *args)`. It gets only valid calls in `dtypes`."""

    def enter(function):
        def getter(op):
            def run(*args):
                flat = [leaf for arg in args for leaf in (arg if isinstance(arg, tuple | list) else [arg])]
                kinds = {leaf.dtype.name for leaf in flat if isinstance(leaf, vm.Tensor)}
                if not kinds - {"int32", "int64", "bool"} <= set(dtypes.split()):
                    raise NotImplementedError
                op.result_type(*args)
                return function(op, *args) if wrapped else tensors(function(op, *arrays(args)))

            return run

        table[function.__name__] = name, dtypes.split(), getter
        return function

    return enter
