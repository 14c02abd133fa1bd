"""The ops that automatic sharding puts into a graph. Most of them matter only to its gradient."""

from ..array.identity import Identity, IdentityN
from ..array.moving import Stored
from ..base import *
from .group import *
from .moving import Gathering
from .reducing import Scattering

TensorMap = Annotated[tuple[int, ...], must("not be below -1", lambda axis: axis >= -1)]


class Marker(Identity):
    sample_ranks = (1, 1)


class MarkerOfTwo(Marker):
    def compute(self, x: Array, y: Stored) -> Array:
        return x

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(x.shape),)


@register
class _VirtualOutput(Marker):
    """`x`. It marks a result of the network."""


@register
class _VirtualPipelineEnd(Marker):
    """`x`. It marks the end of a pipeline."""


@register
class AShardIdentity(Marker):
    """`x`. It gives a layout an op to belong to."""


@register
class Reshard(Marker):
    """`x`. It asks the compiler for another layout."""

    in_layout: Any = None
    out_layout: Any = None
    in_strategy: Any = None


@register
class _VirtualDiv(Marker):
    """`x`. Its gradient is divided by `divisor`."""

    divisor: int | float | None = None


@register
class _VirtualAdd(MarkerOfTwo):
    """`x`. Its gradient gets `y` added."""


@register
class _VirtualAssignAdd(MarkerOfTwo):
    """`x`. Its gradient is added to `y`."""


@register
class _VirtualAccuGrad(MarkerOfTwo):
    """`x`. Its gradient is `y`."""


@register
class _VirtualAssignKvCache(MarkerOfTwo):
    """`x`. Its gradient is kept in `y`."""

    def compute(self, x: Array, y: Stored, kv_equal: Any = None) -> Array:
        return x


@register
class _MirrorOperator(Marker):
    """`x`. Its gradient is reduced over the group."""

    group: str | None = None
    dev_num: int | None = None
    mean_flag: bool | None = None


@register
class _MirrorMicroStepOperator(MarkerOfTwo, _MirrorOperator):
    """`x`. Its gradient, which `y` adds up over micro-batches, is reduced over the group."""


@register
class _MirrorMiniStepOperator(_MirrorMicroStepOperator):
    """`x`. Its gradient, which `y` adds up over steps, is reduced over the group."""

    grad_accumulation_step: int | None = None


@register
class _VirtualDataset(IdentityN):
    """The tuple of its arguments. It marks the inputs of the network."""

    sample_ranks = (1, 1)

    def infer(self, *tensors: MetaTensor) -> tuple[MetaTensor, ...]:
        return tensors

    def compute(self, *tensors: Stored) -> tuple[Array, ...]:
        return tensors

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, *draw.choice((), (draw.mask((2,)),)))


class StepGathering(Gathering):
    sample_options = {"rank_size": (..., 2)}
    refused_shapes = {}

    def compute(self, x: Array, accumulated: Stored) -> Array:
        return super().compute(x)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(x.shape),)


@register
class _MiniStepAllGather(StepGathering):
    """AllGather. Its gradient is added up over steps."""

    group: str = WORLD
    grad_accumulation_step: int | None = None
    mean_flag: bool | None = None
    rank_size: RankSize = None


@register
class _MicroStepAllGather(StepGathering):
    """AllGather, or `x` if `group` is empty. Its gradient is added up over micro-batches."""

    group: str = WORLD
    mean_flag: bool | None = None
    rank_size: RankSize = None


class OnHost(Collective):
    """Its `group` is a list of ranks."""

    sample_options = {"group": ((0, 1), (2, 0, 1, 3))}

    def validate(self) -> None:
        group = self.attributes["group"]
        require(
            len({*group}) == len(group) > 1, f"`group` must list two or more ranks, once each, but is {group}"
        )

    def stated_seat(self, options: dict[str, Any]) -> Any:
        return super().stated_seat(options | {"rank_size": len(options["group"])})


@register
class _HostAllGather(OnHost, Gathering):
    """AllGather over the ranks that `group` lists."""

    group: Sizes


@register
class _HostReduceScatter(OnHost, Scattering):
    """ReduceScatter over the ranks that `group` lists."""

    op: Reduction = "sum"
    group: Sizes = ()


@register
class _GetTensorSlice(Collective):
    """This rank's tile of `x`, in the shape `slice_shape`.

    The ranks form a grid of the shape `dev_mat`. Axis `i` of `x` is cut along axis `tensor_map[i]` of that
    grid, counted from its end, and is not cut for -1. `x` is first reshaped to any `full_shape`.
    """

    def infer(
        self,
        x: MetaTensor,
        dev_mat: Shape,
        tensor_map: TensorMap,
        slice_shape: Shape,
        full_shape: Shape | None,
    ) -> MetaTensor:
        shape = full_shape or x.shape
        require(math.prod(shape) == x.size, f"{x} cannot take the shape {shape}")
        require(len(tensor_map) == len(shape), f"`tensor_map` needs an item for each axis of {shape}")
        require(
            max(tensor_map, default=-1) < len(dev_mat), f"`tensor_map` names an axis that {dev_mat} lacks"
        )
        cuts = [1 if axis < 0 else dev_mat[~axis] for axis in tensor_map]
        require(not any(size % n for size, n in zip(shape, cuts)), f"{shape} cannot be cut into {cuts} tiles")
        require(
            math.prod(slice_shape) * math.prod(cuts) == x.size, f"a tile cannot take the shape {slice_shape}"
        )
        return x.like(slice_shape)

    def exchange(self, *_: Any) -> Exchange:
        return Exchange()

    def compute(
        self,
        x: Array,
        dev_mat: Annotated[tuple[int, ...], POSITIVE],
        tensor_map: TensorMap,
        slice_shape: Sizes,
        full_shape: Sizes | None,
    ) -> Array:
        x = x.reshape(full_shape or x.shape)
        for i, axis in enumerate(tensor_map):
            if axis >= 0:
                position = self.rank // math.prod(dev_mat[len(dev_mat) - axis :]) % dev_mat[~axis]
                x = np.split(x, dev_mat[~axis], i)[position]
        return x.reshape(slice_shape)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw((4, 8)), (2, 4), (1, 0), (2, 2), (4, 8))
        yield call(draw((24,)), (2, 4), (-1, 0), (6,), (3, 8))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("4 ranks cannot share 6 columns", draw((2, 6)), (2, 4), (1, 0), (1, 1), (2, 6))
