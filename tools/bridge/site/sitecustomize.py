"""Python runs this in each process under `opvm exec`. It loads nothing until MindSpore is imported."""

import importlib
import importlib.util
import os
import sys


class _Finder:
    def find_spec(self, name: str, *_: object) -> object:
        if name != "mindspore" or "_is_searching" in vars(self):
            return None
        self._is_searching = True
        spec = importlib.util.find_spec(name)
        del self._is_searching
        if spec and spec.loader:
            run = spec.loader.exec_module

            def exec_module(module: object) -> None:
                importlib.import_module("opvm.tools.bridge.startup").imported(module, run, _settings)

            spec.loader.exec_module = exec_module
        return spec


if _settings := os.environ.get("OPVM_EXEC"):
    sys.meta_path.insert(0, _Finder())  # pyright: ignore[reportArgumentType]

# This module hides any other of its name, which must still run.
sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
_this = sys.modules.pop(__name__)
if importlib.util.find_spec(__name__):
    importlib.import_module(__name__)
else:
    sys.modules[__name__] = _this
