"""What an op adds to a Primitive so that it can be tested: sample calls, and how to judge an answer."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from ...vm.calls.annotations import Array, Input
from ...vm.calls.attributes import attribute_types
from ...vm.calls.contract import near, parameters
from ...vm.calls.signature import bind, signature_of
from ...vm.primitive import Primitive
from ...vm.values.dtypes import DType
from ...vm.values.meta import Shape
from ...vm.values.tensor import Tensor
from ...vm.values.trees import mapped
from .case import Case, Samples, call
from .draw import Draw, Flavour
from .naming import by_name


class Op(Primitive):
    """The base of the built-in ops."""

    omits: tuple[Flavour, ...] = ()
    """The flavours of data on which its result is undefined, or lost to rounding in any implementation."""
    unspecified: tuple[int, ...] = ()
    """The results that are scratch space, whose type and value an implementation may choose."""
    after_attributes: int = 0
    """How many of its arguments an exported call has after the attributes."""
    error_scale: Literal["tensor", "element", "unit", "none"] = "tensor"
    """What a rounding error in an element of a result is measured against: the "element" itself, the largest
    one of the "tensor", or that or 1 ("unit"), if the usual formula subtracts terms of order 1. An op
    that must be exact has "none"."""
    error_axes: int = 0
    """Along how many of the last axes a rounding error grows with the size, as that of a coordinate does."""
    errs_by_rows: bool = False
    """Whether one rounding error moves a whole row of a result, as that of a weight in attention does."""
    device_dtypes: dict[DType, DType] = {}
    """For a dtype of the result, a wider one that MindSpore infers on some device, and that is right too."""
    signs_zero: bool = False
    """Whether the sign of a zero result is part of the answer."""

    sample_ranks: tuple[int, int] = (0, 5)
    """The lowest and the highest rank of the samples."""
    keeps_ranks: bool = False
    """Whether the tester must not go beyond the ranks of the samples."""
    probes_extra_dtypes: bool = False
    """Whether a default run finds out which `extra_dtypes` a kernel has. Else they are tested on request."""
    longest_axis: int = 2**18
    """How far the tester may stretch an axis. Lower it if the cost grows faster than the tensors."""
    least_group: int = 1
    """For a norm: the fewest elements for each statistic in a resized call. With fewer, the usual formula is
    off by more than a perturbation of the inputs shows."""
    fixed_options: tuple[str, ...] = ()
    """The options whose values the tester must take from the samples, since others have no one answer."""
    filters: tuple[str, ...] = ()
    """The arguments that are the filters of a convolution. The tester does not stretch their windows."""
    masks: tuple[str, ...] = ()
    """The arguments that only hide elements. However large, they make no sum longer and no call larger."""
    sample_options: dict[str, tuple[Any, ...]] = {}
    """For an attribute or an argument, the values that samples choose from. `...` leaves it out."""
    refused_shapes: dict[str, list[Shape]] = {}
    """For each reason to refuse a call, the shapes of its first arguments in such a call."""
    inserts_axis: bool = False
    """Whether its `axis` counts the axes of the result, which has one more than the input."""
    result_names: tuple[str, ...] = ()
    """If it has several results: the names under which its gradient takes them."""

    @classmethod
    def _faults(cls) -> Iterator[str]:
        yield from super()._faults()
        for base in cls.__mro__:
            yield from _stray_hooks(base)
        for method in ("infer", "compute"):
            if getattr(cls, method) is getattr(Primitive, method):
                yield f"it needs `{method}`"
        for name in parameters(cls.compute):
            if cls.compute.__annotations__.get(name.lstrip("*"), np.ndarray) is np.ndarray:
                yield f"`{name}` of `compute` needs an annotation, such as Array for a tensor"
        options = [*attribute_types(cls), *parameters(cls.compute)]
        for name in vars(cls).get("sample_options", {}).keys() - options:
            yield f"`sample_options` names {name!r}, which the op does not take{near(name, options)}"

    @classmethod
    def sample_effort(cls, result: Shape, *tensors: Shape) -> int:
        """If its formula is slow: the extra time of a call, counted in elements of a quick op."""
        return 0

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        """Calls that between them use every attribute and every edge of the op."""
        for shape in cls.sample_shapes(draw):
            yield cls.sample(draw, cls.sample_data(draw, shape))

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterable[Shape]:
        return draw.shapes(*cls.sample_ranks)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        """The tensor that a sample is built around, which is usually its first argument."""
        return draw(shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        """One valid call on `x`."""
        args, options = cls.sample_arguments(draw, x), cls.sample_attributes(draw)
        keywords = {name: options.pop(name) for name in signature_of(cls).names if name in options}
        return by_name(cls, call(x, *args, **options), **keywords)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        """The arguments that follow `x`."""
        return ()

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        """The attributes of one call, and any arguments that it gives by name."""
        chosen = {name: draw.choice(*values) for name, values in cls.sample_options.items()}
        return {name: value for name, value in chosen.items() if value is not ...}

    @classmethod
    def sample_resized(cls, draw: Draw, sample: Case, length: int, tile: int) -> Case | None:
        """A call with the options of `sample`, sequences of up to `length`, and whole tiles of this size.

        Write it if the tensors are tied to each other in too many ways for the tester to stretch them.
        """
        return None

    @classmethod
    def sample_ties(cls, draw: Draw, given: dict[str, Any]) -> dict[str, Array]:
        """For a call that a user gives by its types: the data of the tensors that must fit the rest of it.

        `given` has the attributes and the arguments, with a MetaTensor for each tensor that has no data yet.
        """
        return {}

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        """Invalid calls, one for each rule that `implied_refusals` does not cover."""
        yield from ()

    def admits(self, result: Any, *args: Any, **_: Any) -> bool | None:
        """Where several answers are right: whether `result` is one. None asks for the reference's answer.

        It gets numpy arrays for tensors, and the arguments in their normal form, as `compute` does.
        """
        return None

    def one_per_draw(self, result: Any) -> Any:
        """Of a random result, one element for each independent choice. Few may agree by chance."""
        return result

    def reconciled(self, result: Any, answer: Any, *args: Any, **_: Any) -> Any:
        """Where several answers are right for some elements: `result`, with those of `answer` for right ones.

        The judge then compares all of it with `answer`, the reference's result, which has the same types.
        """
        return result

    def unspecified_in(self, *args: Any, **_: Any) -> dict[int, Any]:
        """What is unspecified in this call alone, such as a result that an argument does not ask for.

        It maps the position of a result to True, to False or to a mask of its elements. It gets the arguments
        as `admits` does.
        """
        return {}


def resizes_itself(op: Any) -> bool:
    """Whether this class of op, or the forward op of this gradient, has `sample_resized`."""
    if hasattr(op, "of"):
        return resizes_itself(op.of)
    return issubclass(op, Op) and op.sample_resized.__func__ is not Op.sample_resized.__func__


def normal_arguments(op: Primitive, args: Sequence[Any]) -> tuple[Any, ...]:
    """The arguments of a call in their normal form, with arrays for tensors."""

    def plain(arg: Any) -> Any:
        value = arg.value if isinstance(arg, Input) else arg
        return np.asarray(value._array) if isinstance(value, Tensor) else value

    return mapped(plain, bind(op, op.operands(args)).args)


def unspecified_parts(op: Primitive, args: Sequence[Any]) -> dict[int, Any]:
    """The results of a valid call that an implementation may choose: True for all of one, or else a mask."""
    found = {}
    if isinstance(op, Op) and type(op).unspecified_in is not Op.unspecified_in:
        found = op.unspecified_in(*normal_arguments(op, args))
    found = {i: where for i, where in found.items() if np.any(where)}
    return found | dict.fromkeys(getattr(op, "unspecified", ()), True)


@cache
def _stray_hooks(cls: type) -> list[str]:
    hooks = ["from_forward", *(name for name, x in vars(Op).items() if isinstance(x, classmethod))]
    return [
        f"`{name}` is not a sample hook{near(name, hooks, 0.5)}; start a helper's name with `_`"
        for name, member in vars(cls).items()
        if name[0] != "_" and name not in hooks
        if isinstance(member, classmethod) or (name.startswith("sample_") and callable(member))
    ]
