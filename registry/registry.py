"""The sealed reference, and the registries that override it."""

import difflib
import importlib
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, TypeVar

from .index import MODULES

Getter = Callable[[Any], Callable[..., Any]]
"""Receives a primitive, and returns the function that runs it on Tensors."""

AnyGetter = TypeVar("AnyGetter", bound=Getter)

PACKS = "opvm.ops"
"""The entry-point group of op packs: modules that define ops when they are imported."""


class UnknownOpError(LookupError, ValueError):
    """There is no op of that name. `names` holds every such name, sorted."""

    def __init__(self, message: str, names: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.names = sorted(names)

    @classmethod
    def of(cls, names: Iterable[str], known: Iterable[str]) -> "UnknownOpError":
        """The error for `names`, with the nearest of the `known` names for each."""
        names, spellings = sorted(set(names)), {name.lower(): name for name in known}

        def hinted(name: str) -> str:
            near = [spellings[match] for match in difflib.get_close_matches(name.lower(), spellings, 3, 0.7)]
            return f"{name!r} (did you mean {' or '.join(near)}?)" if near else repr(name)

        return cls(f"unknown op{'s' * (len(names) > 1)}: {', '.join(map(hinted, names))}", names)


class PackError(RuntimeError):
    """An installed op pack fails when it is imported."""


def _name_of(op: str | type) -> str:
    if isinstance(op, str):
        return op
    if not isinstance(op, type):
        raise TypeError(f"an op is given by its class or its name, but got {op!r}")
    return op.__name__


class Reference:
    """The built-in ops. A pack can add a name, and nothing can replace one."""

    def __init__(self) -> None:
        self._ops: dict[str, tuple[type, Getter]] = {}
        self._modules = {name: f"opvm.ops.{at}" for at, names in MODULES.items() for name in names.split()}
        """Defining every class takes longer than most runs, so a module is imported when it is needed."""
        self._loading = threading.RLock()
        self._loaded = False

    def define(self, ops: Sequence[type], getter: Getter) -> None:
        """Add new ops, all or none. Packs call this through `opvm.vm.register`."""
        for op in ops:
            is_ours = op.__module__.startswith("opvm.ops.")  # the index may not know yet that it has moved
            if op.__name__ in self._ops or (op.__name__ in self._modules and not is_ours):
                raise ValueError(f"the reference is sealed, and it already has an op called {op.__name__}")
        self._ops |= {op.__name__: (op, getter) for op in ops}

    def is_built_in(self, name: str) -> bool:
        return name in self._modules

    def forget(self, name: str) -> None:
        """Remove an op that is not built in, so that it can be defined anew."""
        if self.is_built_in(name):
            raise ValueError(f"the reference is sealed, and keeps its op {name}")
        self._ops.pop(name, None)

    def defined(self) -> list[type]:
        """The classes of the ops whose modules have been imported."""
        return [op for op, _ in self._ops.values()]

    def register(self, op: str | type) -> NoReturn:
        raise TypeError(
            f"the reference is sealed: register {_name_of(op)} with vm_impl_registry or your own Registry"
        )

    def get(self, op: str | type) -> Getter:
        """The built-in getter of an op."""
        return self._entry(_name_of(op))[1]

    def primitive(self, name: str) -> type:
        """The class of an op."""
        return self._entry(name)[0]

    def names(self) -> list[str]:
        self._load_packs()
        return sorted({*self._ops, *self._modules})

    def registered(self, op: str | type) -> None:
        """Nothing overrides the reference, so a program can run on it as on any `Registry`."""

    def __contains__(self, op: str | type) -> bool:
        name = _name_of(op)
        if name not in self._ops and name not in self._modules:
            self._load_packs()
        return name in self._ops or name in self._modules

    def _entry(self, name: str) -> tuple[type, Getter]:
        if name not in self._ops:
            if name not in self:
                raise UnknownOpError.of([name], self.names())
            if name in self._modules:
                importlib.import_module(self._modules[name])
        return self._ops[name]

    def _load_packs(self) -> None:
        from importlib.metadata import entry_points

        with self._loading:
            if self._loaded:
                return
            self._loaded = True  # set first: a pack may look an op up while it is imported
            try:
                for pack in entry_points(group=PACKS):
                    _load(pack)
            except BaseException:
                self._loaded = False
                raise


def _load(pack: Any) -> None:
    try:
        pack.load()
    except Exception as error:
        raise PackError(f"the op pack {pack.name} ({pack.value}) cannot be imported: {error!r}") from error


reference = Reference()


class Registry:
    """A user's implementations. An op that has none here runs on the reference."""

    def __init__(self) -> None:
        self._getters: dict[str, Getter] = {}

    def register(self, op: str | type) -> Callable[[AnyGetter], AnyGetter]:
        """Decorate the getter of `op`, a class or a name. It can be stacked, and the last one wins."""
        name = _name_of(op)

        def decorate(getter: AnyGetter) -> AnyGetter:
            self._getters[name] = getter
            return getter

        return decorate

    def unregister(self, op: str | type) -> None:
        """Go back to the reference for `op`."""
        self._getters.pop(_name_of(op), None)

    def registered(self, op: str | type) -> Getter | None:
        """The getter that was registered here for `op`, if any."""
        return self._getters.get(op if type(op) is str else _name_of(op))

    def get(self, op: str | type) -> Getter:
        """The user's getter if there is one, else the built-in."""
        return self.registered(op) or reference.get(op)

    def names(self) -> list[str]:
        """The ops that were registered here, without those of the reference."""
        return sorted(self._getters)


vm_impl_registry = Registry()


def get_vm_impl_fn(primitive: Any) -> Callable[..., Any]:
    """The function that runs `primitive` on Tensors: the user's if there is one, else the built-in."""
    if not isinstance(getattr(primitive, "name", None), str):
        raise TypeError(f"get_vm_impl_fn takes a primitive such as ops.Add(), but got {primitive!r}")
    return vm_impl_registry.get(primitive.name)(primitive)
