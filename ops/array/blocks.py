"""Ops that move blocks of space into the channels or the batch, and back."""

from ..base import *
from .moving import Moving

BlockSize = Annotated[int, must("be 2 or more", lambda size: size >= 2)]
BlockShape = Annotated[Ints, POSITIVE]
Margins = Annotated[tuple[tuple[int, int], ...], NOT_NEGATIVE]
"""For each of the last axes, a count before and one after."""


def _divided(size: int, block: int, what: str) -> int:
    require(size % block == 0, f"the {what} is {size}, which is not a multiple of {block}")
    return size // block


@family
class DepthBlocks(Moving):
    """Moves between NCHW images and channels that run over (row in block, column in block, channel)."""

    block_size: BlockSize

    block_powers: ClassVar[tuple[int, ...]] = (0, 0, 1, 1)
    """For each axis of `x`, the power of `block_size` that divides its size."""

    refused_shapes = {"the block does not divide the size": [(1, 3, 3, 3)]}

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for block in (2, 2, 3, 4):
            shape = tuple(draw.integer(1, 3) * block**power for power in cls.block_powers)
            yield call(draw(shape), block_size=block)


@register
class SpaceToDepth(DepthBlocks):
    """`y[n, (i * b + j) * C + c, h, w] = x[n, c, h * b + i, w * b + j]`, where `b` is `block_size`."""

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        (n, c, h, w), b = x.shape, self.block_size
        return x.like((n, c * b * b, _divided(h, b, "height"), _divided(w, b, "width")))

    def compute(self, x: Array) -> Array:
        (n, c, h, w), b = x.shape, self.block_size
        blocks = x.reshape(n, c, h // b, b, w // b, b)
        return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(n, b * b * c, h // b, w // b)


@register
class DepthToSpace(DepthBlocks):
    """The inverse of `SpaceToDepth`."""

    block_powers = (0, 2, 0, 0)

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        (n, c, h, w), b = x.shape, self.block_size
        return x.like((n, _divided(c, b * b, "number of channels"), h * b, w * b))

    def compute(self, x: Array) -> Array:
        (n, c, h, w), b = x.shape, self.block_size
        blocks = x.reshape(n, b, b, c // (b * b), h, w)
        return blocks.transpose(0, 3, 4, 1, 5, 2).reshape(n, c // (b * b), h * b, w * b)


@register
class PixelShuffle(Moving):
    """`y[..., c, h * r + i, w * r + j] = x[..., (c * r + i) * r + j, h, w]`, for `r = upscale_factor`."""

    refused_shapes = {"the square does not divide the channels": [(1, 6, 2, 2)]}

    def infer(self, x: MetaTensor, upscale_factor: int) -> MetaTensor:
        require_min_rank(3, x=x)
        (*batch, c, h, w), r = x.shape, upscale_factor
        return x.like((*batch, _divided(c, r * r, "number of channels"), h * r, w * r))

    def compute(self, x: Array, upscale_factor: PositiveInt) -> Array:
        (*batch, c, h, w), r = x.shape, upscale_factor
        blocks = x.reshape(*batch, c // (r * r), r, r, h, w)
        return np.moveaxis(blocks, (-4, -3), (-3, -1)).reshape(*batch, c // (r * r), h * r, w * r)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for rank, r in ((0, 2), (1, 1), (1, 2), (1, 3), (2, 2)):
            yield call(draw((*draw.shape(rank, 1, 2), draw.integer(1, 3) * r * r, *draw.shape(2, 1, 3))), r)


def _in_blocks(op: type[Op], x: Array, block: Shape, margins: Sequence[Shape]) -> Case:
    """A sample of `op`, with tensors for the block and the margins if it takes them as arguments."""
    case = by_name(op, call(x), block_shape=block, block_size=block[0], paddings=margins, crops=margins)
    return call(x, *(np.array(arg, np.int32) for arg in case.args[1:]), **case.attributes)


class BatchBlocks(Moving):
    """Moves between blocks of the last axes and a batch that runs over (position in block, image)."""

    to_batch: ClassVar[bool] = False
    square: ClassVar[bool] = False
    """Whether the space has two axes, and one block size for both."""

    def layout(self, x: Any, block: Shape, margins: Margins) -> tuple[Shape, Shape, Shape]:
        """The sizes between the batch and the space, those of the space, and those of a block."""
        block = block * len(margins) if len(block) == 1 else block
        require(
            margins and len(block) == len(margins), f"the block {block} needs a pair for each size: {margins}"
        )
        require_min_rank(len(block) + 1, x=x)
        return x.shape[1 : -len(block)], x.shape[-len(block) :], block

    def interleaved(self, count: int) -> tuple[range, range]:
        """Where the axes within a block are: in the space, and in the batch."""
        return range(1 - 2 * count, 0, 2), range(count)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for rank in (2, 2, 2) if cls.square else (1, 2, 2, 2, 3):
            margins = tuple(draw.shape(2, 0, 1) for _ in range(rank))
            block = (draw.integer(2, 3),) * 2 if cls.square else draw.shape(rank, 1, 3)
            (n, c), counts = draw.shape(2, 1, 2), draw.shape(rank, 3, 4)
            space = [count * size - sum(pair) for count, size, pair in zip(counts, block, margins)]
            x = draw((n, c, *space) if cls.to_batch else (n * math.prod(block), c, *counts))
            yield _in_blocks(cls, x, block, margins)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        odd = _in_blocks(cls, draw((3, 1, 3, 3)), (2, 2), ((0, 0), (0, 0)))
        yield odd.refused("the block does not divide the size")


class ToBatch(BatchBlocks):
    """Moves blocks of the padded space into the batch. `blocking` gives the block and the paddings."""

    to_batch = True

    def blocking(self) -> tuple[Shape, Margins]:
        raise NotImplementedError

    def infer(self, x: Any) -> MetaTensor:
        block, paddings = self.blocking()
        inner, space, block = self.layout(x, block, paddings)
        counts = [_divided(n + sum(pair), b, "padded size") for n, pair, b in zip(space, paddings, block)]
        return MetaTensor(x.dtype, (x.shape[0] * math.prod(block), *inner, *counts))

    def compute(self, x: Array) -> Array:
        block, paddings = self.blocking()
        (inner, _, block), shape = self.layout(x, block, paddings), self.infer(x).shape
        padded = np.pad(x, [(0, 0)] * (x.ndim - len(block)) + list(paddings))
        blocks = padded.reshape(
            len(x), *inner, *(n for pair in zip(shape[-len(block) :], block) for n in pair)
        )
        return np.moveaxis(blocks, *self.interleaved(len(block))).reshape(shape)


@register
class SpaceToBatchND(ToBatch):
    """Pads the last axes with zeros, and makes an image of the elements at each position within the blocks.

    The new batch runs over the positions first, and then over the old batch.
    """

    block_shape: BlockShape
    paddings: Margins

    def blocking(self) -> tuple[Shape, Margins]:
        return self.block_shape, self.paddings


@register
class SpaceToBatch(ToBatch):
    """`SpaceToBatchND` with square blocks."""

    block_size: BlockSize
    paddings: Margins

    square = True

    def blocking(self) -> tuple[Shape, Margins]:
        return (self.block_size,) * 2, self.paddings


@register
class BatchToSpaceNDV2(BatchBlocks):
    """`BatchToSpaceND`, with `block_shape` and `crops` as arguments."""

    def blocking(self, *args: Any) -> tuple[Shape, Margins]:
        return args

    def infer(self, x: MetaTensor, *args: Any) -> MetaTensor:
        block, crops = self.blocking(*args)
        inner, counts, block = self.layout(x, block, crops)
        space = [count * size - sum(pair) for count, size, pair in zip(counts, block, crops)]
        return x.like((_divided(x.shape[0], math.prod(block), "batch size"), *inner, *space))

    def compute(self, x: Array, block_shape: BlockShape, crops: Margins) -> Array:
        inner, counts, block = self.layout(x, block_shape, crops)
        batch, space = len(x) // math.prod(block), [count * size for count, size in zip(counts, block)]
        blocks = np.moveaxis(x.reshape(*block, batch, *inner, *counts), *self.interleaved(len(block))[::-1])
        kept = [slice(before, size - after) for size, (before, after) in zip(space, crops)]
        return blocks.reshape(batch, *inner, *space)[(..., *kept)]


@register
class BatchToSpaceND(BatchToSpaceNDV2):
    """The inverse of `SpaceToBatchND`, with `crops` in the place of its paddings."""

    block_shape: BlockShape
    crops: Margins

    def blocking(self) -> tuple[Shape, Margins]:
        return self.block_shape, self.crops

    def compute(self, x: Array) -> Array:
        return super().compute(x, *self.blocking())


@register
class BatchToSpace(BatchToSpaceNDV2):
    """`BatchToSpaceND` with square blocks."""

    block_size: BlockSize
    crops: Margins

    square = True

    def blocking(self) -> tuple[Shape, Margins]:
        return (self.block_size,) * 2, self.crops

    def compute(self, x: Array) -> Array:
        return super().compute(x, *self.blocking())
