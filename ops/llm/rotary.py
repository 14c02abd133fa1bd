"""Rotary position embeddings: each pair of a head's features is turned by an angle."""

from ...vm.values.dtypes import float16
from ..array.groups import group_sizes
from ..base import *

Pairing = Literal[0, 1]
"""0 pairs each feature with the one half a head away, and 1 with its neighbour."""


def turned(x: Array, pairing: int) -> Array:
    """Each pair `(a, b)` of the last axis as `(-b, a)`."""
    if pairing:
        return np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
    a, b = np.split(x, 2, -1)
    return np.concatenate([-b, a], -1)


def rotated(x: Array, cos: Array, sin: Array, pairing: int) -> Array:
    return x * cos + turned(x, pairing) * sin


def _require_tables(cos: MetaTensor, sin: MetaTensor, **turning: MetaTensor) -> None:
    """The tables have the head size of these 4-D tensors, and broadcast along their other axes."""
    require_rank(4, **turning, cos=cos)
    require_shape(cos.shape, sin=sin)
    for name, x in turning.items():
        require(x.shape[3] % 2 == 0, f"the head size must be even, but `{name}` has shape {x.shape}")
        require_broadcasts_to(x.shape, cos=cos)
        require_shape((*cos.shape[:3], x.shape[3]), cos=cos)


def _sample_tables(draw: Draw, shape: Shape, dtype: DType | None = None) -> tuple[Array, Array]:
    """Unrelated numbers, so that a kernel cannot read one half of a table for the other."""
    return draw.between(-1, 1, shape, dtype), draw.between(-1, 1, shape, dtype)


@register
class RotaryPositionEmbedding(Op):
    """`x * cos + turn(x) * sin`, where `turn` makes `(-b, a)` of each pair `(a, b)`.

    `mode` 0 pairs the two halves of a head, and 1 pairs neighbours.
    """

    dtypes = FLOATS
    refused_shapes = {
        "the head size is odd": [(1, 2, 2, 3)] * 3,
        "the tables have half of the head size": [(1, 2, 2, 4), (1, 1, 2, 2), (1, 1, 2, 2)],
    }

    def infer(self, x: MetaTensor, cos: MetaTensor, sin: MetaTensor, mode: int) -> MetaTensor:
        _require_tables(cos, sin, x=x)
        return x

    def compute(self, x: Array, cos: Array, sin: Array, mode: Pairing = 0) -> Array:
        return rotated(x, cos, sin, mode)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        # The axes that the tables have in the layouts BNSD, BSND and SBND, and then those of mode 0 alone.
        shared = [(2,), (1,), (0,)]
        for mode, axes in [
            *((1, x) for x in shared),
            *((0, x) for x in [*shared, (0, 2), (0, 1), (0, 1, 2)]),
        ]:
            outer, size = draw.primes(3), draw.choice(2, 4, 4, 8)
            table = (*(n if i in axes else 1 for i, n in enumerate(outer)), size)
            yield call(draw((*outer, size)), *_sample_tables(draw, table), mode)
        for size, *mode in (64,), (128, 0), (draw.choice(64, 128), 1):
            yield call(draw((1, 2, 3, size)), *_sample_tables(draw, (1, 1, 3, size)), *mode)


@register
class RotaryPositionEmbeddingGrad(Gradient):
    """The gradients of RotaryPositionEmbedding's `x`, `cos` and `sin`. Without `x` the last two are scratch.

    MindSpore calls the forward input `dx`.
    """

    of = RotaryPositionEmbedding
    wrt = ("x", "cos", "sin")
    omits = ("huge",)

    def infer(
        self, dy: MetaTensor, cos: MetaTensor, sin: MetaTensor, x: MetaTensor | None, mode: int
    ) -> tuple[MetaTensor, ...]:
        _require_tables(cos, sin, dy=dy)
        require_shape(dy.shape, x=x)
        return dy, cos, sin

    def compute(
        self, dy: Array, cos: Array, sin: Array, x: Array | None = None, mode: Pairing = 0
    ) -> tuple[Array, ...]:
        dx = dy * cos - turned(dy * sin, mode)
        if x is None:
            return dx, np.zeros_like(cos), np.zeros_like(sin)
        return dx, summed_to(cos.shape, dy * x), summed_to(sin.shape, dy * turned(x, mode))

    def unspecified_in(self, dy: Array, cos: Array, sin: Array, x: Array | None, mode: int) -> dict[int, Any]:
        return dict.fromkeys((1, 2), x is None)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for case in super().samples(draw):
            yield case
            yield by_name(cls, case, x=None)  # as in an exported gradient


