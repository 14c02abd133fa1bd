"""The time and the peak memory of `opvm run` on a text program of 100,000 calls, from start to exit."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

CALLS = 100_000
COMMAND = "from opvm.tools.cli import main; raise SystemExit(main())"


def chain(calls: int) -> str:
    """Reads and writes of 100 parameters, as the tracer records them."""
    lines = ["version = 1", *(f"w{i} = Parameter(Tensor([1.0, 2.0], float32))" for i in range(100))]
    lines += ["def main(x0: float32[2]):", "    u0 = UpdateState(U)"]
    for i in range(calls // 6):
        lines += [
            f"    load{i} = Load(w{i % 100}, u{i})",
            f"    mul{i} = Mul(x{i}, load{i})",
            f"    x{i + 1} = Tanh(mul{i})",
            f"    read{i} = UpdateState(u{i}, load{i})",
            f"    assign{i} = Assign(w{i % 100}, x{i + 1}, read{i})",
            f"    u{i + 1} = UpdateState(read{i}, assign{i})",
        ]
    return "\n".join([*lines, f"    return Depend(x{calls // 6}, u{calls // 6})\n"])


def measured(path: Path) -> tuple[float, float]:
    """The seconds of CPU time, and the peak resident memory in MB."""
    process = subprocess.Popen([sys.executable, "-c", COMMAND, "run", path], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit("the run failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.opvm")
        path.write_text(chain(CALLS))
        seconds, memory = map(median, zip(*(measured(path) for _ in range(3))))
    print(f"a program of {CALLS:,} calls, loaded and run: {seconds:.1f} s, {memory:.0f} MB")


if __name__ == "__main__":
    main()
