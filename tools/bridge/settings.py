"""What `opvm exec` tells each process of the script, through the environment."""

import json
import os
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

    @property
    def socket(self) -> str:
        """Where the calls are sent."""
        return os.path.join(self.folder, "calls")

    def environment(self) -> dict[str, str]:
        paths = filter(None, [str(Path(__file__).parent / "site"), os.environ.get("PYTHONPATH")])
        return {VARIABLE: json.dumps(attrs.asdict(self)), "PYTHONPATH": os.pathsep.join(paths)}

    @classmethod
    def parsed(cls, text: str) -> "Settings":
        return cls(**json.loads(text))
