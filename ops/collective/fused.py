"""Matrix products and norms with a collective inside."""

from ..base import *
from ..linalg.matmul import matmul, product_shape
from ..nn.norm_batch import BatchNorm, Epsilon, moved, sample_vectors, unbiased
from ..nn.norm_layer import RmsNorm
from ..nn.statistics import *
from .group import *

Sum = Annotated[Literal["sum"], Codes({0: "sum"})]


class Fused(Collective):
    """An option that allows one value has no other in MindSpore."""

    dtypes = FLOATS
    widens = True
    omits = ("huge",)
    sample_ranks = (2, 2)


def _product_type(x: MetaTensor, w: MetaTensor, trans_x2: bool) -> MetaTensor:
    require_rank(2, x=x, w=w)
    return x.like(product_shape(x.shape, w.shape[::-1] if trans_x2 else w.shape))


def _sample_weight(draw: Draw, x: Array, trans_x2: bool) -> Array:
    return draw.plain((3, x.shape[-1]) if trans_x2 else (x.shape[-1], 3))


@register
class AllGatherMatmul(Fused):
    """`AllGather(x) @ w`, and `AllGather(x)`, which is empty unless `gather_output`."""

    def infer(self, x: MetaTensor, w: MetaTensor, *rest: Any) -> tuple[MetaTensor, ...]:
        options, joined = self.options((x, w, *rest)), self.joined_type(x)
        return _product_type(joined, w, options["trans_x2"]), joined if options["gather_output"] else x.like(
            (0,)
        )

    def exchange(self, x: MetaTensor, *_: Any) -> Exchange:
        return self.meeting(x=x)

    def compute(
        self,
        x: Array,
        w: Array,
        group: str,
        world_size: PositiveInt,
        bias: None = None,
        gather_index: Literal[0] = 0,
        gather_output: bool = True,
        comm_turn: Literal[0] = 0,
        trans_input: Literal[False] = False,
        trans_x2: bool = False,
    ) -> tuple[Array, Array]:
        joined = self.combined(x, np.concatenate)
        return matmul(joined, w.T if trans_x2 else w), joined if gather_output else np.zeros(0)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        turned = draw.flag()
        return call(x, _sample_weight(draw, x, turned), WORLD, 2, None, 0, draw.flag(), 0, False, turned)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the inner sizes differ", draw((2, 3)), draw((2, 3)), WORLD, 2)
        yield refused("it takes no bias", draw((2, 3)), draw((3, 2)), WORLD, 2, draw((2,)))


@register
class MatmulReduceScatter(Fused):
    """`ReduceScatter(x @ w)`."""

    def infer(self, x: MetaTensor, w: MetaTensor, *rest: Any) -> MetaTensor:
        return self.share_type(_product_type(x, w, rest[-1]))

    def exchange(self, x: MetaTensor, w: MetaTensor, *rest: Any) -> Exchange:
        return self.meeting(product=_product_type(x, w, rest[-1]))

    def compute(
        self,
        x: Array,
        w: Array,
        group: str,
        world_size: PositiveInt,
        reduce_op: Sum = "sum",
        bias: None = None,
        comm_turn: Literal[0] = 0,
        trans_input: Literal[False] = False,
        trans_x2: bool = False,
    ) -> Array:
        return self.share(self.reduced(matmul(x, w.T if trans_x2 else w), "sum"))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        x, turned = draw((2 * len(x), x.shape[1])), draw.flag()
        return call(x, _sample_weight(draw, x, turned), WORLD, 2, "sum", None, 0, False, turned)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("2 ranks cannot share 3 rows", draw((3, 2)), draw((2, 2)), WORLD, 2)


