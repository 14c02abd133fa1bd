"""A rule of accuracy that the user asks for."""

import shlex
from typing import Any

import attrs

from ....vm.errors import require

STANDARDS = ("cann",)


@attrs.frozen
class Rule:
    standard: str | None = None
    """A published rule, which applies beside the judge's."""
    rtol: float | None = None
    atol: float | None = None
    """With either, `|got - want| <= atol + rtol * |want|` takes the place of the judge's tolerance."""

    def __attrs_post_init__(self) -> None:
        known = ", ".join(STANDARDS)
        require(self.standard in (None, *STANDARDS), f"{self.standard!r} is not a standard; there is {known}")
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            is_number = value is None or (isinstance(value, int | float) and 0 <= value < 1e300)
            require(is_number, f"`{name}` must be a number that is not negative, but is {value!r}")

    @property
    def has_tolerance(self) -> bool:
        return (self.rtol, self.atol) != (None, None)

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in attrs.asdict(self).items() if value is not None}

    def __str__(self) -> str:
        """As options of a command."""
        return shlex.join(word for name, value in self.given().items() for word in (f"--{name}", str(value)))
