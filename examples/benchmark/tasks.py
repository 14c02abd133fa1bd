"""What the benchmark times. `python tasks.py SIDE TASK FOLDER` runs one side of one task.

A task is a function that prepares one side and returns the job to time. The job returns numpy arrays.
"""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from golden_tasks import GOLDEN, diff, golden

Job = Callable[[], list[Any]]

TINY_CALLS = 1000


def mindspore() -> Any:
    import mindspore as ms

    ms.set_device("CPU")
    ms.device_context.cpu.op_tuning.threads_num(int(os.environ["OMP_NUM_THREADS"]))
    return ms


def recorded(folder: Path, prefix: str) -> list[Any]:
    with np.load(folder / "expected.npz") as file:
        return [file[f"{prefix}/{i}"] for i in range(sum(key.startswith(f"{prefix}/") for key in file))]


def model(side: str, folder: Path, step: int = 0, after_passes: bool = True) -> Job:
    """An exported program, which both sides load from the same file."""
    if side == "opvm":
        from opvm import vm

        program = vm.load(folder / "model.mindir")
        run, tensor = vm.optimize(program) if after_passes else program, vm.Tensor
    else:
        ms = mindspore()
        ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O0"})
        run, tensor = ms.nn.GraphCell(ms.load(str(folder / "model.mindir"))), ms.Tensor
    inputs = list(map(tensor, recorded(folder, f"in/{step}")))

    def job() -> list[Any]:
        result = run(*inputs)
        return [each.asnumpy() for each in (result if isinstance(result, tuple) else [result])]

    return job


def loop(side: str, _: Path) -> Job:
    """The longest of the loop's recorded calls."""
    folder = Path(__file__).with_name("control_while_long")
    return model(side, folder, max(range(2), key=lambda step: recorded(folder, f"in/{step}")[1]))


def decode(side: str, folder: Path) -> Job:
    """The ninth token of SmolLM2-135M in float32. opvm leaves the bfloat16 weights on disk."""
    tokens = np.arange(100, 109, dtype=np.int32)[None]
    if side == "opvm":
        from opvm import vm

        program = vm.load(folder / "step.mindir")
        vm.load_checkpoint(folder, program.parameters, partial=True)
        for i in range(8):
            program(tokens[:, i : i + 1], np.int32([i]))
        return lambda: [program(tokens[:, 8:], np.int32([8])).asnumpy()]
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_grad_enabled(False)
    network, ids = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), torch.tensor(tokens)
    cache = network(ids[:, :8]).past_key_values

    def job() -> list[Any]:
        cache.crop(8)
        return [network(ids[:, 8:], past_key_values=cache).logits.numpy()]

    return job


def chain(functions: list[Any], x: Any, y: Any) -> Any:
    for function in functions:
        x = function(x, y)
    return x


def tiny_ops(side: str, _: Path, eagerly: bool = False) -> Job:
    x, y = np.float32([1, 2, 3, 4]), np.float32([0.5, -1, 0.25, 0])
    names = [("Add", "Mul", "Sub")[i % 3] for i in range(TINY_CALLS)]
    if side == "numpy":
        functions = [{"Add": np.add, "Mul": np.multiply, "Sub": np.subtract}[name] for name in names]
        return lambda: [chain(functions, x, y)]
    if side == "opvm":
        from opvm import ops, vm
    else:
        vm = mindspore()
        ops = vm.ops
    run = partial(chain, [getattr(ops, name)() for name in names])
    tensors = vm.Tensor(x), vm.Tensor(y)
    run = run if eagerly else vm.trace(run, *tensors)
    return lambda: [run(*tensors).asnumpy()]


def onnx_job(op: str, inputs: dict[str, Any], attributes: dict[str, Any]) -> Job:
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(helper.make_node(op, list(inputs), ["y"], **attributes))
    return lambda: evaluator.run(None, inputs)


def layer(side: str, _: Path, name: str) -> Job:
    """One layer of ResNet-50, MobileNetV2 or a U-Net, at batch 1."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal(
        (1, 144 if name == "depthwise" else 8 if name == "resize" else 64, 56, 56), np.float32
    )
    group = x.shape[1] if name == "depthwise" else 1
    w = rng.standard_normal((x.shape[1], x.shape[1] // group, 3, 3), np.float32) / 9
    if side == "onnx":
        window = {"kernel_shape": [3, 3], "strides": [2, 2]}
        if name in ("conv", "depthwise"):
            return onnx_job("Conv", {"x": x, "w": w}, {"pads": [1] * 4, "group": group})
        if name == "resize":
            return onnx_job(
                "Resize", {"x": x, "roi": None, "scales": np.float32([1, 1, 2, 2])}, {"mode": "linear"}
            )
        return onnx_job("MaxPool" if name == "max_pool" else "AveragePool", {"x": x}, window)
    from opvm import ops, vm

    conv = ops.Conv2D(len(w), 3, pad_mode="pad", pad=1, group=group), vm.Tensor(w)
    op, *rest = {
        "max_pool": (ops.MaxPool(3, 2),),
        "average_pool": (ops.AvgPool(3, 2),),
        "resize": (ops.ResizeBilinearV2(half_pixel_centers=True), (112, 112)),
    }.get(name, conv)
    tensor = vm.Tensor(x)
    return lambda: [op(tensor, *rest).asnumpy()]


def scatter(side: str, _: Path) -> Job:
    """ScatterAdd of 32 rows, against one copy of the table. Both give the rows after the first call."""
    table, rows = np.ones((1_000_000, 64), np.float32), np.arange(32) * 31_001
    if side == "numpy":
        return lambda: [table.copy()[rows] + 1]
    from opvm import ops, vm

    weights, indices, updates = vm.Parameter(table), vm.Tensor(rows), vm.Tensor(table[:32])
    add, gather = ops.ScatterAdd(), ops.Gather()
    return lambda: [gather(add(weights, indices, updates), indices, 0).asnumpy()]


LAYERS = ["conv", "depthwise", "max_pool", "average_pool", "resize"]
TASKS: dict[str, Callable[[str, Path], Job]] = {
    "model": model,
    "plain model": partial(model, after_passes=False),
    "decode": decode,
    **{name: partial(golden, name=name) for name in GOLDEN},
    "diff_right": partial(diff, is_right=True),
    "diff_wrong": partial(diff, is_right=False),
    "loop": loop,
    "tiny": tiny_ops,
    "eager": partial(tiny_ops, eagerly=True),
    "scatter": scatter,
    **{name: partial(layer, name=name) for name in LAYERS},
}


def serve(side: str, task: str, folder: str) -> None:
    """Answer once, and then time the job each time a line arrives."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # MindSpore prints too
    job = TASKS[task](side, Path(folder))
    answer = job()
    print(file=replies)
    np.savez(f"{side}.npz", *answer)
    for _ in sys.stdin:
        times = []
        while sum(times) < 0.3:
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
        print(json.dumps([times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024]), file=replies)


if __name__ == "__main__":
    serve(*sys.argv[1:])
