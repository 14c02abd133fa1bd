"""Seeded inputs for sample calls."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from ...vm.values import dtypes
from ...vm.values.dtypes import DType, cast
from ...vm.values.meta import Shape

Option = TypeVar("Option")

Flavour = Literal["plain", "ties", "nan", "special", "spread", "large", "offset", "huge", "tiny", "wide"]
FLAVOURS: dict[Any, str] = {
    "plain": "biuqfc",  # of order 1, and floats all distinct
    "ties": "iufc",  # repeats, zeros and exact halves
    "nan": "f",  # a few NaN, often first or last
    "special": "f",  # infinities, NaN and both zeros
    "spread": "f",  # 0.0001 to 30, where one approximation hands over to the next
    "large": "f",  # 10 to 1,000, where a careless exp overflows
    "offset": "f",  # a large mean with a small spread
    "huge": "f",  # their squares overflow
    "tiny": "f",  # their squares underflow
    "wide": "iu",  # the whole range of the dtype, and its two ends
}
"""The kinds of values that data is drawn in, each with the kinds of dtype that it exists for."""


def all_but(*flavours: Flavour) -> tuple[Flavour, ...]:
    """For `omits`: every flavour other than these."""
    return tuple(name for name in FLAVOURS if name not in flavours)


ONLY_PLAIN = all_but("plain")


@attrs.frozen
class Source:
    """How an array was drawn. With this, the tester can draw more of its kind, in any shape."""

    kind: str
    """A flavour, "between", "indices", "coordinates", "numbered", or a kind of matrix."""
    bounds: tuple[Any, ...] = ()
    """The two ends for "between", and else the sizes that are indexed."""
    rules: tuple[str, ...] = ()
    """Which of `RULES` its values follow."""
    axis: int | None = None
    """If indices are unique only along one axis, that axis."""
    is_flavoured: bool = attrs.field(default=False, eq=False)
    """Whether the op takes any flavour in its place."""

    @property
    def is_group_list(self) -> bool:
        return "counts" in self.rules or "totals" in self.rules


RULES = ("nonzero", "not -1", "negative", "unique", "sorted", "counts", "totals")
_PRIMES = (3, 5, 7, 11, 13)


def obeying(x: NDArray[Any], rules: tuple[str, ...]) -> NDArray[Any]:
    """`x` without the values that the rules forbid."""
    x = np.where(x == -1, x + x, x) if "not -1" in rules else x
    return np.where(x == 0, np.ones_like(x), x) if "nonzero" in rules else x


def group_list(rng: "np.random.Generator", shape: Shape, source: Source) -> NDArray[Any]:
    """The sizes of uneven groups that fill the bound, or their running totals. About one in four is empty."""
    shares = rng.exponential(size=math.prod(shape)) * (rng.random(math.prod(shape)) < 0.75)
    shares[rng.integers(shares.size)] += 1
    sizes = rng.multinomial(source.bounds[0], shares / shares.sum())
    return (sizes.cumsum() if "totals" in source.rules else sizes).reshape(shape)


def numbered(shape: Shape) -> NDArray[Any]:
    """0, 1, 2 and so on, with the first axis running fastest."""
    return np.arange(math.prod(shape)).reshape(shape, order="F")


@lru_cache(maxsize=4)
def triangle(shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The causal mask: 1 above the diagonal. It may be large, so it is read-only, and samples share it."""
    mask = np.triu(np.ones(shape, dtype), 1)
    mask.flags.writeable = False
    return mask


