"""The tensor files of a dump, by step and by launch."""

import csv
import io
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....vm.errors import FormatError, require
from ....vm.values import dtypes

_NAME = re.compile(r"(\w+)\.([^.]+)\.\d+\.\d+\.(\d+)\.(input|output)\.(\d+)\.(\w+?)(?:\.(\w+))?\.npy")
_HOST_FORMATS = ("DefaultFormat", "ND", "NCHW", "NCDHW", "NCL")
PARAMETER = "Parameter"
"""What a parameter's file has in place of an op."""


class Unjudged(Exception):
    """A kernel cannot be judged. The message is the reason, in words that other kernels may share."""


@attrs.frozen
class File:
    path: Path
    format: str

    def read(self) -> NDArray[Any]:
        if self.format not in _HOST_FORMATS:
            raise Unjudged(f"a tensor is in the device's format {self.format}; dump with trans_flag")
        data = self.path.read_bytes()
        is_bfloat16 = b"'<E2'" in data[:64]  # MindSpore's own code, which numpy does not know
        try:
            array = np.lib.format.read_array(io.BytesIO(data.replace(b"'<E2'", b"'<u2'", is_bfloat16)))
            array = array.view(dtypes.bfloat16.numpy) if is_bfloat16 else array
            dtypes.dtype(array.dtype)
        except (ValueError, TypeError, EOFError) as error:
            raise FormatError(f"{self.path}: it cannot be read as a tensor ({error})") from None
        return array

    def read_if_plain(self) -> NDArray[Any] | None:
        """For a value that one can do without: None if it is in a device's format."""
        return self.read() if self.format in _HOST_FORMATS else None


@attrs.define
class Launch:
    op: str
    name: str
    time: int
    inputs: dict[int, File] = attrs.Factory(dict)
    outputs: dict[int, File] = attrs.Factory(dict)


@attrs.frozen
class Step:
    """One run of one graph, in the folder NET/GRAPH/ITERATION."""

    folder: Path
    launches: list[Launch]
    """In the order of time."""
    parameters: dict[str, File]
    """Their values after the step."""

    @property
    def graph(self) -> str:
        return self.folder.resolve().parent.name

    @property
    def graph_file(self) -> Path:
        return self.folder / f"../../../graphs/ms_output_trace_code_graph_{self.graph}.pb"

    def follows(self, other: "Step") -> bool:
        is_numbered = self.folder.name.isdecimal() and other.folder.name.isdecimal()
        return (
            is_numbered
            and self.folder.parent == other.folder.parent
            and int(self.folder.name) == int(other.folder.name) + 1
        )


def dumped_name(name: str) -> str:
    return re.sub(r"[/\\. ]", "_", name)


def steps_in(root: Path) -> list[Step]:
    require(root.is_dir(), f"{root} is not a folder", FormatError)
    folders = defaultdict[Path, list[Path]](list)
    for path in root.rglob("*.npy"):
        folders[path.parent].append(path)
    order = sorted(folders, key=lambda folder: [part.zfill(12) for part in folder.parts])
    steps = [step for folder in order if (step := _step(folder, folders[folder])).launches]
    advice = 'dump in graph mode, with "saved_data": "tensor"'
    require(steps, f"{root}: there is no kernel's tensor in it; {advice}", FormatError)
    return steps


def _step(folder: Path, paths: list[Path]) -> Step:
    full_names = _long_names(folder / "mapping.csv")
    found = ((path, _NAME.fullmatch(full_names.get(path.name, path.name))) for path in paths)
    launches, latest, parameters = list[Launch](), dict[str, Launch](), {}
    for path, name in sorted(
        ((path, name) for path, name in found if name), key=lambda x: (int(x[1][3]), x[1][4])
    ):
        op, node, time, side, slot, form = name.groups()[:6]
        if op == PARAMETER:
            parameters[node] = File(path, form)
            continue
        launch = latest.get(node)
        if launch is None or int(slot) in getattr(launch, f"{side}s"):  # a loop launches a kernel again
            launches.append(launch := Launch(op, node, int(time)))
            latest[node] = launch
        getattr(launch, f"{side}s")[int(slot)] = File(path, form)
    return Step(folder, launches, parameters)


def _long_names(path: Path) -> dict[str, str]:
    """MindSpore gives a file a number if its name is too long."""
    lines = path.read_text(errors="replace").splitlines() if path.is_file() else []
    return {row[0]: row[1] for row in csv.reader(lines) if len(row) > 1}
