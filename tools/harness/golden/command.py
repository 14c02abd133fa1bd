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
from ....vm.primitive import Primitive
from ....vm.values.tensor import wrap
from ....vm.values.trees import mapped
from ...backends.base import Backend, BackendError, KernelFault, Offer, Unusable
from ..cases.values import main_dtype, plain
from ..judging.oracle import Oracle
from .folder import UNSUPPORTED, Folder, as_launched, write_folder

DIR = "{dir}"
_NOT_RUN = (126, 127)
"""The shell's own statuses, for a program that it cannot find or start."""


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
            write_folder(folder := Path(root, "case"), case, self._suffix)
            self._execute(folder)
            answer = Folder.at(folder).answer(Oracle(case))
        for i, x in answer.after.items():
            if x is not None:
                args[i].assign_value(wrap(x))
        return mapped(lambda x: wrap(x) if isinstance(x, np.ndarray) else x, answer.result)

    def _execute(self, folder: Path) -> None:
        line = self._command.replace(DIR, str(folder))
        done = subprocess.run(line, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        printed, status = done.stdout.decode(errors="replace"), done.returncode
        sys.stderr.write(printed)
        last_words = printed.strip().rpartition("\n")[2][:200].replace(str(folder), DIR)
        cause = f"the command exited with status {status}" + f" after printing: {last_words}" * bool(
            last_words
        )
        if status in _NOT_RUN:
            raise Unusable(cause)
        if status and not (folder / UNSUPPORTED).is_file():
            raise Crash(cause) if status < 0 or 128 < status < 160 else Refused(cause)
