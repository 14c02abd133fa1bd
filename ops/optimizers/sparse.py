"""Optimizers for a gradient that has only some rows. Each is a dense step on those rows."""

from ..array.indexing import Places
from ..base import *
from . import adagrad
from .adam import Adam
from .momentum import ApplyMomentum, ApplyProximalGradientDescent
from .step import *

Patches = tuple[Patch, ...]
Update = Callable[..., tuple[Array, ...]]
LearningRate = Annotated[PositiveFloat, RATE]
Strength = Annotated[NonNegativeFloat, PENALTY]
RatePower = Annotated[float, must("not be positive", lambda power: power <= 0), POWER]


class SparseOptimizer(Optimizer):
    """Row `i` of the gradient belongs to row `indices[i]` of the variable and its slots."""

    widens = False  # `on_rows` widens only the rows that it steps

    merges: ClassVar[bool] = False
    """Whether the gradients of a repeated row are summed. If not, the row takes a step for each."""

    def check_shapes(self, tensors: dict[str, MetaTensor]) -> None:
        *slots, (name, grad), (_, indices) = tensors.items()
        var = tensors["var"]
        require_min_rank(1, var=var)
        require_rank(1, indices=indices)
        require_shape(var.shape, **dict(slots))
        require_shape((*indices.shape, *var.shape[1:]), **{name: grad})

    def on_rows(self, slots: Sequence[Array], grad: Array, indices: Array, step: Update) -> Patches:
        """Take `step(*rows of the slots, rows of the gradient)` on the rows that `indices` names."""
        rows, places = np.unique(in_range(indices, len(slots[0])), return_inverse=True)
        values, grad = [double(slot[rows]) for slot in slots], double(grad)
        if self.merges:
            grad, places = _summed(grad, places, len(rows)), np.arange(len(rows))
        for turn in _turns(places):
            at = places[turn]
            for value, new in zip(values, step(*(value[at] for value in values), grad[turn])):
                value[at] = new
        return tuple(Patch(rows, value) for value in values)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        return draw.shapes(1, 3, empty=False)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        length = len(x) + draw.choice(0, draw.integer(1, 3))
        rows = draw.indices((len(x),), length, unique=not cls.merges)
        return sample_step(cls, draw, (length, *x.shape[1:]), x, rows)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        rows = np.array([0, 2], np.int32)
        yield sample_step(cls, draw, (2, 3), draw((2, 3)), rows).refused("a row is out of range")


def _around(dense: Update, *first: float, then: Sequence[float] = ()) -> Update:
    """A dense step on slots and a gradient, given the numbers that it takes before and after the gradient."""
    return lambda *arrays: dense(*arrays[:-1], *first, arrays[-1], *then)


def _summed(grad: Array, places: Array, count: int) -> Array:
    return Places.slices((count, *grad.shape[1:]), 0, places).summed(grad)


def _turns(places: Array) -> list[Array]:
    """The positions of all first occurrences in `places`, then of all second ones, and so on."""
    order = np.argsort(places, kind="stable")
    occurrence = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    return np.split(order[np.argsort(occurrence, kind="stable")], np.cumsum(np.bincount(occurrence))[:-1])


@register
class SparseApplyProximalGradientDescent(SparseOptimizer, Locking):
    """`ApplyProximalGradientDescent` on the rows `indices`."""

    writes = ("var",)
    returns = "var"

    def compute(
        self, var: Array, alpha: Rate, l1: Penalty, l2: Penalty, grad: Grad, indices: Rows
    ) -> Patches:
        dense = ApplyProximalGradientDescent().compute
        return self.on_rows([var], grad, indices, lambda var, g: (dense(var, alpha, l1, l2, g),))


