"""Ops that MindSpore makes of others only on Ascend. Here they are made of the same ones."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from .einsum import einsum
from .gmm import gmm_functions
from .subscripts import compose_subscripts, coordinates, positions

Function = Callable[..., Any]


def compose(ms: Any, kept: Collection[str], tell: Callable[[str], None]) -> None:
    """A graph's compiler already knows most of them. Eager mode calls the objects that are changed here.

    The ops in `kept` are left as they are. `tell` gets the name of an op whenever it is made of others.
    """
    ops = ms.ops.auto_generate

    def told(name: str, function: Function) -> Function:
        def call(*args: Any, **options: Any) -> Any:
            tell(name)
            return function(*args, **options)

        return call

    made = {name: told(name, each) for name, each in _made_of_others(ms, ops).items() if name not in kept}
    for name in made.keys() - {"EinsumExt"}:
        getattr(ops, name).__call__ = staticmethod(made[name])
    if "EinsumExt" in made:
        _overload(ms, "einsum").__call__ = staticmethod(made["EinsumExt"])
    if "TypeAs" in made:  # the gradient of the op reads a freed tensor
        ms.Tensor.type_as = made["TypeAs"]
    for name, function in gmm_functions(ms).items():
        _overload(ms, name).__call__ = staticmethod(function)
    _compose_pooling(ms, ops)
    _compose_masks(ms, ops)
    compose_subscripts(ms)


def _overload(ms: Any, name: str) -> Any:
    """The class whose one object chooses among the ops of a function."""
    return type(getattr(ms.ops.functional_overload, f"_{name}_instance"))


def _made_of_others(ms: Any, ops: Any) -> dict[str, Function]:
    loss = ops.cosine_embedding_loss_op

    def dropout2d(x: Any, p: float, training: bool, inplace: bool, *seeds: Any) -> Any:
        if not training:
            return x
        factors = ops.dropout_ext_op(x.new_ones((*x.shape[:2], *[1] * (x.ndim - 2))), p, *seeds)[0]
        return x.mul_(factors) if inplace else x * factors

    def unpermute(tokens: Any, places: Any, probs: Any = None, *options: Any) -> Any:
        alike = tokens if probs is None else tokens.to(probs.dtype)
        return ops.inner_moe_token_unpermute_op(alike, places, probs, *options).to(tokens.dtype)

    @ms.jit  # a small graph, which is compiled once for each signature
    def cosine_embedding_loss(*args: Any) -> Any:
        return loss(*args)

    return {
        "CosineEmbeddingLoss": cosine_embedding_loss,
        "Dropout2dExt": dropout2d,
        "EinsumExt": partial(einsum, ms),
        "MoeTokenUnpermute": unpermute,
        "NonZeroExt": partial(coordinates, ms),
        "TypeAs": lambda x, other: x.to(other.dtype),
    }


def _compose_pooling(ms: Any, ops: Any) -> None:
    pool = ops.MaxPoolWithIndices

    def func_max_pool2d(
        x: Any, kernel: Any, stride: Any, pads: Any, dilation: Any, ceils: bool, _: bool
    ) -> Any:
        return pool(kernel, stride, pads, dilation, ceils)(x)

    ms.ops.function.nn_func.func_max_pool2d_op = func_max_pool2d  # the compiler reads this function too


def _compose_masks(ms: Any, ops: Any) -> None:
    """The shapes of these depend on a mask."""
    by_positions, choose = ops.Index.__call__, _overload(ms, "where").__call__

    def where(self: Any, condition: Any, *args: Any, **options: Any) -> Any:
        return choose(self, condition, *args, **options) if args or options else coordinates(ms, condition)

    def index(self: Any, x: Any, indices: Any) -> Any:
        return by_positions(self, x, positions(ms, x.shape, indices))

    ops.Index.__call__, _overload(ms, "where").__call__ = index, where
