"""Samples for the ops that work along axes which the caller chooses."""

from ...vm.calls.attributes import attribute_types
from ...vm.calls.signature import signature_of
from ..base import *

AxisForm = Literal["None", "()", "int", "pair", "tuple"]
"""A way to give the axes."""

_LONG = 1000
"""A sample has an axis of this size or more to test a long running total, so that axis is always chosen."""


def sample_axis(draw: Draw, x: Array, forms: Sequence[AxisForm]) -> Axes | int | None:
    if max(x.shape, default=0) >= _LONG:
        return x.shape.index(max(x.shape))
    form = draw.choice(*forms)
    if form == "pair":
        first, second = draw.rng.permutation(x.ndim)[:2].tolist()
        return first, second - x.ndim
    return {"None": None, "()": (), "int": draw.axis(x.ndim), "tuple": draw.axes(x.ndim)}[form]


class OverAxes(Op):
    """A sample gets its axes, and whether to keep them, by name: as arguments or as attributes.

    `sample_arguments` and `sample_attributes` give only the others.
    """

    axis_forms: ClassVar[tuple[AxisForm, ...]] = ("int",)
    """The ways in which samples give the axes."""
    sample_ranks = (1, 5)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        axis, keep = sample_axis(draw, x, cls.axis_forms), draw.flag()
        named = {"axis": axis, "axes": axis, "dim": axis, "keep_dims": keep, "keepdim": keep}
        others = iter(cls.sample_arguments(draw, x))
        args = [named[name] if name in named else next(others) for name in signature_of(cls).names[1:]]
        attributes = {name: named[name] for name in attribute_types(cls) if name in named}
        return call(x, *args, **attributes, **cls.sample_attributes(draw))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        along_axis_2 = cls.sample(draw, draw((1, 1, _LONG)))
        yield along_axis_2.refused("the axis is out of range", draw((2, 3)))
