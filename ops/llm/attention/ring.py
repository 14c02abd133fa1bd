"""Joins the attention over two parts of the keys."""

from ...base import *
from .drawing import Extent, sample_totals
from .family import Attending, Form, Given, Ties, is_blank
from .formula import share
from .layouts import LANES, LAYOUT_CODES, by_heads, dims_of, loaded, packed, statistic_type, totals

Layout = Annotated[Literal["SBH", "TND"], LAYOUT_CODES]
_STATISTICS = ("prev_max", "prev_sum", "cur_max", "cur_sum")


@register
class RingAttentionUpdate(Attending):
    """The output, the maximum and the sum of `FlashAttentionScore` over the keys of two calls together.

    With TND, `actual_seq_qlen` has running totals that start with 0.
    """

    FORMS = ({"layout": "SBH"}, {"layout": "TND"}) * 2

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        given = self.given(*args)
        require_rank(4 if given.layout == "SBH" else 3, prev_max=given.prev_max)
        require((heads := given.prev_max.shape[1]) > 0, f"`prev_max` needs heads, but is {given.prev_max}")
        q = dims_of(given.layout, heads, prev=given.prev)
        statistic = statistic_type(given.layout, q)
        require_shape(given.prev.shape, cur=given.cur)
        require_shape(statistic.shape, **{name: getattr(given, name) for name in _STATISTICS})
        if given.layout == "TND":
            packed(q.length, actual_seq_qlen=given.actual_seq_qlen)
        return given.prev, statistic, statistic

    def compute(
        self,
        prev: Array,
        prev_max: Floats,
        prev_sum: Floats,
        cur: Array,
        cur_max: Floats,
        cur_sum: Floats,
        actual_seq_qlen: Ints | None = None,
        layout: Layout = "SBH",
    ) -> tuple[Array, Array, Array]:
        peak = np.maximum(prev_max, cur_max)
        level = np.where(peak == -np.inf, 0, peak)
        masses = prev_sum * np.exp(prev_max - level), cur_sum * np.exp(cur_max - level)
        mass, heads = masses[0] + masses[1], peak.shape[1]
        spans = packed(len(prev), actual_seq_qlen=actual_seq_qlen) if layout == "TND" else None
        output = np.zeros(prev.shape, prev.dtype)
        for x, own in zip((prev, cur), masses):
            by_heads(output, layout, heads)[...] += by_heads(x, layout, heads) * loaded(
                share(own, mass), spans
            )
        return output, peak, mass

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        layout, q, types = form.get("layout", "SBH"), extent.q._replace(length=extent.keys), {}
        if layout == "TND":
            ends = 0, *totals(extent.ragged(draw)[1])
            q, types = q._replace(length=ends[-1]), {"actual_seq_qlen": np.array(ends, np.int64)}
        types |= dict.fromkeys(("prev", "cur"), MetaTensor(draw.dtype, q.shape(layout)))
        return types | dict.fromkeys(_STATISTICS, statistic_type(layout, q)) | {"layout": layout}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        if is_blank(ends := given.actual_seq_qlen):
            yield "actual_seq_qlen", (0, *sample_totals(draw, ends.size - 1, given.prev.shape[0]))
        level = draw.choice(0, 200)  # where exp overflows
        for name in _STATISTICS:
            if is_blank(kind := getattr(given, name)):
                low, high = (level + 0.1, level + 6) if name.endswith("max") else (1, 50)
                yield name, draw.rng.uniform(low, high, (*kind.shape[:-1], 1)).repeat(LANES, -1)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case = cls._valid(draw)
        yield cls._spoiled(case, "the outputs differ in shape", cur=case.args[3][1:])
        yield cls._spoiled(case, "a statistic is not written 8 times", cur_sum=case.args[5][..., :1])
