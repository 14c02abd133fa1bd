"""The folders that one `opvm golden` wrote. Each says how many they are, so that a loss shows."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ....vm.errors import FormatError
from .folder import DESCRIPTION, Folder


def batch_entries(folders: Sequence[Folder], dtypes: Sequence[str]) -> Iterator[dict[str, Any]]:
    """The `batch` of each folder. `dtypes` are those that the user has asked for."""
    name = f"{zlib.crc32(ascii([each.path.name for each in folders]).encode()):08x}"
    for number in range(len(folders)):
        yield {"id": name, "number": number, "count": len(folders), "dtypes": list(dtypes)}


class Batches:
    """Those of the folders that were found."""

    def __init__(self) -> None:
        self._numbers = defaultdict[tuple[str, int], set[int]](set)
        self.dtypes: set[str] = set()

    def add(self, folder: Folder) -> None:
        match folder.description.get("batch"):
            case {"id": str(name), "number": int(number), "count": int(count), "dtypes": list(dtypes)}:
                self._numbers[name, count].add(number)
                self.dtypes.update(map(str, dtypes))
            case None:
                pass
            case _:
                raise FormatError(f"{folder.path / DESCRIPTION}: its `batch` is damaged")

    @property
    def written(self) -> int:
        return sum(count for _, count in self._numbers)

    @property
    def missing(self) -> int:
        return self.written - sum(map(len, self._numbers.values()))
