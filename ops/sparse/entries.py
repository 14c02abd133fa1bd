"""A sparse tensor as a list of entries. Every format is read into this one, and written from it.

Nothing here costs in proportion to the dense shape, whose elements may be too many to count in 64 bits.
"""

from ..array.indexing import Places, row_order, summed_rows
from ..base import *


@attrs.frozen(eq=False)
class Entries:
    """`values[i]` stands at the coordinates `indices[i]`, which must be within `shape`."""

    indices: Array
    values: Array
    shape: Shape

    def __attrs_post_init__(self) -> None:
        require_within(self.indices, self.shape)

    def __iter__(self) -> Iterator[Array]:
        """The three tensors that ops take and give."""
        return iter((self.indices, self.values, np.array(self.shape, np.int64)))

    def __getitem__(self, which: Array) -> "Entries":
        return Entries(self.indices[which], self.values[which], self.shape)

    def distinct(self) -> "Entries":
        """Itself. It is refused if two entries have one place."""
        require_distinct(self.indices)
        return self

    def ordered(self) -> "Entries":
        """Itself. It is refused unless its entries are distinct and in row-major order."""
        is_ordered = grouped(self.indices)[1] == np.arange(len(self.indices))
        require(is_ordered.all(), "the coordinates must be distinct and in row-major order")
        return self

    def sorted(self) -> "Entries":
        return self[row_order(self.indices)]

    def coalesced(self) -> "Entries":
        """In row-major order, with the entries of one place summed."""
        places, slots = grouped(self.indices)
        return Entries(places, Places.slices((len(places),), 0, slots).summed(self.values), self.shape)

    def transposed(self) -> "Entries":
        """With the last two axes swapped. The entries keep their order."""
        *batch, rows, columns = range(len(self.shape))
        axes = [*batch, columns, rows]
        return Entries(self.indices[:, axes], self.values, tuple(self.shape[axis] for axis in axes))

    def holding(self, values: Array) -> "Entries":
        return Entries(self.indices, values, self.shape)

    def dense(self, fill: Array | int = 0) -> Array:
        """Of two entries in one place, the last wins."""
        background = np.full(self.shape, fill, self.values.dtype)
        return Places.coordinates(self.shape, self.indices).updated(background, self.values)

    def facing(self, dense: Array) -> Array:
        """For each entry, the element of `dense` that broadcasts to its place."""
        dense = dense.reshape((1,) * (len(self.shape) - dense.ndim) + dense.shape)
        is_read = np.not_equal(dense.shape[: self.indices.shape[1]], 1)
        return Places.coordinates(dense.shape, self.indices * is_read).read(dense)

    def times(self, dense: Array) -> Array:
        """The product with a dense matrix, or with one for each item of a batch."""
        batch, (rows, inner), columns = self.shape[:-2], self.shape[-2:], dense.shape[-1]
        items, item = math.prod(batch), self.indices[:, 0] if batch else 0
        sources, targets = item * inner + self.indices[:, -1], item * rows + self.indices[:, -2]
        stacked = dense.reshape(items * inner, columns)
        product = summed_rows(stacked, sources, targets, items * rows, widened(self.values))
        return product.reshape(*batch, rows, columns)

    def softmax(self) -> Array:
        """The values after a softmax over the entries of each line along the last axis."""
        lines, line = grouped(self.indices[:, :-1])
        places = Places.slices((len(lines),), 0, line)
        tops = places.updated(np.full(len(lines), -np.inf, self.values.dtype), self.values, "max")
        powers = np.exp(self.values - tops[line])
        return powers / places.summed(powers)[line]


def require_within(indices: Array, shape: Shape) -> None:
    require(max(shape, default=0) < 2**63, f"the sizes of the shape {shape} must fit in int64")
    is_outside = (indices < 0) | (indices >= np.array(shape[: indices.shape[1]], np.int64))
    for axis in np.flatnonzero(is_outside.any(0))[:1]:
        in_range(indices[:, axis], shape[axis])


def require_distinct(*coordinates: Array) -> None:
    for indices in coordinates:
        require(len(grouped(indices)[0]) == len(indices), "two entries have the same coordinates")


def grouped(indices: Array) -> tuple[Array, Array]:
    """The distinct coordinates in row-major order, and for each of `indices` which of them it is."""
    order = row_order(indices)
    ordered, is_new = indices[order], np.ones(len(order), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(1)
    slots = np.empty(len(order), np.int64)
    slots[order] = np.cumsum(is_new) - 1
    return ordered[is_new], slots


def united(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The union of two lists of coordinates in row-major order, and where each list's own are in it."""
    places, slots = grouped(np.concatenate([first, second]))
    return places, slots[: len(first)], slots[len(first) :]


def spread(values: Array, slots: Array, count: int) -> Array:
    """`count` zeros, with `values` at the distinct positions `slots`."""
    result = np.zeros(count, values.dtype)
    result[slots] = values
    return result


def aligned(x: Entries, y: Entries) -> tuple[Array, Array, Array]:
    """The places that either tensor stores, and the value of each there, which is 0 where it has no entry."""
    places, of_x, of_y = united(x.indices, y.indices)
    return places, spread(x.values, of_x, len(places)), spread(y.values, of_y, len(places))


def looked_up(indices: Array, values: Array, wanted: Array) -> Array:
    """The values at the coordinates `wanted`, and 0 where `indices` has none."""
    places, stored, asked = united(indices, wanted)
    return spread(values, stored, len(places))[asked]


def rows_of(pointers: Array, count: int, name: str) -> Array:
    """The row of each of `count` items, given where each row starts and where the last one ends."""
    is_valid = len(pointers) and pointers[0] == 0 and pointers[-1] == count
    is_valid = is_valid and (pointers[1:] >= pointers[:-1]).all()
    require(is_valid, f"`{name}` must go from 0 to {count} and never fall")
    return np.repeat(np.arange(len(pointers) - 1), np.diff(pointers))


def pointers_to(rows: Array, count: int, name: str = "rows") -> Array:
    """The inverse of `rows_of`, for `count` rows."""
    require((rows[1:] >= rows[:-1]).all(), f"`{name}` must be sorted")
    return np.searchsorted(in_range(rows, count), np.arange(count + 1))


def places_in_rows(rows: Array) -> Array:
    """How many items of its own row come before each item. `rows` is sorted."""
    return np.arange(len(rows)) - np.searchsorted(rows, rows)
