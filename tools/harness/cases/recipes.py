"""Tensors that are described and not held, so that a case of any size is one line."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....ops.base import Gradient
from ....ops.base.case import Case
from ....ops.base.draw import FLAVOURS, RULES, Draw, Source, obeying
from ....ops.base.gradient import pair
from ....ops.linalg.matrices import MATRICES
from ....registry import reference
from ....vm.calls.annotations import Input
from ....vm.calls.signature import bind
from ....vm.errors import refusal, require
from ....vm.values import dtypes
from ....vm.values.dtypes import DType, cast
from ....vm.values.meta import Shape
from ....vm.values.trees import leaves, mapped
from .layouts import consistent

LONG_FLAVOURS = {
    "tail": "iuf",  # small, but for the two ends of each long line, so that a lost remainder shows
    "same": "biuf",  # nearly all alike, so that a count grows past 255 and 65,535
    "whole": "f",  # integers whose totals are exact in float32, and not in a half
    "signs": "f",  # mostly 1, and else -1, to multiply those by
}
"""The flavours that need a long axis, each with the kinds of dtype that it exists for."""
MOST_ELEMENTS = 2**31
"""The largest tensor that a user may describe."""
WHOLE_BITS = {dtypes.float16: 8, dtypes.bfloat16: 5}
"""Three fewer than the dtype holds, so that a product with a factor such as 2.5 is exact too."""


@attrs.frozen
class Drawn:
    """A tensor of fresh data."""

    dtype: np.dtype[Any]
    shape: Shape
    source: Source
    seed: int

    def check(self) -> None:
        """Refuse a description that no data fits."""
        kind, bounds, dtype = self.source.kind, self.source.bounds, dtypes.dtype(self.dtype)
        kinds = FLAVOURS | LONG_FLAVOURS | {"between": "biufc", "indices": "iu", "coordinates": "iu"}
        kinds |= dict.fromkeys(MATRICES, "fc" * (len(self.shape) > 1))
        is_square = len(set(self.shape[-2:])) < 2
        require(kind != "positive definite" or is_square, f"a {kind} matrix must be square")
        require(kind in kinds, f"{kind!r} is not a kind of data; the kinds are {', '.join(kinds)}")
        require(dtype.kind in kinds[kind], f"there is no {kind} data of type {dtype.name}{list(self.shape)}")
        require(set(self.source.rules) <= set(RULES), f"the rules are {', '.join(RULES)}")
        count = {"between": 2, "indices": 1, "coordinates": (self.shape or (1,))[-1]}.get(kind, 0)
        require(len(bounds) == count, f"{kind} data of shape {self.shape} needs {count} bounds")
        if kind == "between":
            require(bounds[0] <= bounds[1], f"the range from {bounds[0]} to {bounds[1]} is reversed")
            is_held = dtype.kind not in "iu" or (
                bounds[1] <= np.iinfo(self.dtype).max and min(np.iinfo(self.dtype).min, -128) <= bounds[0]
            )
            require(is_held, f"{dtype.name} does not hold the range from {bounds[0]} to {bounds[1]}")
        if kind in ("indices", "coordinates") and self.size:
            require(
                self.source.axis is None or "unique" in self.source.rules,
                "`axis` goes with the rule `unique`",
            )
            top, axis = np.iinfo(self.dtype).max, self.source.axis
            require(
                all(type(n) is int and 0 < n <= top for n in bounds),
                f"a bound must be an integer from 1 to {top}",
            )
            drawn = self.size // count if axis is None else self.shape[axis]
            require("unique" not in self.source.rules or drawn <= math.prod(bounds), "too many to be unique")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def made(self) -> NDArray[Any]:
        dtype, (kind, bounds, rules) = dtypes.dtype(self.dtype), attrs.astuple(self.source)[:3]
        draw = Draw(dtype, "plain", np.random.default_rng(self.seed))
        if kind in ("indices", "coordinates"):
            x = _indices(draw.rng, self.shape, self.source) if self.size else np.zeros(self.shape)
        elif kind in MATRICES:
            x = MATRICES[kind](draw, self.shape)
        elif kind == "between":
            x = draw.uniform(bounds[0], bounds[1], self.shape, dtype)
        elif kind == "plain" and dtype in dtypes.FLOATS and dtype.itemsize < 8:
            x = 1.5 * draw.rng.standard_normal(
                self.shape, np.float32
            )  # several times as fast as through float64
        else:
            x = _long(draw, self.shape, kind) if kind in LONG_FLAVOURS else draw.data(self.shape, dtype, kind)
        return np.asarray(obeying(cast(x, dtype), rules), order="C")


def _indices(rng: "np.random.Generator", shape: Shape, source: Source) -> NDArray[Any]:
    bound, is_unique = math.prod(source.bounds), "unique" in source.rules
    if (axis := source.axis) is not None:
        lines = (*shape[:axis], bound, *shape[axis:][1:])
        return rng.random(lines).argsort(axis).take(np.arange(shape[axis]), axis)
    flat = rng.choice(bound, shape[:-1] if source.kind == "coordinates" else shape, replace=not is_unique)
    if not is_unique and np.size(flat) > 1:
        flat.flat[-1] = bound - 1  # a few indices into a long axis must reach its end too
    if source.kind == "coordinates":
        return np.stack(np.unravel_index(flat, source.bounds), -1)
    flat = np.sort(flat) if "sorted" in source.rules else flat
    return np.asarray(flat - bound * (rng.random(shape) < 0.5) if "negative" in source.rules else flat)


def _long(draw: Draw, shape: Shape, flavour: str) -> NDArray[Any]:
    dtype, rng = draw.dtype, draw.rng
    if flavour == "signs":
        return np.where(rng.random(shape) < 0.75, 1, -1)
    if flavour == "whole":
        # A total climbs along the longest axis, to just below the end of float16, and then falls back.
        x = rng.integers(0, min(2 ** WHOLE_BITS.get(dtype, 8), max(2, 200_000 // max((1, *shape)))), shape)
        if shape:
            np.moveaxis(x, np.argmax(shape), 0)[max(shape) // 2 :] *= -1
        return x
    if flavour == "same":
        return np.where(rng.random(shape) < 0.9, np.ones((), dtype.numpy), draw.data(shape, dtype, "plain"))
    x = rng.standard_normal(shape, np.float32) / 4 if dtype.kind == "f" else rng.integers(1, 4, shape)
    if max(shape, default=0) > 2:
        ends = np.moveaxis(x, np.argmax(shape), -1)[..., -2:]
        low = 0 if dtype.kind == "u" else -5
        ends[...] = rng.permuted(np.broadcast_to([low, 8], ends.shape), axis=-1)
    return x


@attrs.frozen(eq=False)
class Picked:
    """A tensor of slices of a smaller one, whose values a sample computed. A shorter axis is cut off."""

    values: NDArray[Any]
    shape: Shape
    seed: int
    """Equal in all tensors of a call, so that slices which belong together stay together."""
    ordered: tuple[int, ...] = ()
    """The old sizes of the axes along which the slices keep their order."""

    def check(self) -> None:
        is_possible = len(self.shape) == self.values.ndim and (self.values.size or not self.size)
        require(is_possible, f"shape {self.shape} cannot be picked from shape {self.values.shape}")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def made(self) -> NDArray[Any]:
        x = self.values[(*map(slice, self.shape), ...)]
        for axis, (old, new) in enumerate(zip(x.shape, self.shape)):
            if new > old:
                picks = np.random.default_rng(self.seed).integers(0, old, new)
                x = x.take(np.sort(picks) if old in self.ordered else picks, axis)
        return np.asarray(x, order="C")


Described = Drawn | Picked
AnyTensor = np.ndarray | Drawn | Picked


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
                reference.primitive(case.op), data, _Incoming(dtypes.dtype(case.dtype), *case.dy)
            )
            packed = mapped(
                lambda x: np.array(x, order="C") if isinstance(x, np.ndarray | np.generic) else x, call.args
            )
            data = attrs.evolve(data, args=packed, attributes=call.attributes, dy=None)
    data = with_tensors(data, consistent(data.arrays(), case.layouts))
    return attrs.evolve(data, before=tuple(map(made, case.before)), sources=())


class _Incoming(Draw):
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

    If a sample computed one tensor, the others may have to fit it, so none of them is drawn anew.
    """
    tensors, inputs = tensors_of(case), _inputs(stated(case))
    sources = case.sources or (None,) * len(tensors)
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
    return attrs.evolve(changed, dy=(case.dy[0], seed)) if case.dy else changed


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
    lines = np.moveaxis(x.astype(np.float32) if x.dtype.kind == "V" else x, axis, 0)
    return x.dtype.kind != "c" and bool((lines[:-1] <= lines[1:]).all() or (lines[:-1] >= lines[1:]).all())
