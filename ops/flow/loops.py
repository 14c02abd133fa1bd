"""Loops over Python functions. A trace makes real loops of them, and does not unroll them."""

from ...vm.calls import dispatch
from ...vm.tracing.loops import loop_tracer, while_loop
from ...vm.values.lowering import op
from ..base import *


class Loop(Structural, Op):
    """A loop's result is its first state if the body never runs, or passes that on."""

    calls_back = True

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        args = signature_of(type(self)).positional(args, keywords) if keywords else args
        return dispatch.call(None, self, args, self.compute)

    def infer(self, *args: Any) -> Any:
        return UNKNOWN

    def require_functions(self, **functions: Any) -> None:
        for name, function in functions.items():
            require(callable(function), f"{self.name}: `{name}` must be a function", TypeError)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield refused("a number is not a function", *[1] * signature_of(cls).least)


@register
class WhileLoop(Loop):
    """Applies `loop_func` to `init_val` for as long as `cond_func` is true of it."""

    passes_on = ("init_val",)

    def compute(self, cond_func: Any, loop_func: Any, init_val: Any) -> Any:
        self.require_functions(cond_func=cond_func, loop_func=loop_func)
        return while_loop(cond_func, loop_func, init_val)


@register
class ForiLoop(Loop):
    """`value = loop_func(i, value)` for `i` from `lower` up to `upper`. `unroll` has no effect."""

    passes_on = ("init_val",)

    def compute(self, lower: Any, upper: Any, loop_func: Any, init_val: Any, unroll: Any = True) -> Any:
        self.require_functions(loop_func=loop_func)
        for bound in (lower, upper):
            is_integer = bound.dtype.kind in "iu" if isinstance(bound, Tensor) else isinstance(bound, int)
            require(is_integer, "ForiLoop: `lower` and `upper` must be integers", TypeError)
        upper = Tensor(upper) if isinstance(upper, Tensor) else upper  # the body may write it

        def step(state: Any) -> Any:
            return state[0] + 1, loop_func(*state)

        return while_loop(lambda state: state[0] < upper, step, (lower, init_val))[1]


@register
class Scan(Loop):
    """`carry, y = loop_func(carry, x)` for each `x` of `xs`. It gives the last carry and each `y`."""

    passes_on = ("init", "xs")

    def compute(self, loop_func: Any, init: Any, xs: Any, length: Any = None, unroll: Any = True) -> Any:
        self.require_functions(loop_func=loop_func)
        if xs is None and length is None:
            raise refusal("Scan: needs `xs` or `length`")
        xs = xs if isinstance(xs, Tensor) else (None,) * length if xs is None else tuple(xs)
        require(length in (None, len(xs)), f"Scan: `length` is {length}, but `xs` has {len(xs)} items")
        if not (len(xs) and loop_tracer()):  # a traced loop has a state of one type, so it cannot append
            carry, ys = init, []
            for x in xs:
                carry, y = loop_func(carry, x)
                ys.append(y)
            return carry, ys

        def step(state: Any) -> Any:
            i, carry, xs, ys = state
            carry, y = loop_func(carry, xs[i] if isinstance(xs, Tensor) else op("TupleGetItem")(xs, i))
            return i + 1, carry, xs, op("tuple_setitem")(ys, i, y)

        # The first round runs on its own, since only its result tells what the others will be like.
        carry, y = loop_func(init, xs[0])
        state = 1, carry, xs, (y,) * len(xs)
        _, carry, _, ys = while_loop(lambda state: state[0] < len(xs), step, state) if len(xs) > 1 else state
        return carry, list(ys)
