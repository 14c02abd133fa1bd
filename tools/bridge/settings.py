"""What `opvm exec` tells each process of the script, through the environment."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs

VARIABLE = "OPVM_EXEC"
"""site/sitecustomize.py knows it too."""


@attrs.frozen
class Settings:
    libraries: str
    """The folder of the built shim."""
    folder: str
    """One that lasts as long as the run."""
    backend: str | None = None
    kept: list[str] = attrs.Factory(list)
    """The ops that the user leaves to MindSpore."""
    sends_new_calls: bool = False
    sends_calls_of: list[str] = attrs.Factory(list)
    """The ops of which every call is sent."""
    working_folder: str = attrs.Factory(os.getcwd)
    """That of the command, in which `backend` is found wherever the script has gone."""

    @property
    def journal(self) -> Path:
        """Each process adds to it who ran which op."""
        return Path(self.folder, "journal")

    @contextmanager
    def socket(self) -> Iterator[str]:
        """Where the calls are sent. An address has room for 107 bytes, and the folder may need more."""
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            yield f"/proc/self/fd/{folder}/calls"
        finally:
            os.close(folder)

    def environment(self) -> dict[str, str]:
        paths = filter(None, [str(Path(__file__).parent / "site"), os.environ.get("PYTHONPATH")])
        return {VARIABLE: json.dumps(attrs.asdict(self)), "PYTHONPATH": os.pathsep.join(paths)}

    @classmethod
    def parsed(cls, text: str) -> "Settings":
        return cls(**json.loads(text))
