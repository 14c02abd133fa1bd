"""From the types of a call to its cases, in all of its op's flavours.

A typed call is a `Case` with a `blank` for each tensor whose data is left to the tester.
"""

import math
import os
import zlib
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import attrs
import numpy as np

from ....ops.base import Elementwise, Gradient
from ....ops.base.case import Case, Incoming, call
from ....ops.base.draw import Draw, Source
from ....ops.base.naming import attributes_among, by_name, named, options_of
from ....registry import reference
from ....vm.calls.annotations import Input
from ....vm.calls.signature import bind, signature_of
from ....vm.errors import Refusal, Undecided, refusal, require
from ....vm.values import dtypes
from ....vm.values.meta import MetaTensor, Shape
from ....vm.values.trees import leaves, mapped
from ..cases.described import MOST_ELEMENTS, Described, Drawn
from ..cases.recipes import forward_op, is_recipe, made, reseeded, stated, tensors_of, with_tensors
from ..cases.values import main_dtype, plain
from ..judging.oracle import LARGE, Oracle
from ..resizing.resizable import Resizable
from ..resizing.validity import result_types, type_of
from ..transforms.sequencing import after_other_data
from ..transforms.striding import all_views
from .bounds import are_indices
from .filling import bases_of, fillings, undrawn, with_bounds

WORK = 20_000_000
"""The elements that the cases of one call may read and write together."""
FEWEST_FLAVOURS = 2
"""A call gets these, whatever its size."""
BYTES_PER_ELEMENT = 32
"""About what the judge and the worker need for each element of the arguments and results."""
_FURTHER_CALLS = 3
"""Two in a row, and one with views."""
_TRIES = 40


def blank(dtype: np.dtype[Any], shape: Shape) -> Drawn:
    return Drawn(dtype, shape, Source("plain"), 0)


def counted_dtype(typed: Case) -> Case:
    """`typed` under the dtype of its data, and not that of a mask or of indices."""
    op = typed.primitive()
    try:
        inputs = [x for x in leaves(bind(op, _types(typed)).args) if isinstance(x, Input)]
    except (Refusal, Undecided):
        inputs = []
    data = [x.value for x in inputs if x.role.dtypes is None and hasattr(x.value, "shape")]
    return attrs.evolve(typed, dtype=main_dtype(data or typed.args))