class Draw:
    """A source of inputs. The caller picks the dtype and the flavour, so an op's samples need not."""

    def __init__(self, dtype: DType, flavour: str, rng: "np.random.Generator") -> None:
        self.dtype, self.flavour, self.rng = dtype, flavour, rng
        self._noted: dict[int, tuple[NDArray[Any], bytes, Source]] = {}

    def in_dtype(self, dtype: DType) -> "Draw":
        """A source of plain data in another dtype, which shares this one's numbers."""
        other = Draw(dtype, "plain", self.rng)
        other._noted = self._noted
        return other

    def noted(self, array: Any, source: Source) -> NDArray[Any]:
        """`array`, of which `source_of` now knows how it was drawn."""
        array = np.array(array, order="C")
        self._noted[id(array)] = array, array.tobytes(), source
        return array

    def source_of(self, array: Any) -> Source | None:
        """How `array` was drawn. None if a sample has computed or changed it, other than by a reshape."""
        _, data, source = self._noted.get(id(array if array.base is None else array.base), (None, None, None))
        return source if source and array.tobytes() == data else None

    @property
    def is_main(self) -> bool:
        """Whether this is plain float32 or int32, to which an op may confine its larger and rarer samples."""
        return self.flavour == "plain" and self.dtype in (dtypes.float32, dtypes.int32)

    def __call__(self, shape: Shape = (), dtype: DType | None = None) -> NDArray[Any]:
        """Data in the current flavour."""
        dtype = dtype or self.dtype
        flavour = self.flavour if dtype.kind in FLAVOURS[self.flavour] else "plain"
        return self.noted(self.data(shape, dtype, flavour), Source(flavour, is_flavoured=True))

    def divisors(self, shape: Shape, may_be_zero: bool = False) -> NDArray[Any]:
        """Data in the current flavour with which no quotient of integers overflows.

        C leaves the lowest integer divided by -1 undefined, and its remainder too. "wide" data also meets
        "plain" divisors of another dtype, so only "ties" have a -1.
        """
        x, is_signed = self(shape), self.dtype.kind == "i" and self.flavour != "ties"
        rules = ("nonzero",) * (not may_be_zero) + ("not -1",) * is_signed
        return self.noted(obeying(x, rules), attrs.evolve(self._noted[id(x)][2], rules=rules))

    def plain(self, shape: Shape = (), dtype: DType | None = None) -> NDArray[Any]:
        """Ordinary data, for the weights beside a sharp input. Beside "wide" integers, they are wide too."""
        dtype = dtype or self.dtype
        flavour = "wide" if self.flavour == "wide" and dtype is self.dtype else "plain"
        return self.noted(self.data(shape, dtype, flavour), Source(flavour))

    def between(self, low: float, high: float, shape: Shape = (), dtype: DType | None = None) -> NDArray[Any]:
        """Uniform data from `low` to `high`, both included, for an input with a domain."""
        return self.noted(self.uniform(low, high, shape, dtype or self.dtype), Source("between", (low, high)))

    def uniform(self, low: float, high: float, shape: Shape, dtype: DType) -> NDArray[Any]:
        if dtype.kind in "fc":
            return cast(self.rng.uniform(low, high, shape), dtype)
        low = math.ceil(low if dtype.kind == "i" else max(low, 0))
        return cast(self.rng.integers(low, max(low, math.floor(high)), shape, endpoint=True), dtype)

    def neighbours(self, shape: Shape) -> NDArray[Any]:
        """A few adjacent values of the dtype, which a tolerance or a conversion to float would merge."""
        start = np.iinfo(self.dtype.numpy).max // 2 if self.dtype.kind in "iu" else 1
        bits = cast(start, self.dtype).view(f"u{self.dtype.itemsize}")
        return np.asarray(bits + self.rng.integers(0, 3, shape).astype(bits.dtype)).view(self.dtype.numpy)

    def indices(self, shape: Shape, bound: int, negative: bool = False, unique: bool = False) -> NDArray[Any]:
        """int32 or int64 positions below `bound`. They repeat unless `unique`."""
        positions = self.rng.choice(bound, shape, replace=not unique)
        positions = positions - bound * self.mask(shape) if negative else positions
        source = Source("indices", (bound,), ("negative",) * negative + ("unique",) * unique)
        return self.noted(cast(positions, self.choice(dtypes.int32, dtypes.int64)), source)

    def as_int32(self, indices: NDArray[Any]) -> NDArray[Any]:
        """Indices that were drawn, for an op that takes no int64."""
        return self.noted(indices.astype(np.int32), self._noted[id(indices)][2])

    def sorted_indices(self, count: int, bound: int) -> NDArray[Any]:
        return self.noted(np.sort(self.indices((count,), bound)), Source("indices", (bound,), ("sorted",)))

    def groups(self, count: int, size: int, totals: bool, dtype: DType = dtypes.int64) -> NDArray[Any]:
        """The sizes of `count` groups that share `size` items, or their running totals."""
        source = Source("indices", (size,), ("totals" if totals else "counts",))
        return self.noted(cast(group_list(self.rng, (count,), source), dtype), source)

    def numbered(self, shape: Shape) -> NDArray[Any]:
        """int32 positions, counted down each column in turn."""
        return self.noted(cast(numbered(shape), dtypes.int32), Source("numbered"))

    def mask(self, shape: Shape) -> NDArray[Any]:
        return self.plain(shape, dtypes.bool_)

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return int(self.rng.integers(low, high, endpoint=True))

    def flag(self) -> bool:
        return self.choice(False, True)

    def choice(self, *options: Option) -> Option:
        return options[self.integer(0, len(options) - 1)]

    def number(self) -> bool | int | float:
        """A nonzero Python number that every dtype of the current kind holds exactly."""
        if self.dtype.kind in "fc":
            return self.choice(-2.5, -1.0, 0.5, 1.5, 3.0)
        return self.dtype.kind == "b" or self.choice(1, 2, 3, -2 if self.dtype.kind == "i" else 5)

    def size(self, usual: int, most: int | None = None) -> int:
        """`usual`. For a long call, the tester may give a size of up to `most` or `longest_axis` instead."""
        return usual

    def shape(self, rank: int, low: int = 1, high: int = 4) -> Shape:
        return tuple(self.size(self.integer(low, high)) for _ in range(rank))

    def primes(self, count: int) -> Shape:
        """Sizes of which none divides another, so that the tester can tell which ones make up a product."""
        return tuple(map(self.size, self.rng.permutation(_PRIMES[: max(count, 3)])[:count].tolist()))

    def shapes(self, min_rank: int = 0, max_rank: int = 5, empty: bool = True) -> Iterator[Shape]:
        """One shape of each rank, one whose last size is odd and exceeds any vector register, one empty."""
        for rank in range(min_rank, max_rank + 1):
            yield self.shape(rank, 2, 5) if rank < 3 else self.shape(rank, 1, 4 if rank < 5 else 3)
        yield (*self.shape(max(min_rank, 1) - 1, 1, 2), self.choice(67, 131))
        if empty:
            sizes = [0, *self.shape(min(max(min_rank, 2), max_rank) - 1, 2, 3)]
            yield tuple(self.rng.permutation(sizes).tolist())

    def broadcastable(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`."""
        return tuple(self.choice(size, size, 1) for size in shape[self.integer(0, len(shape) // 2) :])

    def axis(self, rank: int) -> int:
        """An axis, as often negative as not."""
        return self.integer(-max(rank, 1), max(rank, 1) - 1)

    def axes(self, rank: int) -> tuple[int, ...]:
        """One or more distinct axes, in any order and of either sign."""
        chosen = self.rng.permutation(rank)[: self.integer(1, max(rank, 1))].tolist()
        return tuple(axis - rank * self.flag() for axis in chosen)

    def data(self, shape: Shape, dtype: DType, flavour: str) -> NDArray[Any]:
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind == "q":
            return cast(self.rng.integers(0, 256, shape), dtype)
        if dtype.kind in "iu":
            return self._integers(shape, dtype, flavour)
        values = self._floats(math.prod(shape), dtype, flavour)
        values = values + 1j * self._floats(values.size, dtype, flavour) if dtype.kind == "c" else values
        return cast(values.reshape(shape), dtype)

    def _integers(self, shape: Shape, dtype: DType, flavour: str) -> NDArray[Any]:
        if flavour != "wide":
            return self.uniform(*((-9, 9) if flavour == "plain" else (-2, 2)), shape, dtype)
        limits = np.iinfo(dtype.numpy)
        anywhere = self.rng.integers(limits.min, limits.max, shape, dtype.numpy, endpoint=True)
        ends = np.array(
            [limits.min, limits.min, limits.min + 1, limits.max - 1, limits.max, limits.max], dtype.numpy
        )
        # Neighbours of one number, which float64 cannot tell apart.
        neighbours = anywhere.ravel()[:1] ^ self.rng.integers(0, 4, anywhere.size, dtype.numpy)
        kinds = anywhere, anywhere, neighbours.reshape(shape), self.rng.choice(ends, shape)
        return np.asarray(np.choose(self.rng.integers(0, len(kinds), shape), kinds), dtype.numpy)

    def _floats(self, count: int, dtype: DType, flavour: str) -> NDArray[Any]:
        values = 1.5 * self.rng.standard_normal(count)
        reach = {dtypes.float16: 4.8, dtypes.float64: 300}.get(dtype, 37)  # decimal exponent of the largest
        exponents: dict[str, tuple[float, float]] = {
            "spread": (-4, 1.5),
            "large": (1, 3),
            "huge": (0.55 * reach, 0.7 * reach),
            "tiny": (-0.8 * reach, -0.55 * reach),
        }
        if flavour in exponents:
            return np.sign(values) * 10 ** self.rng.uniform(*exponents[flavour], count)
        if flavour == "ties":
            return self.rng.choice([-3, -2.5, -1.5, -1, -0.5, 0, 0, 0.5, 1, 1, 1.5, 2, 2.5, 3, 6], count)
        if flavour == "offset":
            if dtype.itemsize == 2:  # small enough that a long sum stalls in a half, and does not overflow
                return (values + 50) / 80
            return values + (3e3 if dtype.itemsize == 4 else 1e8)
        if flavour == "nan" and count:
            values[[self.choice(0, -1, self.integer(0, count - 1)), *self.rng.choice(count, count // 24)]] = (
                np.nan
            )
        if flavour == "special":
            specials = self.rng.choice([np.inf, -np.inf, np.inf, -np.inf, np.nan, 0.0, -0.0], count)
            values = np.where(self.rng.random(count) < self.choice(0.1, 0.5), specials, values)
        return values
