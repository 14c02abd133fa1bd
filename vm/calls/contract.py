"""What an op's class declares is checked when it is registered, so that no mistake in it is silent."""

import difflib
import inspect
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from types import CodeType
from typing import Any, ClassVar, Literal, get_args, get_origin

from ..errors import Refusal
from ..values.trees import leaves
from .access import Access
from .annotations import convert
from .attributes import attribute_fields


def check_contract(op: Any, primitive: type) -> None:
    for fault in chain(*(_body_faults(each, primitive) for each in op.__mro__), op._faults()):
        raise TypeError(f"{op.__name__}: {fault}")


def near(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A hint at the right name, or nothing."""
    return "".join(f" (did you mean `{each}`?)" for each in difflib.get_close_matches(name, known, 1, cutoff))


@cache
def _body_faults(cls: type, primitive: type) -> list[str]:
    """A name in a class body overrides one of a base, is annotated, or serves the class's own methods."""
    if cls is primitive or not issubclass(cls, primitive):
        return []
    own, bases = inspect.get_annotations(cls), cls.__mro__[:0:-1]
    traits = {name: kind for base in bases for name, kind in inspect.get_annotations(base).items()}
    inherited = {name for base in bases for name in vars(base)}
    attributes, faults = {field.name for field in attribute_fields(cls)}, []
    for name in attributes & inspect.get_annotations(primitive).keys():
        faults.append(f"`{name}` is a trait, and its annotation makes it an attribute")
    for name, value in list(vars(cls).items()):
        if name.startswith("_") or name.isupper() or name in own:
            continue
        if name in attributes:
            faults.append(f"`{name}` is an attribute, so a new default needs the annotation too")
        elif name in traits:
            faults += _value_faults(name, value, traits[name])
        elif isinstance(hook := inspect.getattr_static(bases[-1], name, None), classmethod):
            if not isinstance(value, classmethod) or parameters(value) != parameters(hook):
                faults.append(f"`{name}` must be a classmethod that takes ({', '.join(parameters(hook))})")
        elif name not in inherited:
            faults += _new_name_faults(cls, name, [*traits, *inherited])
    return faults


def _new_name_faults(cls: type, name: str, known: list[str]) -> list[str]:
    """A method may be there for a subclass to call, so it is suspect only if it is close to a known name."""
    is_used, is_method = name in _names_used(cls), callable(getattr(cls, name))
    if hasattr(vars(cls)[name], "__get__"):
        alike = [each for each in known if callable(getattr(cls, each, None)) == is_method]
        return [f"nothing uses `{name}`{hint}"] if not is_used and (hint := near(name, alike, 0.85)) else []
    hint = near(name, known, 0.75)
    return [f"`{name}` is not a trait{hint}; declare a new one with ClassVar"] if hint or not is_used else []


def _value_faults(name: str, value: Any, kind: Any) -> list[str]:
    kind = get_args(kind)[0] if get_origin(kind) is ClassVar else kind
    try:
        if (kind is bool or get_origin(kind) in (Literal, tuple)) and not isinstance(value, property):
            convert(value, kind, name)
    except Refusal as error:
        return [f"the trait {error}"]
    return []


@cache
def _names_used(cls: type) -> set[str]:
    def names(code: CodeType) -> set[str]:
        return set(code.co_names).union(*(names(c) for c in code.co_consts if isinstance(c, CodeType)))

    methods = (getattr(each, "fget", None) or inspect.unwrap(each) for each in vars(cls).values())
    return set().union(*(names(method.__code__) for method in methods if hasattr(method, "__code__")))


def parameters(method: Any) -> list[str]:
    """The names after `self`. A variadic one starts with a star."""
    method = getattr(method, "__func__", method)
    _, *found = (p for p in inspect.signature(method).parameters.values() if p.kind != p.VAR_KEYWORD)
    return ["*" * (p.kind == p.VAR_POSITIONAL) + p.name for p in found]


def unknown_arguments(trait: str, value: Any, compute: Any) -> Iterator[str]:
    given = parameters(compute)
    names = [name.lstrip("*") for name in given]
    for each in leaves(value):
        known = names if isinstance(each, str) else range(len(names) if names == given else 2**31)
        if isinstance(each, str | int) and each not in known:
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
    try:
        if "*" not in "".join(given):
            inspect.signature(op.infer).bind(op, *given)
    except TypeError:
        yield f"`infer` takes ({', '.join(taken)}), but `compute` takes ({', '.join(given)})"
    for ours, theirs in zip(taken, given) if {"infer", "compute"} <= vars(op).keys() else ():
        if ours != theirs and ours[0] not in "_*" and (ours in given or near(ours, [theirs], 0.75)):
            yield f"`infer` has `{ours}` where `compute` has `{theirs}`"
