"""The families of ops that work element by element, and their in-place forms and gradients."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, get_args

import attrs
import numpy as np

from ...vm.calls.annotations import Array, Role, markers
from ...vm.calls.blocks import Separable
from ...vm.calls.signature import signature_of
from ...vm.errors import require
from ...vm.values import dtypes
from ...vm.values.dtypes import DType, DTypes, Number
from ...vm.values.meta import MetaTensor, Shape
from ...vm.values.trees import leaves
from .case import Case, Samples
from .draw import Draw
from .gradient import Forward, Gradient, pairs
from .op import Op
from .shapes import broadcast, fits


class Elementwise(Op):
    """Its tensors broadcast, and the result has the dtype of the first."""

    dtypes = dtypes.NUMBERS
    error_scale = "element"

    def infer(self, *args: Any) -> Any:
        tensors = [arg for arg in args if isinstance(arg, MetaTensor)]
        return tensors[0].like(broadcast(*(x.shape for x in tensors)))

    def separable(self, *args: Any) -> Separable:
        result, *_ = leaves(self.infer(*args))
        return Separable(range(result.ndim))

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from super().sample_shapes(draw)
        if draw.is_main and cls.sample_ranks[0] <= 1:
            yield (4099,)  # longer than the blocks that kernels work in

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        if len(_roles(cls)) > 1:
            yield from _mismatched(_sample_on(cls, draw, (2, 3)))


def _roles(op: type[Op]) -> dict[int, Role]:
    """The role of each tensor argument, also of an optional one, by its position."""
    options = [(kind, *get_args(kind)) for kind in signature_of(op).annotations]
    return {i: role for i, kinds in enumerate(options) for kind in kinds for role in markers(kind, Role)}


def _is_tensor(arg: Any) -> bool:
    return isinstance(arg, np.ndarray | np.generic)


def _sample_on(op: type[Op], draw: Draw, shape: Shape) -> Case:
    return op.sample(draw, op.sample_data(draw, shape))


def _mismatched(sample: Case) -> Samples:
    """`sample` with a first tensor that does not broadcast with the others, if there are others."""
    places = [i for i, arg in enumerate(sample.args) if _is_tensor(arg)]
    if len(places) > 1:
        shapes = dict.fromkeys(places, (3, 2)) | {places[0]: (2, 3)}
        args = (np.resize(arg, shapes[i]) if i in shapes else arg for i, arg in enumerate(sample.args))
        yield sample.refused("the shapes do not broadcast", *args)


class Unary(Elementwise):
    """A function of one tensor. Its settings are attributes, or further arguments."""

    domain: tuple[float, float] | None = None
    """Where plain samples lie, if the function is not defined everywhere. Other flavours go beyond it."""

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        if draw.dtype.kind == "c":  # back ends differ at a complex pole, on which ties may fall
            return draw.plain(shape) if cls.to_float else draw(shape)
        return draw.between(*cls.domain, shape) if cls.domain and draw.flavour == "plain" else draw(shape)


class FloatUnary(Unary):
    """A function whose values are not integers: integer and bool data becomes float32."""

    dtypes = dtypes.ALL
    to_float = True


class Binary(Elementwise):
    """A function of two operands, which broadcast and are promoted.

    `sample_data` draws the first operand. `sample_arguments` draws the second in the same shape, and what
    follows it. The family combines operands of different shapes and dtypes, and makes numbers of some.
    """

    form: Literal["any", "tensor x", "tensors", "alike", "scalar x", "scalar y"] = "any"
    """The operands that MindSpore takes, and so those of the samples. The reference takes them all.

    "alike" stands for tensors of one type.
    """

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(x.shape),)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x, y in _operand_pairs(cls, draw):
            yield _with_operands(_sample_on(cls, draw, ()), x, y)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        if cls.form.startswith("scalar"):
            sample = _sample_on(cls, draw, (3,))
            x, y, *_ = sample.args
            yield sample.refused(
                "None is not a number", *((None, y) if cls.form == "scalar x" else (x, None))
            )
        else:
            yield from super().refusals(draw)


def _with_operands(sample: Case, *operands: Any) -> Case:
    return attrs.evolve(sample, args=(*operands, *sample.args[len(operands) :]))


def _operand_pairs(op: type[Binary], draw: Draw) -> Iterator[tuple[Any, Any]]:
    """Operands in each combination that the op's form and annotations allow."""

    def first(shape: Shape, source: Draw = draw) -> Any:
        return _sample_on(op, source, shape).args[0]

    def second(shape: Shape, source: Draw = draw) -> Any:
        return _sample_on(op, source, shape).args[1]

    x_role, y_role = (_roles(op).get(i, Role()) for i in (0, 1))
    other = _other_kind(draw, op.dtypes) if x_role.promotes and y_role.promotes else None
    for shape in op.sample_shapes(draw):
        if op.form == "alike":
            yield first(shape), second(shape)
        elif op.form == "scalar x":
            yield _number(first(())), second(shape)
        elif op.form == "scalar y":
            yield first(shape), _number(second(()))
        else:
            x, y = (draw.broadcastable(shape) if len(shape) > 1 else shape for _ in range(2))
            yield first(x), second(y)
    if op.form in ("any", "tensor x", "tensors"):
        yield first((2, 67)), second(())
        if other:
            yield first((2, 5)), second((5,), other)
            yield first((5,)), second((), other)
        if draw.is_main:
            yield first((1, 4)), second((3, 1))  # each is stretched along another axis
    # An unsigned tensor holds no negative number, so there the number is of its own dtype.
    numbers = other if other and draw.dtype.kind != "u" else draw
    if y_role.numbers and op.form in ("any", "tensor x", "scalar y"):
        yield first((5,)), _number(second((), numbers))
    if x_role.numbers and op.form in ("any", "scalar x"):
        yield _number(first((), numbers)), second((5,))


