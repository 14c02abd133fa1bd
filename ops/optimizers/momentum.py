"""Gradient descent, plain and with momentum."""

from ..base import *
from .step import *


@register
class ApplyGradientDescent(Optimizer):
    """`var -= alpha * delta`."""

    writes = ("var",)
    returns = "var"

    def compute(self, var: Array, alpha: Rate, delta: Grad) -> Array:
        return var - alpha * delta


@register
class ApplyProximalGradientDescent(ApplyGradientDescent):
    """A step of gradient descent, shrunk towards zero by `alpha * l1` and divided by `1 + alpha * l2`."""

    def compute(self, var: Array, alpha: Rate, l1: Penalty, l2: Penalty, delta: Grad) -> Array:
        return proximal(var - alpha * delta, alpha, l1, l2)


@register
class ApplyMomentum(Optimizer):
    """`accumulation = momentum * accumulation + gradient_scale * gradient`, and `variable` descends along it.

    With `use_nesterov` it descends along what the accumulation would be after one more such step.
    """

    use_nesterov: bool = False
    use_locking: bool = False
    gradient_scale: float = 1.0

    writes = ("variable", "accumulation")
    returns = "variable"

    def compute(
        self, variable: Array, accumulation: Array, learning_rate: Rate, gradient: Grad, momentum: Decay
    ) -> tuple[Array, Array]:
        gradient = gradient if self.gradient_scale == 1 else self.gradient_scale * gradient
        accumulation = momentum * accumulation + gradient
        direction = momentum * accumulation + gradient if self.use_nesterov else accumulation
        return variable - learning_rate * direction, accumulation

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(*cls.sample(draw, draw((5,))).args, gradient_scale=0.25)  # MindSpore's CPU ignores it


@register
class ApplyKerasMomentum(Locking):
    """Momentum with the rate inside the slot: `accum = momentum * accum - lr * grad`, `var += accum`."""

    use_nesterov: bool = False

    writes = returns = ("var", "accum")

    def compute(self, var: Array, accum: Array, lr: Rate, grad: Grad, momentum: Decay) -> tuple[Array, Array]:
        return ApplyMomentum(self.use_nesterov).compute(var, accum, -1, -lr * grad, momentum)


@register
class FusedWeightScaleApplyMomentum(Optimizer):
    """`ApplyMomentum` on the gradient `loss_scale * (gradient + weight_decay * variable)`."""

    writes = ("variable", "accumulation")
    returns = "variable"

    def compute(
        self,
        weight_decay: Penalty,
        loss_scale: Factor,
        variable: Array,
        accumulation: Array,
        learning_rate: Rate,
        gradient: Grad,
        momentum: Decay,
    ) -> tuple[Array, Array]:
        gradient = loss_scale * (gradient + weight_decay * variable)
        return ApplyMomentum().compute(variable, accumulation, learning_rate, gradient, momentum)


@register
class SGD(Optimizer):
    """Gradient descent with weight decay and damped momentum.

    Where `stat` is positive this is the first step: `accum` starts as the gradient, and `stat` is cleared.
    With no momentum, neither is touched.
    """

    dampening: Annotated[float, RATE] = 0.0
    weight_decay: Annotated[NonNegativeFloat, PENALTY] = 0.0
    nesterov: bool = False

    writes = ("parameters", "accum", "stat")
    returns = "parameters"

    def validate(self) -> None:
        require(not (self.nesterov and self.dampening), "`nesterov` needs a `dampening` of 0")

    def compute(
        self,
        parameters: Array,
        gradient: Grad,
        learning_rate: Rate,
        accum: Array,
        momentum: Decay,
        stat: Array,
    ) -> tuple[Array, Array, Array]:
        if self.weight_decay:
            gradient = gradient + self.weight_decay * parameters
        if momentum:
            first = stat > 0
            accum = np.where(first, gradient, momentum * accum + (1 - self.dampening) * gradient)
            stat = np.where(first, 0, stat)
            gradient = gradient + momentum * accum if self.nesterov else accum
        return parameters - learning_rate * gradient, accum, stat

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        sample = super().sample(draw, x)
        stat = np.full(x.shape, draw.flag(), x.dtype)
        undamped = {"dampening": 0.0} if sample.attributes["nesterov"] else {}
        return call(*sample.args[:-1], stat, **sample.attributes | undamped)


@register
class ApplyAddSign(Optimizer):
    """`var -= lr * (alpha + sign_decay * sign(grad) * sign(m)) * grad`, with `m` the new moving average."""

    writes = returns = ("var", "m")

    def compute(
        self, var: Array, m: Array, lr: Rate, alpha: Factor, sign_decay: Factor, beta: Decay, grad: Grad
    ) -> tuple[Array, Array]:
        m = blend(m, grad, beta)
        return var - lr * (alpha + sign_decay * np.sign(grad) * np.sign(m)) * grad, m


@register
class ApplyPowerSign(Optimizer):
    """`var -= lr * exp(logbase * sign_decay * sign(grad) * sign(m)) * grad`, with `m` the new average."""

    writes = returns = ("var", "m")

    def compute(
        self, var: Array, m: Array, lr: Rate, logbase: Factor, sign_decay: Factor, beta: Decay, grad: Grad
    ) -> tuple[Array, Array]:
        m = blend(m, grad, beta)
        return var - lr * np.exp(logbase * sign_decay * np.sign(grad) * np.sign(m)) * grad, m


@register
class LARSUpdate(Optimizer):
    """The decayed gradient times `hyperpara * |w| / (|g| + weight_decay * |w| + epsilon)`. It writes nothing.

    The two norms come in squared. `use_clip` divides the factor by `learning_rate` and caps it at 1.
    """

    epsilon: Annotated[float, EPSILON] = 1e-05
    hyperpara: Annotated[float, RATE] = 0.001
    use_clip: bool = False

    def compute(
        self,
        weight: Array,
        gradient: Grad,
        norm_weight: Factor,
        norm_gradient: Factor,
        weight_decay: Penalty,
        learning_rate: Rate,
    ) -> Array:
        w, g = np.sqrt(norm_weight), np.sqrt(norm_gradient)
        trust = np.divide(self.hyperpara * w, g + weight_decay * w + self.epsilon)
        trust = np.clip(trust / learning_rate, 0, 1) if self.use_clip else trust
        return float(trust) * (gradient + weight_decay * weight)
