"""Ascend's recurrent layers, which return their state and their gates at every step."""

from ..base import *
from ..elementwise.sigmoid import sigmoid

NoDropout = Annotated[float, must("be 1: the op takes no mask and has no seed", lambda share: share == 1)]
NoClip = Annotated[float, must("be -1: MindSpore does not say what is clipped", lambda bound: bound == -1)]


def _lstm_step(drive: Array, c: Array, forget_bias: float) -> tuple[Array, ...]:
    """`h`, `c`, the gates i, j, f and o, and `tanh(c)`."""
    i, j, f, o = np.split(drive, 4, axis=-1)
    i, j, f, o = sigmoid(i), np.tanh(j), sigmoid(f + forget_bias), sigmoid(o)
    c = f * c + i * j
    return o * np.tanh(c), c, i, j, f, o, np.tanh(c)


def _require_lstm_weights(x: MetaTensor, hidden: int, w: MetaTensor, b: MetaTensor) -> None:
    require_shape((x.shape[-1] + hidden, 4 * hidden), w=w)
    require_shape((4 * hidden,), b=b)


def _sample_weights(draw: Draw, rows: int, columns: int) -> Array:
    return draw.between(-0.5, 0.5, (rows, columns))


class Gated(Op):
    dtypes = FLOATS
    omits = ("huge",)
    longest_axis = 300  # it takes one step at a time

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        """Steps, batch and features."""
        for steps, *sizes in (1, 2, 7), (6, 1, 17), (2, 7, 1), (6, 2, 7):
            yield steps, *(draw.size(n, most=2**18) for n in sizes)


@register
class BasicLSTMCell(Gated):
    """One step of `DynamicRNN`: the new `c` and `h`, the four gates and `tanh(c)`. That `h` is float16."""

    keep_prob: NoDropout = 1.0
    forget_bias: float = 1.0
    state_is_tuple: bool = True
    activation: Literal["tanh"] = "tanh"

    sample_options = {"forget_bias": (..., 0.0, -0.75)}
    refused_shapes = {"the input has a time axis": [(1, 2, 7)]}

    def infer(self, x: MetaTensor, h: MetaTensor, c: MetaTensor, w: MetaTensor, b: MetaTensor) -> Any:
        require_rank(2, x=x, h=h)
        require_shape((x.shape[0], h.shape[1]), h=h, c=c)
        _require_lstm_weights(x, h.shape[1], w, b)
        return c, c.like(dtype=dtypes.float16), *(c,) * 5

    def compute(self, x: Array, h: Array, c: Floats, w: Array, b: Floats) -> tuple[Array, ...]:
        h, c, *rest = _lstm_step(np.hstack([x, h]) @ w + b, c, self.forget_bias)
        return c, h, *rest

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw(shape[1:])

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        (batch, features), hidden = x.shape, draw.size(draw.choice(3, 5), most=300)
        state = draw.plain((batch, hidden)), draw.plain((batch, hidden))
        return *state, _sample_weights(draw, features + hidden, 4 * hidden), draw.plain((4 * hidden,))


class Unrolled(Gated):
    """It runs over `x`, which is (time, batch, features), and stacks what each step gives."""

    refused_shapes = {"the input has no time axis": [(2, 7)]}

    def each_step(self, x: MetaTensor, h: MetaTensor) -> Shape:
        require_rank(3, x=x)
        require(x.shape[0] != 0, "`x` must have at least one step")
        require_min_rank(2, init_h=h)
        return *x.shape[:2], h.shape[-1]


