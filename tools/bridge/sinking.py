"""Sink mode sends a dataset to a queue on the accelerator. Here each batch is an argument instead."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from ...vm.errors import require


class _Feed:
    """Each pass gives `steps` batches, from where the last one stopped, over as many epochs as it takes."""

    def __init__(self, dataset: Any, steps: int) -> None:
        require(steps > 0, f"`sink_size` must be positive, but is {steps}")
        self._dataset, self._steps, self._batches = dataset, steps, self._endless(dataset)

    @staticmethod
    def _endless(dataset: Any) -> Iterator[Any]:
        epochs = dataset.create_tuple_iterator(num_epochs=-1)
        while dataset.get_dataset_size():
            yield from epochs

    def __iter__(self) -> Iterator[Any]:
        return islice(self._batches, self._steps)

    def get_sink_size(self) -> int:
        return self._steps

    def types_shapes(self) -> tuple[Any, Any]:
        from mindspore.train._utils import _get_types_and_shapes  # pyright: ignore[reportMissingImports]

        return _get_types_and_shapes(self._dataset)

    def stop_send(self) -> None:
        """There is no queue."""

    continue_send = release = stop_send


def without_queue(ms: Any) -> dict[Any, Any]:
    """Changes `DatasetHelper`, and gives a substitute for each of the functions that need a queue."""
    start, connect = ms.DatasetHelper.__init__, ms.connect_network_with_dataset

    def start_feed(
        self: Any, dataset: Any, dataset_sink_mode: bool = True, sink_size: int = -1, epoch_num: int = 1
    ) -> None:
        if dataset_sink_mode is True:
            self.iter = _Feed(dataset, dataset.get_dataset_size() if sink_size == -1 else sink_size)
        else:
            start(self, dataset, dataset_sink_mode, sink_size, epoch_num)

    def connected(network: Any, dataset_helper: Any) -> Any:
        return network if isinstance(dataset_helper.iter, _Feed) else connect(network, dataset_helper)

    def data_sink(
        fn: Any, dataset: Any, sink_size: int = 1, jit_config: Any = None, input_signature: Any = None
    ) -> Callable[[], Any]:
        feed = _Feed(dataset, sink_size)

        def run() -> Any:
            result = None
            for batch in feed:
                result = fn(*batch)
            return result

        return run

    ms.DatasetHelper.__init__ = start_feed
    return {connect: connected, ms.data_sink: data_sink}
