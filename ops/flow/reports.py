"""Ops that report on a run. They keep their place in the order of printing."""

from ..base import *


class Report(Op):
    """Its result is a placeholder."""

    io = True
    widens = False
    unspecified = (0,)


@register
class Assert(Report):
    """Refuses the call unless `condition` holds, and then shows `summarize` elements of each of `data`."""

    summarize: Count = 3

    def infer(self, condition: MetaTensor, data: tuple[MetaTensor, ...]) -> MetaTensor:
        require(condition.dtype is dtypes.bool_, f"`condition` must be a bool, but is {condition}", TypeError)
        require_single(condition=condition)
        return MetaTensor(dtypes.int32, (1,))

    def compute(self, condition: Coefficient, data: tuple[AnyArray, ...]) -> Array:
        if not condition:
            shown = "".join(f"; data[{i}] starts {x.flat[: self.summarize]}" for i, x in enumerate(data))
            raise refusal(f"`condition` is false{shown}")
        return np.zeros(1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(np.array(True), [draw((2,)), draw((2, 3))])
        yield refused("the condition is false", np.array(False), [draw((5,))], summarize=2)


@register
class TensorSummary(Report):
    """In MindSpore, logs `value` under `name`. The reference checks them, and records nothing."""

    shape = (2, 3)
    """That of the samples."""

    def infer(self, name: str, value: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.int32, (1,))

    def compute(self, name: Annotated[str, must("not be empty", bool)], value: Array) -> Array:
        return np.zeros(1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call("value", draw(cls.shape))
        yield refused("the name is empty", "", draw(cls.shape))


@register
class HistogramSummary(TensorSummary):
    """`TensorSummary` for the distribution of the elements."""


@register
class ScalarSummary(TensorSummary):
    """`TensorSummary` for one number."""

    shape = ()

    def infer(self, name: str, value: MetaTensor) -> MetaTensor:
        require_rank((0, 1), value=value)
        return super().infer(name, value)


@register
class ImageSummary(TensorSummary):
    """`TensorSummary` for a batch of images."""

    shape = (1, 3, 2, 2)

    def infer(self, name: str, value: MetaTensor) -> MetaTensor:
        require_rank(4, value=value)
        return super().infer(name, value)
