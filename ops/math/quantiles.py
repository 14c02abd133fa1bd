"""Medians and quantiles."""

from functools import partial

from ..base import *
from .folding import Fold, WholeReduction, rows

_ALL_AXES = 10000
"""The value that an export has for None as the `dim` of Quantile."""


def _middle(lines: Array, ignore_nan: bool) -> Array:
    """Where the lower median of each line lies once it is sorted, with NaN last."""
    numbers = (~np.isnan(lines)).sum(-1, keepdims=True)
    middle = np.maximum(numbers - 1, 0) // 2
    return middle if ignore_nan else np.where(numbers < lines.shape[-1], numbers, middle)


def median(x: Array, axes: Axes, ignore_nan: bool = False) -> Array:
    lines = rows(x, axes)
    return np.take_along_axis(np.sort(lines), _middle(lines, ignore_nan), -1)[..., 0]


def median_index(x: Array, axes: Axes, ignore_nan: bool = False) -> Array:
    lines = rows(x, axes)
    return np.take_along_axis(np.argsort(lines, kind="stable"), _middle(lines, ignore_nan), -1)[..., 0]


class Medians(Fold):
    dtypes = REALS
    needs_an_element = True
    axis_forms = ("int",)

    def reduce(self, x: Array, axes: Axes) -> Array:
        return median(x, axes)

    def indexed_type(self, x: MetaTensor, axis: Ints, keep: bool) -> tuple[MetaTensor, MetaTensor]:
        values = self.folded_type(x, axis, keep)
        return values, values.like(dtype=dtypes.int64)

    def indexed(self, x: Array, axis: int, keep: bool, ignore_nan: bool = False) -> tuple[Array, Array]:
        indices = self.fold(x, (axis,), keep, partial(median_index, ignore_nan=ignore_nan))
        return self.at(indices, x, axis), indices

    def at(self, indices: Array, x: Array, axis: int) -> Array:
        lines = rows(x, self.axes((axis,), x.ndim))
        return np.take_along_axis(lines, indices.reshape(*lines.shape[:-1], 1), -1).reshape(indices.shape)

    def points_at_median(
        self, result: tuple[Array, Array], x: Array, axis: int, keep: bool, ignore_nan: bool = False
    ) -> bool:
        """Any index of the median's value is right."""
        values, indices = result
        x, values = (double(each) if each.dtype.kind not in "iu" else each for each in (x, values))
        if not ((indices >= 0) & (indices < (x.shape or (1,))[axis])).all():
            return False
        right = self.fold(x, (axis,), keep, partial(median, ignore_nan=ignore_nan))
        return all(
            np.array_equal(each, right, equal_nan=True) for each in (values, self.at(indices, x, axis))
        )


@register
class Median(Medians):
    """The lower median along `axis` and an index of it. NaN propagates unless `ignore_nan`.

    With `global_median` it is the median of all elements, and the index is unspecified.
    """

    global_median: bool = False
    axis: int = 0
    keep_dims: bool = False
    ignore_nan: bool = False

    sample_options = {"ignore_nan": (False, True)}
    result_names = ("y", "indices")

    @property
    def unspecified(self) -> tuple[int, ...]:
        return (1,) if self.global_median else ()

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        return self.indexed_type(x, () if self.global_median else (self.axis,), self.keep_dims)

    def compute(self, x: Array) -> tuple[Array, Array]:
        if not self.global_median:
            return self.indexed(x, self.axis, self.keep_dims, self.ignore_nan)
        value = self.fold(x, None, self.keep_dims, partial(median, ignore_nan=self.ignore_nan))
        return value, np.zeros(np.shape(value), np.int64)

    def admits(self, result: Any, x: Array) -> bool | None:
        if self.global_median:
            return None
        return self.points_at_median(result, x, self.axis, self.keep_dims, self.ignore_nan)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((3, 4)), global_median=True, ignore_nan=draw.flag())


@register
class MedianGrad(Gradient):
    """The gradient of Median. With `global_median`, equal elements share it. Integers give float32."""

    global_median: bool = False
    axis: int = 0
    keep_dims: bool = False

    of = Median
    dtypes = REALS

    def infer(self, y_grad: MetaTensor, x: MetaTensor, y: MetaTensor, indices: MetaTensor) -> MetaTensor:
        shape = Median(**self.attributes).infer(x)[0].shape
        require_shape(shape, y_grad=y_grad, y=y, **({} if self.global_median else {"indices": indices}))
        return x if x.dtype in FLOATS else x.like(dtype=dtypes.float32)

    def compute(self, y_grad: Array, x: Array, y: Array, indices: Indices) -> Array:
        if self.global_median or not x.ndim:
            ties = (x == y) | (np.isnan(x) & np.isnan(y))
            return np.where(ties, y_grad / ties.sum(), 0)
        size, kept = x.shape[self.axis], replaced(x.shape, self.axis, 1)
        in_range(indices, size)
        dx = np.zeros_like(x)
        np.put_along_axis(dx, indices.reshape(kept), y_grad.reshape(kept), self.axis)
        return dx


@register
class MedianDim(Medians):
    """The lower median along `dim` and an index of it. NaN propagates."""

    def infer(self, input: MetaTensor, dim: int, keepdim: bool) -> tuple[MetaTensor, MetaTensor]:
        return self.indexed_type(input, (dim,), keepdim)

    def compute(self, input: Array, dim: int = -1, keepdim: bool = False) -> tuple[Array, Array]:
        return self.indexed(input, dim, keepdim)

    def admits(self, result: Any, input: Array, dim: int, keepdim: bool) -> bool:
        return self.points_at_median(result, input, dim, keepdim)


@register
class MedianExt(WholeReduction, Medians):
    """The lower median of all elements. NaN propagates."""


@register
class Quantile(Fold):
    """The quantiles `q` along `dim` or of all elements, interpolated linearly. `q` gives the first axis."""

    dim: Annotated[int | None, Rule(lambda dim: None if dim == _ALL_AXES else dim)] = None
    keep_dims: bool = False
    ignore_nan: bool = False

    dtypes = FLOATS
    needs_an_element = True
    omits = ("special",)  # interpolation between a number and an infinity is undefined
    axis_forms = ("None", "int", "int")
    sample_options = {"ignore_nan": (False, True)}

    @property
    def axis(self) -> Axes:
        return () if self.dim is None else (self.dim,)

    def infer(self, input: MetaTensor, q: MetaTensor) -> MetaTensor:
        require_rank((0, 1), q=q)
        require(q.dtype in REALS, f"`q` must be real, but is {q.dtype.name}", TypeError)
        return input.like((*q.shape, *self.folded_type(input, self.axis, self.keep_dims).shape))

    def compute(self, input: Array, q: Coefficient) -> Array:
        require(((q >= 0) & (q <= 1)).all(), "`q` must be in [0, 1]")
        axes = self.axes(self.axis, input.ndim)
        lines = np.sort(rows(input, axes))
        missing = np.isnan(lines).sum(-1, keepdims=True)
        position = double(q).ravel() * np.maximum(lines.shape[-1] - missing - 1, 0)
        low, high = (np.take_along_axis(lines, to(position).astype(int), -1) for to in (np.floor, np.ceil))
        values = np.where(low == high, low, (1 - position % 1) * low + position % 1 * high)
        values = values if self.ignore_nan else np.where(missing, np.nan, values)
        values = np.moveaxis(np.expand_dims(values, axes) if self.keep_dims else values, -1, 0)
        return values if q.ndim else values[0]

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (cast(draw.choice(0.5, [0.25], [1, 0, 0.375, 0.875]), draw.dtype),)
