"""Checks that the plugin works in this process, before any of the script's calls."""

import json
import os
import tempfile
from contextlib import suppress
from typing import Any

import numpy as np

from .buffers import parameter
from .shim import Shim

_FINE = "fine"


def fault_of_plugin(ms: Any, shim: Shim) -> str | None:
    """It is tried in a fork, since some options of a script must come before MindSpore's first kernel."""
    with tempfile.TemporaryFile() as report:
        if not (child := os.fork()):
            try:
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                os.write(report.fileno(), _tried(ms, shim).encode())
            except BaseException as error:
                os.write(report.fileno(), f"a small graph fails: {error}".encode())
            finally:
                os._exit(0)
        with suppress(ChildProcessError):  # it has ended, in a script that ignores or handles SIGCHLD
            os.waitpid(child, 0)
        report.seek(0)
        fault = report.read().decode() or "a small graph crashes"
    return None if fault == _FINE else fault


def _tried(ms: Any, shim: Shim) -> str:
    """A view goes to MindSpore's kernels, and to a kernel of ours that has an attribute."""

    def launch(description: bytes, addresses: Any, *_: Any) -> None:
        x, y = (parameter(i, **each) for i, each in enumerate(json.loads(description)[2:]))
        y.at(addresses)[...] = x.at(addresses) + shim.attributes(["diagonal"])["diagonal"]

    shim.start({"Tril": []}, launch)
    data = np.array([2, 11, 3, 10, 0, 4, 7, 5, 14, 12, 6, 9, 13, 8, 1, 15], np.float32).reshape(1, 1, 4, 4)
    theirs, ours = ms.ops.MaxPool(2, 2), ms.ops.Tril(3)

    def graph(view: Any) -> Any:
        return theirs(view), ours(view)

    view, data = ms.mint.transpose(ms.Tensor(data), 2, 3), data.swapaxes(2, 3)
    largest = data.reshape(1, 1, 2, 2, 2, 2).max((3, 5))
    pooled, *results = (each.asnumpy() for each in (*ms.jit(graph)(view), ours(view)))
    if not (np.array_equal(pooled, largest) and np.array_equal(ms.mint.neg(view).asnumpy(), -data)):
        return "MindSpore's own kernels misread a view"
    if not np.array_equal(results, [data + 3] * 2):
        return "opvm's kernels are not called as they should be"
    return _FINE
