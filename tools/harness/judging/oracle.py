"""What the reference says about one call: its answer, and how far rounding may move that."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any

import attrs
import numpy as np

from ....ops.base import Elementwise, Op
from ....ops.base.case import Case
from ....ops.base.op import normal_arguments, unspecified_parts
from ....registry import reference
from ....vm import context
from ....vm.calls.signature import signature_of
from ....vm.errors import ReferenceBug, Refusal, refusal
from ....vm.primitive import Structural, precise
from ....vm.values import dtypes, streams
from ....vm.values.storage import transaction
from ....vm.values.trees import leaves, mapped
from ..cases.replies import Answer
from ..cases.values import arrays_in, plain
from .tolerance import PRECISIONS

LARGE = 100_000
"""From this many input elements on, time and memory matter, and the reference is run less often."""
NUDGE = 2.0**-46
"""A relative change that float64 can hold, and that moves a smooth result by almost nothing."""
MOST_DRAWS = 1_000_003
"""A larger tensor's perturbation repeats. It is a prime, so that it lines up with no axis."""


class Oracle:
    """Each answer is computed on first use, and only by the built-in implementations."""

    def __init__(self, case: Case, is_strict: bool = False) -> None:
        """A strict oracle does not allow for the reference's own rounding errors, so it can judge those."""
        self.case, self.is_strict = case, is_strict

    @cached_property
    def op(self) -> Any:
        return primitive_of(self.case)

    @cached_property
    def precise(self) -> Answer:
        """The answer in float64, rounded once. It raises the refusal if the call is invalid."""
        return _evaluate(self.case, precise)

    @cached_property
    def working(self) -> Answer:
        """The answer in the precision that a kernel works in."""
        return self.precise if self.is_strict else _evaluate(self.case, reference.get(self.case.op))

    @property
    def first(self) -> Answer:
        """The answer that a result is compared with first.

        A large result of a model that is near the working one needs no run in float64, with twice the memory.
        """
        return self.working if self.case.size >= LARGE and not self.case.flavour else self.precise

    def prepare(self) -> None:
        """Compute `first` now. Whatever goes wrong happens again when it is used."""
        with suppress(Exception):
            _ = self.first

    @cached_property
    def unrounded(self) -> Answer:
        """The answer in float64."""
        return _evaluate(_moved(self._explicit, 0, 0), precise)

    def passes_infer(self) -> bool:
        """Whether the types, shapes and constants are valid, so that a framework would call its kernel."""
        try:
            self.op.result_type(*self.case.tensors(self.op))
        except Refusal:
            return False
        return True

    @property
    def has_no_property(self) -> bool:
        """Whether the op lacks an `admits`."""
        return isinstance(self.op, Structural) or getattr(type(self.op), "admits", Op.admits) is Op.admits

    @cached_property
    def has_one_answer(self) -> bool:
        return not self.op.random and (self.has_no_property or self.admits(self.precise.result) is None)

    def admits(self, result: Any) -> bool | None:
        """Whether `result` has the op's defining property, or None if only one answer is right."""
        if self.has_no_property:
            return None
        try:
            if (admitted := self._admits(result)) is not False:
                return admitted
        except Exception:  # such as an index in the result that is out of range
            pass
        # If the reference's own answer lacks the property, then `admits` has a bug.
        if self._admits(self.working.result) is False and self._admits(self.precise.result) is False:
            if self.case.is_tentative:  # the dtype is too coarse for the property at this size
                raise refusal(f"{self.case.op}: no answer in {self.case.dtype} has its property")
            raise ReferenceBug(f"{self.case.op}: the reference has a bug: `admits` rejects its own answer")
        return False

    def _admits(self, result: Any) -> bool | None:
        admitted = self.op.admits(result, *normal_arguments(self.op, self.case.tensors(self.op)))
        return None if admitted is None else bool(admitted)

    def reconciled(self, got: Answer, want: Answer) -> Answer:
        """`got`, with the choices of `want` where it has made other right ones. Both have the same types."""
        if getattr(type(self.op), "reconciled", Op.reconciled) is Op.reconciled:
            return got
        args = normal_arguments(self.op, self.case.tensors(self.op))
        return attrs.evolve(got, result=self.op.reconciled(got.result, want.result, *args))

    @cached_property
    def unspecified(self) -> dict[int, Any]:
        return unspecified_parts(self.op, self.case.tensors(self.op))

    @cached_property
    def _explicit(self) -> Case:
        """The call with its defaults written out, since those are rounded like any other number."""
        args = signature_of(type(self.op)).filled(self.op.operands(self.case.args))
        return attrs.evolve(self.case, args=args, attributes=plain(self.op.attributes))

    def shifts(self, terms: int, count: int) -> Iterator[tuple[Answer, Callable[[], Answer]]]:
        """Answers in float64 for inputs perturbed as by rounding, each with a way to get that for `NUDGE`.

        Their difference is what rounding can do. A jump exactly at the inputs, as at a tie, is in both
        answers and cancels, so it adds no tolerance.
        """
        if count and self.with_rounded_numbers:
            yield self.with_rounded_numbers, lambda: self.unrounded
        for seed in range(count):
            try:
                with context.setting(context.jitter, partial(self._rounding_error, seed, terms)):
                    moved = _evaluate(_moved(self._explicit, seed, terms), precise)
            except Refusal:
                continue
            yield moved, partial(self._nudged, seed, moved)

    def _rounding_error(self, seed: int, terms: int, x: Any, like_data: bool) -> Any:
        """Of a value that a kernel keeps in the dtype of its data, or else in float32 at least."""
        is_own = like_data or self.case.dtype == "float64"
        precision = PRECISIONS[dtypes.dtype(self.case.dtype) if is_own else dtypes.float32]
        return x * precision.step(terms) * np.random.default_rng(seed).choice((-1, 1), np.shape(x))

    @cached_property
    def with_rounded_numbers(self) -> Answer | None:
        """A kernel may get a Python float that stands for a tensor in the half float of the data."""
        case, dtype = self._explicit, dtypes.dtype(self.case.dtype or "float32")
        if dtype not in dtypes.HALVES or not isinstance(self.op, Elementwise):
            return None
        args = tuple(float(dtypes.cast(x, dtype)) if type(x) is float else x for x in case.args)
        if any(type(x) is float and x != y for x, y in zip(args, case.args)):
            with suppress(Refusal):
                return _evaluate(_moved(attrs.evolve(case, args=args), 0, 0), precise)
        return None

    def _nudged(self, seed: int, instead: Answer) -> Answer:
        try:
            return _evaluate(_moved(self._explicit, seed, None), precise)
        except Refusal:
            return instead


