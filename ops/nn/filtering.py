"""The arithmetic of a convolution and of its two gradients, in any number of dimensions."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from ..base import Array, Shape, require
from .windows import Padding, Windows, counts, covered, fold, sliding, unfold

_PIECE = 1 << 20
"""About how many elements are unfolded at once. It bounds the working memory, whatever the batch."""


@attrs.frozen
class Filtering:
    """`y = w @ columns` in each group of channels, where a column is one window of `x`.

    `x` is (batch, channels, *sizes) and `w` is (filters, channels / groups, *kernel).
    """

    x_shape: Shape
    w_shape: Shape
    groups: int
    windows: Windows

    @classmethod
    def of(
        cls, x_shape: Shape, w_shape: Shape, stride: Shape, dilation: Shape, padding: Padding, groups: int
    ) -> "Filtering":
        """The convolution of tensors of these shapes, or a refusal."""
        filters, depth, *kernel = w_shape
        require(filters % groups == 0, f"{filters} filters cannot be split into {groups} groups")
        require(
            x_shape[1] == depth * groups,
            f"the input has {x_shape[1]} channels, but the weight takes {depth} in each of {groups} groups",
        )
        return cls(x_shape, w_shape, groups, sliding(x_shape[2:], tuple(kernel), stride, dilation, padding))

    @property
    def y_shape(self) -> Shape:
        return (self.x_shape[0], self.w_shape[0], *counts(self.windows))

    def forward(self, x: Array, w: Array) -> Array:
        y, filters = np.empty(self.y_shape, x.dtype), self._by_group(w, 1)
        for piece in self._pieces():
            rows = y[piece].swapaxes(0, 1)
            rows[...] = (filters @ self._columns(x[piece])).reshape(rows.shape)
        return y

    def input_gradient(self, dy: Array, w: Array) -> Array:
        dx, filters = np.empty(self.x_shape, dy.dtype), self._by_group(w, 1).swapaxes(1, 2)
        for piece in self._pieces():
            columns = filters @ self._by_group(dy[piece].swapaxes(0, 1), 1)
            shape = (self.x_shape[1], *self.w_shape[2:], len(dy[piece]), *dy.shape[2:])
            dx[piece] = fold(np.moveaxis(columns.reshape(shape), len(self.windows) + 1, 0), self.windows)
        return dx

    def weight_gradient(self, dy: Array, x: Array) -> Array:
        dw = np.zeros(self.w_shape, x.dtype)
        for piece in self._pieces():
            rows = self._by_group(dy[piece].swapaxes(0, 1), 1)
            dw += (rows @ self._columns(x[piece]).swapaxes(1, 2)).reshape(dw.shape)
        return dw

    def _pieces(self) -> Iterator[slice]:
        """Slices of the batch."""
        depth = max(self.x_shape[1] * math.prod(self.w_shape[2:]), self.w_shape[0], 1)
        step = max(_PIECE // (depth * math.prod(counts(self.windows))), 1)
        return (slice(start, start + step) for start in range(0, self.x_shape[0], step))

    def _columns(self, x: Array) -> Array:
        """(groups, channels / groups * kernel, batch * windows)."""
        rank = len(self.windows)
        return self._by_group(np.moveaxis(unfold(x, self.windows), 0, rank + 1), rank + 1)

    def _by_group(self, array: Array, row_axes: int) -> Array:
        """A matrix for each group. The first `row_axes` axes make the rows, and the others the columns."""
        rows, columns = math.prod(array.shape[:row_axes]), math.prod(array.shape[row_axes:])
        return array.reshape(self.groups, rows // self.groups, columns)


@attrs.frozen
class TransposedFiltering:
    """The input gradient of a convolution as an op of its own. `w` is (channels, filters / groups, ...)."""

    original: Filtering

    @classmethod
    def of(
        cls,
        x_shape: Shape,
        w_shape: Shape,
        stride: Shape,
        dilation: Shape,
        pads: Shape,
        extra: Shape,
        groups: int,
    ) -> "TransposedFiltering":
        """`pads` are cut from the result, and `extra` elements are added to the end of each axis."""
        require(
            x_shape[1] == w_shape[0],
            f"the input has {x_shape[1]} channels, but the weight takes {w_shape[0]}",
        )
        for more, *steps in zip(extra, stride, dilation):
            require(
                more < max(steps), f"`output_padding` {extra} must be less than the stride or the dilation"
            )
        pads = tuple(pad - more for pad, more in zip(pads, [n for more in extra for n in (0, more)]))
        sizes = covered(x_shape[2:], w_shape[2:], stride, dilation, pads)
        for size in sizes:
            require(size > 0, f"the padding leaves nothing: the result would have sizes {sizes}")
        y_shape = (x_shape[0], w_shape[1] * groups, *sizes)
        return cls(Filtering.of(y_shape, w_shape, stride, dilation, pads, groups))

    @property
    def y_shape(self) -> Shape:
        return self.original.x_shape

    def forward(self, x: Array, w: Array) -> Array:
        return self.original.input_gradient(x, w)

    def input_gradient(self, dy: Array, w: Array) -> Array:
        return self.original.forward(dy, w)

    def weight_gradient(self, dy: Array, x: Array) -> Array:
        return self.original.weight_gradient(x, dy)
