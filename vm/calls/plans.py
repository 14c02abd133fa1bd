"""The built-in implementation of any op: from Tensors to `compute`'s arrays, and back.

Checks, promotion and `infer` depend only on the types of the arguments, so they run once for each
signature and leave a plan. This is also the one place where floats are widened and rounded.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from ..context import Run, allowed, jitter
from ..errors import MISTAKES, Undecided, blamed, checked_by, require
from ..values import dtypes
from ..values.dtypes import Number, cast
from ..values.meta import UNKNOWN, MetaTensor, is_known
from ..values.storage import Patch
from ..values.symbolic import concrete
from ..values.tensor import Tensor, meta_of, snapshot, wrap
from ..values.trees import leaves, mapped
from ..values.unconverted import Unconverted
from ..values.views import Selection, Window
from .annotations import Input
from .blocks import Blocked, cast_in_blocks
from .signature import Bound, bind, signature_of

if TYPE_CHECKING:
    from ..primitive import Primitive

Plan = Callable[[Run, Sequence[Any]], Any]

_WIDE = dict.fromkeys(dtypes.HALVES + dtypes.FLOAT8, dtypes.float32)
_PRECISE = dict.fromkeys(dtypes.FLOATS + dtypes.FLOAT8, dtypes.float64) | {
    dtypes.complex64: dtypes.complex128
}
_MOST_REMEMBERED = 512
_MOST_AXES = 32 if np.__version__.startswith("1.") else 64

# glibc keeps freed memory only up to twice the largest block that it has taken back. Without one such block,
# which is never touched, each layer of a network gets new pages from the system.
np.empty(2**24, np.uint8)


def build(op: "Primitive", precise: bool) -> Run:
    """The function that runs `op` on Tensors. Its caller silences numpy's warnings."""
    plans, compute = _memory(op.identity, "precise plans" if precise else "plans"), op.compute

    def run(*args: Any) -> Any:
        try:
            key = _key(args)
            plan, elements = plans.get(key) or _new_plan(op, args, precise, plans, key)
            if elements > allowed().elements:
                allowed().check_elements(elements)
            return plan(compute, args)
        except MISTAKES as error:
            raise blamed(op.name, error) from None

    return run


def inferred_type(op: "Primitive", args: Sequence[Any]) -> Any:
    """What `infer` says of a call. The values of tensors are looked at only if their types leave it open."""
    types = mapped(meta_of, tuple(args))
    known, key = _memory(op.identity, "types"), repr(types)
    inferred = known.get(key)
    if inferred is None:
        try:
            inferred = checked_by(op.infer, *bind(op, types).types())
        except Undecided:
            inferred = UNKNOWN
        _remember(known, key, inferred)
    if is_known(inferred) or not any(isinstance(leaf, Tensor) for leaf in leaves(args)):
        return inferred
    return checked_by(op.infer, *bind(op, args).types())


@lru_cache(maxsize=4096)
def _memory(identity: Any, of_what: str) -> dict[Any, Any]:
    """Equal ops share it, so `ops.Add()(x, y)` is fast though it makes a new op each time."""
    return {}


def _remember(memory: dict[Any, Any], key: Any, value: Any) -> None:
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value


def _key(args: Sequence[Any]) -> tuple[Any, ...]:
    """What a plan depends on: the type of each tensor, and the exact value of anything else."""
    key = ()
    for arg in args:
        if isinstance(arg, Tensor):
            array = arg._unconverted or arg._array
            key += array.shape, array.dtype
        elif type(arg) is int:
            key += (arg,)
        elif type(arg) is float and arg:
            key += float, arg
        elif isinstance(arg, (tuple, list)):
            # Item by item, since `+=` would be quadratic in a long one.
            key += type(arg), tuple(chain.from_iterable(map(_key, zip(arg))))
        elif isinstance(arg, dict):
            key += dict, _key([*arg.items()])
        else:
            key += type(arg), repr(arg)  # 0.0 == -0.0, but they make other plans
    return key


