"""Cell: a function with named state."""

from collections.abc import Iterator
from typing import Any

from ..context import clock, tracing
from ..values.lowering import op
from ..values.tensor import Parameter


class Cell:
    """A subclass writes `construct`, and keeps its Parameters and inner Cells in attributes."""

    _born: int
    training = False

    def __new__(cls, *args: Any, **keywords: Any) -> "Cell":
        cell = super().__new__(cls)
        vars(cell)["_born"] = next(clock)
        return cell

    def __getstate__(self) -> dict[str, Any]:
        """A copy has its own date, since that of another process would mislead a trace."""
        return {name: value for name, value in vars(self).items() if name != "_born"}

    def construct(self, *args: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no `construct`")

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.construct(*args, **keywords)

    def __setattr__(self, name: str, value: Any) -> None:
        """Assigning to an attribute that holds a Parameter is an Assign."""
        held = vars(self).get(name)
        if isinstance(held, Parameter):
            if value is not held:  # `self.p += x` has written it already
                op("Assign")(held, value)
            return
        if tracer := tracing.get():
            tracer.before_setting(self, name)
        for path, parameter in _parameters(name, value, set()):
            if parameter is not value or parameter.name == "Parameter":
                parameter.name = path
        super().__setattr__(name, value)

    def parameters_and_names(self) -> Iterator[tuple[str, Parameter]]:
        """Each Parameter once, with its path of attributes, such as `encoder.0.weight`."""
        return ((path[1:], parameter) for path, parameter in _parameters("", self, set()))

    def get_parameters(self) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.parameters_and_names())

    def parameters_dict(self) -> dict[str, Parameter]:
        return dict(self.parameters_and_names())

    def trainable_params(self) -> list[Parameter]:
        return [parameter for parameter in self.get_parameters() if parameter.requires_grad]

    def set_train(self, mode: bool = True) -> "Cell":
        """Set `training` here and in all inner Cells."""
        for _, member in _members("", self, set()):
            if isinstance(member, Cell):
                member.training = mode
        return self


def _members(path: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, Parameter | Cell | tuple | list | dict) or id(value) in seen:
        return
    seen.add(id(value))
    yield path, value
    if not isinstance(value, Parameter):
        table = vars(value) if isinstance(value, Cell) else value
        for key, member in list(table.items() if isinstance(table, dict) else enumerate(table)):
            yield from _members(f"{path}.{key}", member, seen)


def _parameters(path: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Parameter]]:
    return ((name, member) for name, member in _members(path, value, seen) if isinstance(member, Parameter))
