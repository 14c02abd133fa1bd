"""The parts of sample calls: axes, and indices in each form of `Places`, which repeat unless `unique`."""

from ..base import *
from ..base.draw import Source
from .indexing import WHOLE_AXIS


def filled_axis(draw: Draw, x: Array) -> int:
    """An axis of `x` that is not empty."""
    return draw.choice(*(axis for axis in range(-x.ndim, x.ndim) if x.shape[axis]))


def shapes_and_axes(draw: Draw, min_rank: int = 1) -> Iterator[tuple[Shape, int]]:
    """Shapes that are not empty, each with an axis."""
    for shape in draw.shapes(min_rank, 4, empty=False):
        yield shape, draw.axis(len(shape))


def some_positions(draw: Draw, size: int, unique: bool = False, negative: bool = False) -> Array:
    """A vector of positions along an axis of `size`."""
    return draw.indices((draw.integer(1, size if unique else size + 3),), size, negative, unique)


def some_elements(draw: Draw, shape: Shape, axis: int, unique: bool = False, negative: bool = False) -> Array:
    """An index for `Places.elements`, at times smaller than `shape` on the other axes too."""
    sizes = tuple(draw.choice(size, size, draw.integer(1, size)) for size in shape)
    if not unique:
        return draw.indices(replaced(sizes, axis, draw.integer(1, shape[axis] + 3)), shape[axis], negative)
    shuffled = draw.rng.random(replaced(sizes, axis, shape[axis])).argsort(axis)
    source = Source("indices", (shape[axis],), ("unique",), axis)
    return draw.noted(shuffled.take(range(sizes[axis]), axis), source)


def some_coordinates(draw: Draw, shape: Shape, unique: bool = False) -> Array:
    """One or two axes of coordinates along all of `shape`."""
    flat = some_positions(draw, math.prod(shape), unique)
    coordinates = np.stack(np.unravel_index(flat, shape), -1).astype(flat.dtype)
    coordinates = draw.noted(coordinates, Source("coordinates", shape, ("unique",) * unique))
    return draw.choice(coordinates, coordinates.reshape(2 - flat.size % 2, -1, len(shape)))


def some_subscripts(draw: Draw, unique: bool = False) -> Iterator[tuple[Shape, tuple[Array, ...]]]:
    """Shapes, each with subscripts for it."""

    def index(shape: Shape, size: int) -> Array:
        return draw.indices(shape, size, negative=True, unique=unique)

    colon = np.zeros(WHOLE_AXIS, np.int64)
    yield (5, 67), (index((2, 2), 5),)
    yield (4, 5), (index((3, 1), 4), index((4,), 5))
    yield (2, 5, 3), (colon, index((4,), 5))
    yield (2, 4, 3, 5), (colon, index((3,), 4), colon, index((3,), 5))
    yield (3, 4, 2), (draw.mask((3, 4)),)
    yield (4, 3), (np.array([True, False, True, True]), index((3,), 3))
    yield (3, 2), (index((), 3), index((), 2))
    yield (3, 2), (index((0,), 3),)