@register
class SparseApplyMomentum(SparseOptimizer, Locking):
    """`ApplyMomentum` on the rows `indices`."""

    use_nesterov: bool = False

    writes = ("var", "accum")
    returns = "var"

    def compute(
        self, var: Array, accum: Array, lr: Rate, grad: Grad, indices: Rows, momentum: Decay
    ) -> Patches:
        dense = ApplyMomentum(self.use_nesterov).compute
        return self.on_rows([var, accum], grad, indices, _around(dense, lr, then=(momentum,)))


@register
class SparseApplyAdagrad(SparseOptimizer):
    """`ApplyAdagrad` on the rows `indices`."""

    lr: Annotated[float, RATE]
    update_slots: bool = True
    use_locking: bool = False

    writes = returns = ("var", "accum")

    def compute(self, var: Array, accum: Squares, grad: Grad, indices: Rows) -> Patches:
        dense = adagrad.ApplyAdagrad(self.update_slots).compute
        return self.on_rows([var, accum], grad, indices, _around(dense, self.lr))


@register
class SparseApplyAdagradV2(SparseOptimizer):
    """`ApplyAdagradV2` on the rows `indices`."""

    lr: Annotated[float, RATE]
    epsilon: Annotated[float, EPSILON]
    use_locking: bool = False
    update_slots: bool = True

    writes = returns = ("var", "accum")

    def compute(self, var: Array, accum: Squares, grad: Grad, indices: Rows) -> Patches:
        dense = adagrad.ApplyAdagradV2(self.epsilon, self.update_slots).compute
        return self.on_rows([var, accum], grad, indices, _around(dense, self.lr))


@register
class SparseApplyProximalAdagrad(SparseOptimizer, Locking):
    """`ApplyProximalAdagrad` on the rows `indices`."""

    writes = returns = ("var", "accum")

    def compute(
        self, var: Array, accum: Squares, lr: Rate, l1: Penalty, l2: Penalty, grad: Grad, indices: Rows
    ) -> Patches:
        dense = adagrad.ApplyProximalAdagrad().compute
        return self.on_rows([var, accum], grad, indices, _around(dense, lr, l1, l2))


@register
class FusedSparseProximalAdagrad(SparseApplyProximalAdagrad):
    """`ApplyProximalAdagrad` on the rows `indices`, with the gradients of a repeated row summed."""

    merges = True
    unspecified = (0, 1)


@register
class SparseApplyAdagradDA(SparseOptimizer, Locking):
    """`ApplyAdagradDA` on the rows `indices`."""

    writes = ("var", "grad_accum", "grad_square_accum")
    returns = "var"
    omits = ("huge", "large")  # the sum of squares overflows its float16 slot, from which `var` follows

    def compute(
        self,
        var: Array,
        grad_accum: Array,
        grad_square_accum: Squares,
        grad: Grad,
        indices: Rows,
        lr: Rate,
        l1: Penalty,
        l2: Penalty,
        global_step: Step,
    ) -> Patches:
        dense, slots = adagrad.ApplyAdagradDA().compute, [var, grad_accum, grad_square_accum]
        return self.on_rows(slots, grad, indices, _around(dense, then=(lr, l1, l2, global_step)))


@family
class SparseFtrl(SparseOptimizer):
    lr: LearningRate
    l1: Strength
    l2: Strength
    lr_power: RatePower

    writes = returns = ("var", "accum", "linear")

    def step(self, var: Array, accum: Array, linear: Array, g: Array) -> tuple[Array, Array, Array]:
        return adagrad.ApplyFtrl().compute(var, accum, linear, g, self.lr, self.l1, self.l2, self.lr_power)

    def compute(self, var: Array, accum: Squares, linear: Array, grad: Grad, indices: Rows) -> Patches:
        return self.on_rows([var, accum, linear], grad, indices, self.step)


@register
class SparseApplyFtrl(SparseFtrl):
    """`ApplyFtrl` on the rows `indices`."""

    use_locking: bool = False


@register
class FusedSparseFtrl(SparseApplyFtrl):
    """`ApplyFtrl` on the rows `indices`, with the gradients of a repeated row summed."""

    merges = True
    unspecified = (0, 1, 2)


