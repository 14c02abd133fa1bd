"""Ops built on the Fourier transform: frequencies and their order, short-time spectra, and FFTWithSize."""

from ..base import *
from .axes import OverAxes
from .fourier import FFT, FFTN, IFFTN, IRFFTN, RFFT, RFFTN, Lengths, ManyAxes, Scaling, Transform


@register
class FFTFreq(Op):
    """The frequency of each result of an FFT of `n` samples that lie `d` apart. By default float32."""

    dtypes = FLOATS
    omits = ONLY_PLAIN  # it takes no data

    def infer(self, n: int, d: float, dtype: DType | None) -> MetaTensor:
        return MetaTensor(dtype or dtypes.float32, (n,))

    def compute(self, n: PositiveInt, d: float = 1.0, dtype: DType | None = None) -> Array:
        return ((np.arange(n) + n // 2) % n - n // 2) / (n * d)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for n in 1, 2, 7, 68:
            yield call(n, draw.choice(0.1, 2.5, -0.75), draw.dtype)
        yield call(5)


@register
class RFFTFreq(FFTFreq):
    """The frequency of each result of an RFFT of `n` samples that lie `d` apart."""

    def infer(self, n: int, d: float, dtype: DType | None) -> MetaTensor:
        return super().infer(n // 2 + 1, d, dtype)

    def compute(self, n: PositiveInt, d: float = 1.0, dtype: DType | None = None) -> Array:
        return np.arange(n // 2 + 1) / (n * d)


@register
class FFTShift(OverAxes):
    """Rolls each axis of `dim`, by default all, so that frequency 0 lies in its middle."""

    widens = False
    direction: ClassVar[int] = 1
    axis_forms = ("None", "int", "tuple")

    def compute(self, input: Array, dim: Ints | None = None) -> Array:
        if not input.ndim:
            return input
        axes = dim or tuple(range(input.ndim))
        return np.roll(input, [self.direction * (input.shape[axis] // 2) for axis in axes], axes)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((3, 5)))


@register
class IFFTShift(FFTShift):
    """The inverse of FFTShift."""

    direction = -1


@register
class FFTWithSize(Op):
    """FFTN or IFFTN of the last `signal_ndim` axes, or with `real` and `onesided` RFFTN or IRFFTN.

    The inverse that is `real` but not `onesided` is the real part of IFFTN.
    """

    signal_ndim: Literal[1, 2, 3]
    inverse: bool
    real: bool
    norm: Scaling = "backward"
    onesided: bool = True
    signal_sizes: Lengths = ()

    to_float = True
    omits = Transform.omits

    @property
    def transform(self) -> ManyAxes:
        if self.real and self.onesided:
            return IRFFTN() if self.inverse else RFFTN()
        return IFFTN() if self.inverse else FFTN()

    @property
    def arguments(self) -> tuple[Ints | None, Ints, Scaling]:
        sizes = self.signal_sizes if self.transform.reads_half else None
        return sizes, tuple(range(-self.signal_ndim, 0)), self.norm

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_min_rank(self.signal_ndim, x=x)
        require(self.inverse or not self.real or x.dtype not in COMPLEX, "`x` must be real", TypeError)
        y = self.transform.infer(x, *self.arguments)
        if self.transform.reads_half:
            halved = (*y.shape[:-1], y.shape[-1] // 2 + 1)
            require(fits(halved, x.shape), f"`signal_sizes` {self.signal_sizes} does not fit shape {x.shape}")
        return y.like(dtype=real_for(y.dtype)) if self.real and self.inverse else y

    def compute(self, x: Array) -> Array:
        y = self.transform.compute(x, *self.arguments)
        return np.real(y) if self.real and self.inverse else y

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        is_complex = draw.dtype in COMPLEX
        kinds = [(False, False), (True, False), (True, True)] if is_complex else [(False, True)] * 3
        for inverse, real in kinds * 2:
            rank, norm = draw.integer(1, 3), draw.choice("backward", "forward", "ortho")
            shape, onesided = draw.shape(rank + draw.integer(0, 1), 2, 5), draw.choice(True, True, False)
            mode: dict[str, Any] = {"inverse": inverse, "real": real, "onesided": onesided}
            if inverse and real and onesided and draw.flag():
                mode["signal_sizes"] = (*shape[-rank:-1], 2 * shape[-1] - 1)
            yield call(draw(shape), signal_ndim=rank, norm=norm, **mode)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        real = draw.dtype not in COMPLEX
        yield refused("the rank is too low", draw((4,)), signal_ndim=2, inverse=False, real=real)


def _stft_sample(draw: Draw, shape: Shape, n_fft: int) -> Case:
    width = draw.choice(n_fft, draw.integer(1, n_fft))
    return call(
        draw(shape),
        draw.plain((width,)),
        n_fft=n_fft,
        hop_length=draw.integer(1, 5),
        win_length=width,
        normalized=draw.flag(),
        onesided=draw.dtype not in COMPLEX and draw.flag(),
        return_complex=draw.flag(),
    )


@register
class STFT(Op):
    """The FFT of `window` times each frame of `x`, with shape (..., frequencies, frames).

    Frames are `n_fft` long and `hop_length` apart, and a shorter window is centred in them. Without
    `return_complex`, a last axis holds the real and the imaginary part.
    """

    n_fft: PositiveInt
    hop_length: PositiveInt
    win_length: PositiveInt
    normalized: bool
    onesided: bool
    return_complex: bool

    dtypes = INEXACT
    omits = Transform.omits

    def validate(self) -> None:
        require(self.win_length <= self.n_fft, f"`win_length` {self.win_length} exceeds `n_fft` {self.n_fft}")

    def infer(self, x: MetaTensor, window: MetaTensor) -> MetaTensor:
        require_rank((1, 2), x=x)
        require_shape((self.win_length,), window=window)
        require(not self.onesided or x.dtype not in COMPLEX, "a complex signal has no one-sided spectrum")
        *batch, length = x.shape
        require(self.n_fft <= length, f"`n_fft` {self.n_fft} exceeds the signal's length {length}")
        frequencies = self.n_fft // 2 + 1 if self.onesided else self.n_fft
        shape = (*batch, frequencies, (length - self.n_fft) // self.hop_length + 1)
        if self.return_complex:
            return x.like(shape, complex_for(x.dtype))
        return x.like((*shape, 2), real_for(x.dtype))

    def compute(self, x: Promoted, window: Promoted) -> Array:
        margin = self.n_fft - self.win_length
        centred = np.pad(window, (margin // 2, margin - margin // 2))
        frames = np.lib.stride_tricks.sliding_window_view(x, self.n_fft, -1)[..., :: self.hop_length, :]
        transform = RFFT() if self.onesided else FFT()
        y = transform.compute(frames * centred, norm="ortho" if self.normalized else None).swapaxes(-1, -2)
        return y if self.return_complex else np.stack([y.real, y.imag], -1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, n_fft in ((4,), 4), ((9,), 1), ((13,), 5), ((2, 11), 6), ((3, 67), 16):
            yield _stft_sample(draw, shape, n_fft)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield _stft_sample(draw, (4,), 5).refused("a frame is longer than the signal")
