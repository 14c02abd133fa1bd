"""Outer products, cross products and correlation of vectors."""

from ..base import *
from ..linalg.matmul import AddedProduct, Product

FIRST_OF_THREE = -65530
"""MindSpore's `dim` for the first axis of size 3."""


@register
class Outer(Op):
    """The outer product of two vectors: `input[i] * vec2[j]` for each `i` and `j`."""

    aliases = ("Ger",)
    refused_shapes = {"the operands are not vectors": [(2, 2), (2, 2)]}

    def infer(self, input: MetaTensor, vec2: MetaTensor) -> MetaTensor:
        require_rank(1, input=input, vec2=vec2)
        return input.like(input.shape + vec2.shape)

    def compute(self, input: Promoted, vec2: Promoted) -> Array:
        return np.outer(input, vec2)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for m, n in draw.shapes(2, 2):
            yield call(draw((m,)), draw((n,)))


@register
class Cross(Product):
    """The cross product along `dim`, by default the first axis of size 3. The other axes broadcast."""

    dim: int = FIRST_OF_THREE

    refused_shapes = {"no axis has size 3": [(4,), (4,)]}

    def axis(self, shape: Shape) -> int:
        if self.dim != FIRST_OF_THREE:
            return axis_of(self.dim, len(shape), "dim")
        require(3 in shape, f"`input` has no axis of size 3 (shape {shape})")
        return shape.index(3)

    def infer(self, input: MetaTensor, other: MetaTensor) -> MetaTensor:
        require_min_rank(1, input=input)
        require_rank(input.ndim, other=other)
        axis = self.axis(input.shape)
        for x in input, other:
            require(x.shape[axis] == 3, f"axis {axis} must have size 3, but one shape is {x.shape}")
        return input.like(broadcast(input.shape, other.shape))

    def compute(self, input: Array, other: Array) -> Array:
        return np.cross(widest(input), widest(other), axis=self.axis(input.shape))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 4):
            dim = draw.axis(len(shape))
            yield call(draw(replaced(shape, dim, 3)), draw(replaced(shape, dim, 3)), dim=dim)
        yield call(draw((2, 3, 3)), draw((2, 3, 3)))


@register
class Correlate(Product):
    """`y[k] = sum(a[n + k] * conj(v[n]))`, as in numpy. int64 gives float64, and other integers float32."""

    pad_mode: Annotated[Literal["valid", "same", "full"], Codes({1: "same", 2: "valid", 3: "full"})] = "valid"

    omits = (*Product.omits, "nan", "special")  # a kernel may multiply them by its padding
    refused_shapes = {"the operands are not vectors": [(2, 2), (2, 2)]}

    def infer(self, a: MetaTensor, v: MetaTensor) -> MetaTensor:
        require_rank(1, a=a, v=v)
        short, long = sorted((a.size, v.size))
        require(short > 0, "neither `a` nor `v` may be empty")
        size = {"valid": long - short + 1, "same": long, "full": long + short - 1}[self.pad_mode]
        return a.like((size,), float_for(a.dtype))

    def compute(self, a: Array, v: Array) -> Array:
        return np.correlate(double(a), double(v), self.pad_mode)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for mode in "valid", "same", "full":
            for a, v in draw.shape(2, 1, 7), draw.choice((2, 4), (4, 7), (67, 6)):
                yield call(draw((a,)), draw.plain((v,)), pad_mode=mode)


@register
class InplaceAddr(AddedProduct):
    """`input = beta * input + alpha * outer(vec1, vec2)`. With `beta` 0, the old `input` is ignored."""

    axes = ("m", "n")
    writes = ("input",)
    returns = "input"

    def product_type(self, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        return Outer().infer(x, y)

    def infer(self, input: MetaTensor, *args: MetaTensor) -> MetaTensor:
        require_shape(super().infer(input, *args).shape, input=input)
        return input

    def compute(
        self, input: Array, vec1: Array, vec2: Array, beta: Coefficient = ONE, alpha: Coefficient = ONE
    ) -> Array:
        return self.added(input, np.outer(vec1, vec2), beta, alpha)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the product has another shape", draw((3, 2)), draw((2,)), draw((3,)))