@register
class MatmulAllReduceAddRmsNorm(Fused):
    """`y = AllReduce(x @ w + bias) + residual`, and the RmsNorm of `y`. Each rank's `bias` is in the sum."""

    omits = ("huge", "special")

    def infer(
        self,
        x: MetaTensor,
        w: MetaTensor,
        bias: MetaTensor | None,
        residual: MetaTensor,
        gamma: MetaTensor,
        *_: Any,
    ) -> tuple[MetaTensor, ...]:
        require_rank((2, 3), x=x, residual=residual)
        require_rank(2, w=w)
        shape = product_shape(x.shape, w.shape)
        require_shape(shape[-1:], bias=bias, gamma=gamma)
        rows = math.prod(residual.shape[:-1])
        require(
            fits((rows, residual.shape[-1]), (math.prod(shape[:-1]), shape[-1])),
            f"`residual` must hold a product of shape {shape}, but is {residual}",
        )
        return residual, residual

    def exchange(self, *args: Any) -> Exchange:
        return self.meeting(residual=args[3])

    def compute(
        self,
        x: Array,
        w: Array,
        bias: Array | None,
        residual: Array,
        gamma: Array,
        epsilon: NonNegativeFloat,
        group: str,
        reduce_op: Sum = "sum",
        comm_turn: Literal[0] = 0,
        stream_mode: Literal[1] = 1,
    ) -> tuple[Array, Array]:
        own = matmul(x, w) if bias is None else matmul(x, w) + bias
        y = self.reduced(own.reshape(residual.shape), "sum") + residual
        return y, RmsNorm(epsilon).compute(y, gamma)[0]

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        bias, residual = draw.choice(None, draw.plain((3,))), draw.plain((1, len(x), 3))
        w, gamma = _sample_weight(draw, x, False), draw.plain((3,))
        return call(draw.choice(x, x[None]), w, bias, residual, gamma, draw.choice(1e-6, 0.1), WORLD)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls.sample(draw, draw((2, 4))).refused("`residual` has fewer rows", draw((3, 4)))


@register
class SyncBatchNorm(Fused):
    """BatchNorm in training, with the statistics of all the ranks' `x` together."""

    epsilon: Epsilon = 1e-5
    momentum: Fraction = 0.1
    group: str = "sync_bn_group0"
    device_num: PositiveInt = 2

    writes = ("mean", "variance")
    unspecified = (1, 2)
    omits = ("special", "huge")

    def infer(
        self, x: MetaTensor, scale: MetaTensor, bias: MetaTensor, mean: MetaTensor, variance: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require_channels(x, 1, scale=scale, bias=bias, mean=mean, variance=variance)
        return x, scale, scale, mean, mean

    def exchange(self, x: MetaTensor, *_: Any) -> Exchange:
        return self.meeting(x=x)

    def compute(
        self, x: Array, scale: Floats, bias: Floats, mean: Floats, variance: Floats
    ) -> tuple[Array, ...]:
        axes = other_axes(1, x.ndim)
        moments = self.combined(x, lambda xs: standardise(double(np.concatenate(xs)), axes, 1.0)[1:])
        taken = [each.ravel() for each in moments]
        y = BatchNorm(False, self.epsilon).compute(double(x), scale, bias, *taken)[0]
        variance = moved(variance, unbiased(taken[1], self.size * count(x.shape, axes)), self.momentum)
        return moved(mean, taken[0], self.momentum), variance, y, *taken, *taken

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (draw.shape(2, 3, 6), draw.shape(4, 2, 4)):
            settings = draw.choice({}, {"epsilon": 0.1, "momentum": 0.75, "device_num": 3})
            yield call(
                draw.plain(shape) if draw.flavour == "offset" else draw(shape),
                *sample_vectors(draw, shape[1]),
                **settings,
            )

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("there are 3 channels and 2 statistics", draw((2, 3)), *sample_vectors(draw, 2))


@register
class SyncBatchNormGrad(Fused, Gradient):
    """The gradients of SyncBatchNorm's `x`, `scale` and `bias`. The last two are means over the ranks."""

    epsilon: Epsilon = 1e-5
    group: str = "group0"
    device_num: PositiveInt = 2

    of = SyncBatchNorm
    wrt = ("x", "scale", "bias")

    def infer(
        self, dy: MetaTensor, x: MetaTensor, scale: MetaTensor, mean: MetaTensor, variance: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require_channels(x, 1, scale=scale, mean=mean, variance=variance)
        require_shape(x.shape, dy=dy)
        return x, scale, scale

    def exchange(self, dy: MetaTensor, *_: Any) -> Exchange:
        return self.meeting(dy=dy)

    def compute(
        self, dy: Array, x: Array, scale: Floats, mean: Floats, variance: Floats
    ) -> tuple[Array, ...]:
        axes, rstd = other_axes(1, x.ndim), per_channel(inverse_deviation(variance, self.epsilon), x.ndim)
        normal = (x - per_channel(mean, x.ndim)) * rstd
        sums = np.stack([total(dy * normal, axes, True), total(dy, axes, True)], 1)
        dscale, dbias = self.reduced(sums, "avg").swapaxes(0, 1)
        dx = per_channel(scale, x.ndim) * rstd * (dy - (dbias + normal * dscale) / count(x.shape, axes))
        return dx, dscale.ravel(), dbias.ravel()

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        attributes = {name: value for name, value in forward.op.attributes.items() if name != "momentum"}
        return call(forward.dy, *forward.args[:2], *forward.y[3:], **attributes)
