"""A dumped launch as a call of one of our ops, with its outputs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from ....ops.base.case import Case
from ....registry import reference
from ....vm.errors import FormatError, Refusal
from ....vm.values import dtypes
from ....vm.values.meta import MetaTensor
from ....vm.values.tensor import Tensor, wrap
from ....vm.values.trees import leaves, mapped
from ...abi.arguments import definitions
from ...abi.launched import launched
from ..cases.values import identical, main_dtype, plain
from .labels import MISLABELLED
from .matching import Matcher
from .nodes import Dumped, Node, may_write
from .tensors import File, Launch, Unjudged

NO_INPUT = "an input is not dumped"
_MISFIT = "its files do not fit the node of its name"


@attrs.frozen(eq=False)
class DumpedCall:
    case: Case
    outputs: list[NDArray[Any]]
    parameters: dict[int, str]
    """The name of each argument that is a parameter, by its position."""
    slots: dict[str, int]
    """The input of the launch that each of those is."""

    @property
    def written(self) -> list[int]:
        args = self.case.args
        return [i for i in self.case.primitive().access.writes if i < len(args) and args[i] is not None]


class Reading(NamedTuple):
    launch: Launch
    call: DumpedCall | Unjudged | FormatError
    unseen: list[str]
    """The parameters that it may have written without our seeing it."""


def readings(launches: Iterable[Launch], matchers: Sequence[Matcher]) -> Iterator[Reading]:
    for launch in launches:
        try:
            call = _call_of(launch, matchers)
        except (Unjudged, FormatError) as error:
            call = error
        is_blind = may_write(launch.op) and not (isinstance(call, DumpedCall) and call.parameters)
        nodes = (node for each in matchers if is_blind for node in each.named_like(launch))
        inputs = (x for node in nodes for x in node.inputs if isinstance(x, Dumped))
        yield Reading(launch, call, [x.parameter for x in inputs if x.parameter])


def _call_of(launch: Launch, matchers: Sequence[Matcher]) -> DumpedCall:
    """The call of the likeliest node that the files fit. It tells the matchers, so call it once a launch."""
    if not launch.outputs:
        raise Unjudged('its outputs are not dumped; set "input_output" to 0')
    inputs = {slot: file.read() for slot, file in launch.inputs.items()}
    outputs, calls, reasons = list(map(File.read, _in_order(launch.outputs))), [], []
    is_mislabelled = False
    for matcher in matchers:
        ranked, node = matcher.ranked(launch, inputs), None
        try:
            node, call = _likeliest(ranked, inputs, outputs)
            calls.append(call)
        except Unjudged as reason:
            reasons.append(reason)
        if ranked:
            matcher.take(node or ranked[0][0], outputs)
            likely = next((group for group in ranked if node in group), ranked[0])
            is_mislabelled |= any(each.is_mislabelled for each in likely)
    if is_mislabelled:
        raise Unjudged(MISLABELLED)
    if not calls:
        raise reasons[0]
    return calls[0]


def _likeliest(
    ranked: list[list[Node]], inputs: dict[int, NDArray[Any]], outputs: list[NDArray[Any]]
) -> tuple[Node, DumpedCall]:
    reasons = []
    for nodes in ranked:
        found = []
        for node in nodes:
            try:
                found.append((node, _call(node, inputs, outputs)))
            except Unjudged as reason:
                reasons.append(reason)
        if found:
            node, call = found[0]
            if not all(_is_same(call.case, other.case) for _, other in found):
                raise Unjudged("its name fits several nodes, which differ")
            is_sure = all(call.parameters == other.parameters for _, other in found)
            return node, call if is_sure else attrs.evolve(call, parameters={})
        if any(str(reason) != _MISFIT for reason in reasons):
            break
    raise reasons[-1] if reasons else Unjudged("no node of the graph or the model has its name")


def _in_order(files: dict[int, File]) -> list[File]:
    if sorted(files) != list(range(len(files))):
        raise Unjudged("the file of an output is missing")
    return [files[slot] for slot in sorted(files)]


def _call(node: Node, files: dict[int, NDArray[Any]], outputs: list[NDArray[Any]]) -> DumpedCall:
    most = len(node.inputs) + len(node.attributes) * (node.op in definitions() and not node.has_trailing)
    if max(files, default=-1) >= most:
        raise Unjudged(_MISFIT)
    inputs = [_input(x, files.get(slot)) for slot, x in enumerate(node.inputs)]
    names = {
        id(x): each.parameter for x, each in zip(inputs, node.inputs) if getattr(each, "parameter", None)
    }
    results = [MetaTensor(x.dtype, x.shape) for x in outputs]
    try:
        op, args = launched(node.op, node.attributes, inputs, results, node.has_trailing, _type_of)
    except Refusal as error:
        raise Unjudged(f"opvm refuses the call ({error})") from None
    if op.name not in reference:
        raise Unjudged("opvm does not know the op" + "; give it with --define" * (op.name == "Custom"))
    values = plain(tuple(args))
    case = Case(values, plain(op.attributes), op=op.name, dtype=main_dtype(values))
    slots = {names[id(x)]: slot for slot, x in enumerate(inputs) if id(x) in names}
    return DumpedCall(case, outputs, {i: names[id(x)] for i, x in enumerate(args) if id(x) in names}, slots)


def _type_of(x: Any) -> MetaTensor | None:
    return MetaTensor(x.dtype, x.shape) if isinstance(x, Tensor) else None


def _input(told: Any, array: NDArray[Any] | None) -> Any:
    """A file has the shape from before a Reshape, so the graph's shape counts."""
    if not isinstance(told, Dumped):
        numbers, dumped = leaves(told), [] if array is None else array.ravel().tolist()
        if len(numbers) == len(dumped) and all(type(x) is int for x in numbers) and numbers != dumped:
            raise Unjudged(_MISFIT)
        return told
    if array is None and told.constant is not None:
        return told.constant
    if array is None:
        raise Unjudged(NO_INPUT)
    if told.type is None:
        return wrap(array)
    if told.type.size != array.size:
        raise Unjudged(_MISFIT)
    return wrap(as_dtype(array, told.type.dtype).reshape(told.type.shape))


def as_dtype(array: NDArray[Any], dtype: dtypes.DType) -> NDArray[Any]:
    """Some releases dump bfloat16 as float32."""
    return dtypes.cast(array, dtype) if dtype is dtypes.bfloat16 and array.dtype == np.float32 else array


def _is_same(a: Case, b: Case) -> bool:
    constants = [repr(mapped(lambda x: getattr(x, "shape", x), (x.args, x.attributes))) for x in (a, b)]
    return constants[0] == constants[1] and identical(a.args, b.args)
