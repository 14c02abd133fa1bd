"""Faults that fit any op, for mutation.py. Each is a wrapper around the reference."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations, pairwise
from typing import Any

import attrs
import numpy as np
from opvm.ops.base import Elementwise
from opvm.ops.base.case import Case
from opvm.ops.base.naming import named
from opvm.tools.harness.cases.replies import Answer, NoAnswer, Reply
from opvm.tools.harness.cases.values import arrays_in, identical
from opvm.vm.calls.signature import signature_of
from opvm.vm.values import dtypes
from opvm.vm.values.dtypes import DType
from opvm.vm.values.trees import mapped
from subjects import (
    HALVES,
    INTEGERS,
    THRESHOLDS,
    Array,
    Axis,
    Call,
    Fault,
    Impossible,
    Plan,
    Subject,
    differ,
    infers,
    length,
    need,
    reading,
    reply_to,
    tensor_at,
    wide,
)


def when(holds: Callable[[Call], Any], fault: Fault) -> Fault:
    return lambda call: fault(call) if holds(call) else None


Planter = Callable[[Plan], Fault]


@attrs.frozen
class Variant:
    kind: str
    plant: Planter
    dtypes: Sequence[DType]


VARIANTS: list[Variant] = []


def variant(kind: str, among: Sequence[DType] = dtypes.ALL) -> Callable[[Planter], Planter]:
    def register(plant: Planter) -> Planter:
        VARIANTS.append(Variant(kind, plant, among))
        return plant

    return register


def _above(plan: Plan, axis: Axis) -> Callable[[Call], bool]:
    threshold = plan.pick("above", THRESHOLDS, fits=lambda n: n < plan.subject.reach(axis))
    return lambda call: length(call.case, axis) > threshold


def _keeping(case: Case, axis: Axis, part: slice) -> Case:
    """The call with zeros outside this part of an axis."""

    def masked(x: Array) -> Array:
        kept = np.zeros_like(x)
        np.moveaxis(kept, axis[1], 0)[part] = np.moveaxis(x, axis[1], 0)[part]
        return kept

    return reading(case, axis[0], masked) if length(case, axis) else case


def _axis_whose_end_counts(plan: Plan) -> Axis:
    return plan.axis(lambda axis: plan.subject.notices(partial(_keeping, axis=axis, part=slice(-1))))


@variant("size")
def long_axis(plan: Plan) -> Fault:
    spoil = plan.spoiler(plan.pick("wrong elements", (1, 8)))
    return when(_above(plan, plan.axis()), spoil)


@variant("size")
def many_elements(plan: Plan) -> Fault:
    subject, spoil = plan.subject, plan.spoiler(plan.pick("wrong elements", (1, 8)))
    varies = len({call.largest for call in subject.samples}) > 1
    need(varies or any(map(subject.is_free, subject.axes)), Impossible.SIZE)
    threshold = plan.pick("above", THRESHOLDS)
    return when(lambda call: call.largest > threshold, spoil)


@variant("size")
def last_input_is_read_as_zero(plan: Plan) -> Fault:
    axis = _axis_whose_end_counts(plan)
    return when(_above(plan, axis), lambda call: reply_to(_keeping(call.case, axis, slice(-1))))


def _is_aligned(call: Call, axes: Sequence[Axis], tile: int) -> bool:
    return all((n := length(call.case, axis)) and n % tile == 0 for axis in axes)


@variant("aligned shape")
def aligned_axis(plan: Plan) -> Fault:
    spoil, axis, tile = plan.spoiler(), plan.axis(), plan.pick("tile", (16, 64, 128))
    return when(partial(_is_aligned, axes=[axis], tile=tile), spoil)


@variant("aligned shape")
def aligned_matrix(plan: Plan) -> Fault:
    subject, spoil, tile = plan.subject, plan.spoiler(), plan.pick("tile", (16, 64, 128))
    matrices = [i for i, ranks in subject.ranks.items() if max(ranks) > 1]
    need(matrices, Impossible.INPUT)
    i = plan.pick(
        "input", matrices, Impossible.SIZE, lambda i: all(subject.is_free((i, a)) for a in (-2, -1))
    )
    return when(partial(_is_aligned, axes=[(i, -2), (i, -1)], tile=tile), spoil)


def _is_ragged(call: Call, axis: Axis, tile: int) -> bool:
    tiles, rest = divmod(length(call.case, axis), tile)
    return tiles >= 4 and rest > 0


@variant("ragged tail")
def tail_is_wrong(plan: Plan) -> Fault:
    spoil, axis, tile = plan.spoiler(3), plan.axis(), plan.pick("tile", (16, 64, 256))
    return when(partial(_is_ragged, axis=axis, tile=tile), spoil)


@variant("ragged tail")
def tail_is_read_as_zero(plan: Plan) -> Fault:
    axis, tile = _axis_whose_end_counts(plan), plan.pick("tile", (16, 64, 256))
    return when(
        partial(_is_ragged, axis=axis, tile=tile),
        lambda call: reply_to(_keeping(call.case, axis, slice(-(length(call.case, axis) % tile)))),
    )


def _takes_more_axes(call: Call, rank: int) -> bool:
    """Whether the op takes axes of size 1 in front: of all tensors, the deepest, one argument, or a shape."""
    case, extra = call.case, (1,) * (rank - call.rank)

    def deeper(x: Any, least: int = 0) -> Any:
        return x.reshape(extra + x.shape) if isinstance(x, np.ndarray) and x.ndim >= least else x

    def alone(i: int, x: Any) -> tuple[Any, ...]:
        is_shape = (
            isinstance(x, tuple | list) and not arrays_in(x) and tuple(x) in [y.shape for y in call.outputs]
        )
        return (*case.args[:i], (*extra, *x) if is_shape else mapped(deeper, x), *case.args[i + 1 :])

    guesses = [mapped(partial(deeper, least=n), case.args) for n in (0, 1, call.rank)]
    cases = (
        attrs.evolve(case, args=x) for x in guesses + [alone(*pair) for pair in enumerate(case.args[:3])]
    )
    calls = (Call(each) for each in cases if infers(each))
    return any(isinstance(each.right, Answer) and each.rank >= rank for each in calls)


@variant("rank")
def high_rank(plan: Plan) -> Fault:
    spoil, by_rank = plan.spoiler(), {call.rank: call for call in plan.subject.small[::-1]}

    def is_possible(limit: int) -> bool:
        if any(rank > limit or _takes_more_axes(call, limit + 1) for rank, call in by_rank.items()):
            return True
        return len(by_rank) > 3 and not any(_takes_more_axes(x, n + 1) for n, x in by_rank.items() if n > 1)

    limit = plan.pick("above", (5, 6, 7), Impossible.RANK, is_possible)
    return when(lambda call: call.rank > limit, spoil)


@variant("operands")
def many_operands(plan: Plan) -> Fault:
    subject, spoil = plan.subject, plan.spoiler()

    def is_possible(limit: int) -> bool:
        def longer(x: Any) -> Any:
            return (*x, *x[-1:] * limit) if isinstance(x, tuple | list) and arrays_in(x) else x

        is_variadic = signature_of(subject.op).variadic
        cases = (
            attrs.evolve(x.case, args=longer(x.case.args) if is_variadic else tuple(map(longer, x.case.args)))
            for x in subject.small
        )
        return any(len(case.arrays()) > limit and infers(case) for case in cases)

    limit = plan.pick("above", (32, 100), Impossible.SEQUENCE, is_possible)
    return when(lambda call: len(call.shapes) > limit, spoil)


def _packed(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[i + 1 :]) for i in range(len(shape))]


def _misread(x: Array, steps: Sequence[int], offset: int) -> Array:
    """What a kernel sees that forgets an offset, or else takes the memory for packed. Gaps hold 0."""
    grids = np.indices(x.shape, sparse=True)
    places = sum((grid * step for grid, step in zip(grids, steps)), np.zeros(x.shape, int))
    memory = np.zeros(int(places.max()) + offset + x.size, x.dtype)
    memory[places + offset] = x
    return memory[places] if offset else memory[: x.size].reshape(x.shape)


def _layout_fault(
    plan: Plan, rank: int, example: Callable[[Any], Any], shows: Callable[[list[int], list[int], int], Any]
) -> Fault:
    """`example` gives steps and an offset for a shape. `shows` gets sizes and steps of the axes above 1."""
    subject = plan.subject
    written = subject.samples[0].op.access.writes if subject.samples else ()
    inputs = [i for i, ranks in subject.ranks.items() if max(ranks) >= rank and i not in written]
    need(inputs, Impossible.INPUT)

    def matters(i: int) -> bool:
        def misread(x: Array) -> Array:
            return _misread(x, *example(x.shape)) if x.ndim >= rank else x

        return subject.notices(lambda case: reading(case, i, misread))

    i = plan.pick("input", inputs, Impossible.EFFECT, matters)

    def fault(call: Call) -> Reply | None:
        x = call.tensors[i] if call.case.layouts and i < len(call.tensors) else None
        if x is None or not x.size:
            return None
        long = [axis for axis, n in enumerate(x.shape) if n > 1]
        if not shows([x.shape[a] for a in long], [x.stride(a) for a in long], x.storage_offset()):
            return None
        offset = x.storage_offset() if example(x.shape)[1] else 0
        return reply_to(reading(call.case, i, partial(_misread, steps=x.stride(), offset=offset)))

    return fault


@variant("layout")
def transposed(plan: Plan) -> Fault:
    return _layout_fault(
        plan,
        2,
        lambda shape: (_packed(shape[::-1])[::-1], 0),
        lambda _, steps, __: all(steps) and steps != sorted(steps, reverse=True),
    )


@variant("layout")
def gaps(plan: Plan) -> Fault:
    return _layout_fault(
        plan,
        1,
        lambda shape: ([2 * step for step in _packed(shape)], 0),
        lambda sizes, steps, _: sum((n - 1) * step for n, step in zip(sizes, steps)) >= math.prod(sizes),
    )


@variant("layout")
def offset(plan: Plan) -> Fault:
    return _layout_fault(plan, 1, lambda shape: (_packed(shape), 1), lambda _, __, start: start)


@variant("layout")
def stride_zero(plan: Plan) -> Fault:
    return _layout_fault(
        plan, 1, lambda shape: ([0, *_packed(shape[1:])], 0), lambda _, steps, __: 0 in steps
    )


@variant("tensor twice")
def same_object(plan: Plan) -> Fault:
    subject, spoil = plan.subject, plan.spoiler()

    def takes(case: Case, i: int, j: int) -> bool:
        x, y = tensor_at(case, i), tensor_at(case, j)
        is_alike = x is not None and y is not None and (x.dtype, x.shape) == (y.dtype, y.shape)
        return is_alike and isinstance(reply_to(reading(case, j, lambda _: x)), Answer)

    def square(x: Any) -> Any:
        return np.resize(x, (2,) * x.ndim) if isinstance(x, np.ndarray) else x

    cases = [call.case for call in subject.small]
    cases += [attrs.evolve(case, args=mapped(square, case.args)) for case in cases[:6]]
    written = subject.samples[0].op.access.writes
    pairs = combinations([i for i in subject.ranks if i not in written], 2)
    i, j = plan.pick("inputs", pairs, Impossible.PAIR, lambda pair: any(takes(x, *pair) for x in cases))

    def is_twice(call: Call) -> bool:
        given = call.tensors if call.case.layouts else []
        return j < len(given) and given[i] is not None and given[i] is given[j]

    return when(is_twice, spoil)


def _with_earlier(output: int, combine: Callable[[Array, Array], Any]) -> Fault:
    """The function keeps the buffer of an output for its next call with these shapes."""
    kept: dict[Any, Array] = {}

    def fault(call: Call) -> Reply | None:
        if call.function is None or output >= len(call.outputs):
            return None
        new = call.outputs[output]
        old = kept.setdefault((call.function, call.shapes, new.shape, new.dtype), new)
        return None if old is new else call.giving(output, partial(combine, old))

    return fault


@variant("state")
def stale_result(plan: Plan) -> Fault:
    subject = plan.subject

    def follows_data(output: int) -> bool:
        for call in subject.small:
            for i in subject.ranks:
                other = Call(reading(call.case, i, np.zeros_like))
                if isinstance(other.right, Answer) and not identical(
                    call.outputs[output : output + 1], other.outputs[output : output + 1]
                ):
                    return True
        return False

    need(subject.outputs(), Impossible.RESULT)
    return _with_earlier(
        plan.pick("output", subject.outputs(), Impossible.EFFECT, follows_data), lambda x, _: x
    )


@variant("state")
def accumulates(plan: Plan) -> Fault:
    return _with_earlier(plan.output(lambda x: x.dtype.kind != "b" and x.any()), np.add)


@variant("state")
def first_shape_is_cached(plan: Plan) -> Fault:
    """The function sizes its launch at its first call, so a larger call has a wrong end."""
    subject, spoil, first = plan.subject, plan.spoiler(8), {}
    need(subject.axes, Impossible.INPUT)
    need(any(map(subject.is_free, subject.axes)), Impossible.SIZE)
    return when(lambda x: x.function and x.largest > first.setdefault(x.function, x.largest), spoil)


def _cached_by(subject: Subject, name: str, key: Callable[[Any], Any]) -> Fault:
    """The process compiles an option in, and finds the code again by the shapes, the others and `key`."""
    compiled = {}

    def fault(call: Call) -> Reply | None:
        if name not in (options := subject.options(call.case)):
            return None
        value = options.pop(name)
        old = compiled.setdefault((call.shapes, repr(options), key(value)), value)
        return None if repr(old) == repr(value) else reply_to(subject.with_option(call.case, name, old))

    return fault


def _values(subject: Subject) -> dict[str, list[Any]]:
    found: dict[str, dict[str, Any]] = {}
    for call in subject.samples:
        for name, x in subject.options(call.case).items():
            found.setdefault(name, {})[repr(x)] = x
    return {name: list(values.values()) for name, values in found.items() if not subject.is_inert(name)}


@variant("state", dtypes.FLOATS)
def key_is_rounded(plan: Plan) -> Fault:
    # With more decimals, the numbers that float16 would confuse may be flushed to zero.
    subject, digits = (
        plan.subject,
        plan.pick("decimals", (2,) if plan.subject.dtype is dtypes.float16 else (2, 4, 6)),
    )
    names = [name for name, values in _values(subject).items() if float in map(type, values)]
    need(names, Impossible.OPTION)

    def matters(name: str) -> bool:
        cases = [x.case for x in subject.small if type(subject.options(x.case).get(name)) is float]
        pairs = ([subject.with_option(x, name, n * 0.1 ** (digits + 1)) for n in (1, 4)] for x in cases[:6])
        return any(differ(*map(reply_to, pair)) for pair in pairs)

    name = plan.pick("option", names, Impossible.EFFECT, matters)
    return _cached_by(subject, name, lambda x: round(x, digits) if type(x) is float else repr(x))


@variant("state")
def key_lacks_an_option(plan: Plan) -> Fault:
    subject = plan.subject
    need(values := _values(subject), Impossible.OPTION)

    def matters(name: str) -> bool:
        def changed(case: Case, value: Any) -> Case:
            return subject.with_option(case, name, value) if name in subject.options(case) else case

        return any(subject.notices(partial(changed, value=x)) for x in values[name][:3])

    return _cached_by(subject, plan.pick("option", values, Impossible.EFFECT, matters), lambda _: None)


@variant("state")
def key_lacks_the_dtype(plan: Plan) -> Fault:
    """The function keeps the code for its first dtype, and tells dtypes apart only by size or by kind."""
    subject, spoil, first = plan.subject, plan.spoiler(2**31), {}
    own = subject.dtype
    need(any(x.dtype == own.numpy for call in subject.samples for x in call.case.arrays()), Impossible.INPUT)
    others = [each for each in subject.op.dtypes if each is not own]
    trait = plan.pick(
        "key",
        ("itemsize", "kind"),
        fits=lambda x: any(getattr(each, x) == getattr(own, x) for each in others),
    )

    def is_confused(call: Call) -> bool:
        dtype = dtypes.dtype(call.case.dtype)
        return (
            bool(call.function) and first.setdefault((call.function, getattr(dtype, trait)), dtype) != dtype
        )

    return when(is_confused, spoil)


@variant("option ignored")
def default_is_used(plan: Plan) -> Fault:
    subject = plan.subject

    def without(case: Case, name: str) -> Case:
        if name in case.attributes:
            return attrs.evolve(
                case, attributes={key: x for key, x in case.attributes.items() if key != name}
            )
        is_given = name in named(subject.op, case)
        return subject.with_option(case, name, subject.defaults[name]) if is_given else case

    def matters(name: str) -> bool:
        """An option that names the dtype of the mutant may have that very default."""
        is_dtype = any(x is subject.dtype for x in _values(subject).get(name, ()))
        return not is_dtype or any(
            [x.dtype for x in call.outputs] != [x.dtype for x in Call(without(call.case, name)).outputs]
            for call in subject.samples
        )

    need(subject.defaults, Impossible.OPTION)
    name = plan.pick("option", subject.defaults, Impossible.EFFECT, matters)
    return lambda call: None if (seen := without(call.case, name)) is call.case else reply_to(seen)


def _integer_fault(plan: Plan, trigger: int, read: Callable[[Array], Any]) -> Fault:
    """One input is read wrongly, and `trigger` is a value that shows it."""
    subject, own = plan.subject, plan.subject.dtype.numpy
    need("wide" not in subject.op.omits, Impossible.UNDEFINED)

    def holds_own(case: Case, i: int) -> bool:
        return (x := tensor_at(case, i)) is not None and x.dtype == own

    def holding(case: Case, i: int, value: int) -> Case:
        return reading(
            case, i, lambda x: np.where(np.arange(x.size).reshape(x.shape) % 2, x, own.type(value))
        )

    def is_size(call: Call, i: int) -> bool:
        """Whether the results grow with its values, so that the end of the range would fit in no memory."""
        replies = [reply_to(holding(call.case, i, n)) for n in (60, 120)]
        sizes = [sum(x.size for x in arrays_in(each.result)) for each in replies if isinstance(each, Answer)]
        return len(sizes) == 2 and sizes[1] > sizes[0] + 10

    def matters(i: int) -> bool:
        calls = [call for call in subject.small if holds_own(call.case, i)][:8]
        cases = (
            []
            if any(is_size(call, i) for call in calls[:3])
            else [holding(x.case, i, trigger) for x in calls]
        )
        return any(differ(reply_to(case), reply_to(reading(case, i, read))) for case in cases)

    data = [i for i in subject.ranks if any(holds_own(call.case, i) for call in subject.small)]
    need(data, Impossible.INPUT)
    i = plan.pick("input", data, Impossible.EFFECT, matters)

    def fault(call: Call) -> Reply | None:
        seen = reading(call.case, i, read) if holds_own(call.case, i) else call.case
        return None if identical(seen.args, call.case.args) else reply_to(seen)

    return fault


@variant("integer", INTEGERS)
def end_of_the_range(plan: Plan) -> Fault:
    """The end is taken for the mark of an empty lane, and reads as 0."""
    limits = np.iinfo(plan.subject.dtype.numpy)
    end = plan.pick("value", filter(None, (int(limits.min), int(limits.max))))
    return _integer_fault(plan, end, lambda x: np.where(x == end, np.zeros_like(x), x))


@variant("integer", (dtypes.int32, dtypes.int64))
def through_a_float(plan: Plan) -> Fault:
    bits = plan.pick("float", (32, 64)[: plan.subject.dtype.itemsize // 4])
    return _integer_fault(plan, 2 ** (25 if bits == 32 else 54) + 1, lambda x: x.astype(f"float{bits}"))


@variant("integer", dtypes.FLOATS)
def position_wraps(plan: Plan) -> Fault:
    """For an op on floats, a result that is never a float and has 32 or 64 bits is a count or a position."""
    subject = plan.subject
    need(
        any(x.dtype == subject.dtype.numpy for y in subject.samples for x in y.case.arrays()),
        Impossible.INPUT,
    )
    whole = subject.outputs(lambda x: x.dtype.kind == "i" and x.itemsize >= 4 and (x > 1).any())
    others = subject.outputs(lambda x: x.dtype.kind not in "iu")
    output = plan.pick("output", [i for i in whole if i not in others], Impossible.RESULT)
    limit = plan.pick("at", (256, 65_536))
    return lambda call: call.giving(
        output, lambda x: np.fmod(x, np.int64(limit)) if x.dtype.kind == "i" else x
    )


@variant("bias", HALVES)
def scaled_result(plan: Plan) -> Fault:
    own = plan.subject.dtype
    output = plan.output(lambda x: x.dtype == own.numpy and (np.isfinite(x) & (x != 0)).any())
    factor = 1 + plan.pick("sign", (1, -1)) * (0.01 if own is dtypes.float16 else 0.03)
    return lambda call: call.giving(output, lambda x: wide(x) * factor if x.dtype == own.numpy else x)


def _partial_sums(call: Call, axis: Axis, edges: Sequence[int]) -> list[Array] | None:
    """The first output for each chunk of an axis alone, if those add up to the whole."""
    parts = []
    for start, stop in pairwise(edges):
        part = Call(_keeping(call.case, axis, slice(start, stop)))
        if isinstance(part.right, NoAnswer) or [x.shape for x in part.outputs[:1]] != [call.outputs[0].shape]:
            return None
        parts.append(part.outputs[0])
    whole, sizes = wide(call.outputs[0]), sum(abs(wide(x)) for x in parts)
    return parts if np.all(abs(sum(map(wide, parts)) - whole) <= 0.02 * sizes) else None


@variant("half total", HALVES)
def partial_sums_are_halves(plan: Plan) -> Fault:
    subject, own = plan.subject, plan.subject.dtype.numpy
    need(not issubclass(subject.op, Elementwise) and not subject.is_random, Impossible.SUM)

    def parts_of(call: Call, axis: Axis, edges: Sequence[int]) -> list[Array] | None:
        has_half = isinstance(call.right, Answer) and [x.dtype for x in call.outputs[:1]] == [own]
        return _partial_sums(call, axis, edges) if has_half else None

    def is_summed(axis: Axis) -> bool:
        cases = [x for x in subject.grown(axis) if tensor_at(x, axis[0]).dtype == own and x.size < 20_000]
        found = (parts_of(Call(x), axis, (0, 2, 24, 46, 48)) for x in cases)
        return any(parts and np.all([x != 0 for x in parts], 0).any() for parts in found)

    def cancels(case: Case, axis: Axis) -> bool:
        """Whether large terms that cancel make it more than rounding, as they cannot in a sum of squares."""
        steps = np.repeat([100, -100], 24).reshape(-1, *[1] * (~axis[1] % tensor_at(case, axis[0]).ndim))
        call = Call(reading(case, axis[0], lambda x: wide(x) + steps))
        if not (parts := parts_of(call, axis, range(0, 49, 8))):
            return False
        whole, unit = wide(call.outputs[0]), 2.0**-10 if own == np.float16 else 2.0**-7
        return (abs(wide(sum(parts[1:], parts[0])) - whole) > 5 * unit * abs(whole).max(initial=0)).any()

    def matters(axis: Axis) -> bool:
        return any(cancels(x, axis) for x in subject.grown(axis) if tensor_at(x, axis[0]).dtype == own)

    need(summed := list(filter(is_summed, subject.axes)), Impossible.SUM)
    axis = plan.pick("input, axis", summed, Impossible.EFFECT, matters)
    chunks = plan.pick("chunks", (6, 16))

    def fault(call: Call) -> Reply | None:
        if not 512 <= (n := length(call.case, axis)) <= 16_384:  # each chunk costs a run of the reference
            return None
        parts = parts_of(call, axis, [n * i // chunks for i in range(chunks + 1)])
        return call.giving(0, lambda _: sum(parts[1:], parts[0])) if parts else None

    return fault


@variant("random")
def wrong_scale(plan: Plan) -> Fault:
    need(plan.subject.is_random, Impossible.RANDOM)
    output, factor = plan.output(lambda x: x.dtype.kind != "b" and x.any()), plan.pick("factor", (0.5, 0.9))
    return lambda call: call.giving(output, lambda x: wide(x) * factor)


@variant("random")
def generator_restarts(plan: Plan) -> Fault:
    need(plan.subject.op.random, Impossible.RANDOM)
    plan.output()
    first = {}

    def fault(call: Call) -> Reply | None:
        if call.function is None:
            return None
        return first.setdefault(
            (call.function, repr(plan.subject.options(call.case)), _data(call)), call.right
        )

    return fault


def _data(call: Call) -> tuple[Any, ...]:
    return call.shapes, *(x.tobytes() for x in call.case.arrays())


@variant("random")
def blocks_share_a_seed(plan: Plan) -> Fault:
    need(plan.subject.is_random, Impossible.RANDOM)
    output, block = plan.output(), plan.pick("block", (256, 1024, 4096))
    return lambda call: call.giving(output, lambda x: np.resize(x.ravel()[:block], x.size))
