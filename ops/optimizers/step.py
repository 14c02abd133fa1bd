"""What the optimizers share: the kinds of their arguments, from which their checks and samples follow."""

from ...vm.calls.annotations import markers
from ...vm.calls.attributes import attribute_types
from ...vm.calls.signature import signature_of
from ..base import *


@attrs.frozen
class Typical:
    """Marks the range in which samples of an argument or attribute lie, and the values at its edge."""

    low: float
    high: float
    edges: tuple[float, ...] = ()

    def number(self, draw: Draw) -> float:
        inside = round(draw.rng.uniform(self.low, self.high), 3)
        return draw.choice(inside, inside, *self.edges)


RATE = Typical(0.05, 0.5)
DECAY = Typical(0.5, 0.95)
EPSILON = Typical(0.05, 0.3, (1e-3,))  # large enough to show on which side of a square root it is added
PENALTY = Typical(0.05, 0.8, (0.0,))
POWER = Typical(-0.8, -0.2, (-0.5,))

Rate = Annotated[Scalar, RATE]
Decay = Annotated[Scalar, DECAY]
Epsilon = Annotated[Scalar, EPSILON]
Penalty = Annotated[Scalar, PENALTY]
Power = Annotated[Scalar, POWER]
Factor = Annotated[Scalar, Typical(0.5, 1.5)]
Step = Annotated[Scalar, Typical(1, 5)]

Squares = Annotated[Array, Typical(0.2, 2)]
"""A slot that gathers squares or magnitudes."""
FloatSquares = Annotated[Floats, Typical(0.2, 2)]
Mean = Annotated[Array, Typical(-0.4, 0.4)]
"""A slot whose square stays below that of a `Squares` slot."""
Grad = Annotated[Promoted, "the gradient"]
FloatGrad = Annotated[Floats, "the gradient"]
Rows = Indices
"""For each row of a sparse gradient, the row of the variable that it belongs to."""


class Optimizer(Op):
    """Takes one step: it writes a variable and its slots, which all have the shape of the gradient."""

    dtypes = FLOATS
    omits = ("huge",)  # the square of the gradient is stored

    def infer(self, *args: Any) -> Any:
        signature = signature_of(type(self))
        tensors = {
            name: arg
            for name, arg, kind in zip(signature.names, args, signature.annotations)
            if _is_tensor(kind)
        }
        self.check_shapes(tensors)
        return mapped(args.__getitem__, self.access.returns or 0)

    def check_shapes(self, tensors: dict[str, MetaTensor]) -> None:
        require_shape(next(iter(tensors.values())).shape, **tensors)

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        kinds = attribute_types(cls)
        flags = {name: draw.flag() for name, kind in kinds.items() if kind is bool}
        return flags | {name: each.number(draw) for name in kinds for each in markers(kinds[name], Typical)}

    @classmethod
    def sample_arguments(cls, draw: Draw, shape: Shape, grad: Array, rows: Array | None = None) -> list[Any]:
        given = {Grad: grad, FloatGrad: grad, Rows: rows}
        kinds = signature_of(cls).annotations
        return [given[kind] if kind in given else _sample(draw, kind, shape) for kind in kinds]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(max_rank=4):
            yield call(*cls.sample_arguments(draw, shape, draw(shape)), **cls.sample_attributes(draw))
        mismatched = cls.sample_arguments(draw, (2, 3), draw((2, 4)))
        yield refused("the gradient has another shape", *mismatched, **cls.sample_attributes(draw))


def _is_tensor(kind: Any) -> bool:
    return bool(markers(kind, Role)) and kind.__origin__ is not float


def _sample(draw: Draw, kind: Any, shape: Shape) -> Any:
    if kind is bool:
        return draw.flag()
    for typical in markers(kind, Typical):
        if _is_tensor(kind):
            return draw.between(typical.low, typical.high, shape)
        return cast(typical.number(draw), dtypes.int64 if kind == Step else draw.dtype)
    return draw.plain(shape)


def blend(average: Array, value: Array, decay: float) -> Array:
    """The next value of an exponential moving average."""
    return decay * average + (1 - decay) * value


def complement_of_power(beta: float, steps: float) -> float:
    """`1 - beta**steps`: the weight that a moving average has gathered since it started at zero."""
    return float(1 - np.power(beta, steps))


def shrink(x: Array, amount: Array | float) -> Array:
    """`x` moved towards zero by `amount`, and no further: the proximal step of an L1 penalty."""
    return x - np.clip(x, -amount, amount)


def proximal(x: Array, rate: Array | float, l1: float, l2: float) -> Array:
    """The proximal step of an L1 and an L2 penalty together."""
    return shrink(x, rate * l1) / (1 + rate * l2)
