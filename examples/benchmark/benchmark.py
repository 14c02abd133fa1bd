"""Compare opvm with its peers on Linux, and print a Markdown table. docs/speed.md gives the method."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from tasks import LAYERS, recorded

HERE = Path(__file__).resolve().parent
NETWORKS = ("resnet50", "mobilenet_v2", "bert_base", "train_lenet5")
OTHERS = {
    "tiny": ("1,000 tiny ops in a program", "numpy"),
    "eager": ("1,000 eager calls", "mindspore"),
    "loop": ("a loop of 20,000 iterations", "mindspore"),
    **{name: (name.replace("_", " "), "onnx") for name in LAYERS},
    "scatter": ("ScatterAdd of 32 rows, compared with a copy of the table", "numpy"),
}
STARTS = 5
Pairs = list[tuple[float, float]]


class Side:
    """The process of one side. It is suspended while the other side runs, since idle threads spin."""

    def __init__(self, side: str, task: str, folder: Path, threads: int) -> None:
        counts = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], str(threads))
        command = [sys.executable, HERE / "tasks.py", side, task, folder]
        self.log = Path(f"{side}.log")
        start = time.perf_counter()
        with self.log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(command, env=os.environ | counts, text=True, bufsize=1, **pipes)
        self._reply()
        self.first_answer = time.perf_counter() - start
        self.measure()  # warms it up
        with np.load(f"{side}.npz") as file:
            self.answer = list(file.values())

    def _reply(self) -> str:
        return self.process.stdout.readline() or sys.exit(self.log.read_text())

    def measure(self) -> float:
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write("\n")
        seconds, self.peak = json.loads(self._reply())
        self.process.send_signal(signal.SIGSTOP)
        return seconds

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def compared(
    task: str, peer: str, folder: Path, starts: int, options: argparse.Namespace
) -> dict[str, Pairs]:
    """Our figure and the peer's, side by side, for each repeat."""
    found: dict[str, Pairs] = {"warm time": [], "first answer": [], "peak memory": []}
    for _ in range(starts):
        ours, theirs = (Side(side, task, folder, options.threads) for side in ("opvm", peer))
        try:
            for expected in (
                [theirs.answer, recorded(folder, "out/0")] if task == "model" else [theirs.answer]
            ):
                for got, want in zip(ours.answer, expected, strict=True):
                    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)
            found["warm time"] += [
                (ours.measure(), theirs.measure()) for _ in range(max(options.rounds // starts, 1))
            ]
            found["first answer"].append((ours.first_answer, theirs.first_answer))
            found["peak memory"].append((ours.peak, theirs.peak))
        finally:
            ours.close()
            theirs.close()
    return found


def row(measure: str, peer: str, pairs: Pairs) -> str:
    ratios = [ours / theirs for ours, theirs in pairs]
    scale, unit = (1e-6, "MB") if "memory" in measure else (1e3, "ms")
    ours, theirs = (f"{float(f'{median(side) * scale:.3g}'):,g} {unit}" for side in zip(*pairs))
    least, middle, most = (
        f"{r:.2f}" if r >= 0.1 else f"{r:.2g}" for r in (min(ratios), median(ratios), max(ratios))
    )
    return f"| {measure} | {ours} | {peer} | {theirs} | **{middle}** | {least} to {most} |"


def rows(options: argparse.Namespace) -> Iterator[str]:
    yield "| measure | opvm | peer | peer's figure | ratio | spread |\n|---|--:|---|--:|--:|--:|"
    for name in options.only:
        if name in OTHERS:
            measure, peer = OTHERS[name]
            yield row(measure, peer, compared(name, peer, HERE, 1, options)["warm time"])
            continue
        if not (options.networks / name / "expected.npz").exists():
            subprocess.run(
                [sys.executable, HERE / "networks.py", options.networks, name], check=True, stdout=2
            )
        found = compared("model", "mindspore", options.networks / name, STARTS, options)
        for measure, pairs in found.items():
            yield row(f"{name}, {measure}", "mindspore", pairs)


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
