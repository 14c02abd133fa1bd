"""The long short-term memory and its gradient."""

from ..base import *
from ..elementwise.sigmoid import sigmoid


@attrs.frozen(eq=False)
class Trace:
    """One pass over a sequence. `h` and `c` begin with the initial states, so they are one longer."""

    x: Array
    h: Array
    c: Array
    drives: Array
    """What the gates are functions of: (i f g o, time, batch, features)."""


def _by_gate(x: Array) -> Array:
    """A view of the four quarters of the last axis, along a new first axis."""
    return np.moveaxis(x.reshape(*x.shape[:-1], 4, x.shape[-1] // 4), -2, 0)


def _gates(drives: Array) -> tuple[Array, ...]:
    i, f, _, o = sigmoid(drives)
    return i, f, np.tanh(drives[2]), o


def _tanh_slope(x: Array) -> Array:
    """`1 - tanh(x)**2`, which as written is 0 long before the slope is."""
    return np.cosh(x) ** -2


@attrs.frozen(eq=False)
class LSTMCell:
    """The weights of one direction of one layer. A bias or a projection that it lacks is empty."""

    input: Array
    hidden: Array
    projection: Array
    bias: Array

    def run(self, x: Array, h: Array, c: Array) -> Trace:
        sums = np.tensordot(x, self.input.T, 1) + (self.bias if self.bias.size else 0)
        drives = _by_gate(sums)
        hs, cs = [h], [c]
        for t in range(len(x)):
            sums[t] += h @ self.hidden.T
            i, f, g, o = _gates(drives[:, t])
            c = f * c + i * g
            h = o * np.tanh(c)
            h = h @ self.projection.T if self.projection.size else h
            hs.append(h)
            cs.append(c)
        return Trace(x, np.stack(hs), np.stack(cs), drives)

    def run_back(self, trace: Trace, dy: Array, dh: Array, dc: Array, sums: "LSTMCell") -> tuple[Array, ...]:
        """The gradients of `x` and of the initial states. Those of the weights are written into `sums`."""
        (i, f, g, o), (not_i, not_f, _, not_o) = _gates(trace.drives), sigmoid(-trace.drives)
        squashed, c_slope = np.tanh(trace.c[1:]), o * _tanh_slope(trace.c[1:])
        slopes = np.stack([g * i * not_i, trace.c[:-1] * f * not_f, i * _tanh_slope(trace.drives[2])])
        o_slope = squashed * o * not_o
        ddrive = np.zeros((*dy.shape[:2], len(self.input)), dy.dtype)
        dgates = _by_gate(ddrive)
        for t in reversed(range(len(dy))):
            dh = dh + dy[t]
            if self.projection.size:
                sums.projection[...] += dh.T @ (o[t] * squashed[t])
                dh = dh @ self.projection
            dc = dc + dh * c_slope[t]
            dgates[:3, t], dgates[3, t] = dc * slopes[:, t], dh * o_slope[t]
            dh, dc = ddrive[t] @ self.hidden, dc * f[t]
        steps = (0, 1), (0, 1)
        sums.input[...] = np.tensordot(ddrive, trace.x, steps)
        sums.hidden[...] = np.tensordot(ddrive, trace.h[:-1], steps)
        if self.bias.size:
            sums.bias[...] = ddrive.sum((0, 1))
        return np.tensordot(ddrive, self.input, 1), dh, dc


@family
class Recurrent(Op):
    """A stack of LSTM layers, each with one cell or with a second that reads the sequence backwards."""

    input_size: PositiveInt
    hidden_size: PositiveInt
    num_layers: PositiveInt
    has_bias: bool
    bidirectional: bool
    dropout: Fraction

    longest_axis = 1100  # it takes one step at a time
    proj_size: Count = 0

    dtypes = FLOATS
    omits = ("huge",)

    def validate(self) -> None:
        require(self.proj_size < self.hidden_size, "`proj_size` must be less than `hidden_size`")
        drops = self.dropout > 0 and self.num_layers > 1
        require(not drops, "`dropout` between layers is not supported: use one LSTM a layer, and Dropout")

    @property
    def directions(self) -> tuple[int, ...]:
        """The step through time of each cell of a layer."""
        return (1, -1) if self.bidirectional else (1,)

    @property
    def output_size(self) -> int:
        return self.proj_size or self.hidden_size

    def weight_shapes(self) -> list[Shape]:
        """The pieces of the flat weight: every cell's input matrix, then every hidden matrix, and so on."""
        gates, width = 4 * self.hidden_size, len(self.directions)
        inputs = [self.input_size] * width + [width * self.output_size] * width * (self.num_layers - 1)
        rest = (gates, self.output_size), (self.proj_size, self.hidden_size), (gates * self.has_bias,)
        return [(gates, size) for size in inputs] + [shape for shape in rest for _ in inputs]

    def weight_size(self) -> int:
        return sum(map(math.prod, self.weight_shapes()))

    def cells(self, w: Array) -> list[LSTMCell]:
        shapes = self.weight_shapes()
        pieces = np.split(w.ravel(), np.cumsum([math.prod(shape) for shape in shapes]))
        pieces, count = [piece.reshape(shape) for piece, shape in zip(pieces, shapes)], len(shapes) // 4
        return [LSTMCell(*pieces[i::count]) for i in range(count)]

    def output_type(self, x: MetaTensor, h: MetaTensor, c: MetaTensor, w: MetaTensor) -> MetaTensor:
        require_rank(3, x=x)
        (steps, batch, _), width = x.shape, len(self.directions)
        require_shape((steps, batch, self.input_size), x=x)
        require_shape((self.num_layers * width, batch, self.output_size), h=h)
        require_shape((self.num_layers * width, batch, self.hidden_size), c=c)
        require(w.size >= self.weight_size(), f"`w` must hold {self.weight_size()} weights, but has {w.size}")
        return x.like((steps, batch, width * self.output_size))

    def run(self, x: Array, h: Array, c: Array, w: Array) -> tuple[Array, list[Trace]]:
        """The output of the last layer, and the trace of each cell."""
        cells, traces = self.cells(w), []
        for _ in range(self.num_layers):
            outputs = []
            for i, step in enumerate(self.directions, len(traces)):
                traces.append(cells[i].run(x[::step], h[i], c[i]))
                outputs.append(traces[i].h[1:][::step])
            x = np.concatenate(outputs, axis=2)
        return x, traces


@register
class LSTM(Recurrent):
    """The outputs and the last `h` and `c` of an LSTM over `x`, which is (time, batch, features).

    As on MindSpore's CPU, `w` holds all input matrices, all hidden matrices, all projections and then one
    bias for each cell, with the gates in the order i, f, g, o. `dropout` acts only between layers, and is
    refused there. The last two results are in a device-specific layout: the `reserve`, which only that
    device's LSTMGrad can read, and the state of its random numbers.
    """

    unspecified = (3, 4)
    result_names = ("y", "hy", "cy", "reserve")
    refused_shapes = {"the input has no time axis": [(2, 1)]}

    def infer(self, x: MetaTensor, h: MetaTensor, c: MetaTensor, w: MetaTensor) -> tuple[MetaTensor, ...]:
        return self.output_type(x, h, c, w), h, c, x.like((1, 1)), x.like((1, 1))

    @full_range
    def compute(self, x: Array, h: Array, c: Array, w: Array) -> tuple[Array, ...]:
        y, traces = self.run(x, h, c, w)
        last_h, last_c = np.stack([each.h[-1] for each in traces]), np.stack([each.c[-1] for each in traces])
        return y, last_h, last_c, np.zeros((1, 1)), np.zeros((1, 1))

    def admits(self, result: Any, *args: Array) -> bool | None:
        """A `reserve` that is all NaN is wrong in any layout, unless the output has a NaN too."""
        y, reserve = double(result[0]), double(np.asarray(result[3]))
        is_lost = reserve.size and np.isnan(reserve).all() and not np.isnan(y).any()
        return False if is_lost else None

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        stacks = (1, False, 0), (1, True, 0), (2, False, 0), (2, True, 0), (1, False, 2)
        for layers, bidirectional, proj_size in stacks:
            hidden = draw.size(draw.choice(3, 5), most=300)
            steps, batch = draw.size(draw.integer(1, 4)), draw.size(draw.integer(1, 4), most=2**18)
            features = hidden * (1 + bidirectional) if layers > 1 else draw.size(draw.choice(1, 4, 17), 2**18)
            op = cls(features, hidden, layers, draw.flag(), bidirectional, 0.0, proj_size)
            cells = layers * len(op.directions)
            h, c = draw.plain((cells, batch, op.output_size)), draw.plain((cells, batch, hidden))
            w = draw.between(-0.5, 0.5, (op.weight_size(), 1, 1))
            yield call(draw((steps, batch, features)), h, c, w, **op.attributes)


@register
class LSTMGrad(Recurrent, InferredGradient):
    """The gradients of LSTM's `x`, `h`, `c` and `w`. It runs the LSTM again, and so needs no `reserve`."""

    of = LSTM
    wrt = ("x", "h", "c", "w")
    through = (0, 1, 2)
    omits = ("large", "offset", "huge")  # every gate may be so near 1 that the usual `1 - gate` is 0

    @full_range
    def compute(
        self,
        x: Array,
        h: Array,
        c: Array,
        w: Array,
        y: Array,
        hy: Array,
        cy: Array,
        dy: Array,
        dhy: Array,
        dcy: Array,
        reserve: Array,
    ) -> tuple[Array, ...]:
        dh, dc, dw = np.zeros_like(h), np.zeros_like(c), np.zeros(w.shape, w.dtype)
        cells, sums, traces = self.cells(w), self.cells(dw), self.run(x, h, c, w)[1]
        width = len(self.directions)
        for first in reversed(range(0, len(cells), width)):
            below = []
            for i, (step, part) in enumerate(zip(self.directions, np.split(dy, width, axis=2)), first):
                dx, dh[i], dc[i] = cells[i].run_back(traces[i], part[::step], dhy[i], dcy[i], sums[i])
                below.append(dx[::step])
            dy = np.sum(below, axis=0)
        return dy, dh, dc, dw
