"""The arithmetic of a convolution and of its two gradients, in any number of dimensions."""

from functools import cached_property

from ...vm import threads
from ..base import *
from .windows import Padding, Windows, counts, covered, fold, sliding, unfold

_Index = tuple[slice, ...]
_Piece = tuple[_Index, _Index, Windows]
"""A few images or a band of one: its index in `x`, its index in `y`, and its windows."""
_PIECE = 1 << 21
"""About how many elements are unfolded at once. It bounds the working memory, whatever the input."""


@attrs.frozen(slots=False)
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

    @cached_property
    def y_shape(self) -> Shape:
        return (self.x_shape[0], self.w_shape[0], *counts(self.windows))

    def forward(self, x: Array, w: Array) -> Array:
        if self.groups == self.x_shape[1] == self.w_shape[0] > 1:
            return self._depthwise(x, w)
        y, filters = np.empty(self.y_shape, x.dtype), self._by_group(w, 1)
        for of_x, of_y, windows in self._pieces:
            images, length = len(y[of_y]), math.prod(counts(windows))
            columns = unfold(x[of_x], windows).reshape(images, self.groups, filters.shape[2], length)
            # A band of whole rows can be reshaped without a copy, so the product is written to `y`.
            np.matmul(filters, columns, out=y[of_y].reshape(images, *filters.shape[:2], length))
        return y

    def _depthwise(self, x: Array, w: Array) -> Array:
        """A filter for each channel leaves no matrix product. The sum is fastest across the channels."""
        y, taps = np.empty((len(x), *self.y_shape[2:], self.groups), x.dtype), np.moveaxis(w[:, 0], 0, -1)
        # At stride 1 a whole row lies in one run, and so it can be treated as the channels of one position.
        across = self.windows[-1]
        run = across.count if across.stride == 1 and len(self.windows) > 1 else 1
        taps = np.tile(np.ascontiguousarray(taps), run)
        kernel, place = "ijk"[: len(self.windows)], "xyz"[: len(self.windows)]

        def work(piece: _Piece) -> None:
            of_x, (images, _, rows), windows = piece
            patches, sums = np.moveaxis(unfold(x[of_x], windows, innermost=1), 1, -1), y[images, rows]
            patches, sums = (
                a.reshape(*a.shape[:-2], a.shape[-2] // run, taps.shape[-1]) for a in (patches, sums)
            )
            np.einsum(f"n{kernel}{place}c,{kernel}c->n{place}c", patches, taps, out=sums)

        threads.each(work, self._pieces)
        return np.moveaxis(y, -1, 1)

    def input_gradient(self, dy: Array, w: Array) -> Array:
        dx, filters = np.zeros(self.x_shape, dy.dtype), self._by_group(w, 1).swapaxes(1, 2)
        # For a depthwise filter the product is an outer one, at which `matmul` is slow.
        product = np.multiply if filters.shape[2] == 1 else np.matmul
        for of_x, of_y, windows in self._pieces:
            rows = np.moveaxis(dy[of_y], 0, -1)  # with the batch last, small images still make long runs
            columns = product(filters, self._by_group(rows, 1))
            patches = columns.reshape(self.x_shape[1], *self.w_shape[2:], *rows.shape[1:])
            dx[of_x] += fold(np.moveaxis(patches, -1, 0), windows, innermost=0)
        return dx

    def weight_gradient(self, dy: Array, x: Array) -> Array:
        dw = np.zeros(self.w_shape, x.dtype)
        for of_x, of_y, windows in self._pieces:
            rows = self._by_group(np.moveaxis(dy[of_y], 0, -1), 1)
            patches = np.moveaxis(unfold(x[of_x], windows, innermost=0), 0, -1)
            columns = self._by_group(patches, len(windows) + 1)  # BLAS is faster with the larger one first
            dw += (columns @ rows.swapaxes(1, 2)).swapaxes(1, 2).reshape(dw.shape)
        return dw

    @cached_property
    def _pieces(self) -> list[_Piece]:
        down, *across = self.windows
        column = max(self.x_shape[1] * math.prod(self.w_shape[2:]), self.w_shape[0], 1)
        rows = max(_PIECE // (column * math.prod(slide.count for slide in across)), 1)
        images = max(rows // down.count, 1)
        pieces = []
        for row in range(0, down.count, rows):
            band, slide = down.part(row, min(rows, down.count - row))
            for image in range(0, self.x_shape[0], images):
                lead = slice(image, image + images), slice(None)
                pieces.append(((*lead, band), (*lead, slice(row, row + rows)), (slide, *across)))
        return pieces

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
