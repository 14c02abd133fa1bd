"""The JSON files of the reporting commands. Each names its format, that format's version, and opvm's."""

import json
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs

from ..vm.errors import FormatError, require
from ..vm.formats.files import replacing


def check_version(version: object, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"the version must be a positive integer, but is {version!r}")
    if version > newest:
        raise ValueError(f"it has version {version}, and this opvm reads up to {newest}; upgrade opvm")


@attrs.frozen
class ReportFormat:
    command: str
    version: int

    def write(self, path: Path, content: dict[str, Any]) -> None:
        heading = {"format": self.command, "version": self.version, "opvm": metadata.version("opvm")}
        with replacing(path) as file:
            file.write(json.dumps(heading | content, allow_nan=False).encode() + b"\n")

    def read(self, path: Path) -> dict[str, Any]:
        try:
            report = json.loads(path.read_bytes())
            is_report = isinstance(report, dict) and report.get("format") == self.command
            require(is_report, f"it is not a report of `{self.command} --json`")
            check_version(report.get("version"), self.version)
        except json.JSONDecodeError as error:
            raise FormatError(f"{path}, line {error.lineno}: it is not JSON: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise FormatError(f"{path}: {error}") from None
        return report
