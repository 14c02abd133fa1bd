"""`mint.einsum` in eager mode, as views, sums and products from left to right."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ...ops.linalg.einsum import Labels, parsed, sizes_of


class _Term(NamedTuple):
    labels: Labels
    tensor: Any


def einsum(ms: Any, equation: str, operands: Sequence[Any]) -> Any:
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = operands[0]
    if not (isinstance(equation, str) and all(isinstance(x, ms.Tensor) for x in operands)):
        raise TypeError("opvm: einsum takes an equation and tensors")
    inputs, output = parsed(equation, [x.ndim for x in operands])
    sizes = sizes_of(inputs, [x.shape for x in operands])
    result, *rest = (_spread(ms, _Term(*each), sizes) for each in zip(inputs, operands))
    for i, term in enumerate(rest):
        later = set(output).union(*(each.labels for each in rest[i + 1 :]))
        left, right = _summed(ms, result, later | {*term.labels}), _summed(ms, term, later | {*result.labels})
        result = _product(ms, left, right, later, sizes)
    return _ordered(ms, _summed(ms, result, output), output)


def _spread(ms: Any, term: _Term, sizes: dict[str, int]) -> _Term:
    """With one axis for each of its labels, of that label's full size."""
    labels, x = term
    while twice := next((each for each in labels if labels.count(each) > 1), None):
        axes = [i for i, each in enumerate(labels) if each == twice][:2]
        x = ms.ops.auto_generate.diagonal_view_op(x, 0, *axes)
        labels = [each for i, each in enumerate(labels) if i not in axes] + [twice]
    shape = tuple(sizes[each] for each in labels)
    return _Term(labels, x if x.shape == shape else ms.mint.broadcast_to(x, shape))


def _summed(ms: Any, term: _Term, kept: Collection[str]) -> _Term:
    labels, x = term
    axes = tuple(i for i, each in enumerate(labels) if each not in kept)
    return _Term(
        [each for each in labels if each in kept], ms.mint.sum(x, axes, dtype=x.dtype) if axes else x
    )


def _ordered(ms: Any, term: _Term, labels: Labels) -> Any:
    if term.labels == labels:
        return term.tensor
    return ms.mint.permute(term.tensor, tuple(map(term.labels.index, labels)))


def _product(ms: Any, left: _Term, right: _Term, kept: Collection[str], sizes: dict[str, int]) -> _Term:
    shared = [each for each in left.labels if each in right.labels]
    batch, inner = [each for each in shared if each in kept], [each for each in shared if each not in kept]
    rows, columns = ([each for each in term.labels if each not in shared] for term in (left, right))

    def matrices(term: _Term, *groups: Labels) -> Any:
        x = _ordered(ms, term, [each for group in groups for each in group])
        return x.reshape(tuple(math.prod(sizes[each] for each in group) for group in groups))

    multiply, labels = ms.mint.bmm if inner else ms.mint.mul, batch + rows + columns
    result = multiply(matrices(left, batch, rows, inner), matrices(right, batch, inner, columns))
    return _Term(labels, result.reshape(tuple(sizes[each] for each in labels)))
