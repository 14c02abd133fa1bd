"""Rules on which token may come next."""

from ..array.moving import Moving
from ..base import *


@register
class NoRepeatNGram(Moving):
    """`log_probs`, with the lowest finite number for each token that would repeat an n-gram of its beam."""

    ngram_size: PositiveInt = 1

    dtypes = FLOATS

    def infer(self, state_seq: MetaTensor, log_probs: MetaTensor) -> MetaTensor:
        require_rank(3, state_seq=state_seq, log_probs=log_probs)
        require_shape((*state_seq.shape[:2], log_probs.shape[2]), log_probs=log_probs)
        length = state_seq.shape[2]
        require(
            self.ngram_size <= length, f"`ngram_size` {self.ngram_size} exceeds the {length} tokens so far"
        )
        return log_probs

    def compute(self, state_seq: Indices, log_probs: Array) -> Array:
        ends = state_seq[..., self.ngram_size - 1 :]
        repeats = np.ones(ends.shape, bool)
        for back in range(1, self.ngram_size):
            repeats &= state_seq[..., self.ngram_size - 1 - back : -back] == state_seq[..., -back, None]
        batch, beam, _ = repeats.nonzero()
        lowest = np.nextafter(*(cast_like(np.array(end), log_probs) for end in (-np.inf, 0)))
        result = log_probs.copy()
        result[batch, beam, in_range(ends[repeats], log_probs.shape[2], what="a token")] = lowest
        return result

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for size, length, words in (1, 5, 11), (2, 13, 4), (3, 67, 5):
            tokens = draw.as_int32(draw.indices((2, 3, length), words))
            yield call(tokens, draw((2, 3, words)), ngram_size=size)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the beams differ", draw.indices((1, 2, 3), 4), draw((1, 3, 4)))
