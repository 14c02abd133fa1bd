"""The samples of an op in one dtype, as the recipes that the transforms start from."""

import math
import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import attrs
import numpy as np

from ....ops.base import Elementwise
from ....ops.base.case import Case, Incoming
from ....ops.base.draw import Draw, Source
from ....ops.base.op import resizes_itself
from ....ops.base.sampling import draw_for, finished, flavours_of, samples_of
from ....ops.linalg.matrices import MATRICES
from ....registry import reference
from ....vm.errors import Refusal
from ....vm.values import dtypes
from ....vm.values.dtypes import HALVES, DType
from ....vm.values.meta import Shape
from ..cases.described import LONG_FLAVOURS, Described, Drawn
from ..cases.recipes import as_recipe, forward_op, reseeded, tensors_of, with_tensors
from ..judging.oracle import is_drawn
from ..resizing.fitting import fitted_groups
from ..resizing.operands import operand_count
from ..resizing.resizable import Resizable
from ..resizing.slots import Group, Sizes
from ..resizing.validity import is_valid, result_types

Item = TypeVar("Item")
Member = tuple[Resizable, Group]

MAIN_DTYPES = (*dtypes.FLOATS, dtypes.int8, dtypes.uint8, dtypes.int32, dtypes.int64)
"""These get every size. The other dtypes get a few."""
_NEEDS = {
    "masked": ("special",),
    "step": ("large", "offset"),
    "tail": ("spread",),
    "lone": ("ties",),
    "same": ("ties", "offset"),
    "whole": ("ties", "large"),
}
"""An op gets a long flavour only if it is defined on these too."""
_LIGHT = 20_000
_COMMON_TILE = 128
_ROUNDS = 4
"""Samples are drawn again if most have an empty tensor, as those of an op with many operands may."""


def _is_main(op: Any, dtype: DType) -> bool:
    """So is any dtype of an op that has none of those, and bool for an op that makes bool of numbers too."""
    usual = [each for each in MAIN_DTYPES if each in op.dtypes + op.extra_dtypes]
    if dtype is not dtypes.bool_ or not usual:
        return dtype in usual or not usual
    types = (each for sample in samples_of(op, usual[0])[:1] for each in result_types(sample) or ())
    return any(getattr(each, "dtype", None) is dtype for each in types)


def leader_of(dtype: DType) -> DType:
    """The dtype whose samples have the same shapes and options."""
    return dtypes.float16 if dtype in HALVES else dtypes.float32 if dtype.kind in "fc" else dtypes.int32


class _Steady(Draw):
    """Its choices do not depend on how much data it has drawn, so that dtypes can share what is found out."""

    def __init__(self, op: Any, dtype: DType, flavour: str, seed: int, is_twin: bool = False) -> None:
        """A twin makes the choices of the plain draw, and has other data."""
        choices = draw_for(op, leader_of(dtype), "plain" if is_twin else flavour, seed)
        super().__init__(dtype, flavour, choices.rng)
        self._data = draw_for(op, dtype, flavour, seed + 2 * is_twin)

    @property
    def is_main(self) -> bool:
        return self.flavour == "plain"

    def data(self, shape: Shape, dtype: DType, flavour: str) -> Any:
        return self._data.data(shape, dtype, flavour)

    def uniform(self, low: float, high: float, shape: Shape, dtype: DType) -> Any:
        return self._data.uniform(low, high, shape, dtype)