@register
class ApplyRotaryPosEmb(Op):
    """RotaryPositionEmbedding of a query and a key of shape (B, S, heads * D), with tables of D columns.

    With `cos_format` 0 and 1, `position_ids` name the tables' rows: one for each position, or for each batch
    entry if S is 1. With 2 and 3 the tables have a row for each token. The odd formats pair neighbours,
    except that format 1 with 4-D tables takes (B, S, heads, D) and pairs halves.
    """

    cos_format: Literal[0, 1, 2, 3] = 0

    dtypes = FLOATS

    def infer(
        self, query: MetaTensor, key: MetaTensor, cos: MetaTensor, sin: MetaTensor, position_ids: MetaTensor
    ) -> tuple[MetaTensor, MetaTensor]:
        require_rank((2, 4) if self.cos_format == 1 else 2, cos=cos)
        if cos.ndim == 4:
            _require_tables(cos, sin, query=query, key=key)
            return query, key
        require_shape(cos.shape, sin=sin)
        require_rank((3, 4), query=query, key=key)
        (batch, length), (rows, size) = query.shape[:2], cos.shape
        require((size > 0) & (size % 2 == 0), f"the head size must be even, but `cos` has shape {cos.shape}")
        for name, x in ("query", query), ("key", key):
            require_shape((batch, length, x.shape[2], size)[: x.ndim], **{name: x})
            require(
                x.shape[-1] % size == 0, f"`{name}` of shape {x.shape} does not hold heads of size {size}"
            )
        if self.cos_format < 2:
            require_shape((batch if length == 1 else length,), position_ids=position_ids)
        else:
            require(rows == batch * length, f"`cos` has {rows} rows for {batch * length} tokens")
        return query, key

    def compute(
        self, query: Array, key: Array, cos: Floats, sin: Floats, position_ids: Indices
    ) -> tuple[Array, ...]:
        if cos.ndim == 4:
            return rotated(query, cos, sin, 0), rotated(key, cos, sin, 0)
        (batch, length), size = query.shape[:2], cos.shape[1]
        if self.cos_format < 2:
            rows = in_range(position_ids, len(cos), what="a position")
            cos, sin = cos[rows], sin[rows]
        table = (1 if self.cos_format < 2 and length != 1 else batch, length, 1, size)

        def by_head(x: Array) -> Array:
            heads = x.reshape(batch, length, math.prod(x.shape[2:]) // size, size)
            return rotated(heads, cos.reshape(table), sin.reshape(table), self.cos_format % 2).reshape(
                x.shape
            )

        return by_head(query), by_head(key)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for cos_format in range(4):
            for batch, length in draw.primes(2), (3, 1):
                size = draw.choice(4, 4, 64, 128)
                query, key = draw((batch, length, 2 * size)), draw((batch, length, draw.integer(1, 2) * size))
                dtype = draw.choice(draw.dtype, dtypes.promote(draw.dtype, dtypes.float32))
                tables = _sample_tables(draw, (11 if cos_format < 2 else batch * length, size), dtype)
                positions = draw.indices((batch if length == 1 else length,), 11)
                yield call(query, key, *tables, positions, cos_format=cos_format)
        (batch, length, heads), size = draw.primes(3), draw.choice(4, 128)
        query, key = draw((batch, length, heads, size)), draw((batch, length, 2, size))
        tables = _sample_tables(draw, (batch, length, 1, size))
        yield call(query, key, *tables, draw.indices((1, 1), 1), cos_format=1)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, rest = draw((2, 3, 8)), (*_sample_tables(draw, (5, 4)), draw.indices((3,), 5))
        yield refused("the query does not hold whole heads", draw((2, 3, 6)), x, *rest)
        yield refused("the tables lack a row for each token", x, x, *rest, cos_format=2)


@register
class DynamicNTK(Op):
    """The sines and the cosines of `position * inv_freq[sequence]`, each row written twice.

    `seq_lens` cut `position_ids` into sequences, which each have their own frequencies.
    """

    dtypes = (dtypes.float32,)
    error_scale = "unit"
    omits = ONLY_PLAIN

    def infer(
        self, position_ids: MetaTensor, inv_freq: MetaTensor, seq_lens: MetaTensor, dtype: DType
    ) -> tuple[MetaTensor, MetaTensor]:
        require_dtype(dtype, FLOATS)
        require_rank(1, position_ids=position_ids)
        require_rank(2, inv_freq=inv_freq)
        require_shape(inv_freq.shape[:1], seq_lens=seq_lens)
        return (table := MetaTensor(dtype, (position_ids.size, 2 * inv_freq.shape[1]))), table

    def compute(
        self, position_ids: Indices, inv_freq: Array, seq_lens: Indices, dtype: DType = float16
    ) -> tuple[Array, Array]:
        lengths = group_sizes(seq_lens, position_ids.size, are_totals=False, name="seq_lens")
        angles = position_ids[:, None] * inv_freq.repeat(lengths, 0)
        return np.tile(np.sin(angles), 2), np.tile(np.cos(angles), 2)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for pairs, *dtype in (2,), (32, dtypes.bfloat16), (64, dtypes.float32):
            sequences, tokens = draw.primes(2)
            positions = draw.as_int32(draw.indices((tokens,), 4096))
            lengths = draw.groups(sequences, tokens, totals=False, dtype=dtypes.int32)
            yield call(positions, draw.between(0, 1, (sequences, pairs)), lengths, *dtype)
