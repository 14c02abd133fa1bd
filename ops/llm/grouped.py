"""Grouped matrix products: one product for each expert. Tensors come in lists, and results in a tuple."""

from ..array.groups import group_sizes, spans
from ..base import *
from ..linalg.matmul import Product, matmul, product_shape
from .layers import Layer, sample_layer

Tensors = tuple[Array, ...]
Vectors = tuple[Floats, ...]
Weight = Annotated[np.ndarray, Role((*FLOATS, dtypes.int8, dtypes.qint4x2))]
Bias = Annotated[np.ndarray, Role((*FLOATS, dtypes.int32))]
Scale = Annotated[np.ndarray, Role((dtypes.bfloat16, dtypes.float32))]
Split = Literal[0, 3]
GroupType = Literal[-1, 0, 2]
"""-1 pairs up the lists. 0 cuts the rows of one `x`, and 2 cuts the inner axis."""
ListType = Literal[0, 1]
"""0 for running totals, and 1 for sizes."""

_PER_LAYER = [field.name for field in attrs.fields(Layer)]


def by_inner(x: Array, y: Array, sizes: Array) -> Array:
    """The products of the groups of columns of `x` with those of rows of `y`, stacked."""
    products = np.zeros((len(sizes), len(x), y.shape[1]), x.dtype)
    for i, inner in spans(sizes):
        products[i] = matmul(x[:, inner], y[inner])
    return products


def _layers(given: dict[str, Any]) -> list[Layer]:
    count = len(given["x"])
    require(count, "`x` must hold a tensor")
    for name in *_PER_LAYER, "pre_token_scale":
        if (tensors := given.get(name)) is not None:
            require(len(tensors) == count, f"`{name}` has {len(tensors)} tensors, but `x` has {count}")
    return list(map(Layer, *(given.get(name) or [None] * count for name in _PER_LAYER)))


def tied_groups(draw: Draw, given: dict[str, Any], rows: int) -> dict[str, Array]:
    """The `group_list` of a call that gives only its type."""
    if not isinstance(groups := given["group_list"], MetaTensor) or not groups.size:
        return {}
    return {"group_list": draw.groups(groups.size, rows, not given.get("group_list_type"), groups.dtype)}


