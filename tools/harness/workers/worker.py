"""A back end in a process of its own, where a crash or a hang costs one call."""

import contextlib
import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....registry import reference
from ....vm import threads
from ....vm.errors import ReferenceBug
from ....vm.values.tensor import Tensor
from ....vm.values.trees import leaves
from ...backends.base import Backend, BackendError, Declined, KernelFault, Misnamed, Unusable, offer_of
from ...backends.locate import Recipe
from ...fusing import carrying
from ...importing import described
from ..cases.layouts import laid_out
from ..cases.replies import Answer, NoAnswer, Reply
from ..cases.values import identical, plain
from ..judging.verdicts import our_bug
from .channel import receive, send

LOAD_TIMEOUT = 300.0
_AT_ONCE = 0.0005
"""The seconds in which an unsupported call is usually answered."""
_ELEMENTS_IN_TIME = 250_000
"""A larger call gets more time, in proportion."""
# A fork already has numpy, opvm and a plugin's imports, so a worker starts in milliseconds.
_PROCESSES: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


@attrs.frozen
class Description:
    """What a back end says of itself."""

    offer: dict[str, list[str] | None]
    """Its ops, each with the names of the dtypes that it declares, or None."""
    misnamed: list[Misnamed]
    modes: tuple[str, ...]
    native: bool
    jobs: int
    stride: int
    fused: bytes
    """The fused ops of its process."""

    @classmethod
    def of(cls, backend: Backend) -> "Description":
        traits = backend.modes, backend.native, backend.jobs, backend.stride
        return cls(offer_of(backend), backend.misnamed(), *traits, carrying.exported())


class Worker:
    """Starts a new process when it needs one. What the back end prints is shown only if `verbose`."""

    def __init__(self, recipe: Recipe, timeout: float, verbose: bool = False) -> None:
        self.recipe, self.timeout = recipe, timeout
        self._folder = tempfile.TemporaryDirectory(prefix="opvm-")
        self._log = None if verbose else Path(self._folder.name, "output")
        self._process: Any = None
        self._channel: Any = None
        reference.names()  # loads the op packs before the fork, so that no worker has to
        started = time.monotonic()
        self.description = self._start()
        self.load_time = time.monotonic() - started
        carrying.adopt(self.description.fused)

    def run(self, case: Case, meanwhile: Callable[[], object] = lambda: None) -> list[Reply]:
        """The reply to each call of a case that has its data. A crash or a hang is the reply to all.

        `meanwhile` is work to do while the back end does its own.
        """
        if self._process is None:
            self._start()
        allowed = self.timeout * max(
            1, len(case.before) / 10, sum(call.size for call in case.calls) / _ELEMENTS_IN_TIME
        )
        try:
            send(self._channel, case)
            if not self._channel.poll(_AT_ONCE):
                meanwhile()
            replies = self._receive(allowed)
        except OSError:
            replies = self._death()
        return [replies] * len(case.calls) if isinstance(replies, NoAnswer) else replies

    def share_cores(self, processes: int) -> None:
        """For the process that runs now. A later one inherits its threads from this one."""
        if self._process is not None:
            send(self._channel, processes)

    def stop(self) -> None:
        """End the process, and with it whatever earlier calls left behind or started."""
        if self._process is not None:
            if sys.platform != "win32":
                with contextlib.suppress(ProcessLookupError, PermissionError):  # nothing is left of it
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.join()
            self._channel.close()
            self._process = None

    def close(self) -> None:
        self.stop()
        self._folder.cleanup()

    def _start(self) -> Description:
        self._channel, theirs = _PROCESSES.Pipe()
        self._process = _PROCESSES.Process(
            target=_serve, args=(self.recipe, _inherited(), theirs, self._channel, self._log)
        )
        gc.freeze()  # or the first collection in a fork copies the whole heap
        self._process.start()
        gc.unfreeze()
        theirs.close()
        reply = self._receive(max(self.timeout, LOAD_TIMEOUT))
        if isinstance(reply, NoAnswer):
            self.stop()
            raise BackendError(f"{self.recipe.name} cannot be loaded: {reply.message}")
        return reply

    def _receive(self, timeout: float) -> Any:
        try:
            if self._channel.poll(timeout):
                return receive(self._channel)
        except (EOFError, OSError):
            return self._death()
        except MemoryError:  # as with a shape that was read from damaged memory
            self.stop()
            return NoAnswer("memory", "its result is larger than this machine's memory")
        self.stop()
        return NoAnswer("hang", f"no answer after {timeout:.3g} s")

    def _death(self) -> NoAnswer:
        self._process.join(self.timeout)
        status = self._process.exitcode or 0
        self.stop()
        names = {-each.value: each.name for each in signal.Signals}
        cause = f"died of {names[status]}" if status in names else f"exited with status {status}"
        output = self._log.read_text(errors="replace") if self._log and self._log.exists() else ""
        last_words = output.partition("Fatal Python error")[0].strip().rpartition("\n")[2]
        return NoAnswer(
            "crash", f"the process {cause}" + f" after printing: {last_words[:200]}" * bool(last_words)
        )


