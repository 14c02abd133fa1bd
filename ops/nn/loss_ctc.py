"""Connectionist temporal classification: the likelihood of labels over all their alignments in time.

Scores are (time, batch, classes). A sequence of L labels has 2L + 1 states: the labels, with a blank before,
between and after them. An alignment starts in one of the first two states and ends in one of the last two.
"""

from itertools import product

from ..array.indexing import row_order
from ..base import *
from .loss_classes import require_classes
from .softmax import log_softmax, softmax

Lengths = Indices | Ints


def within(lengths: Array, most: int, name: str) -> Array:
    """For each length, a mask of the positions before it."""
    require(((lengths >= 0) & (lengths <= most)).all(), f"`{name}` must be in [0, {most}]")
    return np.arange(most) < lengths[:, None]


def batch_of(scores: MetaTensor, **lengths: MetaTensor | tuple[int, ...]) -> int:
    """The number of sequences, given that there is a length for each."""
    require_rank(3, scores=scores)
    for name, each in lengths.items():
        require_shape(
            scores.shape[1:2], **{name: scores.like((len(each),)) if isinstance(each, tuple) else each}
        )
    return scores.shape[1]


@attrs.frozen(eq=False)
class Lattice:
    """The alignments of a batch. Its arrays are (batch, time, states), and probabilities are logarithms."""

    states: Array
    """The class of each state, (batch, states)."""
    emissions: Array
    """The probability of each state's class, or minus infinity beyond a sequence's time or states."""
    steps: Array
    last_states: Array
    merges: bool
    """Whether a label may last for several steps, so that a blank must separate two equal ones."""

    @classmethod
    def of(
        cls, log_probs: Array, steps: Array, labels: Array, lengths: Array, blank: int, merges: bool = True
    ) -> "Lattice":
        time, batch, classes = log_probs.shape
        states = np.full((batch, 2 * labels.shape[1] + 1), blank)
        states[:, 1::2] = np.where(within(lengths, labels.shape[1], "target_lengths"), labels, blank)
        require_classes(states, classes)
        emissions = np.take_along_axis(log_probs.swapaxes(0, 1), states[:, None], axis=2).astype(np.float64)
        is_state = np.arange(states.shape[1]) <= 2 * lengths[:, None]
        exists = within(steps, time, "input_lengths")[:, :, None] & is_state[:, None]
        return cls(states, np.where(exists, emissions, -np.inf), steps, 2 * lengths, merges)

    def arrivals(self) -> Array:
        """The probability of reaching each state at each step, before it emits, and after the last step."""
        batch, time, count = self.emissions.shape
        is_label = np.arange(count) % 2 == 1
        stays = ~is_label | self.merges
        skips = is_label & ((self.states != np.roll(self.states, 2, axis=1)) | (not self.merges))
        arrivals, before = np.full((batch, time + 1, count), -np.inf), np.full((batch, count + 2), -np.inf)
        arrivals[:, 0, :2] = 0
        for t in range(time):
            before[:, 2:] = arrivals[:, t] + self.emissions[:, t]
            stayed = np.where(stays, before[:, 2:], -np.inf)
            skipped = np.where(skips, before[:, :-2], -np.inf)
            arrivals[:, t + 1] = np.logaddexp(np.logaddexp(stayed, before[:, 1:-1]), skipped)
        return arrivals

    def forward(self) -> tuple[Array, Array]:
        """The loss of each sequence, and the probability of being in each state at each step."""
        arrivals = self.arrivals()
        # The final blank is reached from just the two states in which an alignment may end.
        losses = -arrivals[np.arange(len(arrivals)), self.steps, self.last_states]
        return losses, np.where(np.isneginf(self.emissions), -np.inf, arrivals[:, :-1] + self.emissions)

    def gradient(self, log_probs: Array, losses: Array, alpha: Array) -> Array:
        """The gradient of each loss for the logits whose LogSoftmax is `log_probs`, given `forward`."""
        (time, batch, classes), count = log_probs.shape, self.states.shape[1]
        rows, times = np.arange(batch)[:, None, None], np.arange(time)[:, None]
        mirrored_states = (self.last_states[:, None, None] - np.arange(count)) % count
        mirror = rows, (self.steps[:, None, None] - 1 - times) % max(time, 1), mirrored_states
        states = self.states[rows, mirrored_states][:, 0]
        beta = attrs.evolve(self, states=states, emissions=self.emissions[mirror]).arrivals()[mirror]
        shares = softmax(alpha + beta, 2)  # `exp(alpha + beta + loss)` would cancel beside huge scores
        places = (times * batch + rows) * classes + self.states[:, None]
        emitted = np.bincount(places.ravel(), shares.ravel(), log_probs.size).reshape(log_probs.shape)
        # A share near 1 is taken as 1 minus the others, which keeps a small difference from it.
        is_most = emitted > 0.5
        others = emitted.sum(2, keepdims=True, where=~is_most)
        gradient = np.where(is_most, np.expm1(log_probs) + others, np.exp(log_probs) - emitted)
        gradient = np.where(np.isfinite(losses)[:, None], gradient, np.nan)
        return np.where((times < self.steps)[..., None], gradient, 0)


