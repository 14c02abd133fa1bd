"""What `opvm run --save-checkpoint` does with one rank's parameters."""

from collections.abc import Mapping
from pathlib import Path

import attrs

from ... import vm
from ...vm.formats import safetensors
from ...vm.formats.parameters import require_savable, update_checkpoint

_SHARD_BYTES = 2**30  # a shard is in memory while it is written


@attrs.frozen
class Saving:
    path: Path
    is_folder: bool
    source: str | None
    """The checkpoint that the run loads."""

    @property
    def is_update(self) -> bool:
        source = Path(self.source or "")
        return self.path.is_file() and source.is_file() and self.path.samefile(source)

    def files(self) -> list[Path]:
        """Those that may be replaced."""
        return [self.path, *(safetensors.files_in(self.path) if self.is_folder else ())]

    def check(self, parameters: Mapping[str, vm.Tensor]) -> None:
        """Refuse before the run what could not be saved after it."""
        require_savable(parameters, self.path, as_shards=self.is_folder, as_update=self.is_update)

    def save(self, parameters: Mapping[str, vm.Tensor], changed: list[str]) -> None:
        if self.is_update:
            update_checkpoint(parameters, changed, self.path)
        elif parameters:
            vm.save_checkpoint(parameters, self.path, shard_bytes=_SHARD_BYTES if self.is_folder else None)
