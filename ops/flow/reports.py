"""Ops that print, or report on a run. They all keep their order."""

from ...vm import context
from ...vm.values.tensor import wrap
from ..base import *


class Report(Op):
    """Its result is a placeholder."""

    io = True
    widens = False
    unspecified = (0,)

    def infer(self, *args: Any) -> MetaTensor:
        return MetaTensor(dtypes.int32, (1,))


def _lines(value: Any) -> list[str]:
    if isinstance(value, np.ndarray) and value.ndim:
        digits: Any = {"float_kind": "{:.5g}".format} if value.dtype == np.float16 else None
        with np.printoptions(threshold=1000 if value.ndim == 1 else 0, edgeitems=3, formatter=digits):
            return [repr(wrap(value))]
    if isinstance(value, np.ndarray | int | float):
        number = value.item() if isinstance(value, np.ndarray) else value
        return [format(number, "d" if isinstance(number, int) else "g")]
    if not isinstance(value, tuple | list):
        return [str(value)]
    has_tensors = any(isinstance(leaf, np.ndarray) for leaf in leaves(value))
    return [line for item in value for line in _lines(item)] if has_tensors else [str(tuple(value))]


@register
class Print(Report):
    """Prints each argument, and each tensor of a sequence, on a line of its own. The result is a placeholder.

    As in MindSpore's graphs, a 0-d tensor is a bare number of six digits, a lone bool is 1 or 0, and a long
    axis is cut to its first and last three items: beyond 1000 in a vector, and beyond 6 otherwise.
    """

    def compute(self, *values: Any) -> Array:
        context.emit(*(line for value in values for line in _lines(value)))
        return np.zeros(1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call("x is", draw((2,)), 3)


@register
class Assert(Report):
    """Refuses the call if `condition` is false, and then shows `summarize` elements of each of `data`."""

    summarize: Count = 3

    def infer(self, condition: MetaTensor, data: tuple[MetaTensor, ...]) -> MetaTensor:
        require(condition.dtype is dtypes.bool_, f"`condition` must be a bool, but is {condition}", TypeError)
        require_single(condition=condition)
        return super().infer()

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

    ranks: ClassVar[tuple[int, ...]] = ()
    """The ranks that `value` may have, if not all."""
    usual_shape: ClassVar[Shape] = (2, 3)
    """The shape of the samples."""

    def infer(self, name: str, value: MetaTensor) -> MetaTensor:
        if self.ranks:
            require_rank(self.ranks, value=value)
        return super().infer()

    def compute(self, name: Annotated[str, must("not be empty", bool)], value: Array) -> Array:
        return np.zeros(1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call("value", draw(cls.usual_shape))
        yield refused("the name is empty", "", draw(cls.usual_shape))
        if cls.ranks:
            yield refused("the rank is wrong", "value", draw((2, 3)))


@register
class HistogramSummary(TensorSummary):
    """`TensorSummary` for the distribution of the elements."""


@register
class ScalarSummary(TensorSummary):
    """`TensorSummary` for one number."""

    ranks = (0, 1)
    usual_shape = ()


@register
class ImageSummary(TensorSummary):
    """`TensorSummary` for a batch of images."""

    ranks = (4,)
    usual_shape = (1, 3, 2, 2)
