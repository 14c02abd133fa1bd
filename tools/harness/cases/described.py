"""Tensors that are described and not held. Stored cases depend on the data that each one makes."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....ops.base.draw import FLAVOURS, RULES, Draw, Source, group_list, numbered, obeying, triangle
from ....ops.linalg.matrices import MATRICES
from ....vm.errors import require
from ....vm.values import dtypes
from ....vm.values.dtypes import cast
from ....vm.values.meta import Shape

LONG_FLAVOURS = {
    "tail": "biuf",  # small, but for the two ends of each long line, so that a lost remainder shows
    "same": "biuf",  # nearly all alike, so that a count grows past 255 and 65,535
    "whole": "f",  # integers whose totals are exact in float32, and not in a half
    "balanced": "f",  # 1, 2, 4 or 8 in the first half of each line, and their negatives in the second
    "masked": "f",  # most of a line is minus infinity, as under an attention mask
    "step": "f",  # most of a line is 200 below the rest, so that a maximum must come from all of it
    "peak": "f",  # 0, but 1 in the middle of each line, so that many windows share their maximum
    "lone": "biuf",  # 0, but 1 at the end of every other line, which alone decides a logical result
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
        kinds["numbered"] = "iu"
        kinds |= dict.fromkeys(MATRICES, "fc" * (len(self.shape) > 1))
        kinds |= {"triangle": "biuf" * (len(self.shape) > 1)}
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
            is_held &= dtype.kind != "f" or not dtypes.misfits(np.array([*bounds, 1.0]), dtype).size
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
            words = f"{drawn} indices below {math.prod(bounds)} are too many to be unique"
            require("unique" not in self.source.rules or drawn <= math.prod(bounds), words)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def made(self) -> NDArray[Any]:
        dtype, (kind, bounds, rules) = dtypes.dtype(self.dtype), attrs.astuple(self.source)[:3]
        if kind == "triangle":
            return triangle(self.shape, self.dtype)
        draw = Draw(dtype, "plain", np.random.default_rng(self.seed))
        if kind in ("indices", "coordinates"):
            x = _indices(draw.rng, self.shape, self.source) if self.size else np.zeros(self.shape)
        elif kind == "numbered":
            x = numbered(self.shape)
        elif kind in MATRICES:
            x = MATRICES[kind](draw, self.shape)
        elif kind == "between":
            x = draw.uniform(bounds[0], bounds[1], self.shape, dtype)
        elif kind == "plain" and dtype in dtypes.FLOATS and dtype.itemsize < 8:
            x = 1.5 * draw.rng.standard_normal(self.shape, np.float32)  # far faster than through float64
        else:
            x = _long(draw, self.shape, kind) if kind in LONG_FLAVOURS else draw.data(self.shape, dtype, kind)
        return np.asarray(obeying(cast(x, dtype), rules), order="C")


def _indices(rng: "np.random.Generator", shape: Shape, source: Source) -> NDArray[Any]:
    if source.is_group_list:
        return group_list(rng, shape, source)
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
    if flavour == "peak":
        x = np.zeros(shape or 1)
        np.moveaxis(x, np.argmax(x.shape), 0)[max(x.shape) // 2 :][:1] = 1
        return x.reshape(shape)
    if flavour == "lone":
        x = np.zeros(shape or 1, np.int8)
        np.moveaxis(x, np.argmax(x.shape), -1)[..., -1:].flat[::2] = 1
        return x.reshape(shape)
    if flavour == "whole":
        # A total climbs along the longest axis, to just below the end of float16, and then falls back.
        x = rng.integers(0, min(2 ** WHOLE_BITS.get(dtype, 8), max(2, 200_000 // max((1, *shape)))), shape)
        if shape:
            np.moveaxis(x, np.argmax(shape), 0)[max(shape) // 2 :] *= -1
        return x
    if flavour == "balanced":
        x = np.zeros(shape or 1, np.int8)
        lines, half = np.moveaxis(x, np.argmax(x.shape), -1), (max(x.shape) - 1) // 2
        lines[..., :half] = 2 ** rng.integers(0, 4, lines[..., :half].shape)
        lines[..., half : 2 * half] = -rng.permuted(lines[..., :half], axis=-1)
        lines[..., -1] = 5 * 2 ** (8 - WHOLE_BITS.get(dtype, 8))  # a total in this dtype would lose it
        return x.reshape(shape)
    if flavour in ("masked", "step"):
        x = 1.5 * rng.standard_normal(shape)
        lines = np.moveaxis(np.atleast_1d(x), np.argmax(shape or [0]), -1)
        count = lines.shape[-1]
        # The start of most lines, and the end of the others.
        is_start = (rng.random((*lines.shape[:-1], 1)) < 0.7) | (lines.size <= 2 * count)
        is_low = np.where(is_start, np.arange(count) < count * 0.7, np.arange(count) > count * 0.3)
        lines[is_low] -= np.inf if flavour == "masked" else 200
        return x
    if flavour == "same":
        return np.where(rng.random(shape) < 0.9, cast(1, dtype), draw.data(shape, dtype, "plain"))
    first = rng.integers(2)  # before the rest, so that the ends do not depend on the length
    if dtype.kind == "f":
        x = rng.standard_normal(shape, np.float32) / 4
    else:
        x = rng.integers(*((0, 2) if dtype.kind == "b" else (1, 4)), shape)
    if max(shape, default=0) > 2:
        ends = np.moveaxis(x, np.argmax(shape), -1)[..., -2:]
        # The lines take turns in which of the two comes last.
        turns = np.arange(ends.size // 2).reshape(*ends.shape[:-1], 1) + first + np.arange(2)
        ends[...] = np.where(turns % 2, 8, 0 if dtype.kind in "bu" else -5)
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
