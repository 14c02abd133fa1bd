"""What an op's class declares is checked when it is registered, so that no mistake in it is silent."""

import difflib
import inspect
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any, ClassVar, get_args, get_origin

from ..errors import Refusal
from ..values.trees import leaves
from .access import Access
from .annotations import convert
from .attributes import attribute_fields

_METHODS = ("validate", "infer", "compute", "admits", "reconciled")
_annotations = cache(inspect.get_annotations)


def check_contract(op: Any, primitive: type) -> None:
    for fault in chain(*(_body_faults(each, primitive) for each in op.__mro__), op._faults()):
        raise TypeError(f"{op.__name__}: {fault}")


def near(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A hint at the right name, or nothing."""
    return "".join(f" (did you mean `{each}`?)" for each in difflib.get_close_matches(name, known, 1, cutoff))


@cache
def _body_faults(cls: type, primitive: type) -> list[str]:
    """Each name in a class body overrides one of a base, or is annotated, or is a method."""
    if cls in (primitive, object):
        return []
    own, core, faults = _annotations(cls), _annotations(primitive), []
    bases = [primitive, *reversed(cls.__mro__[1:])]  # a mixin has none of its own
    traits = {name: kind for base in bases for name, kind in _annotations(base).items()}
    inherited = {name: value for base in bases for name, value in vars(base).items()}
    attributes = {field.name for field in attribute_fields(cls)}
    for name in own:
        if name in attributes and name in (*core, "access"):
            faults.append(f"`{name}` is a trait, and its annotation makes it an attribute")
        elif name not in (*traits, "dtype") and (hint := near(name, core, 0.85)):
            faults.append(f"`{name}` is not a trait{hint}")
    for name, value in list(vars(cls).items()):
        if name.startswith("_") or name.isupper() or name in own:
            continue
        if name in attributes:
            faults.append(f"`{name}` is an attribute, so a new default needs the annotation too")
        elif name in traits:
            faults += _value_faults(name, value, traits[name])
        elif isinstance(hook := inherited.get(name), classmethod):
            if not isinstance(value, classmethod) or parameters(value) != parameters(hook):
                faults.append(f"`{name}` must be a classmethod that takes ({', '.join(parameters(hook))})")
        elif name not in inherited and not hasattr(value, "__get__"):
            advice = "annotate it to make it an attribute, or with ClassVar to declare a trait"
            faults.append(f"`{name}` is not a trait{near(name, traits, 0.7)}; {advice}")
        elif name not in (*inherited, *_METHODS):
            hint = near(name, _METHODS if callable(value) else traits, 0.85)
            faults += [f"`{name}` overrides nothing{hint}"] if hint else []
    return faults


def _value_faults(name: str, value: Any, kind: Any) -> list[str]:
    kind = get_args(kind)[0] if get_origin(kind) is ClassVar else kind
    origin, parts = get_origin(kind), get_args(kind)
    if hasattr(value, "__get__") or isinstance(kind, str):
        return []
    if origin is type:
        is_class = isinstance(value, type) and issubclass(value, parts[0])
        return [] if is_class else [f"the trait `{name}` must be a class, but got {value!r}"]
    if origin is dict and isinstance(value, dict):
        return [fault for key, x in value.items() for fault in _value_faults(f"{name}[{key!r}]", x, parts[1])]
    try:
        normal = convert(value, kind, name)
    except Refusal as error:
        return [f"the trait {error}"]
    is_spelled = all(a == b for a, b in zip(leaves(normal), leaves(value)) if isinstance(b, str))
    return [] if is_spelled else [f"the trait `{name}` must be {normal!r}, but got {value!r}"]


@cache
def parameters(method: Any) -> list[str]:
    """The names after `self`. A variadic one starts with a star."""
    found = inspect.signature(getattr(method, "__func__", method)).parameters.values()
    return ["*" * (p.kind == p.VAR_POSITIONAL) + p.name for p in found if p.kind != p.VAR_KEYWORD][1:]


def _takes(method: Any, count: int) -> bool:
    single = [name for name in parameters(method) if name[0] != "*"]
    is_variadic = single != parameters(method)
    return len(single) - len(method.__defaults__ or ()) <= count and (is_variadic or count <= len(single))


def unknown_arguments(trait: str, value: Any, compute: Any) -> Iterator[str]:
    given = parameters(compute)
    names = [name.lstrip("*") for name in given]
    for each in leaves(value):
        is_beyond = isinstance(each, int) and each >= len(names) and names == given
        if is_beyond or (isinstance(each, str) and each not in names):
            hint = near(str(each), names)
            yield f"`{trait}` names {each!r}, but `compute` takes ({', '.join(given)}){hint}"


def argument_faults(op: Any) -> Iterator[str]:
    for trait in ("writes", "returns", "passes_on", "waits_for"):
        yield from unknown_arguments(trait, getattr(op, trait), op.compute)
    if op.returns is not None and not isinstance(op.writes, property):
        access = Access.of(op, op.writes)
        if not {*leaves(access.returns)} <= {*access.writes}:
            yield f"`returns` names {op.returns!r}, which is not in `writes`"
    given, taken = parameters(op.compute), parameters(op.infer)
    if "*" not in "".join(given) and not _takes(op.infer, len(given)):
        yield f"`infer` takes ({', '.join(taken)}), but `compute` takes ({', '.join(given)})"
    # A family's `infer` has names of its own, so only an op's own can have a typo.
    is_own, is_reordered = {"infer", "compute"} <= vars(op).keys(), sorted(taken) == sorted(given)
    for ours, theirs in zip(taken, given):
        if ours != theirs and (is_reordered or (is_own and ours[0] != "*" and near(ours, [theirs], 0.75))):
            yield f"`infer` has `{ours}` where `compute` has `{theirs}`"