def _new_plan(
    op: "Primitive", args: Sequence[Any], precise: bool, plans: dict[Any, Any], key: Any
) -> tuple[Plan, int]:
    """The plan for a call, and the size of its largest result. It is kept if it holds for other calls."""
    args = op.operands(args)
    bound = bind(op, args)
    types = bound.types()
    result_type = checked_by(op.infer, *types)
    working = (_PRECISE if precise else _WIDE) if op.widens else {}
    if bound.outgrows_data():  # so that an int8 is less than 300, and not compared with 44
        working = working | {bound.data_dtype: dtypes.int64}
    feeds = [_feed(arg, bound, working) for arg in bound.args]
    given, defaults = feeds[: len(args)], [feed(None) for feed in feeds[len(args) :]]

    finish = (lambda values: values) if op.writes else _finisher(result_type)
    plan = _caller(given, defaults, finish)
    # A user's subclass may not keep to its family's rule, and a view must not be copied.
    is_separable = signature_of(type(op)).builtin and not op.views
    rule, converts = partial(op.separable, *types), bound.data_dtype in working
    if is_separable and (blocked := Blocked.of(rule, args, result_type, converts)):
        plan = _in_blocks(blocked, given, defaults, finish, plan)
    if op.writes:
        plan = _writing(op, plan, result_type, args)
    known = [kind for kind in leaves(result_type) if isinstance(kind, MetaTensor) and kind.is_known]
    rank = max((kind.ndim for kind in known), default=0)
    require(rank <= _MOST_AXES, f"the result would have {rank} axes, and numpy allows {_MOST_AXES}")
    planned = plan, max((kind.size for kind in known), default=0)
    # A tensor that was read as a constant, such as an axis, is baked into the plan.
    fed = sum(isinstance(leaf, Input) and isinstance(leaf.value, Tensor) for leaf in leaves(bound.args))
    if fed == sum(isinstance(leaf, Tensor) for leaf in leaves(args)):
        _remember(plans, key, planned)
    return planned


def _feed(arg: Any, bound: Bound, working: dict[Any, Any]) -> Run:
    """The function that takes this argument of a later call to what `compute` gets."""
    if isinstance(arg, tuple | list) and any(isinstance(leaf, Input) for leaf in leaves(arg)):
        feeds, kind = [_feed(item, bound, working) for item in arg], type(arg)
        return lambda items: kind([feed(item) for feed, item in zip(feeds, items)])
    if isinstance(arg, dict):
        values = _feed(list(arg.values()), bound, working)
        return lambda table: dict(zip(table, values(table.values())))
    if not isinstance(arg, Input):
        return lambda _: arg
    if arg.role.as_number:
        number = float(arg.value) if isinstance(arg.value, int | float) else None
        return lambda given: float(given._array.item()) if number is None else number
    common = dtypes.int64 if arg.role.as_index else bound.dtype_of(arg)
    wide = working.get(common, common) if arg.role.widens else common
    if isinstance(arg.value, Number):
        # A number is rounded like the data, but not to a half float that is widened again: 1e5 would be inf.
        rounded = dtypes.float32 if common in _WIDE and wide is not common else common
        array = cast(arg.value if wide is dtypes.int64 else cast(arg.value, rounded), wide)
        return lambda _: array
    if arg.value.dtype is common is wide:
        return attrgetter("_held" if arg.role.selected else "_array")
    return lambda tensor: cast_in_blocks(cast_in_blocks(tensor._array, common), wide)


