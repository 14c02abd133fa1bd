"""The time of a small eager call under `opvm exec`, beside that on plain MindSpore."""

import shutil
import subprocess
import sys
import time

CALLS = 5000


def microseconds() -> float:
    import mindspore as ms

    # Without these, plain MindSpore spends its time on waking threads.
    ms.runtime.launch_blocking()
    ms.device_context.cpu.op_tuning.threads_num(1)
    x, rounds = ms.Tensor([1.0, 2.0, 3.0, 4.0]), []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(CALLS):
            y = ms.mint.mul(x, x)
        y.asnumpy()
        rounds.append(time.perf_counter() - start)
    return min(rounds) / CALLS * 1e6


def main() -> None:
    commands = [sys.executable], [shutil.which("opvm") or "opvm", "exec"]
    outputs = (subprocess.run([*x, __file__, "measure"], capture_output=True, check=True) for x in commands)
    plain, ours = (float(each.stdout.split()[-1]) for each in outputs)
    print(f"MindSpore {plain:.0f} microseconds, opvm exec {ours:.0f}: {ours / plain:.1f} times as long")


if __name__ == "__main__":
    print(microseconds()) if sys.argv[1:] else main()