def primitive_of(case: Case) -> Any:
    """The primitive of a call, for the reference. Calls share one if it has no state, which saves time."""
    op = reference.primitive(case.op)
    if op.random or arrays_in(case.attributes):
        return case.primitive()
    shared = _shared(op, repr(case.attributes))
    shared += [] if shared else [case.primitive()]
    return shared[0]


@lru_cache(maxsize=64)
def _shared(op: Any, attributes: str) -> list[Any]:
    return []


def is_drawn(op: Any) -> bool:
    """Whether this class of op draws random numbers, from its own stream or from a seed that it is given."""
    return op.random is not False or "seed" in signature_of(op).names


def in_a_row(calls: Sequence[Case]) -> list[Any]:
    """The results of calls that share their primitives, and so the state of a random op."""
    primitives: dict[Any, Any] = {}
    ops = [primitives.setdefault(op, op) for op in map(Case.primitive, calls)]
    with transaction([streams.SHARED], keep=False):
        return [plain(precise(op)(*call.tensors(op))) for op, call in zip(ops, calls)]


def _evaluate(case: Case, getter: Any) -> Answer:
    op = primitive_of(case)
    args = case.tensors(op)
    with context.holding_prints(), transaction([streams.SHARED], keep=False):
        result = getter(op)(*args)
    aliases = any(result is arg for arg in leaves(args))
    return Answer(plain(result), {i: plain(args[i]) for i in op.access.writes if i < len(args)}, aliases)


def _moved(case: Case, seed: int, terms: int | None) -> Case:
    """The call in float64, each float changed at random: as by rounding, by a nudge if `terms` is None, and
    not at all if it is 0. Each odd seed moves the other way than the one before."""
    rng, side = np.random.default_rng(seed // 2), (-1) ** seed * (terms != 0)

    def move(value: Any) -> Any:
        if isinstance(value, np.ndarray) and (dtype := dtypes.dtype(value.dtype)) in PRECISIONS:
            step = side * (PRECISIONS[dtype].step(terms) if terms else NUDGE)
            wide = value.astype(np.complex128 if dtype.kind == "c" else np.float64, order="C")
            parts = wide.reshape(-1).view(np.float64)
            factors = 1 + step * rng.uniform(-1, 1, min(parts.size, MOST_DRAWS))
            for start in range(0, parts.size, MOST_DRAWS):
                parts[start : start + MOST_DRAWS] *= factors[: parts.size - start]
            return wide
        if type(value) is float and float(np.float32(value)) != value:  # MindSpore keeps these in float32
            return value * (1 + side * (2.0**-23 if terms else NUDGE) * rng.uniform(-1, 1))
        return value

    return attrs.evolve(case, args=mapped(move, case.args), attributes=mapped(move, case.attributes))
