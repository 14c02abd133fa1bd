"""Optimizers that divide by the root of accumulated squared gradients: Adagrad, FTRL, Adadelta, RMSProp."""

from ..base import *
from .step import *


@register
class ApplyAdagradV2(Optimizer):
    """`accum += grad**2` if `update_slots`, and `var -= lr * grad / (sqrt(accum) + epsilon)`."""

    epsilon: Annotated[float, EPSILON]
    update_slots: bool = True

    writes = returns = ("var", "accum")

    def compute(self, var: Array, accum: Squares, lr: Rate, grad: Grad) -> tuple[Array, Array]:
        accum = accum + grad * grad if self.update_slots else accum
        return var - lr * grad / (np.sqrt(accum) + self.epsilon), accum


@register
class ApplyAdagrad(Optimizer):
    """`accum += grad**2` if `update_slots`, and `var -= lr * grad / sqrt(accum)`."""

    update_slots: bool = True

    writes = returns = ("var", "accum")

    def compute(self, var: Array, accum: Squares, lr: Rate, grad: Grad) -> tuple[Array, Array]:
        return ApplyAdagradV2(0.0, self.update_slots).compute(var, accum, lr, grad)


@register
class ApplyProximalAdagrad(Locking):
    """`accum += grad**2`, and a proximal step of gradient descent at the rate `lr / sqrt(accum)`."""

    writes = returns = ("var", "accum")

    def compute(
        self, var: Array, accum: Squares, lr: Rate, l1: Penalty, l2: Penalty, grad: Grad
    ) -> tuple[Array, Array]:
        accum = accum + grad * grad
        rate = lr / np.sqrt(accum)
        return proximal(var - rate * grad, rate, l1, l2), accum


@register
class ApplyAdagradDA(Locking):
    """Dual averaging: `var = -lr * total / (l2 * global_step * lr + sqrt(squares))`.

    The slots sum the gradients and their squares, and `total` is the first shrunk by `l1 * global_step`.
    """

    writes = ("var", "gradient_accumulator", "gradient_squared_accumulator")
    returns = "var"

    def compute(
        self,
        var: Array,
        gradient_accumulator: Array,
        gradient_squared_accumulator: Squares,
        grad: Grad,
        lr: Rate,
        l1: Penalty,
        l2: Penalty,
        global_step: Step,
    ) -> tuple[Array, Array, Array]:
        total, squares = gradient_accumulator + grad, gradient_squared_accumulator + grad * grad
        shrunk = shrink(total, max(l1, 0) * global_step)
        return -lr * shrunk / (l2 * global_step * lr + np.sqrt(squares)), total, squares


@register
class ApplyFtrl(Locking):
    """Follow the regularised leader. With `accum += grad**2` and `q = accum**-lr_power / lr`:

    `linear += grad - (q - q_before) * var`, and `var` is `-linear`, shrunk by `l1`, over `q + 2 * l2`.
    """

    writes = ("var", "accum", "linear")
    returns = "var"

    def compute(
        self,
        var: Array,
        accum: Squares,
        linear: Array,
        grad: Grad,
        lr: Rate,
        l1: Penalty,
        l2: Penalty,
        lr_power: Power,
    ) -> tuple[Array, Array, Array]:
        new_accum = accum + grad * grad
        before, after = accum**-lr_power / lr, new_accum**-lr_power / lr
        linear = linear + grad - (after - before) * var
        # Inside the threshold the result is 0 even if nothing has accumulated to divide by.
        return np.where(abs(linear) <= l1, 0, shrink(-linear, l1) / (after + 2 * l2)), new_accum, linear


@register
class ApplyAdadelta(Optimizer):
    """`var -= lr * update`, where `update = grad * sqrt(accum_update + epsilon) / sqrt(accum + epsilon)`.

    `accum` averages the squares of the gradients up to this one, `accum_update` those of the updates.
    """

    writes = returns = ("var", "accum", "accum_update")

    def compute(
        self,
        var: Array,
        accum: Squares,
        accum_update: Squares,
        lr: Rate,
        rho: Decay,
        epsilon: Epsilon,
        grad: Grad,
    ) -> tuple[Array, Array, Array]:
        accum = blend(accum, grad * grad, rho)
        update = np.sqrt(accum_update + epsilon) * grad / np.sqrt(accum + epsilon)
        return var - lr * update, accum, blend(accum_update, update * update, rho)


@register
class ApplyRMSProp(Locking):
    """`moment = momentum * moment + learning_rate * grad / sqrt(mean_square + epsilon)`, `var -= moment`."""

    writes = ("var", "mean_square", "moment")
    returns = "var"
    unspecified = (0,)

    def compute(
        self,
        var: Array,
        mean_square: Squares,
        moment: Array,
        learning_rate: Rate,
        grad: Grad,
        decay: Decay,
        momentum: Decay,
        epsilon: Epsilon,
    ) -> tuple[Array, Array, Array]:
        mean_square = blend(mean_square, grad * grad, decay)
        moment = momentum * moment + learning_rate * grad / np.sqrt(mean_square + epsilon)
        return var - moment, mean_square, moment


@register
class ApplyCenteredRMSProp(ApplyRMSProp):
    """`ApplyRMSProp` with the variance `mean_square - mean_gradient**2` under the square root."""

    writes = ("var", "mean_gradient", "mean_square", "moment")

    def compute(
        self,
        var: Array,
        mean_gradient: Mean,
        mean_square: Squares,
        moment: Array,
        grad: Grad,
        learning_rate: Rate,
        decay: Decay,
        momentum: Decay,
        epsilon: Epsilon,
    ) -> tuple[Array, Array, Array, Array]:
        mean_gradient, mean_square = blend(mean_gradient, grad, decay), blend(mean_square, grad * grad, decay)
        variance = mean_square - mean_gradient * mean_gradient
        moment = momentum * moment + learning_rate * grad / np.sqrt(variance + epsilon)
        return var - moment, mean_gradient, mean_square, moment
