"""What is known of a value without a run.

A constant or a monad stands for itself, and a tuple or a list holds such values. What may be a tensor
is `Held`, and a function is a `Choice`.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import attrs

from ..values.closure import Closure
from ..values.meta import UNKNOWN, MetaTensor
from ..values.monads import Monad

Path = tuple[int, ...]

_DEEPEST = 8  # the gradient of a loop nests closures without end


class Buffer(NamedTuple):
    """A tensor's memory, as one function sees it. Two that differ never overlap in a call of it."""

    origin: str
    key: Any


CONSOLE = Buffer("console", "IO")
"""What a print writes."""

NEVER: Any = object()
"""The result of a call that is not known to return."""


@attrs.define(eq=False)
class Held:
    """A tensor in one of `buffers`. If `type` is unknown, it is anything made of those and `functions`."""

    type: Any
    buffers: frozenset[Buffer] = frozenset()
    functions: frozenset[Any] = frozenset()


@attrs.define(eq=False)
class Choice:
    """One of these closures."""

    closures: tuple[Closure, ...]

    def __repr__(self) -> str:
        return " or ".join(f"the function {closure.function.name}" for closure in self.closures)


def _parts(value: Any) -> Sequence[Any]:
    if isinstance(value, Choice):
        return [arg for closure in value.closures for arg in closure.args]
    return value if isinstance(value, tuple | list) else ()


def _with_parts(value: Any, parts: Iterable[Any]) -> Any:
    if isinstance(value, Choice):
        parts = iter(parts)
        closures = (Closure(each.function, tuple(islice(parts, len(each.args)))) for each in value.closures)
        return Choice(tuple(closures))
    return list(parts) if isinstance(value, list) else tuple(parts) if isinstance(value, tuple) else value


