"""What the samples of an op tell about the faults that its kernel could have, for faults.py.

A fault that no test triggers is a miss. It is left out only if no kernel of that op could have it, and that
is decided by the op's own small samples, its `infer` and its reference, never by the tester's transforms.
`Impossible` lists the criteria. Where a fault has a choice, such as an axis, it is among the possible ones.
"""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import attrs
import numpy as np
from numpy.typing import NDArray
from opvm.ops.base.case import Case
from opvm.ops.base.naming import by_name, named
from opvm.ops.base.sampling import samples_of
from opvm.tools.harness.cases.layouts import laid_out
from opvm.tools.harness.cases.replies import Answer, NoAnswer, Reply
from opvm.tools.harness.cases.values import arrays_in, identical
from opvm.tools.harness.judging.oracle import Oracle
from opvm.vm.calls.annotations import Input
from opvm.vm.calls.attributes import attribute_fields, attribute_types
from opvm.vm.calls.signature import bind, signature_of
from opvm.vm.errors import ReferenceBug
from opvm.vm.values import dtypes
from opvm.vm.values.dtypes import DType
from opvm.vm.values.tensor import Tensor
from opvm.vm.values.trees import leaves, mapped

Array = NDArray[Any]
Item = TypeVar("Item")
Axis = tuple[int, int]
"""The position of an argument, and an axis of its first tensor."""

HALVES = (dtypes.float16, dtypes.bfloat16)
INTEGERS = (dtypes.int8, dtypes.uint8, dtypes.int32, dtypes.int64)
THRESHOLDS = (256, 1024, 4096, 65_536, 100_000)
MOST_ELEMENTS = 2**31
_INERT_FILE = Path(__file__).resolve().parents[2] / "tests/data/inert.txt"
INERT = {name for line in _INERT_FILE.read_text().splitlines() for name in line.partition("#")[0].split()}


class Impossible(Enum):
    DTYPE = "the op has no dtype, or no second dtype, that the fault is about"
    RESULT = "no sample has a tensor result with specified values, of the type that the fault is about"
    INPUT = "no sample has an input tensor of the rank that the fault needs"
    SIZE = "the axes have one size or at most 5 in all samples, and `infer` refuses a larger one"
    RANK = "`infer` refuses that rank, and takes a lower one or has samples of at most three ranks"
    SEQUENCE = "no sample has a sequence of tensors that `infer` lets grow that long"
    PAIR = "the reference never takes one tensor for two inputs of a sample"
    OPTION = "the op has no such option, other than those in tests/data/inert.txt"
    EFFECT = "forced on the samples with the data it needs, it changes no result, or the call is not feasible"
    UNDEFINED = "the op declares its result undefined on integers of the whole range"
    SUM = "no result is a sum along a whole axis of an input"
    RANDOM = "the op draws no random numbers, or has no state that moves on between calls"


class Excluded(Exception):
    """Its argument is the criterion."""


def need(holds: object, otherwise: Impossible) -> None:
    if not holds:
        raise Excluded(otherwise)


def tensor_at(case: Case, position: int) -> Any:
    """The first tensor of an argument, or None."""
    return next(iter(arrays_in(case.args[position : position + 1])), None)


def length(case: Case, axis: Axis) -> int:
    x = tensor_at(case, axis[0])
    return x.shape[axis[1]] if x is not None and -x.ndim <= axis[1] < x.ndim else 0


def reading(case: Case, position: int, read: Callable[[Array], Any]) -> Case:
    """The call as a kernel sees it that reads one tensor in this way."""
    old = tensor_at(case, position)
    new = None if old is None else np.asarray(read(old), old.dtype, order="C")
    changed = mapped(lambda x: new if x is old and x is not None else x, case.args[position : position + 1])
    return attrs.evolve(case, args=(*case.args[:position], *changed, *case.args[position + 1 :]), layouts={})


def reply_to(case: Case) -> Reply:
    try:
        return Oracle(case).working
    except Exception as error:  # as in a worker
        return NoAnswer("raises", str(error))


def infers(case: Case) -> bool:
    try:
        return Oracle(case).passes_infer()
    except ReferenceBug:
        return False


def wide(x: Array) -> Array:
    return x.astype(complex if x.dtype.kind == "c" else float)


def differ(a: Reply, b: Reply) -> bool:
    """Whether both calls are valid, and their results are further apart than rounding takes them."""

    def apart(x: Any, y: Any) -> bool:
        if not (isinstance(x, np.ndarray) and isinstance(y, np.ndarray)):
            return repr(x) != repr(y)
        if x.shape != y.shape or x.dtype.kind in "biu":
            return not np.array_equal(x, y)
        slack = 0.05 if x.itemsize == 2 else 1e-3
        largest = abs(np.nan_to_num(wide(x), posinf=0, neginf=0)).max(initial=0)
        return not np.allclose(wide(x), wide(y), 0, slack * largest, equal_nan=True)

    if isinstance(a, NoAnswer) or isinstance(b, NoAnswer):
        return False
    left, right = leaves((a.result, a.after)), leaves((b.result, b.after))
    return len(left) != len(right) or any(map(apart, left, right))


