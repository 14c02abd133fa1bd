"""The family of the ops behind MindSpore's communication functions, which take their options as arguments."""

from ..base import *
from .group import *

Arranged = tuple[Any, ...]
"""An op, followed by its arguments."""


class Form(Collective):
    """Another collective with its arguments rearranged. The two match each other across ranks."""

    sample_tail: ClassVar[tuple[Any, ...]] = ()
    """The arguments that follow the tensors in a sample."""

    def arranged(self, *args: Any) -> Arranged:
        """It takes types as well as arrays."""
        raise NotImplementedError

    def infer(self, *args: Any) -> Any:
        return self._through("infer", args)

    def exchange(self, *args: Any) -> Exchange:
        return self._through("exchange", args)

    def forwarded(self, *args: Any) -> Any:
        return self._through("compute", args)

    def _through(self, method: str, args: Sequence[Any]) -> Any:
        op, *rest = self.arranged(*args)
        return getattr(op.seated(self._seat, self._link), method)(*rest)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return cls.sample_tail


class Overwriting(Form):
    """Writes the result to its first argument."""

    writes = (0,)
    returns = 0


class Into(Overwriting):
    """Its first argument is there only to be written."""

    sample_share: ClassVar[float] = 1.0
    """How many rows of the result a sample has for each row of `x`."""

    def infer(self, out: MetaTensor, *rest: Any) -> Any:
        require_shape(super().infer(out, *rest).shape, out=out)
        return out

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        x = draw((2 * len(x), *x.shape[1:]))
        return call(draw((int(len(x) * cls.sample_share), *x.shape[1:])), x, *cls.sample_tail)


def flattened(x: Any) -> Any:
    return x.like((x.size,)) if isinstance(x, MetaTensor) else x.ravel()


def with_an_axis(x: Any) -> Any:
    return x if x.ndim else flattened(x)
