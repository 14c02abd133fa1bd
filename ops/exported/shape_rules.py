"""How a calculation of `ShapeCalc` is declared: a function from shapes and integers to shapes.

A file names each calculation and does not define it. Its meaning is what the calls around it need.
"""

import inspect
from types import NoneType
from typing import TypeVar, get_args, get_origin

from ...vm.calls.annotations import markers
from ..base import *


@attrs.frozen
class OfTensor:
    """Marks an input that is a tensor, of which the calculation gets the shape."""

    min_rank: int


Dims = Annotated[Shape, OfTensor(0)]
Dims1 = Annotated[Shape, OfTensor(1)]
Dims2 = Annotated[Shape, OfTensor(2)]
Dims3 = Annotated[Shape, OfTensor(3)]
Dims4 = Annotated[Shape, OfTensor(4)]
Shapes = tuple[Shape, ...]

Calculation = TypeVar("Calculation", bound=Callable[..., Shape | Shapes])
CALCULATIONS: dict[str, Callable[[Sequence[Any]], Any]] = {}


def calculation(*names: str) -> Callable[[Calculation], Calculation]:
    """Define what MindSpore calls by these names. A functor's setting follows the inputs."""

    def define(function: Calculation) -> Calculation:
        parameters = list(inspect.signature(function).parameters.values())

        def run(inputs: Sequence[Any]) -> Any:
            expected = ", ".join(each.name for each in parameters)
            require(
                len(inputs) == len(parameters), f"takes ({expected}), but got {len(inputs)} values", TypeError
            )
            return function(*(_read(x, each.annotation, each.name) for x, each in zip(inputs, parameters)))

        CALCULATIONS.update({f"ShapeCalc_{name}": run for name in names})
        return function

    return define


def _read(value: Any, annotation: Any, name: str) -> Any:
    if value is UNKNOWN:
        raise Undecided
    if get_origin(annotation) is list:
        require(isinstance(value, tuple | list) and value, f"`{name}` must be some tensors", TypeError)
        return [_read(item, get_args(annotation)[0], name) for item in value]
    if get_args(annotation) == (Dims, NoneType):
        return None if value is None else _read(value, Dims, name)
    for marker in markers(annotation, OfTensor):
        require(isinstance(value, Tensor | MetaTensor), f"`{name}` must be a tensor", TypeError)
        shape, least = value.shape, marker.min_rank
        require(len(shape) >= least, f"`{name}` must have rank {least} or more, but has shape {shape}")
        return shape
    return convert(value, annotation, name)


def inverse(order: Sequence[int]) -> Shape:
    """The order of axes that undoes this one."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))
