"""An op pack with mistakes, which stands in for bugs in the built-in ops."""

import os

MISTAKES = """
import numpy as np
from opvm.ops.base import Array, FloatUnary, call, refused, register

@register
class BadFormula(FloatUnary):
    def compute(self, x: Array) -> Array:
        return 2 * x if x.size < 4 else x[len(x)]

@register
class BadRaise(FloatUnary):
    def compute(self, x: Array) -> Array:
        raise RuntimeError("half written")

class Twice(FloatUnary):
    def compute(self, x: Array) -> Array:
        return 2 * x

@register
class BadSamples(Twice):
    @classmethod
    def samples(cls, draw):
        yield call(draw.no_such_thing())

@register
class BadValidSample(Twice):
    @classmethod
    def samples(cls, draw):
        yield from (call(draw((2,))), call("text"))

@register
class BadInvalidSample(Twice):
    @classmethod
    def samples(cls, draw):
        yield from (call(draw((2,))), refused("it is not", draw((2,))))

@register
class BadAdmits(Twice):
    def admits(self, result, x):
        return result.no_such_thing

@register
class BadProperty(Twice):
    def admits(self, result, x):
        return False
"""
NAMES = (
    "BadAdmits",
    "BadFormula",
    "BadInvalidSample",
    "BadProperty",
    "BadRaise",
    "BadSamples",
    "BadValidSample",
)
KERNELS = f"""
for name in {NAMES}:
    kernel(name)(lambda op, x: vm.Tensor(x.asnumpy() * 2, x.dtype))
kernel("Abs")(right)
"""


def with_buggy_ops(folder):
    """The environment of a process in which the pack is installed."""
    (folder / "pack/buggy-1.dist-info").mkdir(parents=True)
    (folder / "pack/buggy-1.dist-info/METADATA").write_text("Name: buggy\nVersion: 1\n")
    (folder / "pack/buggy-1.dist-info/entry_points.txt").write_text("[opvm.ops]\nbuggy = buggy\n")
    (folder / "pack/buggy.py").write_text(MISTAKES)
    paths = filter(None, [str(folder / "pack"), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
