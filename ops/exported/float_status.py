"""The ops with which training with loss scaling asks whether a step has overflowed.

An Ascend device that saturates notes each overflow in a register. The reference does not saturate, so an
overflow leaves an infinity or a NaN, and reading the register means looking for those in the `watched`
values. The MindIR reader adds these arguments: they are what the graph makes the read wait for.
"""

from ..base import *

STATUS = (8,)


def _has_overflowed(values: Any) -> bool:
    return not all(np.isfinite(x).all() for x in leaves(values) if isinstance(x, np.ndarray))


def _sample_values(draw: Draw) -> list[tuple[Array, ...]]:
    """Finite tensors, and the same with an infinity or a NaN in the last place."""
    dtype = draw.dtype if draw.dtype in FLOATS else dtypes.float32
    first, last = draw.plain((2, 3), dtype), draw.plain((66,), dtype)
    return [(first, np.append(last, cast(end, dtype))) for end in (1, np.inf, -np.inf, np.nan)]


@register
class AllFinite(Op):
    """Despite its name, whether any of `tensors` holds an infinity or a NaN."""

    dtypes = FLOATS
    widens = False

    def infer(self, *tensors: Any) -> MetaTensor:
        is_valid = tensors and all(isinstance(x, MetaTensor) for x in leaves(tensors))
        require(is_valid, "takes tensors, or a tuple of them", TypeError)
        return MetaTensor(dtypes.bool_, ())

    def compute(self, *tensors: Any) -> Array:
        return np.array(_has_overflowed(tensors))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from map(call, _sample_values(draw))
        yield refused("a number is not a tensor", (draw((2,)), 1.5))


@register
class NPUClearFloatStatusV2(Op):
    """Resets the overflow register, and gives eight zeros."""

    dtypes = (dtypes.int32,)

    def infer(self, input: MetaTensor) -> MetaTensor:
        require_shape(STATUS, input=input)
        return input

    def compute(self, input: Array) -> Array:
        return np.zeros(STATUS)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw(STATUS))
        yield refused("the status does not have eight elements", draw((4,)))


@register
class NPUGetFloatStatusV2(NPUClearFloatStatusV2):
    """Eight zeros, of which the first is 1 instead if any of `watched` holds an infinity or a NaN."""

    def infer(self, input: MetaTensor, *watched: Any) -> MetaTensor:
        require(watched, "there is no overflow register, so the tensors to check must follow the status")
        return super().infer(input)

    def compute(self, input: Array, *watched: Any) -> Array:
        return np.eye(1, *STATUS)[0] * _has_overflowed(watched)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw(STATUS), values) for values in _sample_values(draw))
        yield refused("the status does not have eight elements", draw((4,)), _sample_values(draw)[0])


@register
class NPUAllocFloatStatus(Op):
    """Eight float32 zeros, for `NPUGetFloatStatus` to write."""

    dtypes = (dtypes.float32,)

    def infer(self) -> MetaTensor:
        return MetaTensor(dtypes.float32, STATUS)

    def compute(self) -> Array:
        return np.zeros(STATUS)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call()


@register
class NPUClearFloatStatus(NPUClearFloatStatusV2):
    """Resets the overflow register, writes zeros to `x`, and gives zeros."""

    dtypes = FLOATS
    writes = ("x",)

    def compute(self, x: Array) -> tuple[Array, Array]:
        return np.zeros(STATUS), np.zeros(STATUS)


@register
class NPUGetFloatStatus(NPUGetFloatStatusV2):
    """Writes to `x` what `NPUGetFloatStatusV2` would give, and gives zeros."""

    dtypes = FLOATS
    writes = ("x",)

    def compute(self, x: Array, *watched: Any) -> tuple[Array, Array]:
        return super().compute(x, *watched), np.zeros(STATUS)
