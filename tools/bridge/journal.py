"""Who ran which ops. The processes of a script add lines to one file, so a crash loses none."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import attrs

from ...vm.errors import counted
from ..harness.reporting.display import listed

REFERENCE, BACKEND, MINDSPORE = "reference", "backend", "mindspore"  # shim.cc writes the last
UNSUPPORTED, REASON, DEVICE = "unsupported", "reason", "device"
BOOSTED = "boosted"
MADE_OF_OTHERS = "MindSpore makes them of other ops"
_OF_A_METHOD = "Deprecated"
"""It starts the name of an op that only stands for a Tensor method in a graph."""


def add_lines(path: Path, *lines: str) -> None:
    with suppress(FileNotFoundError):  # a process may outlive the run
        file = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.write(file, "".join(f"{line}\n" for line in lines).encode(errors="replace"))
        os.close(file)


@cache
def note(path: Path, word: str, op: str) -> None:
    add_lines(path, f"{word} {op}")


def note_made_of_others(path: Path, op: str) -> None:
    note(path, MINDSPORE, f"{op} {MADE_OF_OTHERS}")


def note_reasons(path: Path, reasons: Mapping[str, str]) -> None:
    """Why these ops would stay with MindSpore."""
    add_lines(path, *(f"{REASON} {op} {why}" for op, why in reasons.items()))


@attrs.frozen
class Journal:
    ops: defaultdict[str, set[str]]
    """By the first word of their lines."""
    reasons: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> "Journal":
        journal = cls(defaultdict(set), {})
        for word, op, *why in (line.split(" ", 2) for line in path.read_text(errors="replace").splitlines()):
            journal.ops[word].add(op)
            journal.reasons.update(zip([op], why))
        return journal

    def kept(self) -> dict[str, list[str]]:
        """The ops that stayed with MindSpore, by the reason."""
        found = defaultdict(list)
        for op in sorted(self.ops[MINDSPORE]):
            otherwise = MADE_OF_OTHERS if op.startswith(_OF_A_METHOD) else "opvm does not have them"
            found[self.reasons.get(op, otherwise)].append(op)
        return found

    def withheld(self, offer: Collection[str]) -> list[str]:
        """Those of a back end's ops that had calls which it did not get."""
        return sorted((self.ops[MINDSPORE] | self.ops[BOOSTED]).intersection(offer))

    def as_json(self) -> dict[str, object]:
        ran = {word: sorted(self.ops[word]) for word in (REFERENCE, BACKEND, UNSUPPORTED)}
        return {**ran, MINDSPORE: {op: why for why, ops in self.kept().items() for op in ops}}

    def summary(self, backend: str | None) -> Iterator[str]:
        if devices := sorted(self.ops[DEVICE]):
            yield f"opvm: the script asks for {' and '.join(devices)}, and runs on the CPU"
        if not self.reasons:
            yield "opvm: the script did not import MindSpore"
        elif not (self.ops[REFERENCE] or self.ops[BACKEND]):
            yield "opvm: no op ran on opvm"
        groups = {
            f"ran on {backend}": self.ops[BACKEND],
            f"had calls that {backend} does not support": self.ops[UNSUPPORTED],
            "ran on the reference": self.ops[REFERENCE],
            "had another meaning, since `infer_boost` is on": self.ops[BOOSTED],
            **{f"stayed with MindSpore ({why})": ops for why, ops in self.kept().items()},
        }
        for words, ops in groups.items():
            yield from listed(f"opvm: {counted(len(ops), 'op')} {words}", sorted(ops))
