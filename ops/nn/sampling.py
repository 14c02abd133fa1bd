"""What the samples of layers share. Many layers come in two forms, with attributes and with arguments."""

from itertools import islice

from ...vm.calls.attributes import attribute_types
from ...vm.calls.signature import signature_of
from ..base import *
from ..base.gradient import pairs
from .windows import Spatial, geometries, laid_out

_USUAL_NAMES = {
    "dilations": "dilation",
    "dim": "axis",
    "ksize": "kernel_size",
    "ksizes": "kernel_size",
    "pad_list": "pad",
    "pads": "padding",
    "rates": "dilation",
    "strides": "stride",
}


def by_name(op: type[Op], case: Case, **values: Any) -> Case:
    """`case` with those of the values that `op` takes, each as its attribute or argument of that name."""
    values = {name: values[usual] for name, usual in _USUAL_NAMES.items() if usual in values} | values
    attributes = case.attributes | {name: values[name] for name in attribute_types(op) if name in values}
    signature = signature_of(op)
    given = dict(enumerate(case.args)) | {
        i: values[name] for i, name in enumerate(signature.names) if name in values
    }
    args = dict(enumerate(signature.defaults, signature.least)) | given
    return Case(tuple(args[i] for i in range(max(given) + 1)), attributes, case.why)


class LayerGradient(Gradient):
    """A gradient whose other arguments decide the shape of `dy`."""

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        for forward, backward in islice(pairs(cls, draw), 1):
            dy = next(iter(leaves(forward.dy)))
            longer = np.resize(dy, (len(dy) + 1, *dy.shape[1:]) if dy.ndim else 2)
            args = [longer if arg is dy else arg for arg in backward.args]
            yield backward.refused("`dy` does not have the shape of the forward result", *args)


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
        yield from cls.refusals(draw)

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
