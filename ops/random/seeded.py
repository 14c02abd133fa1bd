"""What the random ops share: where their random numbers come from, and how a distribution becomes an op."""

import functools

from numpy.typing import NDArray

from ...vm.values.streams import next_generator
from ..base import *
from .fit import follows
from .laws import Law

Seed = Annotated[NDArray[Any], Role(INTS, numbers=True, single=True)]
"""A seed or an offset: an int, or an integer tensor of one element."""

MANY = (100, 330)
"""The shape of a sample that is large enough to show a wrong distribution."""


def seeded_generator(*numbers: Array | int) -> "np.random.Generator":
    """The generator that depends on nothing but these integers."""
    for number in numbers:
        require(np.size(number) == 1, f"a seed or an offset is one number, but got shape {np.shape(number)}")
        require(
            np.asarray(number).dtype.kind in "iu", f"a seed or an offset is an int, not {number}", TypeError
        )
    return np.random.default_rng([int(np.asarray(number).item()) % 2**64 for number in numbers])


def sample_state(draw: Draw) -> tuple[Array, ...]:
    """A `seed` and an `offset`."""
    return tuple(draw.between(1, 999, (), dtypes.int64) for _ in range(2))


def sample_probability(draw: Draw) -> float:
    """From either tail or between them. No dtype holds it exactly."""
    return draw.choice(0.02, 0.2, 0.7, 0.95)


def sample_probabilities(draw: Draw, shape: Shape, dtype: DType | None = None) -> Array:
    """Their mean is never a half, so that a kernel cannot mistake `p` for `1 - p`."""
    return draw.between(*draw.choice((0, 0.05), (0, 0.5), (0.4, 1), (0.95, 1)), shape, dtype)


def sample_rates(draw: Draw, shape: Shape, *thresholds: float) -> Array:
    """Parameters on both sides of each of these points, at which samplers change their method."""
    sides = np.outer(thresholds, (0.3, 0.9, 1, 1.1, 3)).ravel()
    return cast(
        np.resize(
            draw.rng.permutation(sides if draw.dtype in FLOATS else np.ceil(sides).clip(0, 127)), shape
        ),
        draw.dtype,
    )


def sampled(law: Callable[..., Law]) -> Callable[..., Array]:
    """Turn a method that gives the result's distribution into `compute`. `admits` tests for it."""

    @functools.wraps(law)
    def compute(self: "Random", *args: Any) -> Array:
        return law(self, *args).draw(self.generator(*args), self.type_of_result(args))

    return compute


class Random(Op):
    """Each call takes the next draw from the op's stream."""

    random = True
    dtypes = FLOATS
    widens = False
    omits = ONLY_PLAIN  # parameters have domains
    sample_ranks = (1, 3)

    def infer(self, *args: Any) -> Any:
        """Unless a subclass says otherwise, the result is like the first argument."""
        return args[0]

    def generator(self, *args: Any) -> "np.random.Generator":
        """The random numbers for a call with these arguments."""
        return next_generator(self.stream, self.seeds)

    def type_of_result(self, args: tuple[Any, ...]) -> Any:
        return self.infer(
            *mapped(lambda a: MetaTensor(a.dtype, a.shape) if isinstance(a, np.ndarray) else a, args)
        )

    def admits(self, result: Any, *args: Any) -> bool:
        expected = self.type_of_result(args)
        if (result.dtype, result.shape) != (expected.dtype.numpy, expected.shape):
            return False
        return follows(vars(type(self).compute)["__wrapped__"](self, *args), result)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from (*(draw.shape(rank, 1, 5) for rank in cls.sample_ranks), MANY)


class OfShape(Random):
    """Its first argument is a shape. A sample passes the shape of `x`, and not `x` itself."""

    shape_is_tensor: ClassVar[bool] = False
    """Whether MindSpore takes the shape as a tensor, and not as a tuple."""

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        shape = np.array(x.shape, np.int32) if cls.shape_is_tensor else x.shape
        return call(shape, *cls.sample_arguments(draw, x), **cls.sample_attributes(draw))


class TwoSeeds(Random):
    """An op whose attributes include `seed` and `seed2`."""

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.attributes["seed"], self.attributes["seed2"]

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return draw.choice({}, {"seed": draw.integer(1, 99), "seed2": draw.integer(0, 99)})


@family
class SeedsFirst(TwoSeeds):
    seed: Count = 0
    seed2: Count = 0


class SeedArguments(Random):
    """The result depends only on the arguments, which include `seed` and `offset`. So the op has no state."""

    random = False

    typical: ClassVar[tuple[tuple[Any, ...], ...]] = ()
    """For each argument between the first one and `seed`, the values that samples choose from."""

    def generator(self, *args: Any) -> "np.random.Generator":
        named = options_of(self, *args)
        return seeded_generator(named["seed"], named["offset"])

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return *(draw.choice(*values) for values in cls.typical), *sample_state(draw)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        sample = cls.sample(draw, cls.sample_data(draw, (2, 3)))
        before = sample.args[: signature_of(cls).names.index("seed")]
        yield sample.refused("the seed is two numbers", *before, np.array([1, 2], np.int64))
        yield from super().refusals(draw)
