"""Chooses the data of a typed call from how its op's samples were drawn."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import attrs
import numpy as np

from ....ops.base import Elementwise, Gradient
from ....ops.base.case import Case
from ....ops.base.draw import FLAVOURS, Source
from ....ops.base.naming import options_of
from ....registry import reference
from ....vm.calls.signature import signature_of
from ....vm.errors import Refusal
from ....vm.values import dtypes
from ....vm.values.trees import leaves
from ..cases.described import AnyTensor, Drawn, Picked
from ..cases.recipes import as_recipe, tensors_of, with_tensors
from ..resizing.resizable import Resizable
from ..resizing.slots import Slot
from ..transforms.bases import Bases
from .bounds import are_indices, guesses

Place = tuple[int, int]
"""The position of an argument, and the number of a tensor within it."""


@lru_cache(maxsize=32)
def bases_of(op: str, dtype: str) -> Bases:
    primitive: Any = reference.primitive(op)
    chosen = dtypes.dtype(dtype)
    return Bases(
        primitive, chosen if chosen in primitive.dtypes + primitive.extra_dtypes else primitive.dtypes[0], 0
    )


def fillings(call: Case, flavour: str) -> Iterator[Case]:
    """Recipes for `call`, from the samples that are most like it first. Indices have a sample's bounds."""
    samples = sorted(_samples(call, flavour), key=lambda sample: _distance(call, sample))
    for fill in (_drawn, _picked):
        for sample in samples:
            if tensors := fill(call, sample, samples):
                yield with_tensors(call, tensors)


def with_bounds(recipe: Case) -> Iterator[Case]:
    """`recipe` with each guess at the bounds of its indices, the best first."""

    def options(x: Any, place: Place) -> list[Any]:
        if not are_indices(x):
            return [x]
        found = ((sample, _at(sample, place)[1]) for sample in _samples(recipe, "plain"))
        examples = [(sample, source) for sample, source in found if source and source.kind == x.source.kind]
        sources = (attrs.evolve(x.source, bounds=bounds) for bounds in guesses(recipe, x, examples))
        return [y for y in (attrs.evolve(x, source=source) for source in sources) if _can_be_drawn(y)]

    for tensors in product(*map(options, tensors_of(recipe), _places(recipe))):
        yield with_tensors(recipe, tensors)


def undrawn(call: Case) -> list[str]:
    """The names of the typed arguments for which some sample computes the values, or has no tensor."""
    signature, samples = signature_of(reference.primitive(call.op)), _samples(call, "plain")
    places = (place for x, place in zip(tensors_of(call), _places(call)) if isinstance(x, Drawn))
    lacking = (i for i, n in places if not all(_at(sample, (i, n))[1] for sample in samples))
    return list(dict.fromkeys(signature.at(i)[1] for i in lacking))


def _samples(call: Case, flavour: str) -> list[Case]:
    return bases_of(call.op, call.dtype).samples(flavour)


def _places(case: Case) -> list[Place]:
    counts = (sum(isinstance(leaf, AnyTensor) for leaf in leaves(arg)) for arg in case.args)
    return [(i, n) for i, count in enumerate(counts) for n in range(count)]


def _number(sample: Case, place: Place) -> int | None:
    """Which tensor of a sample stands at `place`. A sequence that is too short is repeated."""
    position, n = place
    if signature_of(reference.primitive(sample.op)).variadic:
        position = min(position, len(sample.args) - 1)
    numbers = [number for number, (i, _) in enumerate(_places(sample)) if i == position]
    return numbers[n % len(numbers)] if numbers else None


def _at(sample: Case, place: Place) -> tuple[Any, Source | None]:
    """What a sample has at `place`, and how that was drawn."""
    if (number := _number(sample, place)) is None:
        return sample.args[place[0]] if place[0] < len(sample.args) else None, None
    return sample.arrays()[number], sample.sources[number]


def _options(case: Case) -> dict[str, Any]:
    op = case.primitive()
    given = options_of(op, *signature_of(type(op)).filled(case.args))
    return {name: x for name, x in given.items() if not any(isinstance(y, AnyTensor) for y in leaves(x))}


