"""Ops that rearrange the channels of a batch, or translate between data formats."""

import math
from itertools import product
from typing import Literal

import numpy as np

from ..array.reshape import Flatten
from ..base import (
    ALL,
    SIGNED,
    Array,
    Draw,
    Forward,
    Gradient,
    MetaTensor,
    Op,
    PositiveInt,
    Sample,
    Samples,
    Shape,
    Sizes,
    call,
    family,
    refused,
    register,
    require,
    require_min_rank,
    require_shape,
)

FORMATS = ("NHWC", "NCHW")


@register
class ChannelShuffle(Op):
    """Cuts the channels into `group` runs, and deals them out one from each run in turn."""

    group: PositiveInt

    widens = False

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_min_rank(4, x=x)
        require(x.shape[1] % self.group == 0, f"{x.shape[1]} channels do not split into {self.group} groups")
        return x

    def compute(self, x: Array) -> Array:
        runs = x.reshape(len(x), self.group, x.shape[1] // self.group, *x.shape[2:])
        return runs.swapaxes(1, 2).reshape(x.shape)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for group, channels in (1, 3), (2, 6), (3, 6), (4, 4), (5, 35):
            yield call(draw((draw.integer(1, 2), channels, *draw.shape(2))), group=group)
        yield refused("3 channels do not split in two", draw((1, 3, 2, 2)), group=2)


@family
class FormatChange(Op):
    """Relates the axes of two data formats."""

    src_format: Literal["NHWC", "NCHW"] = "NHWC"
    dst_format: Literal["NHWC", "NCHW"] = "NCHW"

    dtypes = SIGNED

    @property
    def sources(self) -> list[int]:
        """Where each axis of `dst_format` lies in `src_format`."""
        return [self.src_format.index(axis) for axis in self.dst_format]

    @classmethod
    def sample_data(cls, draw: Draw) -> Array:
        raise NotImplementedError

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(cls.sample_data(draw))
        for source, destination in product(FORMATS, FORMATS):
            yield call(cls.sample_data(draw), src_format=source, dst_format=destination)
        yield refused("the format is unknown", cls.sample_data(draw), src_format="XYZW")


@register
class DataFormatDimMap(FormatChange):
    """For each axis `x` of `dst_format`, its place in `src_format`. This direction is MindSpore's."""

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x

    def compute(self, x: Array) -> Array:
        return np.take(self.sources, x % 4)

    @classmethod
    def sample_data(cls, draw: Draw) -> Array:
        return draw.between(-4, 3, draw.choice((), (9,), (3, 4)))


@register
class DataFormatVecPermute(FormatChange):
    """The four numbers, or pairs of numbers, of `x`, taken from the order `src_format` to `dst_format`."""

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_shape((4, 2) if x.ndim > 1 else (4,), x=x)
        return x

    def compute(self, x: Array) -> Array:
        return x[self.sources]

    @classmethod
    def sample_data(cls, draw: Draw) -> Array:
        return draw(draw.choice((4,), (4, 2)))


@register
class FlattenGrad(Gradient):
    """`dy` in the shape that Flatten's input had."""

    of = Flatten
    dtypes = ALL
    widens = False

    def infer(self, dy: MetaTensor, x_shape: Shape) -> MetaTensor:
        require(dy.size == math.prod(x_shape), f"`dy` of shape {dy.shape} cannot take the shape {x_shape}")
        return dy.like(x_shape)

    def compute(self, dy: Array, x_shape: Sizes) -> Array:
        return dy.reshape(x_shape)

    @classmethod
    def from_forward(cls, forward: Forward) -> Sample:
        return call(forward.dy, forward.args[0].shape)
