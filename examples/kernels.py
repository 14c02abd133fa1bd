"""Three kernels in numpy, of which one has a bug. `opvm test examples/kernels.py` finds it."""

import numpy as np
from opvm import ops, vm
from opvm.registry import vm_impl_registry


def float32(x: vm.Tensor) -> np.ndarray:
    if x.dtype is not vm.float32:
        raise NotImplementedError("only float32")
    return x.asnumpy()


@vm_impl_registry.register(ops.ReLU)
def vm_impl_relu(self):
    return lambda x: vm.Tensor(np.maximum(float32(x), np.float32(0)))


@vm_impl_registry.register(ops.Sigmoid)
def vm_impl_sigmoid(self):
    return lambda x: vm.Tensor(1 / (1 + np.exp(-float32(x))), vm.float32)


@vm_impl_registry.register(ops.Softmax)
def vm_impl_softmax(self):
    def softmax(logits):
        x = float32(logits)
        exp = np.exp(x - x.max(initial=-np.inf))  # subtract the maximum, so that exp cannot overflow
        return vm.Tensor(exp / exp.sum(self.axis, keepdims=True))

    return softmax
