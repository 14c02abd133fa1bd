"""LAMB: Adam's step for one tensor, scaled to the length of that tensor."""

from ..base import *
from .adam import moments
from .step import *

Flag = Annotated[Scalar, Typical(1, 1, (0.0,))]


def _direction(m: Array, v: Array, beta1: float, beta2: float, epsilon: float, step: float) -> Array:
    return m / complement_of_power(beta1, step) / (np.sqrt(v / complement_of_power(beta2, step)) + epsilon)


def _trust(weight_norm: float, update_norm: float) -> float:
    return weight_norm / update_norm if weight_norm > 0 and update_norm > 0 else 1.0


def _norm(x: Array) -> float:
    return float(np.sqrt(np.square(x, dtype=np.float64).sum()))


@register
class Lamb(Optimizer):
    """`var -= lr * |var| / |u| * u`, where `u` is Adam's direction at `global_step` plus `decay * var`.

    Steps count from 1, and the ratio is 1 if either norm is 0. This is the documented formula, and Ascend's.
    MindSpore's GPU kernel also caps the ratio at 10, and puts `epsilon` under the root for `|u|`.
    """

    writes = ("var", "m", "v")
    returns = "var"
    unspecified = (0,)  # the GPU kernel never writes it

    def compute(
        self,
        var: Array,
        m: Floats,
        v: FloatSquares,
        lr: Rate,
        beta1: Decay,
        beta2: Decay,
        epsilon: Epsilon,
        decay: Penalty,
        global_step: Step,
        gradient: FloatGrad,
    ) -> tuple[Array, Array, Array]:
        m, v = moments(m, v, gradient, beta1, beta2)
        update = _direction(m, v, beta1, beta2, epsilon, global_step) + decay * var
        return var - lr * _trust(_norm(var), _norm(update)) * update, m, v


@register
class LambApplyOptimizerAssign(Optimizer):
    """The first half of `Lamb`: it writes the moments, and gives `u`, `v` and `m`."""

    writes = ("v", "m")

    def infer(self, *args: Any) -> tuple[Any, ...]:
        return (super().infer(*args),) * 3

    def compute(
        self,
        gradient: Grad,
        v: Squares,
        m: Array,
        var: Array,
        beta1: Decay,
        sub1: Rate,
        beta2: Decay,
        sub2: Rate,
        epsilon: Epsilon,
        steps: Step,
        do_use_weight: Flag,
        weight_decay_rate: Penalty,
    ) -> tuple[Array, ...]:
        m, v = beta1 * m + sub1 * gradient, beta2 * v + sub2 * gradient * gradient
        update = _direction(m, v, beta1, beta2, epsilon, steps) + do_use_weight * weight_decay_rate * var
        return v, m, update, v, m


@register
class LambApplyWeightAssign(Optimizer):
    """The second half of `Lamb`: `var -= lr * w_norm / g_norm * update`."""

    writes = ("var",)
    returns = "var"

    def compute(self, w_norm: Factor, g_norm: Factor, lr: Rate, update: Grad, var: Array) -> Array:
        return var - lr * _trust(w_norm, g_norm) * update
