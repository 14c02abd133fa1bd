"""The places that indices name in a tensor, and how to read and update them.

Gathering, scattering, segments and sparse tensors are all built on `Places`.
"""

from collections.abc import Collection

from numpy.typing import NDArray

from ..base import *

Subscripts = tuple[Annotated[NDArray[Any], Role(BOOL + INTS)], ...]
"""The tensors in `x[a, b, ...]`. Those of bool and uint8 are masks."""

WHOLE_AXIS = (0,) * 9
"""The shape of the empty tensor that stands for `:` among subscripts."""

_UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


@attrs.frozen(eq=False)
class Places:
    """A batch of elements or slices of a tensor, all within its bounds."""

    shape: Shape
    """The shape of the tensor."""
    positions: dict[int, Array]
    """For each axis that is indexed, the positions along it. They broadcast to `batch`."""
    batch: Shape

    @classmethod
    def slices(cls, shape: Shape, axis: int, index: Array, negative: bool = False) -> "Places":
        """`x[:, ..., index]`, with `index` at `axis`."""
        axis = axis_of(axis, len(shape))
        positions = in_range(index, shape[axis] if shape else 1, negative)
        return cls(shape, {axis: positions} if shape else {}, index.shape)

    @classmethod
    def elements(cls, shape: Shape, axis: int, index: Array) -> "Places":
        """`x[i, index[i, j, k], k]`, with `index` at `axis`. A negative index counts from the end."""
        grid = dict(enumerate(np.indices(index.shape, sparse=True)))
        return cls(shape, grid | cls.slices(shape, axis, index, negative=True).positions, index.shape)

    @classmethod
    def coordinates(cls, shape: Shape, indices: Array) -> "Places":
        """`x[indices[..., 0], indices[..., 1], ...]`."""
        positions = {axis: in_range(indices[..., axis], shape[axis]) for axis in range(indices.shape[-1])}
        return cls(shape, positions, indices.shape[:-1])

    @classmethod
    def subscripts(cls, shape: Shape, indices: Sequence[Array]) -> "Places":
        """`x[indices]`, as in numpy."""
        positions = {}
        for axis, index in _by_first_axis(indices):
            if _is_mask(index):
                positions |= dict(enumerate(np.nonzero(index), axis))
            else:
                positions[axis] = in_range(index.astype(np.int64, copy=False), shape[axis], negative=True)
        return cls(shape, positions, broadcast(*(each.shape for each in positions.values())))

    @property
    def selected(self) -> Shape:
        """The shape of what is read or written."""
        return _selected(self.shape, self.positions, self.batch)

    def read(self, x: Array) -> Array:
        allowed().check_elements(math.prod(self.selected))  # with a mask, the size was unknown until now
        return x[self._index(self.positions)] if self.positions else np.broadcast_to(x, self.selected).copy()

    def patch(self, x: Array, updates: Array, reduction: str = "none") -> Patch:
        """The change to `x` if each update in turn is combined with its place, or replaces it under "none".

        Only the places that are named are read, and each is rounded once however often it is named.
        """
        touched, slots = self._distinct()
        at, flat = _batch_axis(self.positions), _selected(self.shape, self.positions, slots.shape)
        rows = np.broadcast_to(updates, self.selected).reshape(flat).swapaxes(0, at)
        if not self.positions:
            index = np.bool_(slots.size)  # a leading axis, of one item if the whole of `x` is named
        else:
            index = self._index(dict(zip(self.positions, np.unravel_index(touched, self._sizes))))
        if reduction == "none":
            last = np.zeros(touched.size, np.int64)
            np.maximum.at(last, slots, np.arange(slots.size))
            new = rows[last]
        else:
            new = _combined(reduction, widened(x[index].swapaxes(0, at)), slots, rows)
        return Patch(index, cast_like(new.swapaxes(0, at), x))

    def updated(self, x: Array, updates: Array, reduction: str = "none") -> Array:
        """A copy of `x` with the `patch` applied."""
        return self._applied(x.copy(), updates, reduction)

    def summed(self, updates: Array) -> Array:
        """Zeros with the updates added. This is the gradient of `read`."""
        return self._applied(np.zeros(self.shape, updates.dtype), updates, "add")

    def _applied(self, fresh: Array, updates: Array, reduction: str) -> Array:
        patch = self.patch(fresh, updates, reduction)
        fresh[patch.index] = patch.values
        return fresh

    @property
    def _sizes(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.positions)

    def _index(self, positions: dict[int, Array]) -> tuple[Any, ...]:
        return tuple(positions.get(axis, slice(None)) for axis in range(len(self.shape)))

    def _distinct(self) -> tuple[Array, Array]:
        """The flat numbers of the distinct places, and for each item of the batch which of them it names."""
        keys = np.zeros(self.batch, np.int64)
        for position, size in zip(self.positions.values(), self._sizes):
            keys = keys * size + position
        keys, bound = keys.ravel(), math.prod(self._sizes)
        if (
            bound > 16 * keys.size
        ):  # a few places in a large tensor: sorting them is faster than a table of all
            return np.unique(keys, return_inverse=True)
        named = np.zeros(bound, bool)
        named[keys] = True
        return np.flatnonzero(named), np.cumsum(named)[keys] - 1


