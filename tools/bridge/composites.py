"""Ops that MindSpore makes of others only on Ascend. Here they are made of the same ones."""

from contextlib import suppress
from typing import Any

from ...vm.errors import require

_ONE_TENSOR = 3
"""The `split_item` with which the groups' results are joined."""
_BY_ROWS, _BY_INNER = 0, 2
_REFUSALS = IndexError, TypeError, ValueError


def compose(ms: Any) -> None:
    """A graph's compiler already knows all but the first. Eager mode calls these objects."""
    ops = ms.ops.auto_generate.gen_ops_prim

    def func_max_pool2d(
        x: Any, kernel: Any, stride: Any, pads: Any, dilation: Any, ceils: bool, _: bool
    ) -> Any:
        return pool(kernel, stride, pads, dilation, ceils)(x)

    def index(self: Any, x: Any, indices: Any) -> Any:
        is_mask = (each.dtype in (ms.bool_, ms.uint8) for each in indices)
        parts = (ops.inner_non_zero_op(i).unbind() if mask else [i] for i, mask in zip(indices, is_mask))
        return by_positions(self, x, [each.long() for part in parts for each in part])

    def unpermute(_: Any, tokens: Any, places: Any, probs: Any = None, *options: Any) -> Any:
        alike = tokens if probs is None else tokens.to(probs.dtype)
        return ops.inner_moe_token_unpermute_op(alike, places, probs, *options).to(tokens.dtype)

    pool, by_positions = ops.MaxPoolWithIndices, ops.Index.__call__
    ms.ops.function.nn_func.func_max_pool2d_op = func_max_pool2d  # the compiler reads this function
    ops.Index.__call__, ops.MoeTokenUnpermute.__call__ = index, unpermute
    _compose_gmm(ms)
    _compose_subscripts(ms.Tensor)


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


def _compose_gmm(ms: Any) -> None:
    ops, functions = ms.ops.auto_generate, ms.ops.functional_overload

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
        type(getattr(functions, f"_{name}_instance")).__call__ = call
