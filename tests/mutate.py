"""How many planted faults the tests of the ops catch: `python tests/mutate.py [SEED [COUNT]]`.

It draws `compute` bodies, makes one mistake in each, and runs the tests that call that body. A mistake that
happens to change nothing counts as missed. It takes some minutes, needs `fork`, and is not part of CI.
"""

import ast
import copy
import inspect
import os
import random
import signal
import sys
from collections import Counter, defaultdict
from pathlib import Path
from types import CodeType
from typing import Literal, get_args, get_origin, get_type_hints

import attrs
import pytest
from opvm.tools.generators.index import builtin_ops
from opvm.vm.calls.attributes import attribute_fields

CAUGHT = 7
FLIPPED = {ast.Add: ast.Sub, ast.Sub: ast.Add}
NAIVE = {
    "np.log1p": "np.log(1 + ({0}))",
    "np.expm1": "(np.exp({0}) - 1)",
    "np.hypot": "np.sqrt(({0}) ** 2 + ({1}) ** 2)",
    "np.logaddexp": "np.log(np.exp({0}) + np.exp({1}))",
    "np.logaddexp2": "np.log2(2.0 ** ({0}) + 2.0 ** ({1}))",
    "sigmoid": "(np.exp({0}) / (1 + np.exp({0})))",
    "softplus": "np.log(1 + np.exp({0}))",
    "softmax": "(np.exp({0}) / np.exp({0}).sum({1}, keepdims=True))",
    "log_softmax": "np.log(np.exp({0}) / np.exp({0}).sum({1}, keepdims=True))",
}


def expression(text):
    return ast.parse(text, mode="eval").body


def mistakes(node, defaults):
    """The kinds of mistake that can be made at `node`, each with what takes its place."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
            yield "a flipped sign", ast.BinOp(left, FLIPPED[type(op)](), right)
            yield "a dropped term", left
        case ast.BinOp(left, ast.Mult() | ast.Div(), _):
            yield "a dropped term", left
        case ast.UnaryOp(ast.USub(), operand) if not isinstance(operand, ast.Constant):
            yield "a flipped sign", operand
        case ast.Attribute(ctx=ast.Load()) | ast.Name(ctx=ast.Load()) if ast.unparse(node) in defaults:
            yield "an ignored attribute", ast.Constant(defaults[ast.unparse(node)])
        case ast.Call(function, args) if ast.unparse(function) in NAIVE:
            yield "a naive formula", expression(NAIVE[ast.unparse(function)].format(*map(ast.unparse, args)))


@attrs.frozen(eq=False)
class Mutant:
    function: object
    code: CodeType
    kind: str
    change: str


def nodes_of(tree, owner):
    """Those of the body of `compute`, without the conditions and messages of refusals."""
    [cls] = (node for node in tree.body if getattr(node, "name", "") == owner.__name__)
    pending = [line for node in cls.body if getattr(node, "name", "") == "compute" for line in node.body]
    for node in pending:
        if not ast.unparse(node).startswith(("require", "raise", "allowed()")):
            pending += ast.iter_child_nodes(node)
            yield node


def mutant_of(owner, rng):
    function = inspect.unwrap(vars(owner)["compute"])
    tree = ast.parse(Path(function.__code__.co_filename).read_text(encoding="utf-8"))
    defaults = {f"self.{field.name}": field.default for field in attribute_fields(owner)}
    defaults |= {name: each.default for name, each in inspect.signature(function).parameters.items()}
    defaults = {name: value for name, value in defaults.items() if type(value) in (bool, int, float, str)}
    kinds = get_type_hints(function) | {f"self.{name}": kind for name, kind in get_type_hints(owner).items()}
    for name, kind in kinds.items():
        if get_origin(kind) is Literal and len(get_args(kind)) == 1:  # it can only have its default
            defaults.pop(name, None)
    found = [(node, *each) for node in nodes_of(tree, owner) for each in mistakes(node, defaults)]
    if not found:
        return None
    kind = rng.choice(sorted({kind for _, kind, _ in found}))
    node, _, new = rng.choice([each for each in found if each[1] == kind])
    change = f"{owner.__name__}: {ast.unparse(node)} -> {ast.unparse(new)}"
    code = compile(ast.fix_missing_locations(copy.deepcopy(tree, {id(node): new})), "mutant", "exec")
    for name in (owner.__name__, "compute"):
        code = next(each for each in code.co_consts if getattr(each, "co_name", "") == name)
    return Mutant(function, code, kind, change)


def drawn(seed, count):
    rng = random.Random(seed)
    owners = {base for op in builtin_ops() for base in op.__mro__ if "compute" in vars(base)}
    owners = sorted((each for each in owners if ".ops." in each.__module__), key=lambda each: each.__name__)
    mutants = (mutant_of(owner, rng) for owner in rng.sample(owners, len(owners)))
    return [mutant for mutant, _ in zip(filter(None, mutants), range(count))]


class Trial:
    """A pytest plugin that takes over the run."""

    def __init__(self, mutants):
        self.mutants, self.missed = mutants, []
        self.failed = None

    def pytest_runtest_logreport(self, report):
        self.failed = self.failed or (report.failed and report.longreprtext)

    def fails(self, item):
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        return bool(self.failed)

    def pytest_runtestloop(self, session):
        callers = self.callers(session.items)
        self.missed = [each for each in self.mutants if not self.is_caught(each, callers[each])]
        return True

    def callers(self, items):
        """The tests that call each body. All of them must pass as it is."""
        found, mutants = defaultdict(dict), {each.function.__code__: each for each in self.mutants}
        for item in items:

            def note(frame, *_, item=item):
                if frame.f_code in mutants:
                    found[mutants[frame.f_code]][item] = None

            sys.settrace(note)
            self.fails(item)
            sys.settrace(None)
            if self.failed:
                pytest.exit(f"{item.nodeid} fails with no mutant:\n{self.failed}")
        return found

    def is_caught(self, mutant, items):
        if not (child := os.fork()):
            signal.alarm(120)
            mutant.function.__code__ = mutant.code
            try:
                os._exit(CAUGHT if any(map(self.fails, items)) else 0)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status not in (0, CAUGHT):
            print(f"no verdict (status {status}) on {mutant.change}")
        return status == CAUGHT


def main(seed=0, count=100):
    trial = Trial(drawn(seed, count))
    if pytest.main(["-p", "no:terminal", str(Path(__file__).with_name("ops"))], [trial]):
        sys.exit(2)
    for mutant in trial.missed:
        print(f"missed {mutant.kind} in {mutant.change}")
    planted, missed = (Counter(each.kind for each in some) for some in (trial.mutants, trial.missed))
    for kind, total in sorted(planted.items()):
        print(f"{kind}: {total - missed[kind]} of {total}")
    print(f"caught {planted.total() - missed.total()} of {planted.total()}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