def sample_problem(draw: Draw, blank: int, classes: int) -> tuple[Array, Array, Array, Array]:
    """Scores, padded labels with repeats, and lengths in time and in labels that leave room to align them."""
    batch, most = draw.size(draw.integer(1, 3), most=4200), draw.size(draw.integer(1, 3), most=300)
    time = 2 * most + draw.choice(0, 1, 11)
    labels = (blank + 1 + draw.indices((batch, most), classes - 1)) % classes
    lengths = draw.between(1, most, (batch,), dtypes.int32)
    steps = draw.rng.integers(2 * lengths, time, endpoint=True).astype(np.int32)
    return draw((time, batch, classes)), labels, steps, lengths


class Temporal(Op):
    """Works on a batch of sequences of scores."""

    dtypes = FLOATS
    omits = ("special", "huge")
    longest_axis = 1100  # it takes one step at a time


@register
class CTCLoss(Temporal):
    """The CTC loss of each sequence of logits, and its gradient. The last class is the blank.

    The labels are a sparse (batch, position) matrix. Labels that cannot be aligned have an infinite loss and
    no gradient; labels that outnumber the steps are refused, or else ignored and given a loss of 0.
    """

    preprocess_collapse_repeated: bool = False
    ctc_merge_repeated: bool = True
    ignore_longer_outputs_than_inputs: bool = False

    error_scale = "unit"

    def infer(
        self, x: MetaTensor, indices: MetaTensor, values: MetaTensor, steps: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require_rank(1, labels_values=values)
        require_shape((values.size, 2), labels_indices=indices)
        return x.like((batch_of(x, sequence_length=steps),)), x

    def padded(self, indices: Array, values: Array, batch: int) -> tuple[Array, Array]:
        """The labels as a row for each sequence, and how many each has."""
        order = row_order(indices)
        rows, values = indices[order, 0], values[order]
        require(((rows >= 0) & (rows < batch)).all(), f"`labels_indices` must name a sequence below {batch}")
        if self.preprocess_collapse_repeated:
            new = (np.diff(rows, prepend=-1) != 0) | (np.diff(values, prepend=-1) != 0)
            rows, values = rows[new], values[new]
        lengths = np.bincount(rows, minlength=batch)
        labels = np.zeros((batch, lengths.max(initial=0)), np.int64)
        labels[np.arange(labels.shape[1]) < lengths[:, None]] = values
        return labels, lengths

    def compute(
        self, x: Array, labels_indices: Indices, labels_values: Indices, sequence_length: Indices
    ) -> tuple[Array, ...]:
        blank, log_probs = x.shape[2] - 1, log_softmax(x.astype(np.float64), 2)
        require_classes(labels_values, blank)
        within(sequence_length, len(x), "sequence_length")
        labels, lengths = self.padded(labels_indices, labels_values, x.shape[1])
        too_long = lengths > sequence_length
        require(
            self.ignore_longer_outputs_than_inputs or not too_long.any(),
            "a sequence has more labels than steps",
        )
        lattice = Lattice.of(log_probs, sequence_length, labels, lengths, blank, self.ctc_merge_repeated)
        losses, alpha = lattice.forward()
        gradient = np.where(np.isposinf(losses)[:, None], 0, lattice.gradient(log_probs, losses, alpha))
        return np.where(too_long, 0, losses), gradient

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for collapse, merge, classes in product((False, True), (False, True), (2, 5)):
            x, labels, steps, lengths = sample_problem(draw, classes - 1, classes)
            used = within(lengths, labels.shape[1], "lengths")
            sparse = np.argwhere(used), labels[used].astype(np.int32)
            yield call(x, *sparse, steps, preprocess_collapse_repeated=collapse, ctc_merge_repeated=merge)
        sparse = np.array([[0, 0], [0, 1], [0, 2]]), np.array([0, 1, 0], np.int32)
        yield call(draw((3, 1, 3)), *sparse, np.array([2], np.int32), ignore_longer_outputs_than_inputs=True)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        sparse = np.array([[0, 0], [0, 1], [0, 2]]), np.array([0, 1, 0], np.int32)
        yield refused("there are 3 labels in 2 steps", draw((3, 1, 3)), *sparse, np.array([2], np.int32))


@family
class PaddedCTC(Temporal):
    """Takes log-probabilities, and the labels as padded rows."""

    blank: Count = 0
    reduction: Literal["none"] = "none"
    zero_infinity: bool = False

    def types(
        self, log_probs: MetaTensor, targets: MetaTensor, steps: Any, lengths: Any
    ) -> tuple[MetaTensor, ...]:
        batch = batch_of(log_probs, input_lengths=steps, target_lengths=lengths)
        time, _, classes = log_probs.shape
        require(self.blank < classes, f"`blank` must be one of the {classes} classes, but is {self.blank}")
        require_rank(2, targets=targets)
        require_shape((batch, targets.shape[1]), targets=targets)
        return log_probs.like((batch,)), log_probs.like((batch, time, 2 * targets.shape[1] + 1))

    def lattice(self, log_probs: Array, targets: Array, steps: Lengths, lengths: Lengths) -> Lattice:
        return Lattice.of(
            log_probs, np.array(steps, np.int64), targets, np.array(lengths, np.int64), self.blank
        )


@register
class CTCLossV2(PaddedCTC):
    """The CTC loss of each sequence, and the log-probability of each state at each step.

    Labels that cannot be aligned have an infinite loss, or with `zero_infinity` a loss of 0.
    """

    error_scale = "unit"

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        return self.types(*args)

    def compute(
        self, log_probs: Array, targets: Indices, input_lengths: Lengths, target_lengths: Lengths
    ) -> tuple[Array, ...]:
        losses, alpha = self.lattice(log_probs, targets, input_lengths, target_lengths).forward()
        return np.where(np.isposinf(losses) & self.zero_infinity, 0, losses), alpha

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for blank, classes in (0, 2), (0, 5), (2, 3), (1, 4), (3, 19):
            x, labels, *lengths = sample_problem(draw, blank, classes)
            lengths = [tuple(each.tolist()) for each in lengths] if draw.flag() else lengths
            log_probs = log_softmax(x.astype(np.float64), 2).astype(x.dtype)
            yield call(log_probs, labels, *lengths, blank=blank, zero_infinity=draw.flag())
        even, repeated = np.full((2, 1, 2), np.log(0.5)).astype(draw.dtype.numpy), np.array([[1, 1]])
        yield call(even, repeated, (2,), (2,), zero_infinity=True)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the blank is not a class", draw((2, 1, 2)), np.array([[1, 1]]), (2,), (1,), blank=2)


class CTCLossOfLogits(CTCLossV2):
    """LogSoftmax and then CTCLossV2: what CTCLossV2Grad is the gradient of."""

    def compute(self, x: Array, targets: Indices, steps: Lengths, lengths: Lengths) -> tuple[Array, ...]:
        return super().compute(log_softmax(double(x), 2), targets, steps, lengths)


@register
class CTCLossV2Grad(PaddedCTC, Gradient):
    """The gradient of CTCLossV2, as in MindSpore with respect to the logits whose LogSoftmax is `log_probs`.

    The loss and `log_alpha` must be CTCLossV2's. It computes them again, to avoid their rounding.
    """

    omits = (*PaddedCTC.omits, "spread", "large")  # the usual formula subtracts the loss inside an exp
    of = CTCLossOfLogits

    def infer(self, dy: MetaTensor, log_probs: MetaTensor, *rest: Any) -> MetaTensor:
        *labels, given_losses, log_alpha = rest
        losses, alpha = self.types(log_probs, *labels)
        require_shape(losses.shape, dy=dy, neg_log_likelihood=given_losses)
        require_shape(alpha.shape, log_alpha=log_alpha)
        return log_probs

    def compute(
        self,
        dy: Array,
        log_probs: Array,
        targets: Indices,
        input_lengths: Lengths,
        target_lengths: Lengths,
        neg_log_likelihood: Array,
        log_alpha: Array,
    ) -> Array:
        lattice = self.lattice(log_probs, targets, input_lengths, target_lengths)
        losses, alpha = lattice.forward()
        gradient = dy[:, None] * lattice.gradient(double(log_probs), losses, alpha)
        return np.where(np.isposinf(losses)[:, None] & self.zero_infinity, 0, gradient)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        losses, log_alpha = forward.y
        if forward.op.zero_infinity:  # a kernel may tell by the infinite loss which gradients to zero
            losses = CTCLossOfLogits(blank=forward.op.blank).compute(*forward.args)[0].astype(losses.dtype)
        return call(forward.dy, *forward.args, losses, log_alpha, **forward.op.attributes)


@register
class CTCGreedyDecoder(Temporal):
    """The best class at each step, without the blanks (the last class) and, with `merge_repeated`, repeats.

    It gives them as a sparse matrix (indices, values, shape), and then minus the sum of the best scores.
    """

    merge_repeated: bool = True

    omits = (*Temporal.omits, "nan")  # no class is the best beside a NaN

    def infer(self, x: MetaTensor, steps: MetaTensor) -> tuple[MetaTensor, ...]:
        batch = batch_of(x, sequence_length=steps)
        require(x.shape[2] > 0, "`x` must have a class")
        sparse = (MetaTensor(dtypes.int64, shape) for shape in ((UNKNOWN, 2), (UNKNOWN,), (2,)))
        return *sparse, x.like((batch, 1))

    def compute(self, x: Array, sequence_length: Indices) -> tuple[Array, ...]:
        live, best = within(sequence_length, len(x), "sequence_length"), x.argmax(2).T
        kept = live & (best != x.shape[2] - 1)
        if self.merge_repeated:
            kept &= np.diff(best, prepend=-1) != 0
        indices = np.stack([kept.nonzero()[0], kept.cumsum(1)[kept] - 1], axis=1)
        shape = np.array([len(kept), kept.sum(1).max(initial=0)])
        return indices, best[kept], shape, -x.max(2).T.sum(1, np.float64, keepdims=True, where=live)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for merge, classes in product((False, True), (2, 3, 19)):
            x, _, steps, _ = sample_problem(draw, 0, classes)
            yield call(x, steps, merge_repeated=merge)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a sequence is longer than the input", draw((2, 1, 3)), np.array([3], np.int32))
