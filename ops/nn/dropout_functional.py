"""The dropouts behind `mint`, which take `training` as an argument and return no mask."""

from ..base import *
from ..random.laws import wide
from ..random.seeded import MANY, Seed, SeedArguments, sample_probability, sample_state, seeded_generator
from .dropout import Dropping, draw_mask, is_dropout, is_mask, masked


@register
class FuncDropoutExt(Dropping, SeedArguments):
    """In `training`, drops each element with probability `p` and divides the rest by `1 - p`.

    `inplace` is refused: an argument cannot decide whether an op writes.
    """

    omits = ONLY_PLAIN  # the mask is read off the result
    result_names = ()

    shared_axes: ClassVar[Axes] = ()
    """The axes along which elements are dropped together."""

    def compute(
        self, input: Array, p: Fraction, training: bool, inplace: Literal[False], seed: Seed, offset: Seed
    ) -> Array:
        shape = tuple(1 if axis in self.shared_axes else size for axis, size in enumerate(input.shape))
        rng, keep_prob = seeded_generator(seed, offset), 1 - p * training
        return masked(input, draw_mask(rng, shape, keep_prob), keep_prob)

    def admits(self, result: Array, input: Array, p: float, training: bool, *_: Any) -> bool:
        if result.shape != input.shape:
            return False
        keep_prob = 1 - p * training
        mask, shows = ((wide(x) != 0).any(self.shared_axes, keepdims=True) for x in (result, input))
        is_likely = is_mask(mask[shows], keep_prob, dtypes.dtype(result.dtype))
        return is_likely and is_dropout(result, np.broadcast_to(mask, input.shape), input, keep_prob)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        is_many = x.shape[:2] == MANY
        p = sample_probability(draw) if is_many else draw.choice(0.0, 0.7, 1.0)
        return call(x, p, is_many or draw.flag(), False, *sample_state(draw))


@register
class Dropout2dExt(FuncDropoutExt):
    """`FuncDropoutExt` of whole channels of an NCHW tensor."""

    shared_axes = (2, 3)
    refused_shapes = {"the input has no spatial axes": [(2, 3)]}

    def infer(self, input: MetaTensor, *_: Any) -> MetaTensor:
        require_rank(4, input=input)
        return input

    def one_per_draw(self, result: Array) -> Array:
        return result[..., :1, :1]

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw((*(*shape, 3)[:2], *((2, 1) if shape == MANY else draw.shape(2))))
