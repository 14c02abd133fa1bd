"""How the time of each stage grows from a program of 10,000 calls to one of 100,000. Linear is 10."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from opvm import ops, vm


def stages(calls: int, path: Path) -> dict[str, float]:
    """The seconds of each stage, on a chain of reads and writes of 100 parameters."""
    weights = [vm.Parameter(vm.Tensor([1.0, 2.0]), name=f"w{i}") for i in range(100)]
    seconds = {}

    def function(x: vm.Tensor) -> vm.Tensor:
        for i in range(calls // 6):  # a round is six calls, with those that the tracer adds
            x = ops.Tanh()(x * weights[i % 100])
            ops.Assign()(weights[i % 100], x)
        return x

    def timed(stage: str, job: Callable[..., Any], *args: Any) -> Any:
        start = time.process_time()
        result = job(*args)
        seconds[stage] = time.process_time() - start
        return result

    x = vm.Tensor([0.5, 0.5])
    timed("save", vm.save, timed("trace", vm.trace, function, x), path)
    program = timed("load", vm.load, path)
    timed("passes", vm.optimize, program)
    timed("verify", vm.verify, program)
    timed("first run", program, x)
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        _, small, large = (stages(calls, Path(folder, "chain.opvm")) for calls in (1000, 10_000, 100_000))
    print("| stage | 10,000 calls | 100,000 calls | growth |\n|---|--:|--:|--:|")
    for stage in small:
        print(
            f"| {stage} | {small[stage]:.2f} s | {large[stage]:.1f} s | {large[stage] / small[stage]:.1f} |"
        )
