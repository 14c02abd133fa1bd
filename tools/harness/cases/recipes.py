"""A recipe is a case whose data is made where it is needed, so that a case of any size is one line."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....ops.base import Gradient
from ....ops.base.case import Case
from ....ops.base.draw import Draw, Source
from ....ops.base.gradient import pair
from ....ops.base.op import resizes_itself
from ....registry import reference
from ....vm.calls.annotations import Input
from ....vm.calls.signature import bind
from ....vm.errors import refusal
from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ....vm.values.meta import Shape
from ....vm.values.trees import leaves, mapped
from .described import AnyTensor, Described, Drawn, Picked
from .layouts import consistent


def tensors_of(case: Case) -> list[Any]:
    return [leaf for leaf in leaves(case.args) if isinstance(leaf, AnyTensor)]


def with_tensors(case: Case, tensors: Any) -> Case:
    """`case` with these in place of its tensors."""
    new = iter(tensors)
    return attrs.evolve(case, args=mapped(lambda x: next(new) if isinstance(x, AnyTensor) else x, case.args))


def elements(case: Case) -> int:
    return sum(x.size for call in case.calls for x in tensors_of(call))


def is_recipe(case: Case) -> bool:
    return any(call.dy or any(isinstance(x, Described) for x in tensors_of(call)) for call in case.calls)


def forward_op(op: Any) -> Any:
    """The op whose call stands in the recipes of `op`."""
    return forward_op(op.of) if issubclass(op, Gradient) else op


def stated(case: Case) -> Case:
    """The call that the arguments of `case` belong to: itself, or a gradient's forward call."""
    return (
        attrs.evolve(case, op=forward_op(reference.primitive(case.op)).__name__, dy=None) if case.dy else case
    )


def made(case: Case) -> Case:
    """`case` with its data. It raises a refusal if a gradient's forward call is invalid."""
    if not (is_recipe(case) or case.layouts or case.before):
        return case
    with np.errstate(all="ignore"):
        data = with_tensors(case, (x.made() if isinstance(x, Described) else x for x in tensors_of(case)))
        if case.dy:
            call = _differentiated(
                reference.primitive(case.op), data, _DyDraw(dtypes.dtype(case.dtype), *case.dy)
            )
            packed = mapped(
                lambda x: np.array(x, order="C") if isinstance(x, np.ndarray | np.generic) else x, call.args
            )
            data = attrs.evolve(data, args=packed, attributes=call.attributes, dy=None)
    data = with_tensors(data, consistent(data.arrays(), case.layouts))
    return attrs.evolve(data, before=tuple(map(made, case.before)), sources=())


class _DyDraw(Draw):
    """Draws the `dy` of a recipe."""

    def __init__(self, dtype: DType, flavour: str, seed: int) -> None:
        super().__init__(dtype, flavour, np.random.default_rng(seed))

    def plain(self, shape: Shape = (), dtype: DType | None = None) -> NDArray[Any]:
        dtype = dtype or self.dtype
        source = Source(self.flavour if dtype.kind == "f" else "plain")
        return Drawn(dtype.numpy, shape, source, self.integer(0, 2**31)).made()


def _differentiated(op: Any, forward: Case, draw: Draw) -> Case:
    if not issubclass(op, Gradient):
        return forward
    if found := pair(op, _differentiated(op.of, forward, draw), draw):
        return found[1]
    raise refusal(f"{op.__name__}: this call of {op.of.__name__} has no such gradient")


def as_recipe(case: Case, seed: int) -> Case:
    """A call with descriptions in place of its data. Tensors that the op reads as constants stay.

    If a sample computed one tensor, the others may have to fit it, so none of them is drawn anew. An op that
    resizes itself computes only what fits any data, such as a mask, and that stays as it is.
    """
    tensors, inputs = tensors_of(case), _inputs(stated(case))
    sources = case.sources or (None,) * len(tensors)
    if resizes_itself(reference.primitive(case.op)):
        inputs = [is_input and bool(source) for is_input, source in zip(inputs, sources)]
    computed = [
        x for x, source, is_input in zip(tensors, sources, inputs) if is_input and x.ndim and not source
    ]
    ordered = tuple(sorted({x.shape[i] for x in computed for i in range(x.ndim) if _is_ordered(x, i)}))

    def described(i: int, x: Any, source: Source | None) -> Any:
        if not inputs[i] or not (x.ndim or source):
            return x
        return (
            Drawn(x.dtype, x.shape, source, seed + i)
            if source and not computed
            else Picked(x, x.shape, seed, ordered)
        )

    return with_tensors(case, (described(i, *pair) for i, pair in enumerate(zip(tensors, sources))))


def reseeded(case: Case, seed: int) -> Case:
    """A recipe with other data."""

    def other(i: int, x: Any) -> Any:
        return attrs.evolve(x, seed=seed + i * isinstance(x, Drawn)) if isinstance(x, Described) else x

    changed = with_tensors(case, (other(*pair) for pair in enumerate(tensors_of(case))))
    return attrs.evolve(changed, dy=case.dy._replace(seed=seed)) if case.dy else changed


def _inputs(case: Case) -> list[bool]:
    """For each tensor, whether the op takes it as a tensor, and does not read it as a shape or an axis."""
    op = case.primitive()
    args = case.tensors(op)
    taken = {id(leaf.value) for leaf in leaves(bind(op, op.operands(args)).args) if isinstance(leaf, Input)}
    return [
        id(new) in taken or old.dtype.kind not in "iu"
        for old, new in zip(leaves(case.args), leaves(args))
        if isinstance(old, np.ndarray)
    ]


def _is_ordered(x: NDArray[Any], axis: int) -> bool:
    lines = np.moveaxis(dtypes.cast(x, dtypes.float32) if x.dtype.kind == "V" else x, axis, 0)
    return x.dtype.kind != "c" and bool((lines[:-1] <= lines[1:]).all() or (lines[:-1] >= lines[1:]).all())
