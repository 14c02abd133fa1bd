"""What the attention ops share: their arguments by name, their samples, and what a kernel may choose."""

from collections.abc import Iterable
from itertools import accumulate
from types import SimpleNamespace

from ...base import *
from ...base.naming import named
from .layouts import Dims

Given = Any
"""The attributes and arguments of one call, as the attributes of an object."""
Form = dict[str, Any]
"""The options of a sample. Of a tensor, and of an option that depends on sizes, only its presence counts."""

_GROUPS = ((1, 1), (2, 2), (2, 1), (4, 2), (4, 1), (6, 2), (6, 3), (8, 2), (32, 8))
"""Numbers of query heads and of key heads."""


@attrs.frozen
class Extent:
    """The sizes of one sample."""

    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    width: int
    tile: int = 1

    @staticmethod
    def small(draw: Draw, most_queries: int) -> "Extent":
        queries = draw.integer(2, 6)
        keys = max(queries + draw.choice(-1, 0, 0, 1, 3, 4), 2)
        heads = draw.choice(*_GROUPS[1:-2], (1, 1))
        return Extent(draw.integer(1, 3), *heads, min(queries, most_queries), keys, draw.choice(4, 8, 16))

    @staticmethod
    def real(draw: Draw, most_queries: int, length: int, tile: int) -> "Extent":
        """A real head size, with as many heads and sequences as take little time."""
        width = draw.choice(*(n for n in (64, 64, 128, 128, 80) if n % tile == 0)) if length > 9 else 4
        # A mask of 2,048 rows stands for longer ones too, so a square just beyond it is always tested.
        is_square = 2048 < length < 2200 or (length < 2048 and draw.integer(0, 3) > 0)
        queries = (
            length if is_square else -(-draw.integer(min(length // 3, 65), min(length, 160)) // tile) * tile
        )
        queries = min(max(queries, 1), most_queries)
        options = [
            Extent(batch, *heads, queries, length, width, tile) for batch in (1, 2, 3, 7) for heads in _GROUPS
        ]
        options.sort(key=Extent.cost)
        budget = min(3000 * length, 1_500_000) if length > 9 else 200 * length
        affordable = [each for each in options if each.cost() <= budget] or options[:1]
        return draw.choice(*affordable[len(affordable) // 3 :])

    def cost(self) -> int:
        """The scores, and the elements of the tensors, each of which takes about twice as long to test."""
        rows = self.heads * self.queries
        return self.batch * (rows * self.keys + 4 * self.width * (rows + self.kv_heads * self.keys))

    @property
    def q(self) -> Dims:
        return Dims(self.batch, self.heads, self.queries, self.width)

    @property
    def k(self) -> Dims:
        return Dims(self.batch, self.kv_heads, self.keys, self.width)

    def ragged(self, draw: Draw) -> tuple[list[int], list[int]]:
        """The queries and the keys of each sequence. None has more queries than keys, and one is full."""
        lead, most = max(self.keys - self.queries, 0), min(self.queries, self.keys)
        queries = [-(-n // self.tile) * self.tile for n in sample_lengths(draw, self.batch, 1, most)]
        return [min(n, most) for n in queries], [
            min(n, most) + draw.choice(lead, lead // 2 * (n < most) or lead) for n in queries
        ]

    def scale(self, draw: Draw) -> float:
        return self.width**-0.5 if self.width > 16 else draw.choice(self.width**-0.5, 0.3, 1.0)

    def window(self, draw: Draw) -> dict[str, int]:
        after = draw.choice(0, draw.integer(1, max(self.keys // 4, 1)))
        return {"pre_tokens": draw.integer(1, max(self.keys // 2, 1)), "next_tokens": after}

    def page(self, draw: Draw) -> tuple[int, int, int]:
        """The size of a block, the blocks of the longest sequence, and all blocks."""
        size = draw.choice(2, 4) if self.keys < 16 else max(draw.choice(16, 32, 128), self.tile)
        pages = -(-self.keys // size)
        return size, pages, self.batch * pages + 1


def sample_lengths(draw: Draw, count: int, least: Any, most: int) -> list[int]:
    """Lengths from `least` to `most`. One of them is `most`."""
    lengths = draw.rng.integers(np.minimum(least, most), most, count, endpoint=True)
    lengths[draw.rng.integers(0, max(count, 1), min(count, 1))] = most
    return lengths.tolist()


def sample_totals(draw: Draw, count: int, tokens: int, least: Any = 1) -> tuple[int, ...]:
    """The running totals of `count` uneven lengths, each at least `least` if there are tokens enough."""
    least = np.broadcast_to(least, count) * (np.broadcast_to(least, count).sum() <= tokens)
    extra = draw.rng.multinomial(tokens - least.sum(), draw.rng.dirichlet(np.ones(count))) if count else 0
    return totals((least + extra).tolist())


def totals(lengths: Iterable[int]) -> tuple[int, ...]:
    return tuple(accumulate(lengths))


def has(form: Form, name: str) -> bool:
    return form.get(name) is not None


def is_blank(x: Any) -> bool:
    """Whether it is a tensor that has no data yet."""
    return isinstance(x, MetaTensor)


def listed(x: Any) -> Any:
    """Lengths that may be a tensor, as Python numbers."""
    return x.ravel().tolist() if isinstance(x, np.ndarray) else x


def any_finite(result: Array, answer: Array, where: Array) -> Array:
    """`result`, in which the rows that see no key may hold anything but NaN and infinities."""
    return np.where(where & np.isfinite(result), answer, result) if where.any() else result


class Attending(Op):
    """An op whose tensors are tied to each other by heads, lengths, masks and tables.

    A subclass lists its `FORMS`, gives their types in `_types`, and the data of tied tensors in `_ties`.
    """

    dtypes = FLOATS
    # What a hidden NaN does depends on which tiles a kernel skips, and huge scores overflow in any kernel.
    omits = all_but("plain", "spread", "large")
    masks = ("attn_mask",)

    FORMS: ClassVar[Sequence[Form]] = ({},)
    ABSENT: ClassVar[dict[str, Any]] = {}
    """What the op does without the options that others of its family have."""

    def given(self, *args: Any) -> Given:
        return SimpleNamespace(**self.ABSENT | options_of(self, *args))

    def gathered(self, arguments: dict[str, Any]) -> Given:
        """The same from the `locals()` of `compute`."""
        return self.given(*(arguments[name] for name in signature_of(type(self)).names))

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        """The attributes and arguments of a sample, with a MetaTensor for each tensor."""
        raise NotImplementedError

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Iterator[tuple[str, Any]]:
        """The data of tensors that must fit the rest of the call. Each is in `given` once it is yielded."""
        yield from ()

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return cls.longest_axis

    @classmethod
    def _form(cls, sample: Case) -> Form:
        return named(cls, sample)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        is_whole = draw.flavour == "plain"
        for form in cls.FORMS if is_whole else (draw.choice(*cls.FORMS) for _ in range(4)):
            yield cls._built(draw, form, Extent.small(draw, cls._most_queries(form)))

    @classmethod
    def sample_resized(cls, draw: Draw, sample: Case, length: int, tile: int) -> Case:
        form = cls._form(sample)
        return cls._built(draw, form, Extent.real(draw, cls._most_queries(form), length, tile))

    @classmethod
    def sample_ties(cls, draw: Draw, given: dict[str, Any]) -> dict[str, Array]:
        known, ties = SimpleNamespace(**cls.ABSENT | given), {}
        for name, values in cls._ties(draw, known):
            kind = given[name]
            ties[name] = cast(values, kind.dtype)
            ties[name] = ties[name] if ties[name].shape == kind.shape else ties[name].reshape(kind.shape)
            setattr(known, name, ties[name])
        return ties

    @classmethod
    def _built(cls, draw: Draw, form: Form, extent: Extent) -> Case:
        """Only the query has the flavour, which makes the scores large or small, and not their squares."""
        case = by_name(cls, call(), **cls._types(draw, form, extent))
        given = options_of(cls(**case.attributes), *signature_of(cls).filled(case.args))
        given |= cls.sample_ties(draw, given)

        def data(name: str) -> Any:
            source = draw if name == signature_of(cls).names[0] else draw.plain
            return mapped(lambda x: source(x.shape, x.dtype) if is_blank(x) else x, given[name])

        return call(*map(data, signature_of(cls).names), **case.attributes)

    @classmethod
    def _valid(cls, draw: Draw, **form: Any) -> Case:
        """A sample to make invalid calls of."""
        return cls._built(
            draw, {**cls.FORMS[0], **form}, Extent(2, 4, 2, min(3, cls._most_queries(form)), 5, 8)
        )

    @classmethod
    def _spoiled(cls, case: Case, why: str, **changes: Any) -> Case:
        return by_name(cls, case, **changes).refused(why)


class AttendingGradient(Gradient):
    """The gradient of such an op. Its arguments have the names of the forward op's."""

    omits = Attending.omits
    masks = Attending.masks

    def given(self, *args: Any) -> Given:
        return SimpleNamespace(**getattr(self.of, "ABSENT", {}) | options_of(self, *args))

    def gathered(self, arguments: dict[str, Any]) -> Given:
        return self.given(*(arguments[name] for name in signature_of(type(self)).names))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        """Kernels differ in the statistics of a row that sees no key, so it gets some that suit them all."""
        results = dict(zip(cls.of.result_names, forward.y))
        is_blind = results["softmax_sum"] == 0
        for name, harmless in (("softmax_max", 0), ("softmax_sum", 1)):
            results[name] = np.where(is_blind, np.float32(harmless), results[name])
        return super().from_forward(attrs.evolve(forward, y=tuple(results.values())))
