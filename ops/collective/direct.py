"""Messages between two ranks. A call returns only when each of its messages has been received."""

from ..base import *
from .group import *

Extent = Annotated[tuple[int, ...], must("not be below -1", lambda size: size >= -1)]
"""A shape, with -1 for a size that the sender chooses."""
Ranks = Annotated[tuple[int, ...], NOT_NEGATIVE]


def expected(dtype: DType, shape: Extent) -> MetaTensor:
    return MetaTensor(dtype, [None if size == -1 else size for size in shape])


@register
class Send(Collective):
    """Sends `x` to the Receive of `dest_rank` that has the same `sr_tag`, and gives `x`."""

    sr_tag: int
    dest_rank: Count
    group: str = WORLD
    group_back: str = WORLD

    extra_dtypes = dtypes.FLOAT8
    sample_options = {"sr_tag": (0, 7), "dest_rank": (1, 2)}

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x

    def exchange(self, x: MetaTensor) -> Exchange:
        return Exchange(sends=[Message(self.dest_rank, x, self.sr_tag)])

    def compute(self, x: Array) -> Array:
        self.swapped([x])
        return x


@register
class Receive(Collective):
    """What `src_rank` sends with the same `sr_tag`. `x` only orders the call."""

    sr_tag: int
    src_rank: Count
    shape: Extent
    dtype: AnyDType
    group: str = WORLD
    group_back: str = WORLD

    waits_for = ("x",)

    def infer(self, *_: Any) -> MetaTensor:
        return expected(self.dtype, self.shape)

    def exchange(self, *_: Any) -> Exchange:
        return Exchange(receives=[Message(self.src_rank, self.infer(), self.sr_tag)])

    def compute(self, x: Any = None) -> Array:
        return self.swapped([])[0]

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(*draw.choice((), (x,)), sr_tag=7, src_rank=1, shape=x.shape, dtype=draw.dtype)


@register
class BatchISendIRecv(Collective):
    """Sends and receives at once, with one of `tensors` for each "isend".

    The result has what came for each "irecv", and a 0-d zero for each "isend".
    """

    op_types: tuple[Literal["isend", "irecv"], ...]
    remote_ranks: Ranks
    receive_shapes: tuple[Extent, ...] | None = None
    receive_dtypes: tuple[DType, ...] | None = None
    group: str = WORLD

    def validate(self) -> None:
        require(
            len(self.remote_ranks) == len(self.op_types), "needs one of `remote_ranks` for each of `op_types`"
        )
        counts = {
            len(self.receive_shapes or ()),
            len(self.receive_dtypes or ()),
            self.op_types.count("irecv"),
        }
        require(len(counts) == 1, 'needs one of `receive_shapes` and of `receive_dtypes` for each "irecv"')

    def infer(self, tensors: tuple[MetaTensor, ...]) -> tuple[MetaTensor, ...]:
        sends = self.op_types.count("isend")
        require(len(tensors) == sends, f'needs a tensor for each of {sends} "isend", but got {len(tensors)}')
        return self._in_order([x.like(()) for x in tensors], self._expected())

    def exchange(self, tensors: tuple[MetaTensor, ...]) -> Exchange:
        messages = list(
            zip(self.op_types, map(Message, self.remote_ranks, self._in_order(tensors, self._expected())))
        )
        sends, receives = (
            [each for kind, each in messages if kind == wanted] for wanted in ("isend", "irecv")
        )
        return Exchange(sends=sends, receives=receives)

    def compute(self, tensors: tuple[AnyArray, ...]) -> tuple[Array, ...]:
        return self._in_order([np.zeros((), x.dtype) for x in tensors], self.swapped(tensors))

    def _expected(self) -> list[MetaTensor]:
        return list(map(expected, self.receive_dtypes or (), self.receive_shapes or ()))

    def _in_order(self, sent: Sequence[Any], received: Sequence[Any]) -> tuple[Any, ...]:
        items = {"isend": iter(sent), "irecv": iter(received)}
        return tuple(next(items[kind]) for kind in self.op_types)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        kinds = draw.choice(("isend", "irecv"), ("irecv", "isend"))
        return call(
            (x,), op_types=kinds, remote_ranks=(1, 2), receive_shapes=(x.shape,), receive_dtypes=(draw.dtype,)
        )

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused(
            "there is one tensor to send twice", (draw((2,)),), op_types=("isend",) * 2, remote_ranks=(1, 2)
        )


@register
class NeighborExchange(Collective):
    """Sends `tensors[i]` to `send_rank_ids[i]`, and gives what comes from each of `recv_rank_ids`."""

    send_rank_ids: Ranks
    recv_rank_ids: Ranks
    recv_shapes: tuple[Sizes, ...]
    send_shapes: tuple[Sizes, ...]
    recv_type: DType
    group: str = WORLD

    def validate(self) -> None:
        require(len(self.send_shapes) == len(self.send_rank_ids), "needs a shape for each of `send_rank_ids`")
        require(len(self.recv_shapes) == len(self.recv_rank_ids), "needs a shape for each of `recv_rank_ids`")

    def infer(self, tensors: tuple[MetaTensor, ...]) -> tuple[MetaTensor, ...]:
        shapes = tuple(x.shape for x in tensors)
        is_fit = len(shapes) == len(self.send_shapes) and all(map(fits, shapes, self.send_shapes))
        require(is_fit, f"`tensors` must have the shapes {self.send_shapes}, but have {shapes}")
        return tuple(MetaTensor(self.recv_type, shape) for shape in self.recv_shapes)

    def exchange(self, tensors: tuple[MetaTensor, ...]) -> Exchange:
        sends, receives = (
            map(Message, self.send_rank_ids, tensors),
            map(Message, self.recv_rank_ids, self.infer(tensors)),
        )
        return Exchange(sends=list(sends), receives=list(receives))

    def compute(self, tensors: tuple[AnyArray, ...] = ()) -> tuple[Array, ...]:
        return tuple(self.swapped(tensors))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        shapes = {"recv_shapes": ((2,) * x.ndim, x.shape), "send_shapes": (x.shape,)}
        return call((x,), send_rank_ids=(1,), recv_rank_ids=(2, 1), recv_type=draw.dtype, **shapes)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls.sample(draw, draw((2,))).refused("the tensor has another shape", (draw((3,)),))