@register
class SparseApplyFtrlV2(SparseFtrl):
    """`SparseApplyFtrl`, where `linear` also accumulates `2 * l2_shrinkage * var`."""

    l2_shrinkage: Annotated[float, PENALTY]
    lr_power: RatePower
    use_locking: bool = False

    def step(self, var: Array, accum: Array, linear: Array, g: Array) -> tuple[Array, Array, Array]:
        return super().step(var, accum, linear + 2 * self.l2_shrinkage * var, g)


@register
class SparseApplyAdadelta(SparseOptimizer):
    """`ApplyAdadelta` on the rows `indices`."""

    epsilon: Annotated[NonNegativeFloat, EPSILON]
    use_locking: bool = False

    writes = returns = ("var", "accum", "accum_update")

    def compute(
        self,
        var: Array,
        accum: Squares,
        accum_update: Squares,
        lr: Rate,
        rho: Decay,
        grad: Grad,
        indices: Rows,
    ) -> Patches:
        dense, slots = adagrad.ApplyAdadelta().compute, [var, accum, accum_update]
        return self.on_rows(slots, grad, indices, _around(dense, lr, rho, self.epsilon))


@register
class SparseApplyRMSProp(SparseOptimizer):
    """`ApplyRMSProp` on the rows `indices`."""

    rho: Annotated[float, DECAY]
    momentum: Annotated[NonNegativeFloat, DECAY]
    epsilon: Annotated[PositiveFloat, EPSILON]
    use_locking: bool = False

    writes = returns = ("var", "ms", "mom")

    def compute(self, var: Array, ms: Squares, mom: Array, lr: Rate, grad: Grad, indices: Rows) -> Patches:
        dense, constants = adagrad.ApplyRMSProp().compute, (self.rho, self.momentum, self.epsilon)
        return self.on_rows([var, ms, mom], grad, indices, _around(dense, lr, then=constants))


@register
class SparseApplyCenteredRMSProp(SparseOptimizer, Locking):
    """`ApplyCenteredRMSProp` on the rows `indices`."""

    writes = ("var", "mg", "ms", "mom")
    returns = "var"

    def compute(
        self,
        var: Array,
        mg: Mean,
        ms: Squares,
        mom: Array,
        lr: Rate,
        rho: Decay,
        momentum: Decay,
        epsilon: Epsilon,
        grad: Grad,
        indices: Rows,
    ) -> Patches:
        dense, constants = adagrad.ApplyCenteredRMSProp().compute, (lr, rho, momentum, epsilon)
        return self.on_rows([var, mg, ms, mom], grad, indices, _around(dense, then=constants))


@register
class FusedSparseLazyAdam(SparseOptimizer, Locking):
    """`Adam` on the rows `indices` alone, with the gradients of a repeated row summed."""

    use_nesterov: bool = False

    merges = True
    writes = returns = ("var", "m", "v")
    unspecified = (0, 1, 2)

    def compute(
        self,
        var: Array,
        m: Array,
        v: Squares,
        beta1_power: Decay,
        beta2_power: Decay,
        lr: Rate,
        beta1: Decay,
        beta2: Decay,
        epsilon: Epsilon,
        gradient: Grad,
        indices: Rows,
    ) -> Patches:
        dense = Adam(use_nesterov=self.use_nesterov).compute
        constants = (beta1_power, beta2_power, lr, beta1, beta2, epsilon)
        return self.on_rows([var, m, v], gradient, indices, _around(dense, *constants))


@register
class FusedSparseAdam(FusedSparseLazyAdam):
    """`Adam` on all rows. The gradient is zero but for the rows `indices`, where repeats are summed."""

    widens = True

    def on_rows(self, slots: Sequence[Array], grad: Array, indices: Array, step: Update) -> tuple[Array, ...]:
        return step(*slots, _summed(grad, indices, len(slots[0])))
