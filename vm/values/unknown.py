"""The one value that stands for whatever is not known before a run."""

from typing import Any, NoReturn

from ..errors import Undecided


class _Unknown:
    """A size, shape or value that only a run can tell.

    Arithmetic and comparisons on it give it back, and a branch on it raises `Undecided`. So a rule that is
    written for known shapes also works on open ones: it loses detail, and never refuses a valid call.
    """

    def _absorb(self, *_: Any) -> "_Unknown":
        return self

    def _undecided(self, *_: Any) -> NoReturn:
        raise Undecided

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _absorb
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __mod__ = __rmod__ = _absorb
    __and__ = __rand__ = __or__ = __ror__ = __neg__ = __pos__ = __abs__ = _absorb
    __floor__ = __ceil__ = __round__ = __trunc__ = __lt__ = __le__ = __gt__ = __ge__ = _absorb
    __eq__: Any = _absorb
    __ne__: Any = _absorb
    __bool__ = __index__ = __int__ = __float__ = __divmod__ = __rdivmod__ = _undecided
    __len__ = __iter__ = __getitem__ = _undecided
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "?"

    def __reduce__(self) -> str:
        return "UNKNOWN"


UNKNOWN: Any = _Unknown()