@register
class DynamicRNN(Unrolled):
    """An LSTM. For each step it gives `h` twice, `c`, the gates i, j, f and o, and `tanh(c)`.

    `[x, h] @ w + b` holds the gates in that order, and `forget_bias` is added to f. Then `c = f * c + i * j`
    and `h = o * tanh(c)`. Only a gradient reads the last five results, so outside training they are scratch.
    Peepholes, dropout, clipping, a projection, more layers and `seq_length` are refused.
    """

    cell_type: Literal["LSTM"] = "LSTM"
    direction: Literal["UNIDIRECTIONAL"] = "UNIDIRECTIONAL"
    cell_depth: Literal[1] = 1
    use_peephole: Literal[False] = False
    keep_prob: NoDropout = 1.0
    cell_clip: NoClip = -1.0
    num_proj: Literal[0] = 0
    time_major: Literal[True] = True
    activation: Literal["tanh"] = "tanh"
    forget_bias: float = 0.0
    is_training: bool = True

    sample_options = {"forget_bias": (..., 1.0, -0.75)}

    @property
    def unspecified(self) -> tuple[int, ...]:
        return () if self.is_training else (3, 4, 5, 6, 7)

    def infer(
        self, x: MetaTensor, w: MetaTensor, b: MetaTensor, _: None, init_h: MetaTensor, init_c: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        shape = self.each_step(x, init_h)
        require_shape((1, *shape[1:]), init_h=init_h, init_c=init_c)
        _require_lstm_weights(x, shape[2], w, b)
        return b.like(shape), x.like(shape), *(b.like(shape),) * 6

    def compute(self, x: Array, w: Array, b: Floats, seq_length: None, init_h: Array, init_c: Floats) -> Any:
        (w_input, w_hidden), h, c, steps = np.split(w, [x.shape[2]]), init_h[0], init_c[0], []
        for drive in np.tensordot(x, w_input, 1) + b:
            h, c, *rest = _lstm_step(drive + h @ w_hidden, c, self.forget_bias)
            steps.append((h, h, c, *rest))
        return tuple(map(np.stack, zip(*steps)))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        h, c, w, b = BasicLSTMCell.sample_arguments(draw, x[0])
        return w, b, None, h.reshape(1, *h.shape), c.reshape(1, *c.shape)


@register
class DynamicGRUV2(Unrolled):
    """A GRU. For each step it gives `h` twice, the gates z, r and n, and the part of n that comes from `h`.

    `n = tanh(x @ W + b + r * (h @ U + c))` and `h = (1 - z) * n + z * h`. The weights hold the gates in
    `gate_order`. The last result is only for a device's gradient, and so are the gates outside training.
    Dropout, clipping, a projection, more layers, `seq_length` and a reset before the product are refused.
    """

    direction: Literal["UNIDIRECTIONAL"] = "UNIDIRECTIONAL"
    cell_depth: Literal[1] = 1
    keep_prob: NoDropout = 1.0
    cell_clip: NoClip = -1.0
    num_proj: Literal[0] = 0
    time_major: Literal[True] = True
    activation: Literal["tanh"] = "tanh"
    gate_order: Literal["rzh", "zrh"] = "rzh"
    reset_after: Literal[True] = True
    is_training: bool = True

    sample_options = {"gate_order": ("rzh", "zrh")}

    @property
    def unspecified(self) -> tuple[int, ...]:
        return (5,) if self.is_training else (2, 3, 4, 5)

    def infer(self, x: MetaTensor, *args: Any) -> tuple[MetaTensor, ...]:
        weight_input, weight_hidden, bias_input, bias_hidden, _, init_h = args
        _, batch, hidden = shape = self.each_step(x, init_h)
        require_shape((batch, hidden), init_h=init_h)
        require_shape((x.shape[2], 3 * hidden), weight_input=weight_input)
        require_shape((hidden, 3 * hidden), weight_hidden=weight_hidden)
        require_shape((3 * hidden,), bias_input=bias_input, bias_hidden=bias_hidden)
        return ((bias_input or bias_hidden or init_h).like(shape),) * 6

    def compute(
        self,
        x: Array,
        weight_input: Array,
        weight_hidden: Array,
        bias_input: Floats | None,
        bias_hidden: Floats | None,
        seq_length: None,
        init_h: Floats,
    ) -> tuple[Array, ...]:
        h, steps = init_h, []
        for drive in np.tensordot(x, weight_input, 1) + (0 if bias_input is None else bias_input):
            from_x = self.gates(drive)
            from_h = self.gates(h @ weight_hidden + (0 if bias_hidden is None else bias_hidden))
            r, z = (sigmoid(from_x[gate] + from_h[gate]) for gate in "rz")
            n = np.tanh(from_x["h"] + r * from_h["h"])
            h = (1 - z) * n + z * h
            steps.append((h, h, z, r, n, from_h["h"]))
        return tuple(map(np.stack, zip(*steps)))

    def gates(self, drive: Array) -> dict[str, Array]:
        return dict(zip(self.gate_order, np.split(drive, 3, axis=-1)))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        (_, batch, features), hidden = x.shape, draw.size(draw.choice(3, 5), most=300)
        weights = (_sample_weights(draw, rows, 3 * hidden) for rows in (features, hidden))
        biases = (draw.plain((3 * hidden,)) if draw.integer(0, 3) else None for _ in range(2))
        return *weights, *biases, None, draw.plain((batch, hidden))