class Bases:
    def __init__(
        self, op: Any, dtype: DType, seed: int, tile: int = 1, supports: Callable[[Case], bool] | None = None
    ) -> None:
        """Every size that can change is a multiple of `tile`. `supports` chooses among the samples."""
        self.op, self.dtype, self.seed, self.tile, self.supports = op, dtype, seed, tile, supports
        self.left_out = 0
        """How many samples `supports` has turned down, or takes only at some sizes."""
        self._stream = seed << 20
        self.draw = _Steady(op, dtype, "plain", self._stream + 1)
        self.is_main = _is_main(op, dtype)
        self.flavours = flavours_of(op, dtype)
        self._samples: dict[tuple[Any, str, bool], list[Case]] = {}
        self.longest: int = min(op.longest_axis, self.stated_op.longest_axis)
        # The reference may broadcast where MindSpore does not, and the samples tell that.
        shapes = [
            {x.shape for x in each.arrays() if x.ndim} for each in self.samples("plain", self.stated_op)
        ]
        self.broadcasts = any(len(each) > 1 for each in shapes)
        self.ranks = {len(shape) for each in shapes for shape in each}
        found = [(each, self.recipe(each)) for each in self.samples("plain", self.stated_op)]
        self.forms = [sample for sample, base in found if base]
        """The samples that the recipes in `plain` come from."""
        self.plain = [base for _, base in found if base]
        self.plain += filter(None, map(self._unbroadcast, (2, 3))) if tile == 1 else ()

    def samples(self, flavour: str = "plain", op: Any = None, are_twins: bool = False) -> list[Case]:
        """The valid samples that have elements, with their data."""
        if (key := (op or self.op, flavour, are_twins)) not in self._samples:
            draw = _Steady(key[0], self.dtype, flavour, self._stream, are_twins)
            kept = self._samples[key] = []
            for _ in range(_ROUNDS):
                with np.errstate(all="ignore"):
                    valid = [finished(key[0], draw, x) for x in key[0].samples(draw) if not x.why]
                kept += (x for x in valid if all(a.size for a in x.arrays()))
                if 2 * len(kept) >= len(valid):
                    break
        return self._samples[key]

    def recipe(self, sample: Case) -> Resizable | None:
        """The recipe for a sample of `stated_op`. None if that is a forward call with no such gradient."""
        if self.supports and resizes_itself(self.op):
            return self._supported(sample, self.supports)
        if not (case := self.described(sample)) or (case.dy and not is_valid(case)):
            return None
        shapes = [x.shape for x in tensors_of(case) if x.shape]
        if len(shapes) > 1 and 1 in shapes[0] and not self.broadcasts and not operand_count(case):
            return None  # an axis of size 1 could grow in one tensor alone
        base = Resizable(case) if self.tile == 1 else self._tiled(Resizable(case))
        if not (base and self.supports):
            return base
        if not self.supports(base.case):
            self.left_out += 1
            return None
        own, base.groups = base.groups, fitted_groups(base, self.supports, self.tile)
        self.left_out += own != base.groups
        return base

    def described(self, sample: Case) -> Case | None:
        try:
            case = attrs.evolve(as_recipe(sample, self.next_seed()), op=self.op.__name__)
        except Refusal:  # a sample that is meant only for the main dtype
            return None
        is_gradient = self.stated_op is not self.op
        return attrs.evolve(case, dy=Incoming("plain", self.next_seed())) if is_gradient else case

    def rebuilt(self, sample: Case, length: int, tile: int, flavour: str = "plain") -> Case | None:
        """The recipe that an op which resizes itself makes of a sample."""
        draw = Draw(self.dtype, flavour, np.random.default_rng(self.next_seed()))
        with np.errstate(all="ignore"):
            larger = self.stated_op.sample_resized(draw, sample, length, tile)
        return larger and self.described(finished(self.stated_op, draw, larger))

    def _supported(self, sample: Case, supports: Callable[[Case], bool]) -> Resizable | None:
        """The sample, or else its options in tiles that nearly all kernels take, if the back end has them."""
        if self.tile == 1 and (case := self.described(sample)) and supports(case):
            return Resizable(case)
        if (case := self.rebuilt(sample, _COMMON_TILE, _COMMON_TILE)) and supports(case):
            return Resizable(case)
        self.left_out += 1
        return None

    @cached_property
    def stated_op(self) -> Any:
        """The op whose samples are used: for a gradient, whose inputs must fit each other, the forward op."""
        forward = forward_op(self.op)
        return forward if forward.__name__ in reference and self.dtype in forward.dtypes else self.op

    def _unbroadcast(self, rank: int) -> Resizable | None:
        """A call whose operands all have one shape, if they broadcast in the samples."""
        for base in self.plain if issubclass(self.stated_op, Elementwise) else ():
            tensors = tensors_of(base.case)
            if len({x.shape for x in tensors}) > 1 and is_free(base.case) and all(x.shape for x in tensors):
                shape = self.draw.shape(rank, 2, 5)
                case = with_tensors(
                    base.case, (attrs.evolve(x, shape=shape) if isinstance(x, Drawn) else x for x in tensors)
                )
                if is_valid(case):
                    return Resizable(case)
        return None

    def _tiled(self, base: Resizable) -> Resizable | None:
        sizes = base.sizes
        for group in base.groups:
            sizes = (base.near(sizes, group, self.tile, self.tile) or (sizes,))[0]
        return Resizable(base.at(sizes)) if base.weight(sizes) < 8 * _LIGHT else None

    def members(self) -> list[Member]:
        """Each group of each plain call, in a random order."""
        return self.shuffled([(base, group) for base in self.plain for group in base.groups])

    def squared(self, base: Resizable) -> Sizes:
        """Sizes that are all equal, so that tensors can trade places or be transposed."""
        sizes = base.sizes
        for group in base.groups:
            sizes = group.moved(sizes, self.aligned(4 if len(base.groups) < 5 else 2)) or sizes
        return sizes if base.weight(sizes) < _LIGHT * self.tile else base.sizes

    def grown(self, base: Resizable, elements: int) -> Resizable:
        """The call with at least this many elements in a result or an input, if its sizes allow that."""
        sizes = base.sizes
        for group in self.shuffled([each for each in base.groups if not each.room]) * 4:
            if base.largest(sizes, inputs=not is_drawn(self.op)) < elements:
                found = base.near(
                    sizes, group, self.aligned(min(3 * sizes[group.anchor], self.longest)), self.tile
                )
                sizes = found[0] if found and found[1] < 5 * _LIGHT * self.tile else sizes
        return base if sizes is base.sizes else Resizable(base.at(sizes))

    def aligned(self, size: int) -> int:
        return math.ceil(size / self.tile) * self.tile

    def fresh(self, base: Resizable, sizes: Sizes | None = None, flavour: str | None = None) -> Case:
        """The call at these sizes, with new data, and in a long flavour where the op takes that."""
        case = reseeded(base.at(sizes or base.sizes), self.next_seed())
        if flavour is None or not self.takes(flavour):
            return case
        if flavour == "whole":
            return _whole(case)

        def flavoured(x: Any) -> Any:
            fits = (
                isinstance(x, Drawn)
                and (x.source.is_flavoured or (x.source.kind, flavour) == ("plain", "tail"))
                and dtypes.dtype(x.dtype).kind in LONG_FLAVOURS[flavour]
            )
            return attrs.evolve(x, source=attrs.evolve(x.source, kind=flavour)) if fits else x

        changed = attrs.evolve(with_tensors(case, map(flavoured, tensors_of(case))), flavour=flavour)
        return (
            attrs.evolve(changed, dy=case.dy._replace(flavour=flavour))
            if case.dy and flavour == "tail"
            else changed
        )

    def takes(self, flavour: str) -> bool:
        return self.dtype.kind in LONG_FLAVOURS[flavour] and not set(_NEEDS[flavour]) & set(self.op.omits)

    def begin(self, transform: str) -> None:
        """Restart the choices, so that those of one transform do not depend on what another made."""
        self.draw = _Steady(self.op, self.dtype, "plain", zlib.crc32(transform.encode()) + self._stream)

    def next_seed(self) -> int:
        return self.draw.integer(0, 999_999)

    def choice(self, options: Sequence[Item]) -> Item:
        return options[self.draw.integer(0, len(options) - 1)]

    def shuffled(self, items: Sequence[Item]) -> list[Item]:
        return [items[i] for i in self.draw.rng.permutation(len(items))]


