"""How bad an expected failure may be. docs/test-files.md gives the meaning of each bound."""

import math
import statistics
from collections.abc import Sequence

import attrs

from ....vm.errors import require
from ....vm.values import dtypes
from ..cases.values import ODDITIES
from ..judging.tolerance import PRECISIONS
from ..judging.verdicts import Miss

SIZED = ("value", "imprecise")
"""The kinds of finding whose errors have a size."""
SHARES = (5, 10, 20, 30, 40, 50, 60, 80, 90, 100)
"""The percentages that are written. They are few, so that the dtypes of a failure often share a line."""
_SIGMAS = 2.5


@attrs.frozen
class Bounds:
    """None is no bound, so `Bounds()` excuses every failure of its kind."""

    calls: float | None = None
    """The percentage of the calls that may fail."""
    rtol: float | None = None
    atol: float | None = None
    inputs: str | None = None
    """The kind of unusual input that each failing call must have."""

    @classmethod
    def parsed(cls, words: Sequence[str]) -> "Bounds":
        given = {}
        for name, _, text in (word.partition("=") for word in words):
            names = ", ".join(attrs.fields_dict(cls))
            require(name in attrs.fields_dict(cls), f"{name!r} is not a bound; the bounds are {names}")
            require(name not in given, f"`{name}` is given twice")
            given[name] = _value(name, text)
        return cls(**given)

    def __str__(self) -> str:
        forms = {"calls": "{:g}%", "rtol": "{:g}", "atol": "{:g}", "inputs": "{}"}
        given = {name: value for name, value in attrs.asdict(self).items() if value is not None}
        return " ".join(f"{name}={forms[name].format(value)}" for name, value in given.items())

    @property
    def has_tolerance(self) -> bool:
        return (self.rtol, self.atol) != (None, None)

    def excess(self, miss: Miss) -> str | None:
        """How one call exceeds the bounds, if it does."""
        if self.inputs and self.inputs not in miss.inputs:
            return f"it also fails where no input is {self.inputs}"
        if not (self.has_tolerance and miss.kind in SIZED):
            return None
        if (size := miss.deviation) is None:
            return "it is wrong by more than a tolerance"
        if size.error > (self.atol or 0) + (self.rtol or 0) * size.largest:
            return f"it is off by {size.error:.2g} on values of size {size.largest:.2g}"
        return None

    def crowding(self, failed: int, calls: int) -> str | None:
        """A message if more calls fail than the bounds allow, by more than sampling noise."""
        if self.calls is not None and failed and 100 * _share(failed, calls, -_SIGMAS) > self.calls:
            return f"{failed:,} of {calls:,} calls fail"
        return None

    @classmethod
    def measured(cls, misses: Sequence[Miss], calls: int | None, dtype: str) -> "Bounds":
        """The bounds that cover `misses` out of `calls` calls, with a margin for other seeds."""
        share = calls and next(each for each in SHARES if each >= 100 * _share(len(misses), calls, _SIGMAS))
        shared = [name for name in ODDITIES if all(name in miss.inputs for miss in misses)]
        # One call in five has a NaN or an infinity, so a few such calls may be chance.
        inputs = next((name for name in shared if name == "empty" or len(misses) > 3), None)
        return cls(share or 100, *_tolerances(misses, dtype), inputs)

    def joined(self, other: "Bounds") -> "Bounds":
        """Bounds that allow whatever either does."""
        calls = None if None in (self.calls, other.calls) else max(self.calls or 0, other.calls or 0)
        rtol = atol = None
        if self.has_tolerance and other.has_tolerance:
            rtol, atol = max(self.rtol or 0, other.rtol or 0), max(self.atol or 0, other.atol or 0) or None
        return Bounds(calls, rtol, atol, self.inputs if self.inputs == other.inputs else None)

    def is_far_above(self, other: "Bounds") -> bool:
        """Whether `other` is tighter than another seed would explain."""
        mine, theirs = ((each.rtol or 0) if each.has_tolerance else math.inf for each in (self, other))
        return (self.calls or 100) > 2 * (other.calls or 100) or mine > 10 * theirs


def _value(name: str, text: str) -> float | str:
    if name == "inputs":
        require(text in ODDITIES, f"`inputs` must be {' or '.join(ODDITIES)}, but is {text!r}")
        return text
    is_share = name == "calls"
    try:
        number = float(text.removesuffix("%") if is_share else text)
    except ValueError:
        number = math.nan
    form = "a percentage such as 20%" if is_share else "a number such as 0.01"
    is_valid = 0 <= number <= 100 and text.endswith("%") if is_share else 0 <= number < math.inf
    require(is_valid, f"`{name}` must be {form}, but is {text!r}")
    return number


def _share(failed: int, calls: int, sigmas: float) -> float:
    """An end of Wilson's interval for the share of all such calls that fail."""
    spread = sigmas * math.sqrt(failed * (calls - failed) / calls + sigmas**2 / 4)
    return min(1, (failed + sigmas**2 / 2 + spread) / (calls + sigmas**2))


def _tolerances(misses: Sequence[Miss], dtype: str) -> tuple[float | None, float | None]:
    """An `rtol`, with an equal `atol` if small results need one. Very large errors get neither."""
    sizes = [miss.deviation for miss in misses if miss.deviation and miss.kind in SIZED]
    if len(sizes) < len(misses):
        return None, None
    precision = PRECISIONS.get(dtypes.dtype(dtype), PRECISIONS[dtypes.float32])
    relative, mixed = (
        _ceiling([size.relative(least) for size in sizes], precision.relative(1)) for least in (0, 1)
    )
    if relative < min(1, 10 * mixed):
        return relative, None
    if mixed < 1:
        return mixed, mixed
    is_tame = len(sizes) > 4 and max(size.relative(1) for size in sizes) < 2.5  # such as zeros or wrong signs
    return (100, 100) if is_tame else (None, None)


def _ceiling(errors: Sequence[float], least: float) -> float:
    """A round number above the errors: twice the worst if they are many and alike, and up to ten times."""
    worst = max(errors)
    if not worst < 1:
        return math.inf
    spread = worst / (statistics.median(errors) or 1) if len(errors) > 4 else math.inf
    if spread < 1.2 and 0.25 < worst < 0.8:  # the next round number, 1, would excuse a result of zeros
        return 0.9
    ceiling = max(min(max(spread, 2), 10) * worst, least)
    power = math.floor(math.log10(ceiling))
    # A little under, or 0.005 that is 0.0050001 would get 0.02.
    return next(each for digit in (1, 2, 5, 10) if (each := float(f"{digit}e{power}")) >= 0.9 * ceiling)
