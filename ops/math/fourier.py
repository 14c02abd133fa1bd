"""Discrete Fourier and cosine transforms.

Each is a kind of transform, which names a function of scipy.fft, combined with a way to name the axes.
"""

from ..base import *
from .axes import AxisForm, sample_axis

Scaling = Annotated[Literal["backward", "forward", "ortho"], Codes({0: "backward", 1: "forward", 2: "ortho"})]
"""Which direction is divided by the length, or with "ortho" both by its square root."""
Lengths = Annotated[Ints, POSITIVE]
CosineType = Literal[1, 2, 3, 4]


def _tupled(value: Ints | int | None) -> Ints | None:
    return (value,) if not isinstance(value, tuple | None) else value


class Transform(Op):
    """Transforms some axes, each cut or padded with zeros to the length of the signal."""

    function: ClassVar[str] = ""
    reads_half: ClassVar[bool] = False
    """Whether the last axis holds half of a Hermitian sequence, and the result is real."""
    writes_half: ClassVar[bool] = False
    """Whether the input is real, and the last axis of the result holds only the first half."""

    to_float = True
    omits = ("nan", "special")  # which results they reach depends on the algorithm

    axis_forms: ClassVar[tuple[AxisForm, ...]] = ("tuple",)
    sample_leading: ClassVar[tuple[int, ...]] = ()
    """The arguments of samples that come between the tensor and the lengths."""
    sample_scalings: ClassVar[tuple[Scaling | None, ...]] = (None, "backward", "forward", "ortho")

    def result_dtype(self, dtype: DType) -> DType:
        return real_for(complex_for(dtype)) if self.reads_half else complex_for(dtype)

    def lengths(self, shape: Shape, s: Ints | None, dim: Ints | None) -> dict[int, int]:
        """The length of the signal along each axis that is transformed."""
        require(shape, "the input must have rank 1 or more")
        axes = axes_of(dim or range(-len(s or shape), 0), len(shape), "dim")
        if s:
            require(len(s) == len(axes), f"`s` has {len(s)} lengths for {len(axes)} axes")
            return dict(zip(axes, s))
        lengths = {axis: shape[axis] for axis in axes}
        if self.reads_half:
            lengths[axes[-1]] = 2 * (shape[axes[-1]] - 1)
        for axis, length in lengths.items():
            require(length > 0, f"axis {axis} of shape {shape} is too short to transform")
        return lengths

    def infer(self, x: MetaTensor, s: Ints | int | None, dim: Ints | int | None, *_: Any) -> MetaTensor:
        sizes = self.lengths(x.shape, _tupled(s), _tupled(dim))
        if self.writes_half:
            last = list(sizes)[-1]
            sizes[last] = sizes[last] // 2 + 1
        return x.like(
            (sizes.get(axis, size) for axis, size in enumerate(x.shape)), self.result_dtype(x.dtype)
        )

    def transform(self, x: Array, s: Ints | int | None, dim: Ints | int | None, **options: Any) -> Array:
        import scipy.fft

        lengths = self.lengths(x.shape, _tupled(s), _tupled(dim))
        return getattr(scipy.fft, self.function)(x, s=list(lengths.values()), axes=list(lengths), **options)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        dim: Any = sample_axis(draw, x, cls.axis_forms)
        s = draw.integer(1, 9) if isinstance(dim, int) else draw.shape(len(dim), 1, 7)
        return *cls.sample_leading, draw.choice(None, s), dim, draw.choice(*cls.sample_scalings)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (2, 3), (5, 8), (2, 67), draw.shape(3, 2, 5), draw.shape(3, 2, 5), draw.shape(4, 2, 3):
            yield cls.sample(draw, draw(shape))
        yield call(draw((3, 4, 5)))


class OneAxis(Transform):
    axis_forms = ("int",)

    def compute(
        self, input: Array, n: PositiveInt | None = None, dim: int = -1, norm: Scaling | None = None
    ) -> Array:
        return self.transform(input, n, dim, norm=norm)


class TwoAxes(Transform):
    axis_forms = ("pair",)

    def compute(
        self, input: Array, s: Lengths | None = None, dim: Ints = (-2, -1), norm: Scaling | None = None
    ) -> Array:
        return self.transform(input, s, dim, norm=norm)