def _whole(case: Case) -> Case:
    """Whole numbers in the largest tensor or in `dy`, and signs in the others: each product is exact."""
    tensors = tensors_of(case)
    free = [
        x for x in tensors if isinstance(x, Drawn) and x.source.kind == "plain" and x.dtype.name == case.dtype
    ]
    largest = None if case.dy else max(free, key=lambda x: x.size, default=None)

    def changed(x: Any) -> Any:
        is_chosen = any(x is each for each in free)
        return attrs.evolve(x, source=Source("whole" if x is largest else "signs")) if is_chosen else x

    dy = case.dy and case.dy._replace(flavour="whole")
    return attrs.evolve(with_tensors(case, map(changed, tensors)), flavour="whole", dy=dy)


def is_free(case: Case) -> bool:
    """Whether a recipe's data has no constraints that other options or shapes could break."""
    described = [x for x in tensors_of(case) if x.shape and not isinstance(x, np.ndarray)]
    return all(
        isinstance(x, Drawn) and "unique" not in x.source.rules and x.source.kind not in MATRICES
        for x in described
    )


def is_logical(base: Resizable) -> bool:
    return any(getattr(x, "dtype", None) is dtypes.bool_ for x in base.results(base.sizes) or ())


def has_tied_indices(case: Case) -> bool:
    """Whether a recipe has indices that were computed or are unique, and so fit only its present options."""
    return any(
        "unique" in x.source.rules
        if isinstance(x, Drawn)
        else x.dtype.kind in "iu" and x.dtype.name != case.dtype
        for x in tensors_of(case)
        if isinstance(x, Described)
    )
