"""A case's folder: case.json, the inputs, the right answers, and the outputs that a device adds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....registry import UnknownOpError, reference
from ....vm.calls.signature import bind, signature_of
from ....vm.errors import FormatError, ReferenceBug, Refusal, counted, require
from ....vm.values import dtypes
from ....vm.values.meta import MetaTensor
from ....vm.values.trees import leaves, mapped
from ...abi.arguments import promoted
from ...reports import ReportFormat
from ..cases.codec import decoded, encoded
from ..cases.replies import Answer
from ..cases.values import plain
from ..judging.oracle import Oracle
from .files import FileFault, checksum, read_tensor, write_tensor

FORMAT = ReportFormat("opvm golden", 1)
DESCRIPTION = "case.json"
UNSUPPORTED = "unsupported"
"""A device writes a file of this name in place of the outputs, with a reason in it if it likes."""


def as_launched(case: Case) -> Case:
    """The call as a framework passes it on: with its defaults, and its operands in their common dtype."""
    op = case.primitive()
    args = signature_of(type(op)).filled(op.operands(case.tensors(op)))
    bound = bind(op, args)
    converted = mapped(lambda leaf: promoted(bound, leaf), bound.args)
    keeps_writes = all(converted[i] is args[i] for i in op.access.writes)
    try:
        is_same = keeps_writes and repr(op.result_type(*converted)) == repr(op.result_type(*args))
    except Refusal:
        is_same = False
    given = plain(tuple(converted if is_same else args))
    return attrs.evolve(case, args=given, attributes=plain(op.attributes), layouts={}, before=())


def _description(oracle: Oracle, outputs: list[Any], suffix: str) -> dict[str, Any]:
    case = oracle.case
    numbers, names = iter(range(len(case.arrays()))), signature_of(type(oracle.op)).at
    scratch = [i for i, x in oracle.unspecified.items() if x is True and oracle.op.access.returns is None]
    return {
        "id": case.id,
        "op": case.op,
        "inputs": [
            _entry(f"input_{i}.{suffix}", x) | {"crc32": checksum(x)} for i, x in enumerate(case.arrays())
        ],
        "outputs": [
            _entry(f"output_{i}.{suffix}", x) | {"golden": f"golden_{i}.{suffix}", "optional": i in scratch}
            for i, x in enumerate(outputs)
        ],
        "attributes": {name: encoded(value) for name, value in case.attributes.items()},
        "arguments": {names(i)[1]: _with_numbers(arg, numbers) for i, arg in enumerate(case.args)},
        "dtype": case.dtype,
        "flavour": case.flavour,
        "transform": case.transform,
    }


def _outputs(oracle: Oracle, answer: Answer) -> Iterator[Any]:
    """The results, and then the written arguments that are not among them."""
    yield from (x for x in leaves(answer.result) if x is not None)
    returned = leaves(oracle.op.access.returns)
    yield from (x for i, x in sorted(answer.after.items()) if i not in returned and x is not None)


def _entry(file: str, x: Any) -> dict[str, Any]:
    kind = MetaTensor(x.dtype, x.shape)
    return {"file": file, "dtype": kind.dtype.name, "shape": list(kind.shape)}


def _with_numbers(arg: Any, numbers: Iterator[int]) -> Any:
    if isinstance(arg, np.ndarray):
        return {"input": next(numbers)}
    has_tensors = any(isinstance(leaf, np.ndarray) for leaf in leaves(arg))
    return [_with_numbers(item, numbers) for item in arg] if has_tensors else encoded(arg)


@attrs.frozen
class Folder:
    path: Path
    description: dict[str, Any]

    @classmethod
    def at(cls, path: Path) -> "Folder":
        return cls(path, FORMAT.read(path / DESCRIPTION))

    @classmethod
    def with_tensors(cls, path: Path, case: Case, suffix: str) -> "Folder":
        """Write all but the description. `case` is `as_launched`. An invalid one is refused first."""
        oracle = Oracle(case)
        outputs = list(_outputs(oracle, oracle.precise))
        if not outputs or not all(isinstance(x, np.ndarray) for x in outputs):
            raise NotImplementedError("its results are not tensors")
        description = _description(oracle, outputs, suffix)
        path.mkdir(parents=True)
        for entry, x in zip(description["inputs"], case.arrays()):
            write_tensor(path / entry["file"], x)
        for entry, x in zip(description["outputs"], outputs):
            write_tensor(path / entry["golden"], x)
        return cls(path, description)

    def describe(self, **more: Any) -> None:
        """This comes last, so that a folder which has its description is whole."""
        FORMAT.write(self.path / DESCRIPTION, self.description | more)

    def oracle(self) -> Oracle:
        """For the call, with the data that the device was given. It checks all of the description."""
        file = self.path / DESCRIPTION
        try:
            oracle = Oracle(self._case())
            self._check_outputs(oracle)
        except FileFault as error:
            raise FormatError(f"{self.path}: {error}") from None
        except UnknownOpError as error:
            raise FormatError(f"{file}: {error}; a fused op needs --define") from None
        except KeyError as error:
            raise FormatError(f"{file}: it lacks the key {error}") from None
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, Refusal) as error:
            raise FormatError(f"{file}: it is damaged ({error})") from None
        except ReferenceBug as error:
            raise FormatError(f"{file}: {error}") from None
        return oracle

    def _case(self) -> Case:
        told = self.description
        inputs = list(map(self._input, told["inputs"]))

        def value(x: Any) -> Any:
            if isinstance(x, list):
                return tuple(map(value, x))
            return inputs[x["input"]] if isinstance(x, dict) and "input" in x else decoded(x)

        attributes = {name: decoded(x) for name, x in told["attributes"].items()}
        labels: dict[str, Any] = {key: str(told[key]) for key in ("op", "id", "flavour", "transform")}
        reference.primitive(labels["op"])
        require(isinstance(told.get("recipe") or {}, dict), "`recipe` must be an object")
        dtype = told["dtype"] and dtypes.dtype(told["dtype"]).name
        return Case(tuple(map(value, told["arguments"].values())), attributes, dtype=dtype or "", **labels)

    def _check_outputs(self, oracle: Oracle) -> None:
        entries, outputs = self.description["outputs"], list(_outputs(oracle, oracle.first))
        counts = f"it lists {counted(len(entries), 'output')}, and the call has {len(outputs)}"
        require(len(entries) == len(outputs), counts)
        for entry, x in zip(entries, outputs):
            name, kind = Path(entry["file"]).name, MetaTensor(entry["dtype"], entry["shape"])
            right = MetaTensor(x.dtype, kind.shape if oracle.op.random and kind.is_known else x.shape)
            require(kind == right, f"it lists {name} as {kind}, and the call gives {right}")
            require(isinstance(entry["optional"], bool), f"`optional` of {name} must be true or false")

    def _input(self, entry: dict[str, Any]) -> Any:
        x = self._read(entry)
        if checksum(x) != entry["crc32"]:
            raise FileFault(f"{entry['file']} has changed since it was written")
        return x

    def _read(self, entry: dict[str, Any]) -> Any:
        return read_tensor(self.path / Path(entry["file"]).name, MetaTensor(entry["dtype"], entry["shape"]))

    def answer(self, oracle: Oracle) -> Answer:
        """What the device wrote. It raises a `FileFault`, or NotImplementedError if that is unsupported."""
        if (mark := self.path / UNSUPPORTED).is_file():
            if any(file.stat().st_size for file in self.path.glob("output_*")):
                raise FormatError(f"{self.path}: it has both outputs and `{UNSUPPORTED}`; remove what is old")
            reason = mark.read_text(errors="replace").strip()
            raise NotImplementedError(reason[:200] or f"it wrote the file `{UNSUPPORTED}`")
        op, case = oracle.op, oracle.case
        arrays = iter([np.zeros(()) if x["optional"] else self._read(x) for x in self.description["outputs"]])
        kinds = op.result_type(*case.tensors(op))
        result = mapped(lambda kind: None if kind is None else next(arrays), kinds)
        after = dict(zip(leaves(op.access.returns), leaves(result)))
        written = [i for i in sorted(op.access.writes) if i < len(case.args)]
        return Answer(
            result,
            {i: after[i] if i in after else None if case.args[i] is None else next(arrays) for i in written},
        )
