"""Compare opvm with its peers on Linux, and print a Markdown table. docs/speed.md gives the method."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, mean, median

import numpy as np
from golden_tasks import GOLDEN
from tasks import LAYERS, recorded

HERE = Path(__file__).resolve().parent
NETWORKS = ("resnet50", "mobilenet_v2", "bert_base", "train_lenet5")
OTHERS = {
    **{name: (f"{name} in float64", "torch") for name in GOLDEN},
    "diff_right": ("`opvm diff` of a right MatMul, compared with one float64 product", "numpy"),
    "diff_wrong": ("the same of a wrong MatMul", "numpy"),
    "decode": ("a decode step of SmolLM2-135M", "torch"),
    "tiny": ("1,000 tiny ops in a program", "numpy"),
    "eager": ("1,000 eager calls", "mindspore"),
    "loop": ("a loop of 20,000 iterations", "mindspore"),
    **{name: (name.replace("_", " "), "onnx") for name in LAYERS},
    "scatter": ("ScatterAdd of 32 rows, compared with a copy of the table", "numpy"),
}
STARTS = 5
SLOW = ("MatMul", "diff_right", "diff_wrong")
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
Pairs = list[tuple[float, float]]


class Side:
    """The process of one side. It is suspended while the other side runs, since idle threads spin."""

    def __init__(self, side: str, task: str, folder: Path, threads: int) -> None:
        counts = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], str(threads))
        counts |= {"ONEDNN_MAX_CPU_ISA": "AVX2"} if side == "mindspore" else {}
        command = [sys.executable, HERE / "tasks.py", side, task, folder]
        self.log = Path(f"{side}.log")
        start = time.perf_counter()
        with self.log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(command, env=os.environ | counts, text=True, bufsize=1, **pipes)
        self._reply()
        self.first_answer = time.perf_counter() - start
        self.best = float("inf")
        self.measure()  # warms it up
        with np.load(f"{side}.npz") as file:
            self.answer = list(file.values())

    def _reply(self) -> str:
        return self.process.stdout.readline() or sys.exit(self.log.read_text())

    def measure(self) -> float:
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write("\n")
        times, self.peak = json.loads(self._reply())
        self.process.send_signal(signal.SIGSTOP)
        self.best = min(self.best, *times)
        return mean(times)

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def compared(
    task: str, peer: str, folder: Path, starts: int, options: argparse.Namespace
) -> dict[str, Pairs]:
    """Our figure and the peer's, side by side, for each repeat."""
    found: dict[str, Pairs] = {"warm time": [], "best call": [], "first answer": [], "peak memory": []}
    for _ in range(starts):
        ours, theirs = (Side(side, task, folder, options.threads) for side in ("opvm", peer))
        try:
            for expected in [theirs.answer, *([recorded(folder, "out/0")] if "model" in task else [])]:
                for got, want in zip(ours.answer, expected, strict=True):
                    tolerance = 2e-3 if got.dtype == np.float16 else 1e-4
                    np.testing.assert_allclose(got, want, rtol=tolerance, atol=1e-4)
            rounds = max(options.rounds // (STARTS if task in SLOW else starts), 1)
            found["warm time"] += [(ours.measure(), theirs.measure()) for _ in range(rounds)]
            found["best call"].append((ours.best, theirs.best))
            found["first answer"].append((ours.first_answer, theirs.first_answer))
            found["peak memory"].append((ours.peak, theirs.peak))
        finally:
            ours.close()
            theirs.close()
    return found


def ratio(pairs: Pairs) -> float:
    return median(ours / theirs for ours, theirs in pairs)


def row(measure: str, peer: str, pairs: Pairs, is_best: bool = False) -> str:
    """The median of the pairs, or the best figure of each side."""
    ratios, figures = (
        [ours / theirs for ours, theirs in pairs],
        list(map(min if is_best else median, zip(*pairs))),
    )
    scale, unit = (1e-6, "MB") if "memory" in measure else (1e3, "ms")
    ours, theirs = (f"{float(f'{figure * scale:.3g}'):,g} {unit}" for figure in figures)
    typical = figures[0] / figures[1] if is_best else ratio(pairs)
    least, middle, most = (
        f"{r:.2f}" if r >= 0.1 else f"{r:.2g}" for r in (min(ratios), typical, max(ratios))
    )
    return f"| {measure} | {ours} | {peer} | {theirs} | **{middle}** | {least} to {most} |"


def decoder(folder: Path) -> Path:
    """A folder with the published weights, and one step that is exported for them."""
    from huggingface_hub import hf_hub_download

    if not (folder / "step.mindir").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("config.json", "model.safetensors"):
            shutil.copy(hf_hub_download(DECODER, name), folder)
        export = [
            sys.executable,
            HERE.parent / "llama" / "export.py",
            folder / "config.json",
            folder / "step",
        ]
        subprocess.run([*export, "--tokens=1", "--cache=256"], check=True, stdout=2)
    return folder


def network_rows(folder: Path, options: argparse.Namespace) -> Iterator[str]:
    if not (folder / "expected.npz").exists():
        subprocess.run(
            [sys.executable, HERE / "networks.py", folder.parent, folder.name], check=True, stdout=2
        )
    plain = compared("plain model", "mindspore", folder, STARTS, options)
    yield row(f"{folder.name}, best call", "mindspore", plain["best call"], is_best=True)
    passed = compared("model", "mindspore", folder, 1, options)
    yield row(f"{folder.name}, median after `vm.optimize`", "mindspore", passed["warm time"])
    for measure in ("first answer", "peak memory"):
        yield row(f"{folder.name}, {measure}", "mindspore", plain[measure])


def rows(options: argparse.Namespace) -> Iterator[str]:
    yield "| measure | opvm | peer | peer's figure | ratio | spread |\n|---|--:|---|--:|--:|--:|"
    ratios = {}
    for name in options.only:
        if name in NETWORKS:
            yield from network_rows(options.networks / name, options)
            continue
        measure, peer = OTHERS[name]
        folder = decoder(options.networks / "smollm2") if name == "decode" else HERE
        pairs = compared(name, peer, folder, 1, options)["warm time"]
        ratios[name] = ratio(pairs)
        yield row(measure, peer, pairs)
        if name == GOLDEN[-1] and ratios.keys() >= set(GOLDEN):
            overall = geometric_mean(map(ratios.get, GOLDEN))
            yield f"| their geometric mean | | {peer} | | **{overall:.2f}** | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", type=lambda text: Path(text).resolve(), help="a folder for the exports")
    parser.add_argument("--only", nargs="+", choices=[*NETWORKS, *OTHERS], default=[*NETWORKS, *OTHERS])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=20, help="timings of each side (default: 20)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for line in rows(options):
            print(line, flush=True)


if __name__ == "__main__":
    main()
