"""Samples for the ops that work along axes which the caller chooses."""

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
    """A sample gets its axes, and whether to keep them, by name: as arguments or as attributes."""

    axis_forms: ClassVar[tuple[AxisForm, ...]] = ("int",)
    """The ways in which samples give the axes."""
    sample_ranks = (1, 5)

    def infer(self, x: MetaTensor, *args: Any) -> Any:
        """The type of `x`, given that it has the axes."""
        axes = options_of(self, x, *args)["axis"]
        for axis in () if axes is None else leaves(axes):
            axis_of(axis, x.ndim)
        return x

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        axis, keep = sample_axis(draw, x, cls.axis_forms), draw.flag()
        leading = call(x, *cls.sample_arguments(draw, x))
        return by_name(cls, leading, axis=axis, keep_dims=keep, **cls.sample_attributes(draw))
