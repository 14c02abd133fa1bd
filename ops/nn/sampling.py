"""What the samples of layers share. Many layers come in two forms, with attributes and with arguments."""

from ..base import *
from .windows import Spatial, both_sides, laid_out


@attrs.frozen
class Geometry:
    """The windows of a sample call, and the spatial sizes of an input that they fit."""

    sizes: Shape
    kernel: Shape
    stride: Shape
    dilation: Shape
    pad_mode: str
    pads: Shape
    """Before and after each axis: at most half the kernel, and zero unless `pad_mode` is "pad"."""

    @property
    def margins(self) -> Shape:
        return self.pads[::2]

    @property
    def named(self) -> dict[str, Any]:
        """Its parts, under the names that most ops have for them."""
        steps = {"kernel_size": self.kernel, "stride": self.stride, "dilation": self.dilation}
        return steps | {"pad_mode": self.pad_mode, "pad": self.pads, "padding": self.margins}


def geometries(draw: Draw, rank: int, *pad_modes: str, dilated: bool = True) -> Iterator[Geometry]:
    """Six, which take the `pad_modes` in turn. The first has unit steps, and the last has long rows."""
    for i in range(6):
        pad_mode = pad_modes[i % len(pad_modes)]
        kernel, stride = draw.shape(rank, 1 if i else 2, 3), draw.shape(rank, 1, 3 if i else 1)
        dilation = draw.shape(rank, 1, 2 if i and dilated else 1)
        slack = (*draw.shape(rank - 1, 0, 7 - 2 * rank), 33 if i == 5 else draw.integer(1, 4))
        sizes = tuple((k - 1) * d + 1 + extra for k, d, extra in zip(kernel, dilation, slack))
        pads = tuple(draw.choice(0, k // 2, k // 2) * (pad_mode == "pad") for k in both_sides(kernel))
        yield Geometry(sizes, kernel, stride, dilation, pad_mode, pads)


class Windowed(Spatial):
    """Slides windows over its only tensor. `sample_attributes` gives the options beside the geometry."""

    pad_modes: tuple[str, ...] = ("pad",)
    ceil_pad_modes: tuple[str, ...] = ("pad",)
    """The pad modes in which `ceil_mode` may be given."""
    dilates: bool = False
    batch_is_optional: bool = False
    required: tuple[str, ...] = ("kernel_size",)
    """The parts of a geometry that have no default in MindSpore."""

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for i, at in enumerate(geometries(draw, cls.rank, *cls.pad_modes, dilated=cls.dilates)):
            options = cls.sample_attributes(draw)
            if at.pad_mode in cls.ceil_pad_modes:
                options["ceil_mode"] = draw.flag()
            x = draw(
                laid_out(options.get("data_format", ""), draw.integer(1, 2), draw.integer(1, 3), at.sizes)
            )
            yield by_name(
                cls, call(x[0] if cls.batch_is_optional and i % 3 == 1 else x), **at.named, **options
            )
        x = draw((2, 2, *draw.shape(cls.rank, 4, 5)))
        yield cls.sample(draw, x)
        yield by_name(cls, call(x), kernel_size=x.shape[2:], stride=2, padding=0)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        """A call that leaves all that it can at the defaults."""
        geometry = {"kernel_size": 2, "stride": 2, "padding": 0}
        return by_name(cls, call(x), **{name: geometry[name] for name in cls.required})

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        valid = cls.sample(draw, draw((1, 2, *[4] * cls.rank)))
        yield by_name(cls, valid, kernel_size=7).refused("the kernel is larger than the input")
        yield valid.refused("the input has no batch and no channels", valid.args[0][0, 0])
