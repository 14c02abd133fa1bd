"""Seeded random Python functions with effects."""

import random

from opvm import ops, vm

KINDS = (
    ["read"] * 4
    + ["write"] * 3
    + ["view"] * 3
    + ["item", "load", "constant", "print", "branch", "loop", "python loop"]
)
VIEWS = [
    lambda x: x[::-1],
    lambda x: x.reshape(2, 1).T[0],
    lambda x: ops.ExpandDims()(x, 0)[vm.Tensor(0)][::-1],
    lambda x: ops.TransposeView()(x.view(1, 2), (1, 0)).squeeze(),
]


def random_block(rng, depth):
    kinds = KINDS if depth < 2 else KINDS[:-3]
    return [
        (
            kind,
            rng.randrange(100),
            rng.randrange(100),
            random_block(rng, depth + 1) if kind in KINDS[-3:] else [],
        )
        for kind in rng.choices(kinds, k=rng.randint(2, 9 if depth == 0 else 3))
    ]


def run_block(block, tensors, in_loop=False):
    """Run the statements on `tensors`, a list of int64[2] tensors, to which they add their results."""
    for kind, first, second, inner in block:
        a, b = tensors[first % len(tensors)], tensors[second % len(tensors)]
        if kind == "read":
            tensors.append([ops.Add(), ops.Sub(), ops.Maximum()][first % 3](a, b))
            tensors.append(-tensors[0])  # the same call again and again, for the passes to merge wrongly
        elif kind == "write":
            [ops.Assign(), ops.AssignAdd()][second % 2](a, b)
        elif kind == "view":
            tensors.append(VIEWS[second % len(VIEWS)](a))
        elif kind == "item":
            a[second % 2] = b[0]
        elif kind == "load":
            tensors.append(ops.Load()(ops.Depend()(a, b), vm.U))
        elif kind == "constant":
            tensors.append(vm.Tensor([1, 2]) + 1 if first % 2 else vm.Tensor([1, 2]))
        elif kind == "print":
            ops.Print()(a)
        elif kind == "branch" and not in_loop and a.sum() > b[0]:
            run_block(inner, tensors)
        elif kind == "python loop":
            for _ in range(2):
                run_block(inner, tensors, in_loop)
        elif kind == "loop":

            def body(i, value, inner=inner):
                return run_block(inner, [*tensors, value + i], in_loop=True)[-1] % 7

            tensors.append(ops.ForiLoop()(0, a[0] % 3, body, b + 0))
    return tensors


def random_function(seed):
    """A function of one int64[2] tensor, and the Parameters that it uses."""
    block = random_block(random.Random(seed), 0)
    parameters = [vm.Parameter(vm.Tensor([1, -2]), name="p"), vm.Parameter(vm.Tensor([0, 3]), name="q")]
    return lambda x: run_block(block, [*parameters, x])[-4:], parameters
