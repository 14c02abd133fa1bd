"""Seeded random programs whose monads order every effect, and the ways to cut one of those edges."""

import random

import attrs
from opvm import ops, vm
from opvm.vm.function import Local

PLAIN = ["load", "read", "write", "write", "print", "write", "load", "tuple", "pick", "view", "constant"]
NESTED = ["direct", "branch", "layer", "loop"]


class Body:
    """Fills a function with statements on `tensors`, which are all int64[2]."""

    def __init__(self, rng, builder, function, tensors, u, io):
        self.rng, self.builder, self.call = rng, builder, function.call
        self.function, self.tensors, self.u, self.io = function, tensors, u, io

    def fill(self, depth):
        for kind in self.rng.choices(PLAIN + NESTED * (depth < 2), k=self.rng.randint(2, 3 if depth else 7)):
            a, b = self.rng.choice([*self.tensors[:2], self.tensors[-1]]), self.rng.choice(self.tensors)
            self.tensors.append(getattr(self, kind)(a, b, depth))

    def finish(self, result):
        self.function.returns(self.call(ops.Depend(), self.call(ops.Depend(), result, self.u), self.io))

    def awaited(self, result, prints=False):
        self.u = self.call(ops.UpdateState(), self.u, result)
        self.io = self.call(ops.UpdateState(), self.io, result) if prints else self.io
        return result

    def now(self, tensor):
        return self.awaited(self.call(ops.Load(), tensor, self.u))

    def truth(self, tensor):
        return self.call(ops.Greater(), self.call(ops.ReduceSum(), self.now(tensor)), 3)

    def inner(self, depth):
        function = self.builder.function("f", "a", "b", "u", "io")
        a, b, u, io = function.inputs
        body = Body(self.rng, self.builder, function, [self.tensors[0], a, b], u, io)
        body.fill(depth + 1)
        body.finish(self.rng.choice(body.tensors))
        return function

    def load(self, a, b, depth):
        return self.now(a)

    def read(self, a, b, depth):
        return self.awaited(self.call(ops.Add(), *(self.call(ops.Depend(), x, self.u) for x in (a, b))))

    def write(self, a, b, depth):
        value = self.rng.choice([b, vm.Tensor([self.rng.randrange(99), 1])])
        return self.awaited(self.call(self.rng.choice([ops.Assign(), ops.AssignAdd()]), a, value, self.u))

    def print(self, a, b, depth):
        self.io = self.call(ops.UpdateState(), self.io, self.call(ops.Print(), self.now(a), self.io))
        return b

    def tuple(self, a, b, depth):
        return self.call(ops.TupleGetItem(), (a, b), self.rng.randrange(2))

    def pick(self, a, b, depth):
        return self.call(ops.Switch(), self.truth(a), a, b)

    def view(self, a, b, depth):
        return self.call(ops.NarrowView(), a, 0, 0, 2)

    def constant(self, a, b, depth):
        return self.call(ops.Depend(), vm.Tensor([self.rng.randrange(9), 5]), 0)

    def direct(self, a, b, depth):
        return self.awaited(self.call(self.inner(depth), a, b, self.u, self.io), prints=True)

    def branch(self, a, b, depth):
        condition = self.truth(b)
        arms = [
            self.call(ops.Partial(), self.inner(depth), *pair, self.u, self.io) for pair in ((a, b), (b, a))
        ]
        return self.awaited(self.call(self.call(ops.Switch(), condition, *arms)), prints=True)

    def layer(self, a, b, depth):
        index = self.call(ops.Cast(), self.truth(b), vm.int32)
        layers = [self.call(ops.Partial(), self.inner(depth), tensor) for tensor in (a, b)]
        chosen = self.call(ops.switch_layer(), index, tuple(layers))
        return self.awaited(self.call(chosen, b, self.u, self.io), prints=True)

    def loop(self, a, b, depth):
        test, again, leave = (self.builder.function(name, "n", "a", "b", "u", "io") for name in "tgl")
        arm = test.call(ops.Switch(), test.call(ops.ScalarGt(), test.inputs[0], 0), again, leave)
        test.returns(test.call(arm, *test.inputs))
        leave.returns(leave.inputs[1])
        n, x, y, u, io = again.inputs
        body = Body(self.rng, self.builder, again, [self.tensors[0], x, y], u, io)
        body.fill(depth + 1)
        state = self.rng.choices(body.tensors, k=2)
        result = again.call(test, again.call(ops.ScalarSub(), n, 1), *state, body.u, body.io)
        body.finish(body.awaited(result, prints=True))
        return self.awaited(self.call(test, 3, a, b, self.u, self.io), prints=True)


def threaded_program(seed):
    """A program of one int64[2] input. One of its parameters is named by every function."""
    builder = vm.Builder()
    main = builder.function("main", "x", types={"x": vm.MetaTensor(vm.int64, (2,))})
    tensors = [vm.Parameter(vm.Tensor([1, -2]), name="p"), vm.Parameter(vm.Tensor([7, 3]), name="q")]
    body = Body(random.Random(seed), builder, main, [*tensors, *main.inputs], vm.U, vm.IO)
    body.fill(0)
    body.finish(tuple(body.tensors))
    return builder.build()


def with_argument(program, site, position, value):
    args = (*site.call.args[:position], value, *site.call.args[position + 1 :])
    calls = list(site.function.calls)
    calls[site.index] = attrs.evolve(site.call, args=args)
    function = attrs.evolve(site.function, calls=tuple(calls))
    return vm.Program({**program.functions, function.name: function}, program.parameters)


def earlier_states(function, state):
    """The states before `state` on its chain, the latest first."""
    updates = {Local(call.name): call.args[0] for call in function.calls if call.callee.name == "UpdateState"}
    while isinstance(state, Local) and state in updates:
        state = updates[state]
        yield state


def cuts(program):
    """Each way to give a call an earlier state, or to let a state forget an effect."""
    for site in program.sites():
        for position, arg in enumerate(site.call.args):
            if site.call.callee.name != "UpdateState":
                yield from ((site, position, state) for state in earlier_states(site.function, arg))
            elif position:
                yield site, position, None
