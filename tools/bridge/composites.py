"""Ops that MindSpore makes of others only on Ascend. Here they are made of the same ones."""

from contextlib import suppress
from typing import Any

from ...vm.errors import require

_ONE_TENSOR = 3
"""The `split_item` with which the groups' results are joined."""
_BY_ROWS, _BY_INNER = 0, 2
_REFUSALS = IndexError, TypeError, ValueError


def compose(ms: Any) -> None:
    """A graph's compiler already knows most of them. Eager mode calls the objects that are changed here."""
    for part in _compose_layers, _compose_positions, _compose_by_compiler, _compose_gmm:
        part(ms, ms.ops.auto_generate)
    _compose_subscripts(ms.Tensor)


def _overload(ms: Any, name: str) -> Any:
    """The class whose one object chooses among the ops of a function."""
    return type(getattr(ms.ops.functional_overload, f"_{name}_instance"))


def _compose_layers(ms: Any, ops: Any) -> None:
    pool = ops.MaxPoolWithIndices

    def func_max_pool2d(
        x: Any, kernel: Any, stride: Any, pads: Any, dilation: Any, ceils: bool, _: bool
    ) -> Any:
        return pool(kernel, stride, pads, dilation, ceils)(x)

    def dropout2d(_: Any, x: Any, p: float, training: bool, inplace: bool, *seeds: Any) -> Any:
        if not training:
            return x
        factors = ops.dropout_ext_op(x.new_ones((*x.shape[:2], *[1] * (x.ndim - 2))), p, *seeds)[0]
        return x.mul_(factors) if inplace else x * factors

    def unpermute(_: Any, tokens: Any, places: Any, probs: Any = None, *options: Any) -> Any:
        alike = tokens if probs is None else tokens.to(probs.dtype)
        return ops.inner_moe_token_unpermute_op(alike, places, probs, *options).to(tokens.dtype)

    ms.ops.function.nn_func.func_max_pool2d_op = func_max_pool2d  # the compiler reads this function too
    ops.Dropout2dExt.__call__, ops.MoeTokenUnpermute.__call__ = dropout2d, unpermute
    ms.Tensor.type_as = lambda x, other: x.to(other.dtype)  # the gradient of TypeAs reads a freed tensor
    ops.TypeAs.__call__ = staticmethod(ms.Tensor.type_as)


def _compose_positions(ms: Any, ops: Any) -> None:
    """The shapes of these depend on a mask."""
    by_positions, choose = ops.Index.__call__, _overload(ms, "where").__call__

    def coordinates(_: Any, x: Any) -> Any:
        return ops.non_zero_op(x if x.ndim else x[None]).unbind(1)

    def where(self: Any, condition: Any, *args: Any, **options: Any) -> Any:
        return choose(self, condition, *args, **options) if args or options else coordinates(self, condition)

    def index(self: Any, x: Any, indices: Any) -> Any:
        parts = (coordinates(self, i) if i.dtype in (ms.bool_, ms.uint8) else [i.long()] for i in indices)
        return by_positions(self, x, [each for part in parts for each in part])

    ops.NonZeroExt.__call__, ops.Index.__call__, _overload(ms, "where").__call__ = coordinates, index, where


def _compose_by_compiler(ms: Any, ops: Any) -> None:
    """Each call is a small graph, which is compiled once for each signature."""
    product, loss = ms.ops.functional_overload._einsum_instance, ops.cosine_embedding_loss_op

    @ms.jit
    def einsum(equation: str, *operands: Any) -> Any:
        return product(equation, operands)

    @ms.jit
    def cosine_embedding_loss(*args: Any) -> Any:
        return loss(*args)

    _overload(ms, "einsum").__call__ = lambda _, equation, operands: einsum(equation, *operands)
    ops.CosineEmbeddingLoss.__call__ = staticmethod(cosine_embedding_loss)


def _compose_subscripts(tensor: Any) -> None:
    """`x[i]` and `x[i] = y`. What Ascend refuses, such as a negative step, is done as on the CPU."""
    get_on_cpu, set_on_cpu = tensor._getitem_origin, tensor._setitem_origin

    def get_item(x: Any, index: Any) -> Any:
        if x.parent_tensor_ is None:
            with suppress(*_REFUSALS):
                return x._getitem(index)
        return get_on_cpu(x, index)

    def set_item(x: Any, index: Any, value: Any) -> Any:
        if x.parent_tensor_ is not None:  # a copy from `get_on_cpu`, whose writes go on to that parent
            return set_on_cpu(x, index, value)
        with suppress(*_REFUSALS):
            return x._setitem(index, value)
        return x.copy_(set_on_cpu(x.clone(), index, value))  # it would part a view from its base

    tensor._getitem_origin, tensor._setitem_origin = get_item, set_item


def _compose_gmm(ms: Any, ops: Any) -> None:
    def product(x: Any, weight: Any, bias: Any, groups: Any, axis: int, list_type: int) -> tuple[Any, ...]:
        options = {"group_list": groups, "split_item": _ONE_TENSOR, "group_type": axis}
        if isinstance(groups, ms.Tensor):
            return tuple(ops.grouped_matmul_v4(x, weight, bias, **options, group_list_type=list_type))
        return tuple(ops.grouped_matmul_v2(x, weight, bias, **options))

    def turned(tensors: Any) -> list[Any]:
        return [ms.mint.transpose(x, -1, -2) for x in tensors]

    def for_x(_: Any, grad: Any, weight: Any, group_list: Any = None, group_list_type: int = 0) -> Any:
        return product(grad, turned(weight), None, group_list, _BY_ROWS, group_list_type)

    def for_both(
        _: Any, grad: Any, x: Any, weight: Any, group_list: Any = None, group_list_type: int = 0
    ) -> Any:
        for_weight = product(turned(x), grad, None, group_list, _BY_INNER, group_list_type)
        return for_x(_, grad, weight, group_list, group_list_type) + for_weight

    class WithGradient(ms.common._grad_function._Function):
        """MindSpore's own gradient of a grouped product calls ops that only Ascend has."""

        @staticmethod
        def forward(saved: Any, options: Any, count: int, *tensors: Any) -> Any:
            saved.call = tensors[:count], tensors[count:], *options
            return product(*saved.call)[0]

        @staticmethod
        def backward(saved: Any, grad: Any) -> Any:
            x, weight, bias, groups, axis, list_type = saved.call
            require(bias is None and axis == _BY_ROWS, "gmm has a gradient only by rows, and without a bias")
            return None, None, *for_both(None, [grad], x, weight, groups, list_type)

    def gmm(
        _: Any,
        x: Any,
        weight: Any,
        bias: Any = None,
        group_list: Any = None,
        group_type: int = 0,
        group_list_type: int = 0,
    ) -> Any:
        return (WithGradient.apply((bias, group_list, group_type, group_list_type), len(x), *x, *weight),)

    for name, call in {"gmm": gmm, "gmm_backward": for_both, "gmm_backward_fusion": for_x}.items():
        _overload(ms, name).__call__ = call