def _number(x: Any) -> Number:
    """`x` as a Python number. MindSpore keeps a float in float32, so it is one that float32 holds."""
    return x.item() if x.dtype.kind in "biu" else x.real.astype(np.float32).item()


def _other_kind(draw: Draw, among: DTypes) -> Draw | None:
    """A source of plain data in another dtype, which MindSpore can promote with that of `draw`."""
    unpromoted = (dtypes.uint16, dtypes.uint32, dtypes.uint64)
    excluded = (draw.dtype, dtypes.bfloat16, *unpromoted, *dtypes.COMPLEX)
    others = [each for each in among if each not in excluded]
    return draw.in_dtype(draw.choice(*others)) if others and draw.dtype not in unpromoted else None


class WritesFirst(Op):
    """Put before an op's class, it writes the result to the first argument and returns that tensor.

    The tensor keeps its shape and dtype. A wider result is rounded, and one of another shape or of a higher
    kind is refused. So an op that makes floats of integers takes no integers in this form.
    """

    writes = (0,)
    returns = 0

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if Elementwise in cls.__mro__[: cls.__mro__.index(WritesFirst)]:
            raise TypeError(f"{cls.__name__}: `InPlace` or `WritesFirst` must come before the op's class")
        if cls.to_float is True:  # and not a property
            cls.dtypes = tuple(each for each in cls.dtypes if each in dtypes.INEXACT)

    def infer(self, *args: Any) -> Any:
        x, result = args[0], super().infer(*args)
        if result is not x:
            require(fits(result.shape, x.shape), f"cannot write shape {result.shape} to shape {x.shape}")
            _require_writable(result, x)
        return x

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for sample in super().samples(draw):
            if not issubclass(cls, Elementwise):
                yield sample
                continue
            x, kinds = sample.args[0], map(_dtype_of, _promoted(cls, sample.args))
            if _is_tensor(x) and all(_holds(_dtype_of(x), kind) for kind in kinds):
                shape = broadcast(*(arg.shape for arg in sample.args if _is_tensor(arg)))
                yield sample if x.shape == shape else _with_operands(sample, cls.sample_data(draw, shape))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        if issubclass(cls, Binary) and not cls.form.startswith("scalar"):
            sample = _sample_on(cls, draw, (2, 3))
            yield sample.refused("the result is larger than the tensor that is written", sample.args[0][0])


class InPlace(WritesFirst):
    """`WritesFirst` that also refuses an operand of a higher kind, such as a float for an integer tensor."""

    def infer(self, *args: Any) -> Any:
        x = super().infer(*args)
        for operand in _promoted(type(self), args):
            _require_writable(operand, x)
        return x

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        if getattr(cls, "form", None) == "scalar y" and draw.dtype in dtypes.INTS:
            sample = _sample_on(cls, draw, (3,))
            yield sample.refused("an integer tensor cannot take a float", sample.args[0], 1.5)


def _promoted(op: type[Op], args: tuple[Any, ...]) -> list[Any]:
    """The arguments that take part in type promotion."""
    given = [args[i] for i, role in _roles(op).items() if role.promotes and i < len(args)]
    return [arg for arg in leaves(given) if arg is not None]


def _require_writable(value: MetaTensor, x: MetaTensor) -> None:
    require(_holds(x.dtype, value.dtype), f"cannot write {value.dtype.name} to {x.dtype.name}", TypeError)


def _holds(target: DType, value: DType) -> bool:
    """Whether `value` is of no higher kind than `target`."""
    return dtypes.promote(target, weak=[value]) is target


def _dtype_of(operand: Any) -> DType:
    return dtypes.dtype(getattr(operand, "dtype", type(operand)))


class ElementwiseGradient(Gradient, Elementwise):
    """`dy` times a derivative, or one such result for each argument in `wrt`.

    Each result has the shape of `dy`. The caller sums it if the forward op broadcast that argument, so the
    samples come from the forward calls whose operands all have the result's type.
    """

    def infer(self, *args: Any) -> Any:
        result = super().infer(*args)
        return result if len(self.wrt) == 1 else (result,) * len(self.wrt)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        data = [forward.args[i] for i, role in _roles(cls.of).items() if role.dtypes is None]
        types = {(x.dtype, x.shape) if _is_tensor(x) else type(x) for x in data if x is not None}
        is_alike = types == {(forward.dy.dtype, forward.dy.shape)}
        return super().from_forward(forward) if is_alike else None

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        for _, backward in islice(pairs(cls, draw), 1):
            yield from _mismatched(backward)
