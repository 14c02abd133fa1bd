"""Sink mode sends a dataset to a queue on the accelerator. Here each batch is an argument instead."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from ...vm.errors import require
from ...vm.values import dtypes

_QUEUE = "_opvm_queue"


class _Queue:
    """A dataset has one. It goes on from where it was last read, over as many epochs as it takes."""

    def __init__(self, dataset: Any) -> None:
        require(dataset.get_dataset_size() > 0, "a dataset for sink mode must have a batch")
        self._source = self._endless(dataset.create_tuple_iterator(num_epochs=-1))
        self.batches, self.types = deque[Any](), deque[Any]()
        self._known: dict[Any, Any] = {}

    @staticmethod
    def _endless(epochs: Any) -> Iterator[Any]:
        while True:
            yield from epochs

    def next_of(self, waiting: deque[Any]) -> Any:
        """The batches and their types are read independently, each in its order."""
        if not waiting:
            self.batches.append(batch := next(self._source))
            types = tuple((x.dtype, x.shape) for x in batch)
            self.types.append(self._known.setdefault(types, types))
        return waiting.popleft()

    def __deepcopy__(self, _: Any) -> None:
        """MindSpore copies a dataset for each iterator."""


class _Feed:
    """Each pass gives `steps` batches."""

    def __init__(self, dataset: Any, steps: int) -> None:
        require(steps > 0, f"`sink_size` must be positive, but is {steps}")
        self._dataset, self._steps = dataset, steps
        self._queue = getattr(dataset, _QUEUE, None) or _Queue(dataset)
        setattr(dataset, _QUEUE, self._queue)

    def __iter__(self) -> Iterator[Any]:
        return (self._queue.next_of(self._queue.batches) for _ in range(self._steps))

    def get_sink_size(self) -> int:
        return self._steps

    def types_shapes(self) -> tuple[Any, Any]:
        return sys.modules["mindspore.train._utils"]._get_types_and_shapes(self._dataset)

    def get_data_info(self) -> tuple[list[Any], list[list[int]]]:
        types = self._queue.next_of(self._queue.types)
        return [dtypes.of_mindspore(dtype).numpy for dtype, _ in types], [list(shape) for _, shape in types]

    def get_mbuf_queue_size(self) -> int:
        return len(self._queue.batches)

    def get_send_info(self) -> list[Any]:
        """Nothing is sent, so there are no times."""
        return []

    def stop_send(self) -> None:
        """A batch is made only when it is read."""

    continue_send = release = stop_send


def without_queue(ms: Any) -> dict[Any, Any]:
    """Changes `DatasetHelper`, and gives a substitute for each of the functions that need a queue."""
    start, connect = ms.DatasetHelper.__init__, ms.connect_network_with_dataset
    theirs = sys.modules["mindspore.train.data_sink"]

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
        require(
            not getattr(dataset, _QUEUE, None), "`data_sink` needs a dataset that is not yet in sink mode"
        )
        if input_signature is not None:
            types, shapes = theirs._get_types_and_shapes(dataset)
            signature = input_signature if isinstance(input_signature, list | tuple) else [input_signature]
            theirs._check_inputs(signature, shapes, types)

        def called(*batch: Any) -> Any:
            return fn(*batch)

        step = fn if jit_config is None else theirs._get_jit_func(called, jit_config)
        feed = _Feed(dataset, sink_size)

        @wraps(fn, updated=())
        def run() -> Any:
            result = None
            for batch in feed:
                result = step(*batch)
            return result

        return run

    ms.DatasetHelper.__init__ = start_feed
    return {connect: connected, ms.data_sink: data_sink}
