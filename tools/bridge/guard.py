"""Checks that the plugin works in this process, before any of the script's calls."""

import os
import tempfile
from typing import Any

import numpy as np

from .kernels import Kernels

_FINE = "fine"


def fault_of_plugin(ms: Any, kernels: Kernels) -> str | None:
    """It is tried in a fork, since a script may set options that must come before MindSpore's first kernel."""
    with tempfile.TemporaryFile() as report:
        if not (child := os.fork()):
            try:
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                os.write(report.fileno(), _tried(ms, kernels).encode())
            except BaseException as error:
                os.write(report.fileno(), f"a small graph fails: {error}".encode())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        report.seek(0)
        fault = report.read().decode() or "a small graph crashes"
    return None if fault == _FINE else fault


def _tried(ms: Any, kernels: Kernels) -> str:
    data = np.float32([2, 11, 3, 10, 0, 4, 7, 5, 14, 12, 6, 9, 13, 8, 1, 15]).reshape(1, 1, 4, 4)
    pool, negate = ms.ops.MaxPool(2, 2), ms.ops.Neg()  # one stays with MindSpore, and one runs on opvm

    def graph(view: Any) -> Any:
        return pool(view), negate(view)

    view = ms.mint.transpose(ms.Tensor(data), 2, 3)
    pooled, negated = (each.asnumpy() for each in ms.jit(graph)(view))
    data = data.swapaxes(2, 3)
    if not np.array_equal(pooled, data.reshape(1, 1, 2, 2, 2, 2).max((3, 5))):
        return "MindSpore's own kernels misread a view"
    if not (np.array_equal(negated, -data) and np.array_equal(negate(view).asnumpy(), -data)):
        return "opvm's kernels misread a view"
    return _FINE if kernels.launches == 2 else "MindSpore does not call opvm's kernels"