class ManyAxes(Transform):
    """Without `dim`, it takes the last axes, as many as `s` has lengths, or all."""

    axis_forms = ("tuple",)

    def compute(
        self, input: Array, s: Lengths | None = None, dim: Ints | None = None, norm: Scaling | None = None
    ) -> Array:
        return self.transform(input, s, dim, norm=norm)


class OfReals(Transform):
    dtypes = BOOL + REALS
    writes_half = True


class ToReals(Transform):
    reads_half = True


@register
class FFT(OneAxis):
    """`y[k] = sum(input[j] * exp(-2j * pi * j * k / n))` along `dim`, cut or padded to `n`."""

    function = "fftn"


@register
class FFT2(TwoAxes, FFT):
    """FFT along two axes."""


@register
class FFTN(ManyAxes, FFT):
    """FFT along the axes `dim`, by default all."""


@register
class IFFT(OneAxis):
    """The inverse of FFT."""

    function = "ifftn"


@register
class IFFT2(TwoAxes, IFFT):
    """IFFT along two axes."""


@register
class IFFTN(ManyAxes, IFFT):
    """IFFT along the axes `dim`, by default all."""


@register
class RFFT(OfReals, OneAxis):
    """The first `n // 2 + 1` results of the FFT of a real signal."""

    function = "rfftn"


@register
class RFFT2(TwoAxes, RFFT):
    """RFFT along two axes. Only the last of them is halved."""


@register
class RFFTN(ManyAxes, RFFT):
    """RFFT along the axes `dim`, by default all. Only the last of them is halved."""


@register
class IRFFT(ToReals, OneAxis):
    """The inverse of RFFT. `n` is the length of the result, by default `2 * (size - 1)`."""

    function = "irfftn"


@register
class IRFFT2(TwoAxes, IRFFT):
    """IRFFT along two axes. Only the last of them is halved."""


@register
class IRFFTN(ManyAxes, IRFFT):
    """IRFFT along the axes `dim`, by default all. Only the last of them is halved."""


@register
class HFFT(ToReals, OneAxis):
    """The real FFT of a Hermitian signal of length `n`, from its first half."""

    function = "hfftn"


@register
class HFFT2(TwoAxes, HFFT):
    """HFFT along two axes. Only the last of them is halved."""


@register
class HFFTN(ManyAxes, HFFT):
    """HFFT along the axes `dim`, by default all. Only the last of them is halved."""


@register
class IHFFT(OfReals, OneAxis):
    """The inverse of HFFT: the first `n // 2 + 1` results of the IFFT of a real signal."""

    function = "ihfftn"


@register
class IHFFT2(TwoAxes, IHFFT):
    """IHFFT along two axes. Only the last of them is halved."""


@register
class IHFFTN(ManyAxes, IHFFT):
    """IHFFT along the axes `dim`, by default all. Only the last of them is halved."""


class Cosine(Transform):
    sample_leading = (2,)  # MindSpore documents no other type
    sample_scalings = (None, "ortho")  # and no other scaling

    def result_dtype(self, dtype: DType) -> DType:
        return dtypes.promote(dtype, dtypes.float32)

    def infer(self, x: MetaTensor, type: int, s: Any, axes: Any, *_: Any) -> MetaTensor:
        for length in self.lengths(x.shape, _tupled(s), _tupled(axes)).values() if type == 1 else ():
            require(length > 1, "a transform of type 1 needs a length of 2 or more")
        return super().infer(x, s, axes)


@register
class DCT(Cosine, OneAxis):
    """The cosine transform along `axis`. `norm` None means "ortho"."""

    function = "dctn"

    def compute(
        self,
        x: Array,
        type: CosineType = 2,
        n: PositiveInt | None = None,
        axis: int = -1,
        norm: Scaling | None = None,
    ) -> Array:
        return self.transform(x, n, axis, type=type, norm=norm or "ortho")


@register
class DCTN(Cosine):
    """DCT along `axes`, by default all."""

    function = "dctn"

    def compute(
        self,
        x: Array,
        type: CosineType = 2,
        s: Lengths | None = None,
        axes: Ints | None = None,
        norm: Scaling | None = None,
    ) -> Array:
        return self.transform(x, s, axes, type=type, norm=norm or "ortho")


@register
class IDCT(DCT):
    """The inverse of DCT."""

    function = "idctn"


@register
class IDCTN(DCTN):
    """The inverse of DCTN."""

    function = "idctn"
