"""A shell command as a back end. It gets a case's folder, and adds the outputs."""

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....ops.base.case import Case
from ....registry import reference
from ....vm.errors import FormatError
from ....vm.primitive import Primitive
from ....vm.values.tensor import wrap
from ....vm.values.trees import mapped
from ...backends.base import Backend, BackendError, KernelFault, Offer, Unusable
from ..cases.values import main_dtype, plain
from ..judging.oracle import Oracle
from .files import FileFault
from .folder import UNSUPPORTED, Folder, as_launched

DIR = "{dir}"
_NOT_RUN = (126, 127, 255)
"""The shell's own statuses, for a program that it cannot find or start, and that of ssh for a dead link."""


class Crash(KernelFault):
    kind = "crash"


class Refused(KernelFault):
    kind = "raises"


class Command(Backend):
    def __init__(self, command: str, suffix: str) -> None:
        super().__init__()
        if DIR not in command:
            raise BackendError(f"it needs {DIR} where the folder of a case goes, as in './run {DIR}'")
        self._command, self._suffix = command, suffix
        # The path may stand in any quotes, and pass through the shell of another machine too.
        self._root = usual if shlex.quote(usual := tempfile.gettempdir()) == usual else "/tmp"

    def ops(self) -> Offer:
        return dict.fromkeys(reference.names())

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        given = plain(tuple(op.operands(args)))
        case = as_launched(Case(given, plain(op.attributes), op=op.name, id=op.name, dtype=main_dtype(given)))
        with tempfile.TemporaryDirectory(prefix="opvm-", dir=self._root) as root:
            folder = Folder.with_tensors(Path(root, "case"), case, self._suffix)
            folder.describe()
            last_words = self._execute(folder.path)
            try:
                answer = folder.answer(Oracle(case))
            except FileFault as error:
                raise FileFault(f"{error}; the command exited with status 0{last_words}") from None
            except FormatError as error:
                raise Unusable(str(error).replace(str(folder.path), DIR)) from None
        for i, x in answer.after.items():
            if x is not None:
                args[i].assign_value(wrap(x))
        return mapped(lambda x: wrap(x) if isinstance(x, np.ndarray) else x, answer.result)

    def _execute(self, folder: Path) -> str:
        """It gives the end of a sentence, with the last line that the command printed."""
        line = self._command.replace(DIR, str(folder))
        done = subprocess.run(line, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        printed, status = done.stdout.decode(errors="replace"), done.returncode
        sys.stderr.write(printed)
        last_line = printed.strip().rpartition("\n")[2][:200].replace(str(folder), DIR)
        last_words = f" after printing: {last_line}" * bool(last_line)
        cause = f"the command exited with status {status}{last_words}"
        if status in _NOT_RUN:
            raise Unusable(cause)
        if status < 0 or 128 < status < 160:
            raise Crash(cause)
        if status and not (folder / UNSUPPORTED).is_file():
            raise Refused(f"exit status {status}{last_words}")
        return last_words
