"""The user's back end, as a guest in a process of the script."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ...vm.primitive import Primitive
from ...vm.values.trees import leaves
from ..backends.locate import locate
from ..harness.cases.values import Foreign, main_dtype, plain
from ..importing import described
from .journal import BACKEND, REFERENCE, UNSUPPORTED, note
from .settings import Settings


class Guest:
    def __init__(self, name: str, settings: Settings) -> None:
        self._name, self._journal = name, settings.journal
        with _working_in(settings.working_folder), _behind_the_scripts_modules(Path(name).stem):
            self._backend = locate(name).make()
        self.offer = self._backend.ops()
        self._turn = threading.RLock()  # a graph launches on several threads

    def run(self, op: Primitive, *args: Any) -> Any:
        """The reference runs a call that the back end does not support."""
        types = op.result_type(*args)  # an invalid call is the script's fault
        try:
            result = self._result(op, args, types)
        except NotImplementedError:
            note(self._journal, UNSUPPORTED, op.name)
            note(self._journal, REFERENCE, op.name)
            return op.builtin()(*args)
        except Exception as error:
            raise RuntimeError(f"{op.name} in {self._name}: {described(error)}") from None
        note(self._journal, BACKEND, op.name)
        return result

    def _result(self, op: Primitive, args: Sequence[Any], types: Any) -> Any:
        declared = self.offer[op.name]
        if declared is not None and main_dtype(plain(args)) not in (each.name for each in declared):
            raise NotImplementedError
        with self._turn:
            result = self._backend.run(op, args)
        for value, wanted in zip(leaves(plain(result)), leaves(types)):
            if isinstance(value, Foreign) or (value is None and wanted is not None):
                raise TypeError(f"it returned {value} in place of a tensor")
        return result


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


@contextmanager
def _behind_the_scripts_modules(stem: str) -> Iterator[None]:
    """A back end puts its folder and its module first, where they would hide the script's own."""
    path, was_imported = list(sys.path), stem in sys.modules
    yield
    sys.path[:] = path + [each for each in sys.path if each not in path]
    theirs = None if was_imported else PathFinder.find_spec(stem, path)
    if theirs and theirs.origin != getattr(sys.modules.get(stem), "__file__", theirs.origin):
        del sys.modules[stem]