def _distance(call: Case, sample: Case) -> tuple[int, ...]:
    """A mode counts most, since it may decide which data is valid: indices may have to be unique."""
    ours, theirs = _options(call), _options(sample)
    differ = [x for name, x in ours.items() if repr(x) != repr(theirs.get(name))]
    pairs = [(x, _at(sample, place)[0]) for x, place in zip(tensors_of(call), _places(call))]
    return (
        sum(isinstance(x, str | bool) for x in differ),
        sum(not isinstance(y, np.ndarray) or x.dtype.kind != y.dtype.kind for x, y in pairs),
        sum(len(x.shape) != getattr(y, "ndim", None) for x, y in pairs),
        len(differ),
    )


def _drawn(call: Case, sample: Case, others: Sequence[Case]) -> list[Any] | None:
    """The tensors of `call`, drawn as in `sample`. An argument that it leaves out follows the `others`."""
    op, tensors = reference.primitive(call.op), []
    if issubclass(op, Gradient) and any(x.ndim and not s for x, s in zip(sample.arrays(), sample.sources)):
        return None  # it has a result of the forward op, which must fit the other tensors
    for x, place in zip(tensors_of(call), _places(call)):
        if isinstance(x, Drawn):
            found = (pair for each in (sample, *others) if (pair := _at(each, place))[0] is not None)
            values, source = next(found, (None, None))
            if not (source := source or _range(op, x, values)):
                return None
            x = attrs.evolve(x, source=_fitted(call, x, source))
            if not (are_indices(x) and x.dtype.kind in "iu") and not _can_be_drawn(x):
                return None
        tensors.append(x)
    return tensors


def _range(op: Any, x: Drawn, values: Any) -> Source | None:
    """The range of a sample's values, if the elements of `x` cannot depend on each other."""
    if not isinstance(values, np.ndarray | int | float) or np.asarray(values).dtype.kind == "c":
        return None
    if not (issubclass(op, Elementwise) or np.size(values) == 1 == x.size):
        return None
    ends = float(np.min(values)), float(np.max(values))
    return Source("between", ends) if max(map(abs, ends)) < 2**15 else None


def _fitted(call: Case, x: Drawn, source: Source) -> Source:
    if source.kind in FLAVOURS and dtypes.dtype(x.dtype).kind not in FLAVOURS[source.kind]:
        return attrs.evolve(source, kind="plain")
    if source.axis is not None and x.shape:
        axis = _options(call).get("axis")
        return attrs.evolve(source, axis=(axis if type(axis) is int else source.axis) % len(x.shape))
    return attrs.evolve(source, axis=None)


def _can_be_drawn(x: Drawn) -> bool:
    try:
        x.check()
    except Refusal:
        return False
    return True


def _picked(call: Case, sample: Case, _: Sequence[Case]) -> list[Any] | None:
    """The tensors of `call` as slices of those of `sample`, along axes that the tester may stretch."""
    if issubclass(reference.primitive(call.op), Gradient) or _places(call) != _places(sample):
        return None
    recipe, tensors = as_recipe(sample, 0), []
    base = Resizable(recipe)
    numbers = [i for i, leaf in enumerate(base.leaves) if isinstance(leaf, AnyTensor)]
    for x, y, number, source in zip(tensors_of(call), tensors_of(recipe), numbers, sample.sources):
        if isinstance(x, Drawn) and isinstance(y, np.ndarray) and x.size == y.size == 1:
            x = y.astype(x.dtype).reshape(x.shape)
        elif isinstance(x, Drawn):
            if not (source or isinstance(y, Picked)) or len(x.shape) != len(y.shape):
                return None
            kinds = dtypes.dtype(x.dtype).kind, dtypes.dtype(y.dtype).kind
            is_structure = not source and kinds[1] in "iu" and y.dtype.name != sample.dtype
            if kinds[0] != kinds[1] or (is_structure and any(_distance(call, sample))):
                return None
            longer = {Slot(number, "axis", i) for i, n in enumerate(x.shape) if n > y.shape[i]}
            if longer and not longer <= {slot for group in base.groups for slot in group.slots}:
                return None
            is_picked = isinstance(y, Picked)
            x = (
                attrs.evolve(y, values=y.values.astype(x.dtype), shape=x.shape)
                if is_picked
                else attrs.evolve(y, dtype=x.dtype, shape=x.shape)
            )
        tensors.append(x)
    return tensors if any(isinstance(x, Picked) for x in tensors) else None
