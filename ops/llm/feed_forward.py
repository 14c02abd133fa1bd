"""Whole feed-forward blocks, and the other fused steps of a decoder layer."""

from ..array.groups import group_sizes
from ..array.transpose import Transpose
from ..base import *
from ..elementwise.activation import ReLU
from ..elementwise.activation_smooth import FastGeLU, GeLU, GeluExt, SiLU
from ..linalg.matmul import BatchMatMul, Product
from .layers import Layer, sample_layer

Weight = Annotated[np.ndarray, Role((*FLOATS, dtypes.int8))]
_ACTIVATIONS = {"fastgelu": FastGeLU, "gelu": GeLU, "relu": ReLU, "silu": SiLU}
_CODES = Codes({1: "relu", 19: "gelu", 22: "fastgelu", 23: "silu", 24: "geglu", 25: "swiglu", 26: "reglu"})
Activation = Annotated[Literal["fastgelu", "gelu", "relu", "silu"], _CODES]


@register
class FFNExt(Op):
    """`activation(x @ weight1 + bias1) @ weight2 + bias2`, for each expert on its `expert_tokens` rows.

    Those are counts, and without them there is one expert. An int8 weight means `(weight + offset) * scale`.
    "gelu" is GeLU, the tanh form. `inner_precise` has no effect.
    """

    activation: Activation = "fastgelu"
    inner_precise: Literal[0, 1] = 0

    aliases = ("FFN",)
    dtypes = FLOATS
    omits = all_but("plain", "ties", "nan", "spread")  # a kernel keeps the hidden layer in the dtype of `x`
    longest_axis = 2**14

    def infer(self, x: MetaTensor, weight1: MetaTensor, weight2: MetaTensor, *rest: Any) -> MetaTensor:
        counts, bias1, bias2, *_, scale1, scale2, offset1, offset2 = rest
        require_min_rank(2, x=x)
        if isinstance(counts, MetaTensor):
            require_rank(1, expert_tokens=counts)
        stack = () if counts is None else (len(counts),) if isinstance(counts, tuple) else counts.shape
        hidden = Layer(weight1, bias1, scale1, offset1).infer(x, *stack)
        y = Layer(weight2, bias2, scale2, offset2).infer(hidden, *stack)
        require(fits(y.shape, x.shape), f"`weight2` must lead back to {x}, but gives {y}")
        return x

    def compute(
        self,
        x: Array,
        weight1: Weight,
        weight2: Weight,
        expert_tokens: Indices | tuple[int, ...] | None = None,
        bias1: Floats | None = None,
        bias2: Floats | None = None,
        scale: None = None,
        offset: None = None,
        deq_scale1: None = None,
        deq_scale2: None = None,
        antiquant_scale1: Array | None = None,
        antiquant_scale2: Array | None = None,
        antiquant_offset1: Array | None = None,
        antiquant_offset2: Array | None = None,
    ) -> Array:
        first = Layer(weight1, bias1, antiquant_scale1, antiquant_offset1)
        second = Layer(weight2, bias2, antiquant_scale2, antiquant_offset2)
        activated = _ACTIVATIONS[self.activation]().compute
        if expert_tokens is None:
            return second(activated(first(x)))
        rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
        sizes = group_sizes(expert_tokens, len(rows), are_totals=False, name="expert_tokens")
        return second.by_rows(activated(first.by_rows(rows, sizes)), sizes).reshape(x.shape)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for i, activation in enumerate([*_ACTIVATIONS, "fastgelu", "silu"]):
            rows, width, hidden, experts = draw.primes(4)
            stack = () if i % 3 == 2 else (experts,)
            given: dict[str, Any] = (
                {"expert_tokens": draw.groups(experts, rows, totals=False)} if stack else {}
            )
            for number, shape in (1, (*stack, width, hidden)), (2, (*stack, hidden, width)):
                layer = sample_layer(draw, shape, has_bias=i > 0, stored=dtypes.int8 if i == 4 else None)
                given |= {f"{name}{number}": x for name, x in attrs.asdict(layer, recurse=False).items()}
            x = draw((rows, width) if stack else (2, rows, width))
            yield by_name(cls, call(x, activation=activation, inner_precise=i % 2), **given)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the result is not like `x`", draw((2, 3)), draw((3, 4)), draw((4, 2)))


@register
class NpuGelu(GeluExt):
    """GeluExt, under the name that it has in `torch_npu`."""


@register
class TransposeBatchMatmulTranspose(Product):
    """BatchMatMul of `x` transposed by `perm_in`, transposed by `perm_out`. The two must be equal."""

    dtypes = FLOATS

    def infer(
        self, x: MetaTensor, weight: MetaTensor, perm_in: Axes, perm_out: Axes, a: bool, b: bool
    ) -> MetaTensor:
        require_rank((2, 3, 4), x=x, weight=weight)
        require(fits(perm_in, perm_out), f"`perm_in` {perm_in} and `perm_out` {perm_out} must be equal")
        product = BatchMatMul(bool(a), bool(b)).infer(Transpose().infer(x, perm_in), weight)
        return Transpose().infer(product, perm_out)

    def compute(
        self,
        x: Array,
        weight: Array,
        perm_in: tuple[int, ...],
        perm_out: tuple[int, ...],
        transpose_a: bool = False,
        transpose_b: bool = False,
    ) -> Array:
        return BatchMatMul(transpose_a, transpose_b).compute(x.transpose(perm_in), weight).transpose(perm_out)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for batch, a, b in ((), False, False), ((), False, True), ((), True, False), ((2,), False, True):
            m, heads, k, n = draw.primes(4)
            x = draw((*batch, *((k, heads, m) if a else (m, heads, k))))
            perm = (0, 2, 1, 3) if batch else (1, 0, 2)
            yield call(x, draw.plain((heads, n, k) if b else (heads, k, n)), perm, perm, a, b)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the permutations differ", draw((2, 2, 2)), draw((2, 2, 2)), (1, 0, 2), (0, 1, 2))
