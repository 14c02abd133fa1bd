"""PyTorch's CPU kernels as a back end. With torch installed, run `opvm test examples/torch_kernels.py`.

Each entry of a table gets an op's arguments as torch's, in their own layout. A call that torch lacks, or
that means something else there, is marked as unsupported. No value is corrected.
"""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from opvm import ops, vm
from opvm.registry import vm_impl_registry

torch.set_num_threads(1)
aten = torch.ops.aten
Kernel = Callable[..., Any]

# How torch says that it lacks a dtype or an option. Any other exception refuses the call.
LACKS = re.compile(
    "not implemented|not support|unsupported|only support|could not infer output", re.IGNORECASE
)


def only_if(condition: Any, reason: str) -> None:
    if not condition:
        raise NotImplementedError(reason)


def to_torch(value: Any, seen: dict[int, torch.Tensor]) -> Any:
    """A tensor keeps its strides and offset, and one that is given twice stays one object."""
    if isinstance(value, tuple | list):
        return [to_torch(each, seen) for each in value]
    if isinstance(value, vm.DType):
        return getattr(torch, value.numpy.name)
    if not isinstance(value, vm.Tensor):
        return value
    if id(value) not in seen:
        strides, offset = value.stride(), value.storage_offset()
        only_if(min(strides, default=0) >= 0, "torch has no negative strides")
        places = offset + sum(i * step for i, step in zip(np.indices(value.shape, sparse=True), strides))
        storage = np.zeros(np.max(places, initial=offset) + 1, value.dtype.numpy)
        storage[places] = value.asnumpy()
        typed = torch.from_numpy(storage.view(np.uint8)).view(to_torch(value.dtype, seen))
        seen[id(value)] = typed.as_strided(value.shape, strides, offset)
    return seen[id(value)]


def from_torch(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(from_torch, result))
    if result.dtype is torch.bfloat16:  # torch cannot give it to numpy
        return vm.Tensor(result.view(torch.int16).numpy().view(vm.bfloat16.numpy))
    return vm.Tensor(result.numpy(force=True))


def register(table: dict[str, Kernel]) -> None:
    for name, kernel in table.items():
        vm_impl_registry.register(getattr(ops, name))(functools.partial(getter, kernel))


def getter(kernel: Kernel, op: Any) -> Kernel:
    """A kernel whose first parameter is `op` gets the primitive there, for its attributes."""
    if inspect.isfunction(kernel) and kernel.__code__.co_varnames[:1] == ("op",):
        kernel = functools.partial(kernel, op)

    def run(*args: Any) -> Any:
        try:
            return from_torch(kernel(*to_torch(args, {})))
        except (RuntimeError, TypeError) as error:
            only_if(not LACKS.search(str(error)), str(error))
            raise

    return run


def unless(differs: Kernel, reason: str, kernel: Kernel) -> Kernel:
    """`kernel`, except on the calls for which `differs` is true."""

    def run(*args: Any) -> Any:
        only_if(not differs(*args), reason)
        return kernel(*args)

    return run


def binary(kernel: Kernel) -> Kernel:
    """A number stays a number where torch takes one, and else becomes a tensor of the common dtype."""

    def run(x: Any, y: Any) -> Any:
        tensors = [each for each in (x, y) if torch.is_tensor(each)]
        only_if(tensors, "torch wants a tensor")
        mixed = len({each.dtype for each in tensors}) > 1
        only_if(not mixed or all(each.ndim for each in tensors), "torch promotes a 0-d tensor like a number")
        if kernel in (torch.add, torch.sub, torch.mul, torch.div, torch.pow, torch.remainder):
            return kernel(x, y)
        dtype = torch.result_type(x, y)
        x, y = (a if torch.is_tensor(a) else torch.from_numpy(np.array(a)).to(dtype) for a in (x, y))
        return kernel(x, y)

    return run


def indexed(kernel: Kernel) -> Kernel:
    def counts_from_the_end(x: torch.Tensor, dim: int, index: torch.Tensor, *_: Any) -> Any:
        return index.is_signed() and (index < 0).any()

    return unless(counts_from_the_end, "torch has no negative indices", kernel)


def drawn(kernel: Kernel, count: int) -> Kernel:
    """For an op whose first `count` arguments are followed by a seed, an offset and perhaps a dtype."""

    def run(*args: Any) -> Any:
        seed, offset, *rest = args[count:]
        return kernel(*args[:count], generator=generator(seed, offset), dtype=rest[0] if rest else None)

    return run


