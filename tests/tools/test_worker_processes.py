"""Nothing that a run starts outlives it."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

STUCK = """
    import ctypes, os, subprocess, tempfile

    @kernel("Neg")
    def _(op, x):
        tempfile.mkdtemp()
        children = [subprocess.Popen(["sleep", "60"], start_new_session=daemon) for daemon in (False, True)]
        with open("ids.partial", "w") as file:
            print(os.getpid(), os.getppid(), *(child.pid for child in children), file=file)
        os.replace("ids.partial", "ids")
        ctypes.PyDLL(None).sleep(60)  # in C, with the GIL held
"""


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.mark.parametrize(
    ("send", "sent"),
    [(os.kill, "SIGTERM"), (os.kill, "SIGKILL"), (os.killpg, "SIGKILL"), (None, "a timeout")],
)
def test_no_process_and_no_temporary_folder_is_left(tmp_path, kernel_file, send, sent):
    (scratch := tmp_path / "scratch").mkdir()
    program = "from opvm.tools.cli import main; main()"
    words = "test", kernel_file(STUCK), "--budget", "1", "--timeout", "60" if send else "2"
    with subprocess.Popen(
        [sys.executable, "-c", program, *words],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        start_new_session=True,
    ) as command:
        assert soon((tmp_path / "ids").exists)
        if send:
            assert any(scratch.iterdir())
            send(command.pid, getattr(signal, sent))
    started = (tmp_path / "ids").read_text().split()
    assert soon(lambda: not any(map(is_alive, started)) and not any(scratch.iterdir()))


BY_PROCESS = """
    import os, time

    time.sleep({load})

    @kernel("Abs")
    def same(op, x):
        open(f"{{x.dtype.name}}.{{os.getppid()}}.seen", "w").close()
        return right(op, x) if x.dtype.name == "uint32" else vm.Tensor(x.asnumpy() + 1)
"""


def test_testers_share_the_dtypes_of_one_op_and_report_as_one_would(reporting, kernel_file, tmp_path):
    words = "test", kernel_file(BY_PROCESS.format(load=0)), "--dtypes", "int16", "uint16", "uint32"
    shared = reporting(*words, "-j", 2).json["ops"]["Abs"]
    assert len({path.suffixes[0] for path in tmp_path.glob("*.seen")}) == 2
    alone = reporting(*words, "-j", 1).json["ops"]["Abs"]
    assert shared == alone and [x["status"] for x in alone["dtypes"].values()] == ["fail", "fail", "pass"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_kernel_that_keeps_its_first_dtype_fails_with_any_number_of_testers(reporting, kernel_file, jobs):
    name = kernel_file("""
        first = []

        @kernel("Abs")
        def compiled_once(op, x):
            first.append(x.asnumpy().dtype)
            return vm.Tensor(abs(x.asnumpy().astype(first[0])), x.dtype)
    """)
    found = reporting("test", name, "--dtypes", "uint16", "uint32", "-j", jobs).json["ops"]["Abs"]["dtypes"]
    assert {dtype: each["status"] for dtype, each in found.items()} == {"uint16": "pass", "uint32": "fail"}


def test_a_back_end_that_loads_slowly_is_loaded_once_for_one_op(reporting, kernel_file, tmp_path):
    done = reporting(
        "test", kernel_file(BY_PROCESS.format(load=0.6)), "--dtypes", "uint16", "uint32", "-j", 2
    )
    assert done.status == 1 and len({path.suffixes[0] for path in tmp_path.glob("*.seen")}) == 1


def test_a_tester_that_dies_costs_only_its_op(reporting, kernel_file):
    name = kernel_file("""
        import os, signal

        kernel("Abs")(lambda op, x: os.kill(os.getppid(), signal.SIGKILL))
        kernel("Neg")(right)
    """)
    done = reporting("test", name, "--dtypes", "int8", "--budget", 5, "-j", 1)
    assert {op: each["status"] for op, each in done.json["ops"].items()} == {"Abs": "error", "Neg": "pass"}
    assert done.status == 2 and "Abs: the process that tests" in done.err
