"""What is tested."""

import shlex

import attrs

from ...backends.locate import split
from ..judging.rules import Rule

DEFAULT_TIMEOUT = 10.0


@attrs.frozen
class Target:
    """A back end, and how it is run."""

    backend: str
    mode: str = "pynative"
    timeout: float = DEFAULT_TIMEOUT
    verbose: bool = False
    rule: Rule = attrs.Factory(Rule)
    files: str | None = None
    """If `backend` is a shell command: the format of the files that it reads and writes."""
    defines: tuple[str, ...] = ()
    """The files of the fused ops that it needs."""

    @property
    def name(self) -> str:
        return "the command" if self.files else self.backend

    def sources(self) -> list[str]:
        """The files that it reads, as far as they are known."""
        return [split(self.backend)[0]] * (not self.files) + list(self.defines)

    def options(self) -> list[str]:
        """The words for it on a command line."""
        words = (
            ["--command"] * bool(self.files) + [self.backend] + ["--format", "npy"] * (self.files == "npy")
        )
        words += [word for file in self.defines for word in ("--define", file)]
        words += ["--mode", self.mode] * (self.mode != "pynative") + shlex.split(str(self.rule))
        return words + ["--timeout", f"{self.timeout:g}"] * (self.timeout != DEFAULT_TIMEOUT)
