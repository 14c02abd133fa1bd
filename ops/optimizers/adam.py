"""Adam and its variants: moving averages `m` of the gradient and `v` of its square."""

from ..base import *
from .step import *


def moments(m: Array, v: Array, grad: Array, beta1: float, beta2: float) -> tuple[Array, Array]:
    return blend(m, grad, beta1), blend(v, grad * grad, beta2)


def unbiased(lr: float, beta1_power: float, beta2_power: float) -> float:
    """The learning rate, corrected for averages that started at zero."""
    return float(lr * np.sqrt(1 - beta2_power) / (1 - beta1_power))


@register
class AdamNoUpdateParam(Locking):
    """Writes `m` and `v` as `Adam` does, and returns what that would add to the variable."""

    use_nesterov: bool = False

    writes = ("m", "v")

    def compute(
        self,
        m: Array,
        v: Squares,
        beta1_power: Decay,
        beta2_power: Decay,
        lr: Rate,
        beta1: Decay,
        beta2: Decay,
        epsilon: Epsilon,
        gradient: Grad,
    ) -> tuple[Array, Array, Array]:
        m, v = moments(m, v, gradient, beta1, beta2)
        direction = blend(m, gradient, beta1) if self.use_nesterov else m
        return m, v, -unbiased(lr, beta1_power, beta2_power) * direction / (np.sqrt(v) + epsilon)


@register
class Adam(AdamNoUpdateParam):
    """`var -= lr * sqrt(1 - beta2_power) / (1 - beta1_power) * m / (sqrt(v) + epsilon)`.

    The moments are updated first. `use_nesterov` blends the gradient into `m` once more for this step.
    """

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
    ) -> tuple[Array, Array, Array]:
        m, v, change = super().compute(m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, gradient)
        return var + change, m, v


@register
class AdamWeightDecay(Locking):
    """`var -= lr * (m / (sqrt(v) + epsilon) + decay * var)`, with the new moments and no bias correction."""

    writes = returns = ("var", "m", "v")
    unspecified = (0, 1, 2)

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
        gradient: FloatGrad,
    ) -> tuple[Array, Array, Array]:
        m, v = moments(m, v, gradient, beta1, beta2)
        return var - lr * (m / (np.sqrt(v) + epsilon) + decay * var), m, v


@register
class FusedCastAdamWeightDecay(AdamWeightDecay):
    """`AdamWeightDecay` on `gradient / global_norm`. A norm below 1e-10 counts as 1."""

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
        gradient: FloatGrad,
        global_norm: Factor,
    ) -> tuple[Array, Array, Array]:
        gradient = gradient if global_norm < 1e-10 else gradient / global_norm
        return super().compute(var, m, v, lr, beta1, beta2, epsilon, decay, gradient)


@register
class AdamW(Optimizer):
    """Adam on a variable that first decays by `lr * decay`. `step` counts the steps before this one.

    `eps` is added after the bias correction. `amsgrad` divides by the running maximum `max_v` of `v`.
    """

    writes = ("var", "m", "max_v", "v")  # `v` comes last: without `amsgrad`, callers pass it as `max_v` too
    returns = ("var", "m", "v")

    def compute(
        self,
        var: Array,
        m: Floats,
        v: FloatSquares,
        max_v: FloatSquares,
        gradient: FloatGrad,
        step: Step,
        lr: Rate,
        beta1: Decay,
        beta2: Decay,
        decay: Penalty,
        eps: Epsilon,
        amsgrad: bool = False,
        maximize: bool = False,
    ) -> tuple[Array, Array, Array, Array]:
        m, v = moments(m, v, -gradient if maximize else gradient, beta1, beta2)
        max_v = np.maximum(max_v, v) if amsgrad else max_v
        mean = m / complement_of_power(beta1, step + 1)
        square = (max_v if amsgrad else v) / complement_of_power(beta2, step + 1)
        return (1 - lr * decay) * var - lr * mean / (np.sqrt(square) + eps), m, max_v, v


@register
class ApplyAdamW(Optimizer):
    """`AdamW`, with the powers of the betas as they were before this step, so 1 at the first.

    As in MindSpore, `amsgrad` and the `max_grad_norm` that it needs are refused.
    """

    writes = returns = ("var", "m", "v")

    def compute(
        self,
        var: Array,
        m: Floats,
        v: FloatSquares,
        beta1_power: Decay,
        beta2_power: Decay,
        lr: Rate,
        weight_decay: Penalty,
        beta1: Decay,
        beta2: Decay,
        epsilon: Epsilon,
        grad: Grad,
        max_grad_norm: None = None,
        amsgrad: Literal[False] = False,
        maximize: bool = False,
    ) -> tuple[Array, Array, Array]:
        m, v = moments(m, v, -grad if maximize else grad, beta1, beta2)
        mean, square = m / (1 - beta1_power * beta1), v / (1 - beta2_power * beta2)
        return (1 - lr * weight_decay) * var - lr * mean / (np.sqrt(square) + epsilon), m, v

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        """MindSpore takes the settings as Python floats."""
        args = super().sample(draw, x).args
        return call(*args[:3], *map(float, args[3:10]), x, None, False, args[-1])


@register
class ApplyAdamWithAmsgradV2(Locking):
    """`Adam` with the running maximum `vhat` of `v` under the square root."""

    writes = returns = ("var", "m", "v", "vhat")

    def compute(
        self,
        var: Array,
        m: Array,
        v: Squares,
        vhat: Squares,
        beta1_power: Decay,
        beta2_power: Decay,
        lr: Rate,
        beta1: Decay,
        beta2: Decay,
        epsilon: Epsilon,
        grad: Grad,
    ) -> tuple[Array, Array, Array, Array]:
        m, v = moments(m, v, grad, beta1, beta2)
        vhat = np.maximum(vhat, v)
        return var - unbiased(lr, beta1_power, beta2_power) * m / (np.sqrt(vhat) + epsilon), m, v, vhat


@register
class ApplyAdamWithAmsgrad(Optimizer):
    """`ApplyAdamWithAmsgradV2` with the betas and `epsilon` as attributes."""

    beta1: Annotated[float, DECAY] = 0.9
    beta2: Annotated[float, DECAY] = 0.999
    epsilon: Annotated[float, EPSILON] = 1e-08
    use_locking: bool = False

    writes = returns = ("var", "m", "v", "vhat")

    def compute(
        self,
        var: Array,
        m: Array,
        v: Squares,
        vhat: Squares,
        beta1_power: Decay,
        beta2_power: Decay,
        lr: Rate,
        grad: Grad,
    ) -> tuple[Array, Array, Array, Array]:
        return ApplyAdamWithAmsgradV2().compute(
            var, m, v, vhat, beta1_power, beta2_power, lr, self.beta1, self.beta2, self.epsilon, grad
        )


@register
class ApplyAdaMax(Optimizer):
    """`v = max(beta2 * v, |grad|)`, and `var -= lr / (1 - beta1_power) * m / (v + epsilon)`."""

    writes = returns = ("var", "m", "v")

    def compute(
        self,
        var: Array,
        m: Array,
        v: Squares,
        beta1_power: Decay,
        lr: Rate,
        beta1: Decay,
        beta2: Decay,
        epsilon: Epsilon,
        grad: Grad,
    ) -> tuple[Array, Array, Array]:
        m, v = blend(m, grad, beta1), np.maximum(beta2 * v, abs(grad))
        return var - unbiased(lr, beta1_power, 0) * m / (v + epsilon), m, v