def _finisher(result_type: Any) -> Run:
    """The function that rounds what `compute` returned to its inferred dtypes, and wraps it."""
    if isinstance(result_type, MetaTensor):
        dtype, native = result_type.dtype, result_type.dtype.numpy
        shape = result_type.shape if result_type.is_known else None

        def finish(new: Any) -> Tensor:
            new = np.asarray(new)  # numpy gives a scalar for a 0-d result
            if new.shape != shape and shape is not None:
                raise ValueError(f"`infer` gives {result_type}, but `compute` returns the shape {new.shape}")
            return wrap(new if new.dtype is native else cast_in_blocks(new, dtype))

        return finish
    if isinstance(result_type, tuple | list):
        finishers, kind = list(map(_finisher, result_type)), type(result_type)
        return lambda items: kind([each(item) for each, item in zip(finishers, items, strict=True)])
    return lambda value: mapped(lambda leaf: wrap(leaf) if isinstance(leaf, np.ndarray) else leaf, value)


def _caller(feeds: list[Run], defaults: list[Any], finish: Run) -> Plan:
    # Most calls have one argument or two, and a loop over those costs more than a small op does.
    if len(feeds) == 1 and not defaults:
        [first] = feeds
        return lambda compute, args: finish(compute(first(args[0])))
    if len(feeds) == 2 and not defaults:
        first, second = feeds
        return lambda compute, args: finish(compute(first(args[0]), second(args[1])))
    return lambda compute, args: finish(compute(*[feed(arg) for feed, arg in zip(feeds, args)], *defaults))


def _in_blocks(blocked: Blocked, feeds: list[Run], defaults: list[Any], finish: Run, whole: Plan) -> Plan:
    def plan(compute: Run, args: Sequence[Any]) -> Any:
        if jitter.get():  # its draws would depend on the order of the blocks
            return whole(compute, args)
        return finish(blocked.run(lambda *parts: compute(*parts, *defaults), feeds, args))

    return plan


def _writing(op: "Primitive", call: Plan, result_type: Any, args: Sequence[Any]) -> Plan:
    writes, returns, finish = op.access.writes, op.access.returns, _finisher(result_type)
    # An optional argument that was left out has nothing to write to.
    given = [(i, at) for i, at in enumerate(writes) if at < len(args) and args[at] is not None]
    for _, at in given:
        name = signature_of(type(op)).at(at)[1]
        require(isinstance(args[at], Tensor), f"writes `{name}`, so that must be a tensor", TypeError)
    least = len(writes) + (len(result_type) if isinstance(result_type, tuple) else 1) * (returns is None)
    targets = [(i, at, args[at].dtype) for i, at in given]

    def plan(compute: Run, args: Sequence[Any]) -> Any:
        values = call(compute, args)
        values = values if isinstance(values, tuple) else (values,)
        if len(values) < least:
            raise ValueError(f"`compute` must return {least} values: see the traits `writes` and `returns`")
        for i, position, dtype in targets:
            if isinstance(new := values[i], Unconverted):  # a table that it left as it was
                continue
            is_patch = isinstance(new, Patch)
            args[position]._write(Patch(new.index, cast(new.values, dtype)) if is_patch else cast(new, dtype))
        if returns is None:
            rest = values[len(writes) :]
            return finish(rest if isinstance(result_type, tuple) else rest[0])
        return mapped(args.__getitem__, returns)

    return plan


def as_views(op: "Primitive", args: Sequence[Any], result: Any) -> Any:
    """Make the new tensors in `result` views of the first argument."""
    base, *rest = op.operands(args)
    rest = mapped(snapshot, rest)

    def select(array: Any) -> Any:
        with np.errstate(all="ignore"):
            selected = build(op, False)(wrap(array), *mapped(concrete, rest))
        return mapped(attrgetter("_array"), selected)

    selection, root = Selection(op, base, rest, select, base.shape), base._root()
    retypes = bool(base._window and base._window.retypes)
    for index, view in enumerate(result) if isinstance(result, tuple | list) else [(None, result)]:
        if isinstance(view, Tensor) and view is not base:
            if base._unconverted and view.size < base.size:  # or a row would keep all that was converted
                view._hold(view._array.copy())
            view._window = Window(selection, index, root, retypes or view.dtype is not base.dtype)
            view._follow()
    return result
