"""Makes an op of a user's function."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import attrs
from numpy.typing import NDArray

from ...ops.base import Case
from ...registry import reference
from ...vm.calls.annotations import AnyDType, Role
from ...vm.errors import MISTAKES, Undecided, require
from ...vm.formats.text_reader import read_call
from ...vm.primitive import Primitive, register
from ...vm.values import dtypes
from ...vm.values.dtypes import DType
from ...vm.values.meta import MetaTensor
from ...vm.values.tensor import Tensor, meta_of
from ...vm.values.trees import leaves
from .composition import Function, types_of
from .family import Fused

AnyTensor = Annotated[NDArray[Any], Role(dtypes.KNOWN, widens=False)]

defined: dict[str, tuple[Function, tuple[str, ...]]] = {}
"""The function and the examples of each fused op of this process."""


def fused(*examples: str) -> Callable[[Function], Any]:
    """Make an op of a function of other ops. An example is a call with types for tensors, as in `--call`."""
    advice = "give it an example call, as in @fused('Name(float16[4, 64], scale=0.5)')"
    require(examples and all(isinstance(each, str) for each in examples), f"fused: {advice}", TypeError)
    return lambda function: make_op(function, examples)


def make_op(function: Function, texts: tuple[str, ...]) -> Any:
    name = function.__name__
    require(name in defined or name not in reference, f"{name} is a built-in op, so give yours another name")
    examples = tuple(_example(function, text) for text in texts)
    arguments = list(inspect.signature(function).parameters)[: len(examples[0].args)]
    is_alike = all(len(each.args) == len(arguments) for each in examples)
    require(is_alike, f"{name}: each example must have the same tensors")
    found = [_steps(function, example, text) for example, text in zip(examples, texts)]
    steps = [op for ops, _ in found for op in ops]
    omits = {flavour for op in steps for flavour in getattr(op, "omits", ())}
    if any(x.dtype.kind not in "fc" or x.dtype.itemsize == 1 for _, results in found for x in results):
        omits |= {"nan", "special", "huge"}  # such a result has no value for NaN
    scales = {getattr(op, "error_scale", "element") for op in steps if op.widens}
    own = tuple(dict.fromkeys(dtypes.dtype(each.dtype) for each in examples))
    body = {
        "__doc__": function.__doc__,
        "__annotations__": {key: _kind(key, examples) for key in examples[0].attributes},
        "_function": function,
        "_examples": examples,
        "compute": _compute(arguments),
        "dtypes": own,
        "extra_dtypes": tuple(each for each in dtypes.FLOATS if each not in own and own[0].kind == "f"),
        "fixed_options": tuple(key for key, x in examples[0].attributes.items() if type(x) is not float),
        "omits": tuple(sorted(omits)),
        "error_scale": next((each for each in ("unit", "tensor") if each in scales), "element"),
    }
    parameters = inspect.signature(function).parameters
    for key in examples[0].attributes:
        default = parameters[key].default
        body[key] = attrs.field(
            kw_only=True, default=attrs.NOTHING if default is inspect.Parameter.empty else default
        )
    op = type(name, (Fused,), body)
    reference.forget(name)
    defined[name] = function, texts
    return register(op)


def _example(function: Function, text: str) -> Case:
    name, args, keywords = read_call(text)
    require(name == function.__name__, f"{function.__name__}: its example is a call of {name}")
    try:
        bound = inspect.signature(function).bind(*args, **keywords)
    except TypeError as error:
        raise TypeError(f"{name}: its example does not fit its parameters: {error}") from None
    bound.apply_defaults()
    tensors = [x for x in bound.arguments.values() if isinstance(x, Tensor | MetaTensor)]
    attributes = dict(list(bound.arguments.items())[len(tensors) :])
    has_no_other = not any(isinstance(x, Tensor | MetaTensor) for x in leaves(attributes))
    require(
        tensors and has_no_other, f"{name}: its first parameters must be tensors, one each, and no later one"
    )
    lead = next((x for x in tensors if x.dtype.kind == "f"), tensors[0])
    return Case(tuple(tensors), attributes, op=name, dtype=lead.dtype.name)


def _steps(function: Function, example: Case, text: str) -> tuple[list[Primitive], list[MetaTensor]]:
    """The ops that an example calls, and the types of its results."""
    steps, name = list[Primitive](), example.op
    try:
        results = leaves(
            types_of(
                lambda *x: function(*x, **example.attributes), list(map(meta_of, example.args)), steps.append
            )
        )
    except Undecided:
        raise ValueError(f"{name}: the shapes in it must not depend on the data") from None
    except MISTAKES as error:
        raise ValueError(f"{name}: the example {text} fails: {error}") from error
    for op in steps:
        has_effect = op.writes or op.random or op.io or op.communicates
        require(not has_effect, f"{name}: it calls {op.name}, and a fused op must not write, print or draw")
    is_tensors = results and all(isinstance(x, MetaTensor) for x in results)
    require(is_tensors, f"{name}: it must return a tensor or a tuple of tensors, but returns {results}")
    return steps, results


def _kind(key: str, examples: Sequence[Case]) -> Any:
    """The annotation of an attribute, from its values."""
    values = [each.attributes[key] for each in examples]
    kinds = {AnyDType if isinstance(x, DType) else type(x) for x in leaves(values)}
    kind = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else Any
    if all(isinstance(x, tuple | list) and list(x) == leaves(x) for x in values):
        return tuple[kind, ...]
    return kind if leaves(values) == values and None not in values else Any


def _compute(names: Sequence[str]) -> Function:
    def compute(self: Fused, *arrays: NDArray[Any]) -> Any:
        return self._evaluated(arrays)

    parameters = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in ("self", *names)
    ]
    vars(compute)["__signature__"] = inspect.Signature(parameters)
    compute.__annotations__ = dict.fromkeys(names, AnyTensor)
    return compute