def _within(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    yield path, value
    for i, part in enumerate(_parts(value)):
        yield from _within(part, (*path, i))


def buffers_of(value: Any) -> Iterable[Buffer]:
    if isinstance(value, Held):
        return value.buffers
    return [buffer for part in _parts(value) for buffer in buffers_of(part)]


def type_of(value: Any) -> Any:
    """`value` as `infer` takes it."""
    if isinstance(value, Held):
        return value.type
    return _with_parts(value, map(type_of, value)) if isinstance(value, tuple | list) else value


def made(kind: Any, origin: str, key: Hashable) -> Any:
    """A value of an inferred type, each of whose tensors is a new buffer."""
    if isinstance(kind, tuple | list):
        return _with_parts(kind, (made(item, origin, (key, i)) for i, item in enumerate(kind)))
    is_held = kind is UNKNOWN or isinstance(kind, MetaTensor)
    return Held(kind, frozenset([Buffer(origin, key)])) if is_held else kind


def key_of(value: Any) -> Hashable:
    """Equal for two values of which the same is known."""
    if isinstance(value, Held):
        return None if value.type is UNKNOWN else value.type, value.buffers, value.functions
    if isinstance(value, Choice):
        return Choice, *((closure.function, key_of(closure.args)) for closure in value.closures)
    return (type(value), *map(key_of, value)) if isinstance(value, tuple | list) else repr(value)


def blurred(value: Any) -> Held:
    """`value` with its types and its structure forgotten."""
    buffers, functions = set(), set()
    for _, part in _within(value):
        if isinstance(part, Held):
            buffers |= part.buffers
            functions |= part.functions
        elif isinstance(part, Choice):
            functions.update(closure.function for closure in part.closures)
    return Held(UNKNOWN, frozenset(buffers), frozenset(functions))


def bounded(value: Any, depth: int = _DEEPEST) -> Any:
    """`value`, blurred below a certain depth. Closures count double, since each branch adds its own."""
    parts, depth = _parts(value), depth - 1 - isinstance(value, Choice)
    if not parts:
        return value
    return blurred(value) if depth < 0 else _with_parts(value, [bounded(part, depth) for part in parts])


def renamed(value: Any, rename: Callable[[Buffer], Iterable[Buffer]]) -> Any:
    if isinstance(value, Held):
        return attrs.evolve(value, buffers=frozenset(new for old in value.buffers for new in rename(old)))
    return _with_parts(value, [renamed(part, rename) for part in _parts(value)])


def anonymous(
    value: Any, origin: str, keeps: Callable[[Buffer], bool]
) -> tuple[Any, dict[Buffer, list[Buffer]]]:
    """`value` with each buffer named after the places where it occurs, and the buffers behind each name."""
    places: defaultdict[Buffer, list[Path]] = defaultdict(list)
    for path, part in _within(value):
        for buffer in part.buffers if isinstance(part, Held) else ():
            if not keeps(buffer):
                places[buffer].append(path)
    names = {buffer: Buffer(origin, tuple(paths)) for buffer, paths in places.items()}
    behind: dict[Buffer, list[Buffer]] = {}
    for buffer, name in names.items():
        behind.setdefault(name, []).append(buffer)
    return renamed(value, lambda buffer: [names.get(buffer, buffer)]), behind


def _common_type(a: Any, b: Any) -> Any:
    if a is UNKNOWN or b is UNKNOWN or a.dtype is not b.dtype:
        return UNKNOWN
    if a.shape is UNKNOWN or b.shape is UNKNOWN or a.ndim != b.ndim:
        return a.like(UNKNOWN)
    return a.like(m if (m == n) is True else None for m, n in zip(a.shape, b.shape))


def _are_alike(a: Any, b: Any) -> bool:
    return isinstance(a, tuple | list) and isinstance(b, tuple | list) and len(a) == len(b)


def _signature(closure: Closure) -> Hashable:
    return closure.function, len(closure.args)


def joined(a: Any, b: Any, merging: bool = False) -> Any:
    """What is known of a value that is `a` or `b`. `merging` keeps one closure for each function."""
    if a is NEVER or b is NEVER:
        return b if a is NEVER else a
    if isinstance(a, Held) and isinstance(b, Held):
        return Held(_common_type(a.type, b.type), a.buffers | b.buffers, a.functions | b.functions)
    if _are_alike(a, b):
        return _with_parts(a, (joined(x, y, merging) for x, y in zip(_parts(a), _parts(b))))
    if isinstance(a, Choice) and isinstance(b, Choice):
        closures: dict[Hashable, Closure] = {}
        for closure in (*a.closures, *b.closures):
            key = _signature(closure) if merging else (closure.function, key_of(closure.args))
            args = joined(closures[key].args, closure.args, merging) if key in closures else closure.args
            closures[key] = Closure(closure.function, args)
        return Choice(tuple(closures.values()))
    is_same = (isinstance(a, Monad) and isinstance(b, Monad)) or key_of(a) == key_of(b)
    return a if is_same else blurred((a, b))


def loosened(value: Any, other: Any) -> Any:
    """`value` with its own buffers and functions, but only those sizes and constants that `other` has too."""
    if isinstance(value, Held):
        kind = _common_type(value.type, other.type if isinstance(other, Held) else UNKNOWN)
        return attrs.evolve(value, type=kind)
    if _are_alike(value, other):
        return _with_parts(value, map(loosened, value, other))
    if isinstance(value, Choice):
        others = {_signature(each): each.args for each in other.closures} if isinstance(other, Choice) else {}
        args = [arg for f in value.closures for arg in others.get(_signature(f), [NEVER] * len(f.args))]
        return _with_parts(value, map(loosened, _parts(value), args))
    return value if isinstance(value, Monad) or key_of(value) == key_of(other) else blurred(value)


def fits(value: Any, declared: Any) -> bool:
    """Whether `value` can have the type that a file declares."""
    kind = value.type if isinstance(value, Held) else value
    if declared is None or kind is UNKNOWN:
        return True
    if isinstance(declared, tuple):
        return _are_alike(value, declared) and all(map(fits, _parts(value), declared))
    if isinstance(declared, MetaTensor):
        return isinstance(kind, MetaTensor) and declared.admits(kind)
    return isinstance(kind, declared | int)  # as among a program's inputs, an int passes for any number


def refined(value: Any, declared: Any) -> Any:
    """`value` with what inference left open taken from a declared type that it fits."""
    if isinstance(declared, tuple) and _are_alike(value, declared):
        return _with_parts(value, map(refined, value, declared))
    if not isinstance(value, Held):
        return value
    if isinstance(declared, tuple):
        return tuple(refined(value, item) for item in declared)
    if not isinstance(declared, MetaTensor):
        return value if declared is None else Held(UNKNOWN)
    if value.type is UNKNOWN or value.type.shape is UNKNOWN:
        return Held(declared, value.buffers)
    if declared.shape is UNKNOWN or value.type.is_known:
        return value
    sizes = zip(value.type.shape, declared.shape)
    return Held(declared.like(given if size is UNKNOWN else size for size, given in sizes), value.buffers)


def open_type(declared: Any) -> Any:
    """A declared type in the form of an inferred one."""
    if isinstance(declared, tuple):
        return tuple(map(open_type, declared))
    return declared if isinstance(declared, MetaTensor) else UNKNOWN
