"""Causal attention in float16 under `vm.precise`, beside PyTorch's in float64: time and memory.

`python examples/benchmark/attention.py [--heads 32] [--tokens 4096]` needs PyTorch. Both run on one thread,
each in a new process, whose peak memory includes Python, the libraries and the inputs.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

WIDTH = 128


def with_opvm(q: Any, k: Any, v: Any) -> Callable[[], Any]:
    from opvm import ops, vm

    op = ops.FlashAttentionScore(q.shape[1], scale_value=WIDTH**-0.5, input_layout="BNSD", sparse_mode=2)
    mask = vm.Tensor(np.triu(np.ones((2048, 2048), np.uint8), 1))
    inputs = *map(vm.Tensor, (q, k, v)), None, None, None, mask
    return lambda: vm.precise(op)(*inputs)[3].asnumpy()


def with_pytorch(q: Any, k: Any, v: Any) -> Callable[[], Any]:
    import torch

    inputs = [torch.from_numpy(x).double() for x in (q, k, v)]
    return lambda: torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True).numpy()


def measure(prepare: Callable[..., Any], heads: int, tokens: int, repeats: int) -> tuple[float, float, Any]:
    """The least CPU seconds of a call, the peak memory in GB, and the last head of the result."""
    rng = np.random.default_rng(0)
    run = prepare(
        *(rng.standard_normal((1, heads, tokens, WIDTH), np.float32).astype(np.float16) for _ in "qkv")
    )
    seconds, head = [], None
    for _ in range(repeats):
        start = time.process_time()
        head = run()[0, -1].astype(np.float64)
        seconds.append(time.process_time() - start)
    unit = 1 if sys.platform == "darwin" else 1024
    return min(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9, head


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--heads", 32), ("--tokens", 4096), ("--repeats", 2)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    found = []
    for name, prepare in (("opvm", with_opvm), ("PyTorch", with_pytorch)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            found.append(process.submit(measure, prepare, *vars(options).values()).result())
        print(f"{name:8} {found[-1][0]:6.2f} s {found[-1][1]:6.2f} GB")
    (ours, _, y), (theirs, _, right) = found
    print(f"opvm takes {ours / theirs:.2f} times as long; the results differ by {abs(y - right).max():.1e}")


if __name__ == "__main__":
    main()
