"""Distances between the rows of matrices, and their gradients."""

from ..base import *
from .norms import ORDERS, norm

_BLOCK = 2**16
"""How many differences are held at once."""


def _differences(x: Array, y: Array) -> Iterator[tuple[slice, Array]]:
    """`x[i] - y[j]` for each `i` and `j`, a few rows of `x` at a time."""
    step = max(_BLOCK // max(y.size, 1), 1)
    for start in range(0, max(x.shape[-2], 1), step):
        block = slice(start, start + step)
        yield block, x[..., block, None, :] - y[..., None, :, :]


def distances(x: Array, y: Array, p: float) -> Array:
    # Order 0 counts the differences by their signs, so that NaN stays NaN.
    parts = [norm(each if p else np.sign(each), (-1,), p or 1) for _, each in _differences(x, y)]
    return np.concatenate(parts, -2)


def _slopes(difference: Array, distance: Array, p: float) -> Array:
    """The derivative of a norm. It is taken as 0 where there is none, and for `p` inf all ties get it."""
    sizes = abs(difference)
    if p == math.inf:
        return np.sign(difference) * (sizes == sizes.max(-1, keepdims=True, initial=0))
    flat = (difference == 0) | (distance == 0) | (p == 0)
    return np.where(flat, 0, np.sign(difference) * (sizes / distance) ** (p - 1))


@full_range
def distances_gradient(dy: Array, x: Array, y: Array, distance: Array, p: float) -> Array:
    """The gradient with respect to `x`."""
    parts = [
        total(dy[..., block, :, None] * _slopes(difference, distance[..., block, :, None], p), -2)
        for block, difference in _differences(x, y)
    ]
    return np.concatenate(parts, -2)


def _pairs(count: int) -> Array:
    """The mask of the positions `i < j`."""
    return ~np.tri(count, dtype=bool)


@family
class Distance(Op):
    p: NonNegativeFloat = 2.0

    dtypes = FLOATS


class DistanceGradient(Gradient, Distance):
    omits = ("nan", "special")  # a distance that is not finite has no derivative


@register
class Cdist(Distance):
    """The `p`-norm of the difference between each row of `x1` and each row of `x2`."""

    refused_shapes = {"the rows differ in length": [(2, 3), (2, 4)]}

    def infer(self, x1: MetaTensor, x2: MetaTensor) -> MetaTensor:
        require_min_rank(2, x1=x1, x2=x2)
        require(x1.shape[-1] == x2.shape[-1], f"the rows differ in length (shapes {x1.shape} and {x2.shape})")
        return x1.like((*broadcast(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2]))

    def compute(self, x1: Array, x2: Array) -> Array:
        return distances(x1, x2, self.p)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        # Order 0 may count a NaN as a difference, or pass it on.
        orders = [p for p in ORDERS if p or draw.flavour not in ("nan", "special")]
        for shape in (*draw.shapes(2, 3), *draw.shapes(2, 3, empty=False)):
            yield call(draw(shape), draw(replaced(shape, -2, draw.integer(1, 5))), p=draw.choice(*orders))
        yield call(draw((3, 2)), draw((4, 2)))


@register
class CdistGrad(DistanceGradient):
    """The gradient of Cdist with respect to its first argument."""

    of = Cdist

    def infer(self, grad: MetaTensor, x: MetaTensor, y: MetaTensor, cdist: MetaTensor) -> MetaTensor:
        shape = Cdist().infer(x, y).shape
        require_shape(shape, grad=grad, cdist=cdist)
        return x.like((*shape[:-1], x.shape[-1]))

    def compute(self, grad: Array, input_x: Array, input_y: Array, cdist: Array) -> Array:
        return distances_gradient(grad, input_x, input_y, cdist, self.p)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.dy, *forward.args, forward.y, p=forward.op.p)


@register
class Pdist(Distance):
    """The `p`-norm of the difference between rows `i` and `j` of `x`, for each `i < j` in row-major order."""

    refused_shapes = {"`x` is not a matrix": [(3,)]}
    longest_axis = 1100  # it compares each row with each other one

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_min_rank(2, x=x)
        *batch, rows, _ = x.shape
        return x.like((*batch, rows * (rows - 1) // 2))

    def compute(self, x: Array) -> Array:
        return distances(x, x, self.p)[..., _pairs(x.shape[-2])]

    @classmethod
    def sample_effort(cls, result: Shape, *tensors: Shape) -> int:
        return math.prod(result) * tensors[0][-1]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        # MindSpore promises only a finite `p`, so nothing says whether a maximum keeps a NaN.
        orders = [p for p in ORDERS if p < np.inf or draw.flavour not in ("nan", "special")]
        for shape in (*draw.shapes(2, 2), (1, 3), (3, 67), (7, 2)):
            yield call(draw(shape), p=draw.choice(*orders))
        yield call(draw((4, 3)))


@register
class PdistGrad(InferredGradient, DistanceGradient):
    """The gradient of Pdist."""

    of = Pdist

    def compute(self, y_grad: Array, x: Array, y: Array) -> Array:
        count = x.shape[-2]

        def square(condensed: Array) -> Array:
            upper = np.zeros((*x.shape[:-1], count), x.dtype)
            upper[..., _pairs(count)] = condensed
            return upper + upper.swapaxes(-1, -2)

        return distances_gradient(square(y_grad), x, x, square(y), self.p)
