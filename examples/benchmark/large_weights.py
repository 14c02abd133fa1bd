"""The private memory of a forward pass through 6.4 GB of bfloat16 weights. It needs Linux.

The decoder has the sizes of Llama 3.2 3B, random weights and no rotary embedding. Its weights are written to
a temporary folder as safetensors, and a second process loads and runs them.
"""

import re
import subprocess
import sys
import tempfile
import threading
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from opvm import ops, vm

LAYERS, HIDDEN, INNER, GROUPS, SIZE, WORDS, TOKENS = 28, 3072, 8192, 8, 128, 128_256, 32


def decoder() -> vm.Program:
    """Its parameters are zeros, which take no memory."""
    builder = vm.Builder()
    main = builder.function("main", "ids")
    call = main.call

    @cache
    def weight(layer: str, *shape: int) -> Any:
        zeros = vm.Parameter(vm.Tensor(dtype=vm.bfloat16, shape=shape), f"{layer}.weight")
        return call(ops.Load(), zeros, vm.U)

    def linear(layer: str, x: Any, inputs: int, outputs: int) -> Any:
        return call(ops.Dense(), x, weight(layer, outputs, inputs))

    def norm(layer: str, x: Any) -> Any:
        return call(ops.TupleGetItem(), call(ops.RmsNorm(), x, weight(layer, HIDDEN)), 0)

    def heads(layer: str, x: Any, outputs: int) -> Any:
        split = call(ops.Reshape(), linear(layer, x, HIDDEN, outputs), (TOKENS, GROUPS, -1, SIZE))
        return call(ops.Transpose(), split, (1, 2, 0, 3))

    mask = vm.Tensor(np.triu(np.full((TOKENS, TOKENS), -np.inf), 1), vm.bfloat16)
    x = call(ops.Gather(), weight("embed", WORDS, HIDDEN), main.inputs[0], 0)
    for block in (f"layers.{i}" for i in range(LAYERS)):
        h = norm(f"{block}.norm1", x)
        q = heads(f"{block}.attention.q", h, HIDDEN)
        k, v = (heads(f"{block}.attention.{name}", h, GROUPS * SIZE) for name in "kv")
        scores = call(ops.Muls(), call(ops.BatchMatMul(transpose_b=True), q, k), SIZE**-0.5)
        h = call(ops.BatchMatMul(), call(ops.Softmax(), call(ops.Add(), scores, mask)), v)
        h = call(ops.Reshape(), call(ops.Transpose(), h, (2, 0, 1, 3)), (TOKENS, HIDDEN))
        x = call(ops.Add(), x, linear(f"{block}.attention.out", h, HIDDEN, HIDDEN))
        h = norm(f"{block}.norm2", x)
        gate, up = (linear(f"{block}.mlp.{name}", h, HIDDEN, INNER) for name in ("gate", "up"))
        h = call(ops.Mul(), call(ops.SiLU(), gate), up)
        x = call(ops.Add(), x, linear(f"{block}.mlp.down", h, INNER, HIDDEN))
    main.returns(linear("embed", norm("norm", x), HIDDEN, WORDS))
    return builder.build()


def write_weights(folder: str) -> None:
    rng = np.random.default_rng(0)
    numbers = vm.Tensor(rng.standard_normal(2**20 + 7) * 0.02, vm.bfloat16).asnumpy()
    drawn = cache(lambda shape: vm.Tensor(np.resize(numbers, shape)))
    weights = {name: drawn(x.shape) for name, x in decoder().parameters.items()}
    vm.save_checkpoint(weights, folder, shard_bytes=2 * 10**9)


def private_bytes() -> int:
    """The resident memory that no file backs. The system can drop the pages of a mapped file at any time."""
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def forward(folder: str) -> None:
    samples, done = [private_bytes()], threading.Event()

    def sample() -> None:
        while not done.wait(0.005):
            samples.append(private_bytes())

    threading.Thread(target=sample, daemon=True).start()
    start, program = time.perf_counter(), decoder()
    vm.load_checkpoint(folder, into=program.parameters)
    loaded, at_rest = time.perf_counter(), private_bytes()
    logits = program(vm.Tensor(np.arange(TOKENS) * 4001)).astype(vm.float32).asnumpy()
    done.set()
    if not (np.isfinite(logits).all() and logits.any()):
        raise SystemExit("the logits are not those of random weights")
    size = sum(x.nbytes for x in program.parameters.values())
    print(f"{size / 1e9:.1f} GB of weights: loaded in {loaded - start:.1f} s with {at_rest / 1e6:.0f} MB")
    print(f"{TOKENS} tokens: {time.perf_counter() - loaded:.1f} s, at most {max(samples) / 1e6:,.0f} MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        forward(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as temporary:
            write_weights(temporary)
            subprocess.run([sys.executable, __file__, temporary], check=True)
