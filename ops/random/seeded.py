"""What the random ops share: where their random numbers come from, and how a law becomes an op."""

import functools

from numpy.typing import NDArray

from ...vm.calls.signature import signature_of
from ...vm.values.streams import next_generator
from ..base import *
from .laws import Categorical, Law

Seed = Annotated[NDArray[Any], Role(INTS, numbers=True)]
"""A seed or an offset: an int, or an integer tensor of one element."""

MANY = (40, 100)
"""The shape of a sample that is large enough to show a wrong distribution."""


def seeded_generator(*numbers: Array | int) -> "np.random.Generator":
    """The generator that depends on nothing but these integers."""
    for number in numbers:
        require(np.size(number) == 1, f"a seed or an offset is one number, but got shape {np.shape(number)}")
        require(
            np.asarray(number).dtype.kind in "iu", f"a seed or an offset is an int, not {number}", TypeError
        )
    return np.random.default_rng([int(np.asarray(number).item()) % 2**64 for number in numbers])


def sampled(law: Callable[..., Law | Categorical]) -> Callable[..., Array]:
    """Make `compute` of a method that gives the distribution of the result. `admits` then tests for it."""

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
        return vars(type(self).compute)["__wrapped__"](self, *args).admits(result)

    @classmethod
    def sample(cls, draw: Draw, shape: Shape) -> Case:
        """A call whose result has about this shape."""
        raise NotImplementedError

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((draw.integer(1, 5),), draw.shape(3), MANY)

    @classmethod
    def sample_seeds(cls, draw: Draw) -> dict[str, int]:
        return {}

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in cls.sample_shapes(draw):
            sample = cls.sample(draw, shape)
            yield call(*sample.args, **sample.attributes, **cls.sample_seeds(draw))
        sample = cls.sample(draw, (2, 3))
        if sample.args:
            yield sample.refused("the first argument is None", None)


class TwoSeeds(Random):
    """An op whose attributes include `seed` and `seed2`."""

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.attributes["seed"], self.attributes["seed2"]

    @classmethod
    def sample_seeds(cls, draw: Draw) -> dict[str, int]:
        return draw.choice({}, {"seed": draw.integer(1, 99), "seed2": draw.integer(0, 99)})


@family
class SeedsFirst(TwoSeeds):
    seed: Count = 0
    seed2: Count = 0


class SeedArguments(Random):
    """The result depends only on the arguments, which include `seed` and `offset`. So the op has no state."""

    random = False

    def generator(self, *args: Any) -> "np.random.Generator":
        named = dict(zip(signature_of(type(self)).names, args))
        return seeded_generator(named["seed"], named["offset"])

    @classmethod
    def sample_state(cls, draw: Draw) -> list[Array]:
        return [draw.between(1, 999, (), dtypes.int64) for _ in range(2)]