def generator(seed: torch.Tensor, offset: torch.Tensor) -> torch.Generator:
    return torch.Generator().manual_seed(hash((int(seed), int(offset))))


def floor_divide(x: torch.Tensor, y: torch.Tensor) -> Any:
    only_if(not (x.isinf().any() or y.isinf().any()), "torch floors infinities as Python's // does")
    return torch.floor_divide(x, y)


def total(x: torch.Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
    only_if(dtype or x.dtype not in (torch.uint16, torch.uint32, torch.uint64), "torch sums these in int64")
    return torch.sum(x, dim, keepdim, dtype=dtype)


def cumsum(x: torch.Tensor, dim: int, dtype: Any = None) -> Any:
    return torch.cumsum(x, dim, dtype=dtype or (torch.int64 if x.dtype is torch.bool else x.dtype))


def max_pool(op: Any, x: torch.Tensor) -> Any:
    y, places = F.max_pool2d_with_indices(x, op.kernel_size, op.strides, op.pads, op.dilation, op.ceil_mode)
    return y, places.to(to_torch(op.argmax_type, {}))


def layer_norm(x: torch.Tensor, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Any:
    """The statistics are float32. For a half float, torch gives those only with float32 parameters."""
    if x.itemsize == 2:
        weight = torch.ones(shape) if weight is None else weight.float()
        bias = None if bias is None else bias.float()
    y, mean, rstd = torch.native_layer_norm(x, shape, weight, bias, eps)
    return y, mean.float(), rstd.float()


def group_norm(x: torch.Tensor, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Any:
    # F.group_norm packs its tensors too, but does not return the statistics.
    x, weight, bias = (each if each is None else each.contiguous() for each in (x, weight, bias))
    return torch.native_group_norm(x, weight, bias, len(x), x.size(1), x.shape[2:].numel(), groups, eps)


def logits_loss(op: Any, x: torch.Tensor, y: torch.Tensor, weight: Any = None, positive: Any = None) -> Any:
    return F.binary_cross_entropy_with_logits(x, y, weight, reduction=op.reduction, pos_weight=positive)


UNARY = {
    "Abs": unless(torch.is_complex, "torch gives a real dtype", torch.abs),
    "Square": unless(lambda x: x.dtype is torch.bool, "torch gives int64", torch.square),
    "Neg": torch.neg, "Reciprocal": torch.reciprocal,
    "Sqrt": torch.sqrt, "Rsqrt": torch.rsqrt, "Exp": torch.exp, "Expm1": torch.expm1,
    "Log": torch.log, "Log1p": torch.log1p, "Sin": torch.sin, "Cos": torch.cos, "Tanh": torch.tanh,
    "Erf": torch.erf, "Erfinv": torch.erfinv, "Floor": torch.floor, "Ceil": torch.ceil,
    "ReLU": F.relu, "ReLU6": F.relu6, "Sigmoid": torch.sigmoid, "SiLU": F.silu, "Mish": F.mish,
    "HSwish": F.hardswish,
}  # fmt: skip
BINARY = {
    "Add": torch.add, "Sub": torch.sub, "Mul": torch.mul, "Div": torch.div, "Pow": torch.pow,
    "FloorDiv": floor_divide, "FloorMod": torch.remainder, "Atan2": torch.atan2,
    "Maximum": torch.maximum, "Minimum": torch.minimum, "Less": torch.lt, "Equal": torch.eq,
    "BitwiseAnd": torch.bitwise_and,
}  # fmt: skip
ACTIVATIONS = {
    "GeLU": lambda x: F.gelu(x, approximate="tanh"),
    "GeluExt": lambda x, approximate="none": F.gelu(x, approximate=approximate),
    "Elu": lambda op, x: F.elu(x, op.alpha),
    "Softmax": lambda op, x: F.softmax(x, *op.axis),
    "LogSoftmax": lambda op, x: F.log_softmax(x, op.axis),
    "ReluGrad": lambda dy, x: aten.threshold_backward(dy, x, 0),
    "SigmoidGrad": lambda y, dy: aten.sigmoid_backward(dy, y),
    "TanhGrad": lambda y, dy: aten.tanh_backward(dy, y.conj()),  # torch conjugates, and MindSpore does not
    "SiLUGrad": aten.silu_backward,
    "SoftmaxBackward": lambda dy, y, dim=-1: aten._softmax_backward_data(dy, y, dim, y.dtype),
}
REDUCTIONS = {
    "SumExt": total,
    "MeanExt": lambda x, dim=None, keepdim=False, dtype=None: torch.mean(x, dim, keepdim, dtype=dtype),
    "ReduceMax": lambda op, x, axis=(): torch.amax(x, axis, op.keep_dims),
    "ReduceMin": lambda op, x, axis=(): torch.amin(x, axis, op.keep_dims),
    "LogSumExp": unless(lambda x, dim, *_: dim == [], "torch wants an axis", torch.logsumexp),
    "Var": lambda x, dim=None, lost=1, keepdim=False: torch.var(x, dim, correction=lost, keepdim=keepdim),
    "Std": lambda x, dim=None, lost=1, keepdim=False: torch.std(x, dim, correction=lost, keepdim=keepdim),
    "CumsumExt": cumsum,
    "Cummax": lambda op, x: torch.cummax(x, op.axis),
    "ArgMaxExt": torch.argmax,
    "ArgMinExt": torch.argmin,
    "ArgMaxWithValue": lambda op, x: torch.max(x, op.axis, op.keep_dims)[::-1],
    "SortExt": lambda x, dim=-1, down=False, stable=False: x.sort(dim=dim, descending=down, stable=stable),
    "TopkExt": torch.topk,
}
LAYERS = {
    "MatMul": lambda op, x, y: torch.mm(x.mT if op.transpose_a else x, y.mT if op.transpose_b else y),
    "BatchMatMul": lambda op, x, y: (x.mT if op.transpose_a else x) @ (y.mT if op.transpose_b else y),
    "MatMulExt": torch.matmul,
    "Dense": F.linear,
    "Addmm": lambda c, x, y, beta=1, alpha=1: torch.addmm(c, x, y, beta=beta, alpha=alpha),
    "Conv1DExt": F.conv1d,
    "Conv2DExt": F.conv2d,
    "Conv3DExt": F.conv3d,
    "ConvTranspose2D": F.conv_transpose2d,
    "AvgPool2D": F.avg_pool2d,
    "AdaptiveAvgPool2DExt": F.adaptive_avg_pool2d,
    "MaxPoolWithIndices": max_pool,
    "LayerNormExt": layer_norm,
    "GroupNorm": group_norm,
    "MSELossExt": lambda x, y, reduction="mean": F.mse_loss(x, y, reduction=reduction),
    "L1LossExt": lambda x, y, reduction="mean": F.l1_loss(x, y, reduction=reduction),
    "SmoothL1Loss": lambda op, x, y: F.smooth_l1_loss(x, y, reduction=op.reduction, beta=op.beta),
    "BinaryCrossEntropy": lambda op, x, y, w=None: F.binary_cross_entropy(x, y, w, reduction=op.reduction),
    "BCEWithLogitsLoss": logits_loss,
}
ARRAYS = {
    "GatherD": indexed(torch.gather),
    "IndexSelect": indexed(torch.index_select),
    "ScatterAddExt": indexed(torch.scatter_add),
    "IndexAddExt": indexed(lambda x, dim, index, rows, alpha=1: x.index_add(dim, index, rows, alpha=alpha)),
    "MaskedFill": torch.masked_fill,
    "Concat": lambda op, tensors: torch.cat(tensors, op.axis),
    "StackExt": lambda op, tensors: torch.stack(tensors, op.dim),
    "ConstantPadND": torch.constant_pad_nd,
    "ReflectionPad2D": aten.reflection_pad2d,
    "Transpose": lambda x, dims: x.permute(dims).contiguous(),
    "Tile": torch.tile,
    "ReverseV2": lambda op, x: torch.flip(x, op.axis),
    "TrilExt": torch.tril,
    "Cast": lambda x, dtype: torch.as_tensor(x).to(dtype),
}
RANDOM = {
    "RandExt": drawn(torch.rand, 1),
    "Randn": drawn(torch.randn, 1),
    "RandInt": drawn(torch.randint, 3),
    "RandpermExt": drawn(torch.randperm, 1),
    "BernoulliExt": lambda p, *state: torch.bernoulli(p, generator=generator(*state)),
}

register(UNARY | {name: binary(kernel) for name, kernel in BINARY.items()})
register(ACTIVATIONS | REDUCTIONS | LAYERS | ARRAYS | RANDOM)
