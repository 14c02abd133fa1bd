"""`gmm` and its gradient in eager mode, as grouped products."""

from collections.abc import Callable
from copy import copy
from typing import Any

from ...vm.errors import require

_ONE_TENSOR = 3
"""The `split_item` with which the groups' results are joined."""
_BY_ROWS, _BY_INNER = 0, 2


def gmm_functions(ms: Any) -> dict[str, Callable[..., Any]]:
    """By MindSpore's names for them."""
    ops = ms.ops.auto_generate

    def product(x: Any, weight: Any, bias: Any, groups: Any, axis: int, list_type: int) -> tuple[Any, ...]:
        options = {"group_list": groups, "split_item": _ONE_TENSOR, "group_type": axis}
        if isinstance(groups, ms.Tensor):
            return tuple(ops.grouped_matmul_v4(x, weight, bias, **options, group_list_type=list_type))
        return tuple(ops.grouped_matmul_v2(x, weight, bias, **options))

    def turned(tensors: Any) -> list[Any]:
        return [ms.mint.transpose(x, -1, -2) for x in tensors]

    def for_x(grad: Any, weight: Any, group_list: Any = None, group_list_type: int = 0) -> Any:
        return product(grad, turned(weight), None, group_list, _BY_ROWS, group_list_type)

    def for_both(grad: Any, x: Any, weight: Any, group_list: Any = None, group_list_type: int = 0) -> Any:
        for_weight = product(turned(x), grad, None, group_list, _BY_INNER, group_list_type)
        return for_x(grad, weight, group_list, group_list_type) + for_weight

    def for_bias(grad: Any, bias: Any, groups: Any, list_type: int) -> Any:
        """The sum of each group's rows."""
        grad = grad.to(bias.dtype)
        [sums] = product([grad.new_ones((1, len(grad)))], [grad], None, groups, _BY_INNER, list_type)
        return sums.reshape(bias.shape)

    class WithGradient(ms.common._grad_function._Function):
        """MindSpore's own gradient of a grouped product calls ops that only Ascend has."""

        @staticmethod
        def forward(saved: Any, options: Any, counts: tuple[int, int], *tensors: Any) -> Any:
            saved.save_for_backward(*tensors)  # MindSpore then refuses a gradient if one is written
            saved.options, saved.counts = options, counts
            x, weight, bias = _parted(tensors, *counts)
            return product(x, weight, bias or None, *options)[0]

        @staticmethod
        def backward(saved: Any, grad: Any) -> Any:
            (x, weight, bias), (groups, axis, list_type) = (
                _parted(saved.saved_tensors, *saved.counts),
                saved.options,
            )
            is_plain = axis == _BY_ROWS and len(x) == len(weight) == 1
            require(is_plain, "opvm: gmm has a gradient only by rows, for one `x` and one `weight`")
            of_bias = (for_bias(grad, each, groups, list_type) for each in bias)
            return None, None, *for_both([grad], x, weight, groups, list_type), *of_bias

    def gmm(
        x: Any,
        weight: Any,
        bias: Any = None,
        group_list: Any = None,
        group_type: int = 0,
        group_list_type: int = 0,
    ) -> Any:
        groups = group_list.clone() if isinstance(group_list, ms.Tensor) else copy(group_list)
        options, counts = (groups, group_type, group_list_type), (len(x), len(weight))
        return (WithGradient.apply(options, counts, *x, *weight, *(bias or ())),)

    return {"gmm": gmm, "gmm_backward": for_both, "gmm_backward_fusion": for_x}


def _parted(tensors: Any, first: int, second: int) -> tuple[Any, Any, Any]:
    return tensors[:first], tensors[first : first + second], tensors[first + second :]
