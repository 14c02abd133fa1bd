"""The gradients of grouped products, and the products that add a weight's gradient to a total."""

from ..array.groups import group_sizes
from ..base import *
from ..linalg.matmul import Product, matmul, product_shape
from .grouped import Gmm, GmmV2, ListType, Tensors, by_inner, tied_groups


def _transposed(tensors: Tensors) -> Tensors:
    return tuple(each.swapaxes(-1, -2) for each in tensors)


class GroupedGradient(Gradient):
    """Differentiates a product whose groups are rows. Each gradient is a grouped product itself."""

    wrt = ("x", "weight")
    omits = Product.omits

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        given = options_of(self, *args)
        dy, weight, options = given["dy"], given["weight"], (None, given["group_list"], 0, args[-1])
        require(len(dy) == len(weight) == 1, "`dy` and `weight` must hold one tensor each")
        require_rank(2, dy=dy[0])
        require_rank(3, weight=weight[0])
        x = given.get("x", (dy[0].like((dy[0].shape[0], weight[0].shape[1])),))
        require_shape(self.of().infer(x, weight, *options)[0].shape, dy=dy[0])
        return (*x, *weight)[: len(self.wrt)]

    def dx(self, dy: Tensors, weight: Tensors, group_list: Any, list_type: int) -> Tensors:
        return self.of().compute(dy, _transposed(weight), None, group_list, 0, list_type)

    def dweight(self, dy: Tensors, x: Tensors, group_list: Any, list_type: int) -> Tensors:
        return self.of().compute(_transposed(x), dy, None, group_list, 2, list_type)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        x, weight, _, group_list, group_type, list_type = forward.args
        known = {"x": x, "weight": weight, "group_list": group_list, "group_list_type": list_type}
        return None if group_type else by_name(cls, call([forward.dy]), **known)

    @classmethod
    def sample_ties(cls, draw: Draw, given: dict[str, Any]) -> dict[str, Array]:
        return tied_groups(draw, given, given["dy"][0].shape[0])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield next(cls.samples(draw)).refused("`dy` is not like the forward result", [draw((2, 2))])


@register
class GmmBackward(GroupedGradient):
    """The gradients of Gmm's `x` and `weight`, in one flat tuple."""

    of = Gmm

    def compute(
        self,
        dy: Tensors,
        x: Tensors,
        weight: Tensors,
        group_list: tuple[int, ...] | None = None,
        group_list_type: ListType = 0,
    ) -> Tensors:
        return self.dx(dy, weight, group_list, 0) + self.dweight(dy, x, group_list, 0)


@register
class GmmBackwardFusion(GroupedGradient):
    """The gradient of Gmm's `x` alone, in a tuple."""

    of = Gmm
    wrt = ("x",)

    def compute(
        self,
        dy: Tensors,
        weight: Tensors,
        group_list: tuple[int, ...] | None = None,
        group_list_type: ListType = 0,
    ) -> Tensors:
        return self.dx(dy, weight, group_list, 0)


@register
class GmmV2Backward(GroupedGradient):
    """The gradients of GmmV2's `x` and `weight`, in one flat tuple."""

    of = GmmV2

    def compute(
        self,
        dy: Tensors,
        x: Tensors,
        weight: Tensors,
        group_list: Indices | None = None,
        group_list_type: ListType = 0,
    ) -> Tensors:
        groups = group_list, group_list_type
        return self.dx(dy, weight, *groups) + self.dweight(dy, x, *groups)


@register
class GmmV2BackwardFusion(GroupedGradient):
    """The gradient of GmmV2's `x` alone, in a tuple."""

    of = GmmV2
    wrt = ("x",)

    def compute(
        self, dy: Tensors, weight: Tensors, group_list: Indices | None = None, group_list_type: ListType = 0
    ) -> Tensors:
        return self.dx(dy, weight, group_list, group_list_type)


class Accumulating(Product):
    """Adds a product to a total, which is float32 beside half floats."""

    dtypes = FLOATS
    writes = ("out",)
    returns = "out"

    @classmethod
    def _total(cls, draw: Draw, *shape: int) -> Array:
        return draw.plain(shape, dtypes.promote(draw.dtype, dtypes.float32))


@register
class InplaceMatmulAdd(Accumulating):
    """`out += transpose(x) @ weight`, for matrices or batches of them."""

    refused_shapes = {"`x` is not transposed": [(2, 3), (3, 4), (2, 4)]}

    def infer(self, x: MetaTensor, weight: MetaTensor, out: MetaTensor) -> MetaTensor:
        require_rank((2, 3), x=x)
        require_rank(x.ndim, weight=weight)
        require_shape((*x.shape[:-1], weight.shape[-1]), weight=weight)
        require_shape((*x.shape[:-2], x.shape[-1], weight.shape[-1]), out=out)
        return out

    def compute(self, x: Array, weight: Array, out: Floats) -> Array:
        return out + matmul(x.swapaxes(-1, -2), weight)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for batch in (), (), (2,):
            k, m, n = draw.primes(3)
            yield call(draw((*batch, k, m)), draw.plain((*batch, k, n)), cls._total(draw, *batch, m, n))


@register
class InplaceGroupedMatmulAdd(Accumulating):
    """`out[i] += transpose(x[rows]) @ weight[rows]`, where running totals in `group_list` cut the rows.

    `out` is (G, K, N) or (G * K, N).
    """

    def infer(self, x: MetaTensor, weight: MetaTensor, group_list: MetaTensor, out: MetaTensor) -> MetaTensor:
        require_rank(2, x=x, weight=weight)
        require_rank(1, group_list=group_list)
        k, n = product_shape(x.shape[::-1], weight.shape)
        require_shape((group_list.size * k, n) if out.ndim == 2 else (group_list.size, k, n), out=out)
        return out

    def compute(self, x: Array, weight: Array, group_list: Indices, out: Floats) -> Array:
        return out + by_inner(x.T, weight, group_sizes(group_list, len(x), are_totals=True)).reshape(
            out.shape
        )

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for is_flat in False, False, True:
            rows, k, n, count = draw.primes(4)
            out = cls._total(draw, *((count * k, n) if is_flat else (count, k, n)))
            yield call(draw((rows, k)), draw.plain((rows, n)), draw.groups(count, rows, totals=True), out)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield next(cls.samples(draw)).refused("the rows differ", draw((2, 2)))
