"""What a fused op's types, answers, samples and tolerance follow from: its function and its examples."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...ops.base import Case, Draw, Op, Samples, call
from ...ops.base.draw import Source
from ...ops.base.precision import rounding_error
from ...vm.context import setting
from ...vm.errors import MISTAKES, refusal
from ...vm.values import dtypes
from ...vm.values.dtypes import DType, as_numbers
from ...vm.values.meta import MetaTensor
from ...vm.values.tensor import Tensor
from ...vm.values.trees import leaves, mapped
from .composition import Function, as_written, in_dtype, types_of
from .levels import is_quantised, wrong_levels

_is_precise = ContextVar("is_precise", default=False)
_ROUNDINGS = {dtypes.bfloat16: 2.0**-8, dtypes.float16: 2.0**-11}
_FEW_STEPS = 2.0**-21


class Fused(Op):
    keeps_ranks = True

    _function: ClassVar[Function]
    _examples: ClassVar[tuple[Case, ...]]
    """With a MetaTensor or a Tensor for each argument."""

    def infer(self, *inputs: MetaTensor) -> Any:
        try:
            return types_of(self._bound(), inputs, lambda _: None)
        except MISTAKES as error:  # also from Python, as when a shape of another rank is unpacked
            raise refusal(str(error)) from None

    def builtin(self, precise: bool = False) -> Callable[..., Any]:
        run = super().builtin(precise)

        def running(*args: Any) -> Any:
            with setting(_is_precise, precise):
                return run(*args)

        return running

    def _bound(self) -> Function:
        return partial(type(self)._function, **self.attributes)

    def _evaluated(self, arrays: tuple[NDArray[Any], ...]) -> Any:
        if _is_precise.get() or any(x.dtype == np.float64 for x in arrays):
            return in_dtype(self._bound(), arrays, dtypes.float64, rounding_error)
        return as_written(self._bound(), arrays)

    def reconciled(self, result: Any, answer: Any, *arrays: NDArray[Any]) -> Any:
        """A quantised result may be off as often and as far as it is when each step is rounded badly."""
        unit = max(_ROUNDINGS.get(dtypes.dtype(x.dtype), _FEW_STEPS) for x in arrays)

        def noisy(i: int, seed: int) -> list[NDArray[Any]]:
            errors = (_signs(unit * side, seed) for side in (1, -1))
            return [leaves(in_dtype(self._bound(), arrays, dtypes.float32, each))[i] for each in errors]

        parts = (
            np.where(wrong_levels(got, want, partial(noisy, i)), got, want) if is_quantised(want) else got
            for i, (got, want) in enumerate(zip(leaves(result), leaves(answer)))
        )
        return mapped(lambda _: next(parts), result)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        own = [each for each in cls._examples if each.dtype == draw.dtype.name]
        for example in own or cls._examples:
            lead = dtypes.dtype(example.dtype)
            tensors = (_drawn(draw, x, draw.dtype if x.dtype is lead else x.dtype) for x in example.args)
            yield call(*tensors, **example.attributes)


def _drawn(draw: Draw, x: MetaTensor | Tensor, dtype: DType) -> NDArray[Any]:
    """A tensor with values stands for their range."""
    if isinstance(x, MetaTensor) or not x.size or dtype.kind not in "iuf":
        return draw(x.shape, dtype) if dtype is draw.dtype else draw.plain(x.shape, dtype)
    low, high = (end(as_numbers(x._array)).item() for end in (np.min, np.max))
    if dtype in (dtypes.int32, dtypes.int64) and low == 0:
        return draw.noted(draw.uniform(0, high, x.shape, dtype), Source("indices", (high + 1,)))
    return draw.between(float(low), float(high), x.shape, dtype)


def _signs(size: float, seed: int) -> Callable[[NDArray[Any]], Any]:
    """Relative errors of this size, with random signs."""
    rng = np.random.default_rng(seed)
    return lambda x: x * np.where(rng.integers(0, 2, x.shape, bool), np.float32(size), np.float32(-size))
