"""What the gradients of the image ops share."""

from ..base import *


class ImageGradient(Gradient):
    """Its first argument is `dy`, and the others fix the shape of that."""

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        sample = next(cls.samples(draw))
        dy = sample.args[0]
        yield sample.refused("the batch of `dy` is too large", np.concatenate([dy, dy[:1]]))