def require_elements(x: MetaTensor, axis: int, index: MetaTensor) -> None:
    """`index` suits `Places.elements`: it has the rank of `x`, and may be larger only along `axis`."""
    require_rank(x.ndim, index=index)
    axis = axis_of(axis, x.ndim)
    for i, (size, limit) in enumerate(zip(index.shape, x.shape)):
        require(i == axis or size <= limit, f"`index` {index.shape} exceeds the data {x.shape} on axis {i}")


def shape_at_coordinates(shape: Shape, indices: MetaTensor) -> Shape:
    """What `Places.coordinates` selects."""
    require_min_rank(1, indices=indices)
    depth = indices.shape[-1]
    require(depth <= len(shape), f"`indices` holds {depth} coordinates, too many for shape {shape}")
    return indices.shape[:-1] + shape[depth:]


def shape_at_subscripts(shape: Shape, indices: Sequence[MetaTensor]) -> Shape:
    """What `Places.subscripts` selects."""
    axes, batches = [], []
    for axis, index in _by_first_axis(indices):
        end = axis + (index.ndim if _is_mask(index) else 1)
        require(end <= len(shape), f"`indices` index {end} axes, too many for shape {shape}", IndexError)
        if _is_mask(index):
            require_min_rank(1, mask=index)
            wanted = shape[axis:end]
            require(fits(index.shape, wanted), f"a mask must have shape {wanted}, but has {index.shape}")
        axes += range(axis, end)
        batches.append((UNKNOWN,) if _is_mask(index) else index.shape)
    return _selected(shape, axes, broadcast(*batches))


def _is_mask(index: Array | MetaTensor) -> bool:
    return index.dtype.name in ("bool", "uint8")


def _by_first_axis(indices: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    """Each subscript other than `:`, with the first axis that it indexes."""
    axis = 0
    for index in indices:
        whole = fits(index.shape, WHOLE_AXIS)
        if not whole:
            yield axis, index
        axis += index.ndim if _is_mask(index) and not whole else 1


def _batch_axis(axes: Collection[int]) -> int:
    """As in numpy, the batch stands in place of adjacent indexed axes, and otherwise comes first."""
    return min(axes) if axes and max(axes) - min(axes) < len(axes) else 0


def _selected(shape: Shape, axes: Collection[int], batch: Shape) -> Shape:
    rest, at = [size for axis, size in enumerate(shape) if axis not in axes], _batch_axis(axes)
    return (*rest[:at], *batch, *rest[at:])


def summed_rows(x: Array, sources: Array, targets: Array, count: int, weights: Array | None = None) -> Array:
    """`count` rows of zeros, to whose row `targets[i]` each `weights[i] * x[sources[i]]` is added in turn.

    It is a sparse product, so a row of `x` is not copied for each use.
    """
    from scipy.sparse import csr_array

    used, columns = np.unique(in_range(sources, len(x)), return_inverse=True)
    rows = np.ascontiguousarray(widened(x[used])).reshape(len(used), math.prod(x.shape[1:]))
    if weights is None:  # real, since a complex product with 1 makes NaN of an infinity
        weights = np.ones(len(sources), np.real(rows).dtype)
    order = np.argsort(in_range(targets, count), kind="stable")
    starts = np.searchsorted(targets[order], np.arange(count + 1))
    matrix = csr_array((weights[order], columns[order], starts), (count, len(used)))
    return (matrix @ rows.view(weights.dtype)).view(rows.dtype).reshape(count, *x.shape[1:])


def _combined(reduction: str, totals: Array, slots: Array, rows: Array) -> Array:
    """`totals`, with each of `rows` combined into the row that its slot names."""
    rows = cast_like(rows, totals)
    if reduction != "divide" or totals.dtype.kind in "fc":
        return _folded(_UFUNCS[reduction], totals, slots, rows)
    require(rows.all(), "cannot divide an integer by zero")
    # numpy's integer division rounds down, so divide the magnitudes and multiply the signs.
    magnitudes = _folded(np.floor_divide, abs(totals).astype(f"u{totals.itemsize}"), slots, abs(rows))
    return _folded(np.multiply, np.sign(totals), slots, np.sign(rows)) * magnitudes.astype(totals.dtype)


def _folded(ufunc: np.ufunc, totals: Array, slots: Array, rows: Array) -> Array:
    # `ufunc.at` is many times faster on single elements of one dtype than on rows.
    width, flat = math.prod(totals.shape[1:]), totals.flatten()
    elements = slots[:, None] * width + np.arange(width)
    ufunc.at(flat, elements.ravel(), rows.astype(flat.dtype, copy=False).ravel())
    return flat.reshape(totals.shape)


def row_order(rows: Array) -> Array:
    """The stable order that sorts the rows of a matrix, as coordinates are in row-major order."""
    if 0 < len(rows) <= 16 < rows.shape[1] and rows.dtype.kind != "c":
        # numpy makes a pass for each column, but only the first in which two rows differ orders them.
        is_nan = rows != rows
        firsts = [((rows != row) & ~(is_nan & nan)).argmax(1) for row, nan in zip(rows, is_nan)]
        rows = rows[:, np.unique(firsts)]
    return np.lexsort(rows.T[::-1]) if rows.size else np.arange(len(rows))