def _inherited() -> bytes:
    """The fused ops that a worker needs to be told. A fork has them already."""
    return b"" if sys.platform == "linux" else carrying.exported()


def _serve(recipe: Recipe, fused: bytes, channel: Any, other_end: Any, log: Path | None) -> None:
    """The worker's process."""
    other_end.close()  # or this process would outlive the one that feeds it
    _prepare(log)
    try:
        carrying.adopt(fused)
        backend = recipe.make()
        description = Description.of(backend)
    except BaseException as error:
        send(channel, NoAnswer("raises", str(error) if isinstance(error, BackendError) else described(error)))
        return
    send(channel, description)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            if log:
                os.ftruncate(2, 0)  # only the last call's output says why it crashed
            if isinstance(message := receive(channel), Case):
                send(channel, answers(backend, message))
            else:
                threads.share_cores(message)


def _prepare(log: Path | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the process above ends this one
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.setpgid(0, 0)  # so that what a kernel starts can be ended with it
    if log:
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
    sys.stdout = sys.stderr
    faulthandler.enable()


def answers(backend: Backend, case: Case) -> list[Reply]:
    """Calls with equal attributes get one primitive, as a call in a loop of a program does."""
    primitives: dict[Any, Any] = {}
    replies, results = [], []
    for call in case.calls:
        try:
            op = call.primitive()
        except Exception as error:
            return [NoAnswer("error", our_bug(case.op, error).message)] * len(case.calls)
        replies.append(_reply(backend, primitives.setdefault(op, op), call, results))
    for i, (reply, result) in enumerate(zip(replies[:-1], results)):
        if isinstance(reply, Answer) and not identical(plain(result), reply.result):
            replies[i] = NoAnswer("memory", "a later call changed its result")
    return replies


def _reply(backend: Backend, op: Any, case: Case, results: list[Any]) -> Reply:
    """It also adds what the back end returned to `results`."""
    args = laid_out(case, op)
    results.append(None)
    try:
        with np.errstate(all="ignore"):
            result = results[-1] = backend.run(op, args)
        got, after = plain(result), plain(args)
    except (ReferenceBug, Unusable) as error:  # kernels call `result_type`, and other ops
        return NoAnswer("error", str(error))
    except Declined as error:
        return NoAnswer("declined", str(error))
    except NotImplementedError as error:
        return NoAnswer("unsupported", str(error) or "it raised NotImplementedError")
    except KernelFault as error:
        return NoAnswer(error.kind, str(error))
    except Exception as error:
        return NoAnswer("raises", described(error))
    changed = {
        i: arg for i, arg in enumerate(after) if i in op.access.writes or not identical(arg, case.args[i])
    }
    return Answer(got, changed, isinstance(result, Tensor) and any(result is arg for arg in leaves(args)))
