"""The benchmark's tasks on right answers at real sizes: making them, and judging a kernel by them."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SIZE = 4096
GOLDEN = ("Softmax", "SiLU", "GeluExt", "RmsNorm", "MatMul", "Add", "SumExt")

MAIN = "import sys; from opvm.tools.cli import main; sys.exit(main())"
PROGRAM = """version = 1
def main(x: float16[2048, 4096], w: float16[4096, 2048]):
    return MatMul(x, w)
"""
KERNEL = """import numpy as np
from opvm import ops, vm
from opvm.registry import vm_impl_registry

@vm_impl_registry.register(ops.MatMul)
def matmul(op):
    def run(x, w):
        x, w = x.asnumpy().astype(np.float32), w.asnumpy().astype(np.float32)
        return vm.Tensor((x[:, :{terms}] @ w[:{terms}]).astype(np.float16))
    return run
"""


def golden(side: str, _: Path, name: str) -> Callable[[], list[Any]]:
    """From float16 to the answer in float64, rounded to float16."""
    rng = np.random.default_rng(0)
    x, y = (rng.standard_normal((SIZE, SIZE), np.float32).astype(np.float16) for _ in "xy")
    arrays = {"RmsNorm": [x, y[0]], "MatMul": [x, y], "Add": [x, y]}.get(name, [x])
    if side == "opvm":
        from opvm import ops, vm

        run, args = vm.precise(getattr(ops, name)()), [*map(vm.Tensor, arrays), *[-1] * (name == "SumExt")]
        return lambda: [(run(*args)[0] if name == "RmsNorm" else run(*args)).asnumpy()]
    import torch
    from torch.nn import functional

    function = {
        "Softmax": lambda x: torch.softmax(x, -1),
        "SiLU": functional.silu,
        "GeluExt": functional.gelu,
        "RmsNorm": lambda x, gamma: functional.rms_norm(x, [SIZE], gamma, 1e-6),
        "MatMul": torch.matmul,
        "Add": torch.add,
        "SumExt": lambda x: x.sum(-1),
    }[name]
    tensors = list(map(torch.from_numpy, arrays))
    return lambda: [function(*(each.double() for each in tensors)).half().numpy()]


def diff(side: str, _: Path, is_right: bool) -> Callable[[], list[Any]]:
    """The whole command, with a kernel that has every term or drops the last 64, against one product."""
    if side == "numpy":
        x, w = np.ones((2048, 4096)), np.ones((4096, 2048))
        return lambda: [x @ w][:0]
    Path("product.opvm").write_text(PROGRAM)
    Path("kernel.py").write_text(KERNEL.format(terms=4096 if is_right else 4032))

    def job() -> list[Any]:
        command = [sys.executable, "-c", MAIN, "diff", "product.opvm", "--backend", "kernel.py"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == (not is_right), done.stdout + done.stderr
        return []

    return job
