"""A function with some of its arguments."""

from typing import Any

import attrs


@attrs.define(eq=False)
class Closure:
    """`function` with its leading arguments bound. Tensors among them are not copied."""

    function: Any
    args: tuple[Any, ...]

    def __call__(self, *args: Any) -> Any:
        return self.function(*self.args, *args)
