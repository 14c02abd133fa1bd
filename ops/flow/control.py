"""Function values, and the choice between them. A loop is a function that calls itself."""

from ...vm.values.closure import Closure
from ...vm.values.tensor import meta_of
from ..base import *

_NOT_FUNCTIONS = (Tensor, MetaTensor, int, float, str, tuple, type(None))


def _number(value: Any, name: str, kinds: str) -> Any:
    """The number in `value`, which is unknown if it is only a type."""
    if isinstance(value, Tensor):
        held = value._read(truth_only="b" in kinds)
        if held.size == 1 and held.dtype.kind in kinds:
            return held.item()
    if isinstance(value, Tensor | MetaTensor):
        kind, size = value.dtype.kind, value.size
    elif value is UNKNOWN or isinstance(value, bool | int | float):
        kind, size = kinds[0] if value is UNKNOWN else dtypes.dtype(type(value)).kind, 1
    else:
        kind, size = "?", 1
    if kind not in kinds:
        raise refusal(
            f"`{name}` must be {'a number' if 'f' in kinds else 'an integer'}, but got {meta_of(value)!r}",
            TypeError,
        )
    if size is not UNKNOWN and size != 1:
        raise refusal(f"`{name}` must have one element, but got {meta_of(value)}")
    return UNKNOWN if isinstance(value, MetaTensor) else value


@register
class Partial(Structural, Op):
    """`function` with its leading arguments bound to `args`."""

    passes_on = ("function", "args")

    def compute(self, function: Any, *args: Any) -> Closure:
        if isinstance(function, _NOT_FUNCTIONS):
            raise refusal(f"`function` must be a function, but got {meta_of(function)!r}", TypeError)
        return Closure(function, args)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield refused("a tensor is not a function", draw((2,)), draw((2,)))


@register
class Switch(Structural, Op):
    """`if_true` or `if_false`, as `condition` says. A function is picked, and not called."""

    passes_on = ("if_true", "if_false")
    picks = True

    def compute(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        return if_true if _number(condition, "condition", "biuf") else if_false

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw.mask(()), draw((2,)), draw((2,)))
        yield refused("the condition has two elements", draw.mask((2,)), draw((2,)), draw((2,)))


@register
class switch_layer(Structural, Op):
    """The item of `branches` at `index`, which may count from the end."""

    aliases = ("SwitchLayer",)
    passes_on = ("branches",)
    picks = True

    def compute(self, index: Any, branches: Any) -> Any:
        if not (isinstance(branches, tuple | list) or branches is UNKNOWN):
            raise refusal(f"`branches` must be a tuple, but got {meta_of(branches)!r}", TypeError)
        index, count = _number(index, "index", "iu"), len(branches)
        require(-count <= index < count, f"`index` is {index}, but there are {count} branches", IndexError)
        return branches[index]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw.indices((), 2, negative=True), (draw((2,)), draw((2,))))
        yield refused("the index is out of range", 2, (draw((2,)), draw((2,))))