@attrs.frozen(eq=False, slots=False)
class Call:
    """A call that reaches a kernel."""

    case: Case
    reply: Callable[[Case], Reply] = reply_to
    function: object = None
    """Equal for the calls that go to one function that a getter returned."""

    @cached_property
    def right(self) -> Any:
        """The reference's reply. Most calls trigger no fault, and never need it."""
        return self.reply(self.case)

    @cached_property
    def op(self) -> Any:
        return self.case.primitive()

    @cached_property
    def tensors(self) -> list[Any]:
        """The first Tensor of each argument, as the kernel gets it."""
        given = laid_out(self.case, self.op)
        return [next((x for x in leaves(arg) if isinstance(x, Tensor)), None) for arg in given]

    @cached_property
    def outputs(self) -> list[Array]:
        """The tensors that it returns, but for scratch space, and those that it writes."""
        if isinstance(self.right, NoAnswer):
            return []
        scratch = getattr(self.op, "unspecified", ())
        results = [x for i, x in enumerate(leaves(self.right.result)) if i not in scratch]
        return arrays_in((results, self.right.after))

    @cached_property
    def shapes(self) -> tuple[Any, ...]:
        return tuple(x.shape for x in self.case.arrays())

    @property
    def largest(self) -> int:
        return max((x.size for x in self.case.arrays() + self.outputs), default=0)

    @property
    def rank(self) -> int:
        return max((x.ndim for x in self.case.arrays() + self.outputs), default=0)

    def giving(self, output: int, change: Callable[[Array], Any]) -> Answer | None:
        """The answer with one output changed. What is both written and returned changes in both places."""
        if output >= len(self.outputs) or not (old := self.outputs[output]).size:
            return None
        new = np.asarray(change(old)).astype(old.dtype).reshape(old.shape)

        def swapped(x: Any) -> Any:
            return new if x is old or (self.right.after and identical(x, old)) else x

        right = self.right
        return Answer(mapped(swapped, right.result), mapped(swapped, right.after), right.aliases)


Fault = Callable[[Call], Reply | None]
"""It gives the wrong reply, or None where it lies dormant."""