class Grouped(Product):
    """The ops differ only in how they take their options, so the family finds those by name."""

    dtypes = FLOATS

    takes_ints: ClassVar[bool] = False
    """Whether `group_list` is a tuple, which always has running totals, and not a tensor."""
    may_stop_short: ClassVar[bool] = False
    """Whether rows may follow the last group."""

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        given = options_of(self, *args)
        layers, groups, group_type = _layers(given), given["group_list"], given["group_type"]
        is_paired = group_type == -1
        split = 0 if is_paired else 3
        require(given.get("split_item", 3) == split, f"`group_type` {group_type} needs `split_item` {split}")
        require((groups is None) == is_paired, "`group_list` goes with a `group_type` of 0 or 2")
        for x, scale in zip(given["x"], given.get("pre_token_scale") or ()):
            require(given["scale"], "`pre_token_scale` needs `scale`")
            require_shape(x.shape[:-1], pre_token_scale=scale)
        if any(layer.weight.dtype is dtypes.qint4x2 for layer in layers):
            require(group_type == 0, "an int4 weight needs `group_type` 0", TypeError)
        if is_paired:
            for x in given["x"]:
                require_rank(range(2, 7), x=x)
            return tuple(layer.infer(x) for x, layer in zip(given["x"], layers))
        require(len(layers) == 1, f"`x` must hold one tensor with `group_type` {group_type}")
        [x], [layer] = given["x"], layers
        require_rank(2, x=x)
        if not self.takes_ints:
            require_rank(1, group_list=groups)
        elif not any(n is UNKNOWN for n in (*groups, *x.shape)):
            self._sizes(given)
        count = len(groups) if self.takes_ints else groups.size
        if group_type == 0:
            return (layer.infer(x, count),)
        is_plain = (
            x.dtype in FLOATS
            and layer.weight.dtype is x.dtype
            and not any(attrs.astuple(layer, recurse=False)[2:])
        )
        require(is_plain, "`group_type` 2 takes floats of one dtype, and no quantisation", TypeError)
        require_rank(2, weight=layer.weight)
        require_shape((count, layer.weight.shape[1]), bias=layer.bias)
        return (x.like((count, *product_shape(x.shape, layer.weight.shape))),)

    def _sizes(self, given: dict[str, Any]) -> Array:
        are_totals = self.takes_ints or not given.get("group_list_type")
        length = given["x"][0].shape[given["group_type"] // 2]
        return group_sizes(given["group_list"], length, are_totals, self.may_stop_short)

    def products(self, *args: Any) -> Tensors:
        given = options_of(self, *args)
        layers, [x, *_] = _layers(given), given["x"]
        if given["group_type"] == -1:
            return tuple(layer(x) for x, layer in zip(given["x"], layers))
        if given["group_type"] == 0:
            return (layers[0].by_rows(x, self._sizes(given)),)
        y = by_inner(x, layers[0].weight, self._sizes(given))
        return (y if layers[0].bias is None else y + layers[0].bias[:, None],)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        takes, is_float = signature_of(cls).names, draw.dtype in FLOATS
        integers = (dtypes.int8, dtypes.qint4x2) if "antiquant_scale" in takes and is_float else ()
        for i, stored in enumerate([None] * 3 + [*integers]):
            rows, inner, columns, experts = draw.primes(4)
            layer = sample_layer(draw, (experts, inner, columns), i % 2 == 1, stored)
            yield cls._call(draw, [draw((rows, inner))], [layer], 0, experts, counts=i in (1, 2))
        if cls.takes_ints and draw.flavour == "plain":  # the tester cannot lengthen a tuple
            yield cls._call(draw, [draw((1031, 5))], [sample_layer(draw, (128, 5, 3), False)], 0, 128)
        for counts in (False, True) if is_float else ():
            rows, inner, columns, experts = draw.primes(4)
            layer = sample_layer(draw, (inner, columns), False)
            yield cls._call(draw, [draw((rows, inner))], [layer], 2, experts, counts)
        for has_bias in (False, True) if "antiquant_scale" in takes else ():
            layers = [sample_layer(draw, shape, has_bias) for shape in ((5, 7), (4, 6))]
            yield cls._call(draw, [draw((3, 5)), draw((2, 9, 4))], layers, -1)

    @classmethod
    def _call(
        cls,
        draw: Draw,
        x: list[Array],
        layers: list[Layer],
        group_type: int,
        count: int = 0,
        counts: bool = False,
    ) -> Case:
        lists = {name: [getattr(layer, name) for layer in layers] for name in _PER_LAYER}
        given: dict[str, Any] = {name: None if each[0] is None else each for name, each in lists.items()}
        if count:
            counts &= "group_list_type" in signature_of(cls).names and not cls.takes_ints
            groups = draw.groups(count, x[0].shape[group_type // 2], totals=not counts)
            given["group_list"] = tuple(groups.tolist()) if cls.takes_ints else groups
            given |= {"split_item": 3, "group_type": group_type, "group_list_type": int(counts)}
        return by_name(cls, call(x), **given)

    @classmethod
    def sample_ties(cls, draw: Draw, given: dict[str, Any]) -> dict[str, Array]:
        return tied_groups(draw, given, given["x"][0].shape[given["group_type"] // 2])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        for why, shape in ("the inner sizes differ", (2, 4, 3)), ("a group has no weight", (1, 3, 3)):
            yield cls._call(draw, [draw((5, 3))], [sample_layer(draw, shape, False)], 0, 2).refused(why)


@register
class GroupedMatmul(Grouped):
    """`x[i] @ weight[i] + bias[i]` for each group, where an integer weight means `(weight + offset) * scale`.

    With `group_type` 0, the running totals in `group_list` cut the rows of one `x`, which meet one (E, K, N)
    weight. With 2 they cut the inner axis, and the products are stacked. With -1 the lists pair up.
    """

    split_item: Split = 0
    group_type: GroupType = -1
    transpose_a: Literal[False] = False
    transpose_b: Literal[False] = False

    def compute(
        self,
        x: Tensors,
        weight: tuple[Weight, ...],
        bias: Vectors | None = None,
        scale: None = None,
        offset: None = None,
        antiquant_scale: Vectors | None = None,
        antiquant_offset: Vectors | None = None,
        group_list: Indices | None = None,
    ) -> Tensors:
        return self.products(x, weight, bias, scale, offset, antiquant_scale, antiquant_offset, group_list)


@register
class GroupedMatmulV2(Grouped):
    """GroupedMatmul, with the running totals as Python ints. `Gmm` is exported as this."""

    takes_ints = True

    def compute(
        self,
        x: Tensors,
        weight: tuple[Weight, ...],
        bias: Vectors | None = None,
        scale: None = None,
        offset: None = None,
        antiquant_scale: Vectors | None = None,
        antiquant_offset: Vectors | None = None,
        group_list: tuple[int, ...] | None = None,
        split_item: Split = 0,
        group_type: GroupType = -1,
    ) -> Tensors:
        antiquant = antiquant_scale, antiquant_offset
        return self.products(x, weight, bias, scale, offset, *antiquant, group_list, split_item, group_type)


@register
class GroupedMatmulV4(Grouped):
    """GroupedMatmul, whose `group_list` has sizes if `group_list_type` is 1. Rows in no group are scratch.

    An int8 `x` gives `(x @ weight + bias) * scale * pre_token_scale`: in bfloat16 if `scale` is, else in
    float16, and in int32 without a scale. `output_dtype` has no effect on these.
    """

    dtypes = (dtypes.int8, *FLOATS)
    may_stop_short = True

    def compute(
        self,
        x: Tensors,
        weight: tuple[Weight, ...],
        bias: tuple[Bias, ...] | None = None,
        scale: tuple[Scale, ...] | None = None,
        offset: None = None,
        antiquant_scale: Vectors | None = None,
        antiquant_offset: Vectors | None = None,
        pre_token_scale: Vectors | None = None,
        group_list: Indices | None = None,
        activation_input: None = None,
        activation_quant_scale: None = None,
        activation_quant_offset: None = None,
        split_item: Split = 0,
        group_type: GroupType = -1,
        group_list_type: ListType = 0,
        act_type: Literal[0] = 0,
        output_dtype: DType | None = None,
    ) -> Tensors:
        quantisation = scale, offset, antiquant_scale, antiquant_offset, pre_token_scale
        options = None, None, None, split_item, group_type, group_list_type
        ys = self.products(x, weight, bias, *quantisation, group_list, *options)
        return tuple(y * each[..., None] for y, each in zip(ys, pre_token_scale)) if pre_token_scale else ys

    def unspecified_in(self, *args: Any) -> dict[int, Any]:
        given = options_of(self, *args)
        if given["group_type"] != 0:
            return {}
        return {0: np.arange(len(given["x"][0]))[:, None] >= self._sizes(given).sum()}

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        for dtype in (dtypes.bfloat16, dtypes.float32) if draw.dtype is dtypes.int8 else ():
            rows, inner, columns, experts = draw.primes(4)
            layer = sample_layer(draw, (experts, inner, columns), draw.flag())
            layer = attrs.evolve(layer, scale=draw.between(0.001, 0.01, (experts, columns), dtype))
            yield (case := cls._call(draw, [draw((rows, inner))], [layer], 0, experts, counts=True))
            yield by_name(cls, case, pre_token_scale=[draw.between(0.1, 1, (rows,), dtypes.float32)])
        if draw.flavour == "ties":  # and not plain, since most rows of a stretched call would be in no group
            case = cls._call(draw, [draw((5, 4))], [sample_layer(draw, (3, 4, 2), False)], 0, 3)
            yield by_name(cls, case, x=[draw((7, 4))])


@register
class Gmm(Grouped):
    """GroupedMatmul of one `x`, with the running totals as Python ints. `group_list_type` has no effect."""

    takes_ints = True

    def compute(
        self,
        x: Tensors,
        weight: Tensors,
        bias: Vectors | None = None,
        group_list: tuple[int, ...] | None = None,
        group_type: Literal[0, 2] = 0,
        group_list_type: ListType = 0,
    ) -> Tensors:
        return self.products(x, weight, bias, group_list, group_type, group_list_type)


@register
class GmmV2(Grouped):
    """Gmm, with a tensor of running totals, or of sizes if `group_list_type` is 1."""

    def compute(
        self,
        x: Tensors,
        weight: Tensors,
        bias: Vectors | None = None,
        group_list: Indices | None = None,
        group_type: Literal[0, 2] = 0,
        group_list_type: ListType = 0,
    ) -> Tensors:
        return self.products(x, weight, bias, group_list, group_type, group_list_type)
