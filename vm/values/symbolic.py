"""Python numbers that stand for values of a traced program."""

from typing import Any


class Symbolic:
    __index__: Any
    value: bool | int | float


def concrete(value: Any) -> Any:
    return value.value if isinstance(value, Symbolic) else value
