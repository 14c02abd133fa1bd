"""What the optimizers share: the kinds of their arguments, from which their checks and samples follow."""

from ...vm.calls.annotations import markers
from ...vm.calls.attributes import attribute_types
from ..base import *

__all__ = [
    "DECAY", "EPSILON", "PENALTY", "POWER", "RATE", "Decay", "Epsilon", "Factor", "FloatGrad", "FloatSquares",
    "Grad", "Locking", "Mean", "Optimizer", "Penalty", "Power", "Rate", "Rows", "Squares", "Step", "Typical",
    "blend", "complement_of_power", "proximal", "sample_step", "shrink",
]  # fmt: skip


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
"""A slot that accumulates squares or magnitudes."""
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
    sample_ranks = (0, 4)

    def infer(self, *args: Any) -> Any:
        signature = signature_of(type(self))
        described = zip(signature.names, args, signature.annotations)
        self.check_shapes({name: arg for name, arg, kind in described if _is_tensor(kind)})
        return mapped(args.__getitem__, self.access.returns or 0)

    def check_shapes(self, tensors: dict[str, MetaTensor]) -> None:
        require_shape(next(iter(tensors.values())).shape, **tensors)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        """`x` is the gradient."""
        return sample_step(cls, draw, x.shape, x)

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        kinds = attribute_types(cls)
        flags = {name: draw.flag() for name, kind in kinds.items() if kind is bool}
        return flags | {name: each.number(draw) for name in kinds for each in markers(kinds[name], Typical)}

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        grad = draw((2, 3))
        sample = cls.sample(draw, grad)
        args = (draw((2, 4)) if arg is grad else arg for arg in sample.args)
        yield sample.refused("the gradient has another shape", *args)


@family
class Locking(Optimizer):
    """Its first attribute is `use_locking`, which does not change the result."""

    use_locking: bool = False


def sample_step(op: type[Op], draw: Draw, shape: Shape, grad: Array, rows: Array | None = None) -> Case:
    """A call of `op` with this gradient, for a variable of this shape."""
    given = {Grad: grad, FloatGrad: grad, Rows: rows}
    args = (
        given[kind] if kind in given else _sample(draw, kind, shape) for kind in signature_of(op).annotations
    )
    return call(*args, **op.sample_attributes(draw))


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
    """`1 - beta**steps`: the weight that a moving average has accumulated since it started at zero."""
    return float(1 - np.power(beta, steps))


def shrink(x: Array, amount: Array | float) -> Array:
    """`x` moved towards zero by `amount`, and no further: the proximal step of an L1 penalty."""
    return x - np.clip(x, -amount, amount)


def proximal(x: Array, rate: Array | float, l1: float, l2: float) -> Array:
    """The proximal step of an L1 and an L2 penalty together."""
    return shrink(x, rate * l1) / (1 + rate * l2)