def cases_for(typed: Case, label: str, seed: int = 0) -> list[Case]:
    """The recipes for a typed call, the most telling first. `label` ends their ids.

    It raises a refusal if the call is invalid or too large, or if no valid data is found.
    """
    count = max(FEWEST_FLAVOURS, WORK // max(_checked_work(typed), 1))
    has_room = count >= FEWEST_FLAVOURS + _FURTHER_CALLS
    cases = [labelled(case, label) for case in islice(_flavoured(typed), count - _FURTHER_CALLS * has_room)]
    cases = [reseeded(case, zlib.crc32(f"{case.id}/{seed}".encode()) % 10**6) for case in cases]
    if has_room and is_recipe(first := cases[0]):
        again, strided = (labelled(first, label, name) for name in ("again", "strided"))
        cases[FEWEST_FLAVOURS:FEWEST_FLAVOURS] = [after_other_data(again, 10**6 + seed), *all_views(strided)]
    return cases


def labelled(case: Case, label: str, kind: str = "") -> Case:
    name = f"{case.op}-{case.dtype}-{kind or case.flavour or 'given'}-{label}"
    return attrs.evolve(case, id=name, transform=label, origin=label)


def _types(case: Case) -> tuple[Any, ...]:
    return mapped(type_of, case.tensors(case.primitive()))


def _checked_work(typed: Case) -> int:
    """The number of elements that a call reads and writes."""
    results = leaves(typed.primitive().result_type(*_types(typed)))
    shapes = [x.shape for x in tensors_of(typed)]
    shapes += [x.shape for x in results if isinstance(x, MetaTensor) and x.is_known]
    for shape in shapes:
        limit = f"{typed.op}: shape {tuple(shape)} has over {MOST_ELEMENTS:,} elements"
        require(math.prod(shape) <= MOST_ELEMENTS, limit)
    work = sum(map(math.prod, shapes))
    needed = work * BYTES_PER_ELEMENT
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    sizes = f"about {needed / 2**30:.0f} GB of memory, and this machine has {memory / 2**30:.0f} GB"
    require(needed <= memory, f"{typed.op}: to judge {work:,} elements takes {sizes}")
    return work


def _flavoured(typed: Case) -> Iterator[Case]:
    if not any(isinstance(x, Drawn) for x in tensors_of(typed)):
        _ = Oracle(typed).working
        yield typed
        return
    source, first = _plain(typed)
    bases, seen = bases_of(typed.op, typed.dtype), set()
    longest = max((n for x in tensors_of(first) for n in x.shape), default=0)
    long = ["tail"] * (longest > 2)
    long += ["step", "masked"] * (longest > 256 and not issubclass(bases.op, Elementwise))
    long += ["whole"] * (bases.dtype in dtypes.HALVES and not issubclass(bases.op, Elementwise))
    for flavour in ("plain", *filter(bases.takes, long), *bases.flavours[1:]):
        if flavour == "plain" or flavour in long:
            case = bases.fresh(Resizable(first), None, None if flavour == "plain" else flavour)
        elif not (case := _in_flavour(source, first, flavour)):
            continue
        if (data := _data_of(case)) not in seen:
            seen.add(data)
            yield attrs.evolve(case, flavour=flavour)


def _data_of(case: Case) -> tuple[Any, ...]:
    """Equal for recipes that differ only in their seeds."""
    described = (x for x in tensors_of(case) if isinstance(x, Described))
    return case.dy and case.dy.flavour, *(
        x.source if isinstance(x, Drawn) else x.values.tobytes() for x in described
    )


def _in_flavour(source: Case, first: Case, flavour: str) -> Case | None:
    """The plain recipe `first` in another flavour, with the indices that were found valid."""
    if flavour not in bases_of(source.op, source.dtype).flavours:
        return None
    for other in islice(fillings(source, flavour), _TRIES):
        pairs = list(zip(tensors_of(first), tensors_of(other)))
        if all(type(x) is type(y) and are_indices(x) == are_indices(y) for x, y in pairs):
            return with_tensors(first, (x if are_indices(x) else y for x, y in pairs))
    return None


def _plain(typed: Case) -> tuple[Case, Case]:
    """The typed call whose op's samples give the data, and a plain recipe that the reference accepts."""
    errors: list[Refusal] = []
    for untied in (typed, *_forward_calls(typed)):
        source = _tied(untied)
        unique = {_data_of(each): each for each in islice(fillings(source, "plain"), _TRIES)}
        for recipe in islice((x for each in unique.values() for x in with_bounds(each)), _TRIES):
            if untied is not typed:
                recipe = attrs.evolve(recipe, op=typed.op, dy=Incoming("plain", 0))
            try:
                if _is_accepted(recipe, typed):
                    return source, recipe
                break
            except Refusal as error:
                errors.append(error)
    names = ", ".join(f"`{name}`" for name in undrawn(typed))
    is_gradient = issubclass(reference.primitive(typed.op), Gradient)
    wanted = "its tensors" if is_gradient or not names else names
    advice = f"give {wanted} as in Tensor([1, 2], int32), or write a case file"
    cause = f"{errors[0]}\n" if errors else ""
    raise refusal(f"{cause}{typed.op}: no valid data can be drawn for these types; {advice}")


def _tied(typed: Case) -> Case:
    """`typed` with the op's own data for the tensors that must fit the rest of the call."""
    op = typed.primitive()
    types = mapped(lambda x: type_of(x) if isinstance(x, Drawn) else x, typed.args)
    draw = Draw(dtypes.dtype(typed.dtype), "plain", np.random.default_rng(0))
    ties = op.sample_ties(draw, options_of(op, *signature_of(type(op)).filled(types)))
    return attrs.evolve(typed, args=by_name(type(op), typed, **ties).args)


def _is_accepted(recipe: Case, typed: Case) -> bool:
    """Whether `recipe` makes the call that was asked for. It raises the reference's refusal."""
    tensors = tensors_of(recipe)
    is_any_data = all(isinstance(x, Drawn) and dtypes.dtype(x.dtype).kind in "fc" for x in tensors)
    if is_any_data and not recipe.dy and sum(x.size for x in tensors) > LARGE:
        return True
    data = made(with_tensors(recipe, map(_probe, tensors_of(reseeded(recipe, 0)))))
    if recipe.dy and not _is_same_call(data, typed):
        return False
    return bool(Oracle(data).working)


def _probe(x: Any) -> Any:
    """Data that is quick to make. Indices reach their bound, so that too high a bound is always refused."""
    if are_indices(x) and x.size and not x.source.is_group_list:
        values = x.made()
        rows = values.reshape(-1, len(x.source.bounds))
        rows[rows.argmax(0), range(rows.shape[1])] = np.array(x.source.bounds) - 1
        return values
    if isinstance(x, Drawn) and x.size > LARGE:
        return np.resize(attrs.evolve(x, shape=(LARGE,)).made(), x.shape)
    return x


def _is_same_call(data: Case, typed: Case) -> bool:
    ours, theirs = data.primitive(), typed.primitive()
    data = attrs.evolve(data, args=by_name(type(ours), data, **_unwanted_scratch(typed)).args)
    if ours != theirs or repr(bind(ours, _types(data)).types()) != repr(bind(theirs, _types(typed)).types()):
        return False
    given = [x for x in tensors_of(typed) if isinstance(x, np.ndarray) and x.dtype.kind not in "iu"]
    return all(any(np.array_equal(x, y) for y in data.arrays()) for x in given)


def _unwanted_scratch(typed: Case) -> dict[str, None]:
    """The arguments of a gradient that are scratch space of its forward op, and that `typed` leaves out."""
    op = reference.primitive(typed.op)
    of, given = forward_op(op), named(op, typed)
    scratch = of.unspecified if isinstance(of.unspecified, tuple) else ()
    return {name: None for i, name in enumerate(of.result_names) if i in scratch and given.get(name) is None}


def _forward_calls(typed: Case) -> Iterator[Case]:
    """The calls that a gradient may belong to. An argument that it lacks is like one of those it has."""
    op = reference.primitive(typed.op)
    if not issubclass(op, Gradient):
        return
    of, own = forward_op(op), signature_of(op)
    known = options_of(typed.primitive(), *own.filled(typed.args))
    known = {name: value for name, value in known.items() if name not in of.result_names}
    signature, dtype = signature_of(of), dtypes.dtype(typed.dtype).numpy
    blanks = list(dict.fromkeys(x for x in tensors_of(typed) if isinstance(x, Drawn)))

    def options(i: int, name: str) -> list[Any]:
        if name in known:
            return [known[name]]
        if isinstance(shape := known.get(f"{name}_shape"), tuple | list | np.ndarray):
            return [blank(dtype, tuple(map(int, shape)))]
        return blanks if i < signature.least else [signature.defaults[i - signature.least], *blanks]

    attributes = plain(attributes_among(of, {k: x for k, x in known.items() if not isinstance(x, Described)}))
    choices = product(*(options(*pair) for pair in enumerate(signature.single)))
    calls = (attrs.evolve(call(*args, **attributes), op=of.__name__, dtype=typed.dtype) for args in choices)
    yield from islice((each for each in islice(calls, 500) if result_types(stated(each)) is not None), 4)