class Subject:
    """What an op's own samples and its `infer` tell about it in one dtype."""

    def __init__(self, op: Any, dtype: DType) -> None:
        self.op, self.dtype = op, dtype
        drawn = (x for seed in range(2) for x in samples_of(op, dtype, "plain", seed) if not x.why)
        calls = (Call(x) for x in drawn if all(a.size for a in x.arrays()))
        self.samples = [call for call in calls if isinstance(call.right, Answer)]
        self.small = sorted(self.samples, key=lambda call: call.case.size > 2000)[:24]
        self.is_random = op.random or "seed" in signature_of(op).names
        self._growth: dict[Axis, list[Case]] = {}

    def is_inert(self, name: str) -> bool:
        return bool({name, *(f"{base.__name__}.{name}" for base in self.op.__mro__)} & INERT)

    def outputs(self, fits: Callable[[Array], Any] = np.size) -> list[int]:
        found = {i for call in self.samples for i, x in enumerate(call.outputs[:4]) if fits(x)}
        return [] if self.is_inert("admits") else sorted(found)

    @cached_property
    def ranks(self) -> dict[int, set[int]]:
        """For each argument that is a tensor of data, and no constant such as a shape, its ranks."""
        found: dict[int, set[int]] = {}
        for call in self.samples:
            args = call.case.tensors(call.op)
            bound = leaves(bind(call.op, call.op.operands(args)).args)
            taken = {id(leaf.value) for leaf in bound if isinstance(leaf, Input)}
            for i, arg in enumerate(args[:12]):
                for x in [x for x in leaves(arg) if id(x) in taken and isinstance(x, Tensor)][:1]:
                    found.setdefault(i, set()).add(x.ndim)
        return found

    @cached_property
    def axes(self) -> list[Axis]:
        """Each axis of a tensor of fixed rank, and the first two and the last two of any other."""
        return [
            (i, axis)
            for i, ranks in self.ranks.items()
            for axis in (range(-max(ranks), 0) if len(ranks) == 1 else (0, 1, -2, -1))
            if -max(ranks) <= axis < max(ranks)
        ]

    def grown(self, axis: Axis) -> list[Case]:
        """Samples that `infer` takes with this axis at 48: alone, or with the axes that are as long."""

        def longer(x: Any, old: int) -> Any:
            for i in range(x.ndim) if isinstance(x, np.ndarray) else ():
                x = x.take(np.arange(48) % old, i) if x.shape[i] == old and x.size < 10_000 else x
            return x

        def variants(case: Case, old: int) -> Iterator[Case]:
            yield reading(case, axis[0], lambda x: x.take(np.arange(48) % old, axis[1]))
            yield attrs.evolve(case, args=mapped(partial(longer, old=old), case.args))

        if axis not in self._growth:
            having = [(call.case, n) for call in self.small if (n := length(call.case, axis))]
            having.sort(key=lambda pair: pair[1] == 1)
            firsts = (next(filter(infers, variants(*pair)), None) for pair in having[:6])
            self._growth[axis] = [x for x in firsts if x and length(x, axis) == 48]
        return self._growth[axis]

    def is_free(self, axis: Axis) -> bool:
        lengths = {length(call.case, axis) for call in self.samples} - {0}
        # A few short lengths may be all that there are, as for the coordinates of a point.
        return (len(lengths) > 1 and max(lengths) > 5) or bool(self.grown(axis))

    def reach(self, axis: Axis) -> float:
        """How long it can be within `MOST_ELEMENTS`, as in a square matrix."""
        tied = min((tensor_at(x, axis[0]).shape.count(48) for x in self.grown(axis)), default=1)
        return MOST_ELEMENTS ** (1 / min(tied, 2))

    def notices(self, change: Callable[[Case], Case]) -> bool:
        return any(differ(call.right, reply_to(change(call.case))) for call in self.small)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Those of the attributes and arguments that have a choice, and are meant to have an effect."""
        signature = signature_of(self.op)
        found = dict(zip(signature.single[signature.least :], signature.defaults))
        found |= {x.name: x.default for x in attribute_fields(self.op) if x.default is not attrs.NOTHING}
        kinds = dict(zip(signature.single, signature.annotations)) | attribute_types(self.op)

        def has_choice(kind: Any) -> bool:
            kind = kind.__origin__ if hasattr(kind, "__metadata__") else kind
            return kind not in (None, type(None)) and (get_origin(kind), len(get_args(kind))) != (Literal, 1)

        return {name: x for name, x in found.items() if has_choice(kinds[name]) and not self.is_inert(name)}

    def options(self, case: Case) -> dict[str, Any]:
        return {name: x for name, x in named(self.op, case).items() if not arrays_in(x)}

    def with_option(self, case: Case, name: str, value: Any) -> Case:
        changed = by_name(self.op, case, **{name: value})
        return attrs.evolve(case, args=changed.args, attributes=changed.attributes)


class Plan:
    """The choices of one mutant."""

    def __init__(self, subject: Subject, rng: np.random.Generator) -> None:
        self.subject, self.rng = subject, rng
        self.choices: list[str] = []

    def pick(
        self,
        what: str,
        options: Iterable[Item],
        otherwise: Impossible = Impossible.DTYPE,
        fits: Callable[[Item], Any] = lambda _: True,
    ) -> Item:
        listed = list(options)
        for i in self.rng.permutation(len(listed)):
            if fits(listed[i]):
                self.choices.append(f"{what} {listed[i]}")
                return listed[i]
        raise Excluded(otherwise)

    def output(self, fits: Callable[[Array], Any] = np.size) -> int:
        return self.pick("output", self.subject.outputs(fits), Impossible.RESULT)

    def axis(self, fits: Callable[[Axis], Any] = lambda _: True) -> Axis:
        need(self.subject.axes, Impossible.INPUT)
        need(any(map(self.subject.is_free, self.subject.axes)), Impossible.SIZE)
        return self.pick(
            "input, axis", self.subject.axes, Impossible.EFFECT, lambda x: self.subject.is_free(x) and fits(x)
        )

    def spoiler(self, count: int = 1) -> Fault:
        """It makes one element clearly wrong, or the last `count`."""
        output, place = self.output(), self.rng.random()

        def spoiled(x: Array) -> Array:
            flat, start = x.flatten(), int(place * x.size)
            at = slice(start, start + 1) if count == 1 else slice(-count, None)
            if x.dtype.kind == "b":
                flat[at] = ~flat[at]
            elif self.subject.is_random:  # any value in its range could be right, so it is never written
                flat[at] = np.iinfo(x.dtype).max if x.dtype.kind in "iu" else np.nan
            elif x.dtype.kind in "iu":
                flat[at] ^= 1
            else:
                sizes, old = abs(wide(flat[:: x.size // 1000 + 1])), wide(flat[at])
                sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
                typical = sizes.mean() if sizes.size else 1
                flat[at] = np.where(np.isfinite(old), old + np.maximum(abs(old), typical) / 4, 0)
            return flat

        return lambda call: call.giving(output, spoiled)
