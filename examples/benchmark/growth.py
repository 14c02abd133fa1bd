"""How the time of each stage grows from a program of 10,000 calls to one of 100,000. Linear is 10."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from opvm import ops, vm


def stages(calls: int, path: Path) -> dict[str, float]:
    """The seconds of each stage, on a chain of reads and writes of 100 parameters."""
    weights = [vm.Parameter(vm.Tensor([1.0, 2.0]), name=f"w{i}") for i in range(100)]
    seconds = {}

    def function(x: vm.Tensor) -> vm.Tensor:
        for i in range(calls // 6):  # each pass is six calls, with those that the tracer adds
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


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.opvm")
        stages(1000, path)  # imports what the stages need
        rounds = [[stages(calls, path) for calls in (10_000, 100_000)] for _ in range(3)]
    print("| stage | 10,000 calls | 100,000 calls | growth |\n|---|--:|--:|--:|")
    for stage in rounds[0][0]:
        small, large = (median(each[stage] for each in size) for size in zip(*rounds))
        print(f"| {stage} | {small:.2f} s | {large:.1f} s | {large / small:.1f} |")


if __name__ == "__main__":
    main()
