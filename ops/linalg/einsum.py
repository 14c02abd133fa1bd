"""Sums of products in Einstein's notation."""

import re
import string
from collections import Counter

from ..base import *
from .matmul import Product

Labels = list[str]

_TERM = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
_EQUATION = re.compile(rf"{_TERM}(,{_TERM})*(->{_TERM})?")
_SAMPLES = (
    ("ij,jk->ik", (2, 67), (67, 3)),
    ("ij->ji", (2, 3)),
    ("ii", (3, 3)),
    ("bii->bi", (2, 3, 3)),
    ("ij->j", (2999, 2)),
    ("bA, Ac", (2, 3), (3, 4)),
    ("ba", (2, 3)),
    ("...ij,...kj->...ik", (2, 1, 3, 4), (3, 2, 4)),
    ("i,j,ij->", (2,), (3,), (2, 3)),
    (",i->i", (), (3,)),
    ("ij,jk->ik", (2, 0), (0, 3)),
)


def _spelled(term: str, hidden: int) -> Labels:
    """A label for each axis. The axes of an ellipsis are numbered from its right end, as they broadcast."""
    before, ellipsis, after = term.partition("...")
    return [*before, *(f"...{i}" for i in reversed(range(hidden if ellipsis else 0))), *after]


def parsed(equation: str, ranks: list[int]) -> tuple[list[Labels], Labels]:
    """The labels of each operand, and of the result."""
    text = equation.replace(" ", "")
    require(_EQUATION.fullmatch(text), f"`equation` must look like 'ij,...j->...i', but got {equation!r}")
    left, arrow, right = text.partition("->")
    terms = left.split(",")
    require(len(terms) == len(ranks), f"`equation` has {len(terms)} operands, but got {len(ranks)}")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
    inputs = list(map(_spelled, terms, hidden))
    for term, labels, rank in zip(terms, inputs, ranks):
        require(len(labels) == rank, f"{term!r} does not fit an operand of rank {rank}")
    if not arrow:
        uses = Counter(filter(str.isalpha, left))
        right = "..." + "".join(sorted(letter for letter in uses if uses[letter] == 1))
    output = _spelled(right, max(hidden))
    require(len(set(output)) == len(output), f"the result {right!r} repeats a letter")
    require(set(output) <= set().union(*inputs), f"the result {right!r} has a letter that no operand has")
    return inputs, output


def sizes_of(inputs: list[Labels], shapes: list[Shape]) -> dict[str, int]:
    """The size of each label, to which an axis of size 1 is broadcast."""
    sizes: dict[str, int] = {}
    for labels, shape in zip(inputs, shapes):
        for label, size in zip(labels, shape):
            require(size == shape[labels.index(label)], f"the diagonal {label!r} of {shape} is not square")
            known = sizes.get(label, 1)
            require(known == 1 or size in (1, known), f"{label!r} has both size {known} and size {size}")
            sizes[label] = size if known == 1 else known
    return sizes


def _result_type(equation: str, operands: tuple[MetaTensor, ...]) -> MetaTensor:
    inputs, output = parsed(equation, [x.ndim for x in operands])
    sizes = sizes_of(inputs, [x.shape for x in operands])
    return operands[0].like(sizes[label] for label in output)


def _subscripts(inputs: list[Labels], output: Labels) -> str:
    """The equation for numpy, with a letter for each label."""
    letters = dict(zip(sorted(set().union(*inputs)), string.ascii_letters))
    *terms, result = ("".join(letters[label] for label in labels) for labels in (*inputs, output))
    return f"{','.join(terms)}->{result}"


def _contracted(equation: str, operands: tuple[Array, ...]) -> Array:
    return _summed(*parsed(equation, [x.ndim for x in operands]), operands)


def _summed(inputs: list[Labels], output: Labels, operands: Sequence[Array]) -> Array:
    # The optimised path may go through np.dot, which takes `inf * 0` for 0 if that 0 is a whole operand.
    lone_zero = any(x.size == 1 and not x.any() for x in operands)
    return np.einsum(_subscripts(inputs, output), *map(widest, operands), optimize=not lone_zero)


@register
class EinsumExt(Product):
    """The product of `operands`, summed over the letters that the result of `equation` lacks.

    Without `->`, the result has the ellipsis and then the letters that occur once, in ASCII order.
    """

    def infer(self, equation: str, operands: tuple[MetaTensor, ...]) -> MetaTensor:
        return _result_type(equation, operands)

    def compute(self, equation: str, operands: tuple[Array, ...]) -> Array:
        return _contracted(equation, operands)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for equation, first, *rest in _SAMPLES:
            yield call(equation, (draw(first), *map(draw.plain, rest)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a letter has two sizes", "ij,jk->ik", (draw((2, 3)), draw((4, 2))))


@register
class Einsum(Product):
    """`EinsumExt`, with `equation` as an attribute. As in MindSpore, a single number has shape (1,)."""

    equation: str

    def infer(self, x: tuple[MetaTensor, ...]) -> MetaTensor:
        result = _result_type(self.equation, x)
        return result.like(result.shape or (1,))

    def compute(self, x: tuple[Array, ...]) -> Array:
        return np.atleast_1d(_contracted(self.equation, x))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for sample in *EinsumExt.samples(draw), *EinsumExt.refusals(draw):
            yield Case(sample.args[1:], {"equation": sample.args[0]}, sample.why)


@register
class EinsumGrad(InferredGradient):
    """The gradient of each operand of `Einsum`: the product of `dy` and the others, summed to its letters."""

    equation: str

    of = Einsum
    omits = ("huge", "nan", "special")

    def compute(self, x: tuple[Array, ...], dy: Array) -> tuple[Array, ...]:
        inputs, output = parsed(self.equation, [each.ndim for each in x])

        def gradient(i: int) -> Array:
            dx, own = np.zeros(x[i].shape), list(dict.fromkeys(inputs[i]))
            read = np.einsum(_subscripts([inputs[i]], own), dx) if own else dx  # a view: a diagonal, or all
            terms = [*inputs[:i], own, *inputs[i + 1 :], output]
            factors = [*x[:i], np.ones(read.shape), *x[i + 1 :], dy if output else dy.reshape(())]
            read[...] = summed_to(read.shape, _summed(terms, own, factors))
            return dx

        return tuple(map(gradient, range(len(x))))
