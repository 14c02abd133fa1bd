"""Loads the files of `--define`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...registry import reference, vm_impl_registry
from ...vm.errors import require
from ..importing import described, imported


def define(files: Sequence[str]) -> None:
    """Only their ops are taken. A kernel that they register must not replace the reference."""
    for file in files:
        require(Path(file).is_file() and file.endswith(".py"), f"--define: {file} is not a Python file")
        try:
            with _keeping_getters():
                module = imported(Path(file).absolute())
        except Exception as error:
            raise ValueError(f"{file} cannot be loaded: {described(error)}") from None
        names = (x.__name__ for x in vars(module).values() if isinstance(x, type))
        is_used = any(name in reference and not reference.is_built_in(name) for name in names)
        require(is_used, f"{file} defines no op; decorate a function with @fused(EXAMPLE)")


@contextmanager
def _keeping_getters() -> Iterator[None]:
    getters = {name: vm_impl_registry.get(name) for name in vm_impl_registry.names()}
    try:
        yield
    finally:
        for name in vm_impl_registry.names():
            vm_impl_registry.unregister(name)
        for name, getter in getters.items():
            vm_impl_registry.register(name)(getter)
