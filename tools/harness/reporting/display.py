"""A call and its outcome, for people."""

import textwrap
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....vm.values.tensor import meta_of, wrap
from ..cases.layouts import parsed, steps_of
from ..cases.recipes import made
from ..cases.values import Foreign, arrays_in
from ..judging.verdicts import Outcome

WIDTH = 100
ONLY_ON = {
    "empty": "only on empty inputs",
    "nonfinite": "only on non-finite data",
    "extreme": "only on non-finite or extreme data",
}
NOT_REPEATED = "It does not fail so in a new process: it depends on earlier calls, or on chance."
MOST_KEPT = 256
_MOST_CALLS = 4
_MOST_ITEMS = 6


def listed(label: str, names: list[str], most: int = 40) -> Iterator[str]:
    if names:
        more = f" and {len(names) - most} more" * (len(names) > most)
        yield textwrap.fill(f"{label}: {', '.join(names[:most])}{more}", WIDTH, subsequent_indent="    ")


def heading(outcome: Outcome) -> str:
    return outcome.verdict + f" ({outcome.kind})" * (outcome.kind != outcome.verdict)


def _value(value: Any) -> str:
    if isinstance(value, tuple | list) and any(isinstance(item, np.ndarray) for item in value):
        items = [textwrap.indent(_value(item), " ").lstrip() for item in value[:_MOST_ITEMS]]
        return "(" + ",\n ".join(items + [f"... {len(value)} in all"] * (len(value) > _MOST_ITEMS)) + ")"
    if not isinstance(value, np.ndarray):
        return repr(value)
    kind = f"{meta_of(wrap(value))} "
    edge = 3 if sum(n > 2 for n in value.shape) < 3 else 1
    values = np.array2string(
        value, WIDTH - 12, separator=", ", prefix=kind, formatter={"all": str}, threshold=24, edgeitems=edge
    )
    return kind + values.replace("\n\n", "\n")


def abridged(outcome: Outcome) -> Outcome:
    """With the text of each large tensor in place of its data, so that a report stays small."""

    def short(value: Any) -> Any:
        return Foreign(_value(value)) if sum(x.size for x in arrays_in(value)) > MOST_KEPT else value

    return attrs.evolve(outcome, got=short(outcome.got), want=short(outcome.want), others=())


def call_types(case: Case) -> str:
    return " and ".join(str(meta_of(wrap(x))) for x in case.arrays()[:3]) or _call(case)[0]


def _call(case: Case) -> tuple[str, list[tuple[str, Any]]]:
    """The call in one line, and the value of each name in it."""
    names = {i: f"x{i}" for i, arg in enumerate(case.args) if arrays_in(arg)}
    attributes = ", ".join(f"{name}={value!r}" for name, value in case.attributes.items())
    args = ", ".join(names.get(i) or repr(arg) for i, arg in enumerate(case.args))
    return f"{case.op}({attributes})({args})", [(name, case.args[i]) for i, name in names.items()]


def _layouts(case: Case) -> Iterator[str]:
    names = [
        f"x{i}" + f"[{j}]" * (not isinstance(arg, np.ndarray))
        for i, arg in enumerate(case.args)
        for j in range(len(arrays_in(arg)))
    ]
    for i, layout in sorted(case.layouts.items())[:4]:
        name, number = parsed(layout)
        if i < len(names) and name == "same as":
            yield f"{names[i]} is the same Tensor as {names[number]}"
        elif i < len(names):
            strides, offset = steps_of(case.arrays()[i].shape, name, number)
            yield f"{names[i]} is a view ({name}): strides {strides}, offset {offset}"


def _rows(rows: list[tuple[str, Any]]) -> list[str]:
    return [f"{label:<5}{textwrap.indent(_value(value), ' ' * 5).lstrip()}" for label, value in rows]


def shown(case: Case, outcome: Outcome) -> str:
    """Each call with its inputs, and then the actual and the expected result."""
    calls, lines = made(case).calls, []
    if len(calls) > _MOST_CALLS:
        lines.append(f"{len(calls)} calls in a row, of which the last is")
    for i, call in enumerate(calls[-1:] if lines else calls):
        text, inputs = _call(call)
        lines += [f"call {i + 1}: " * (1 < len(calls) <= _MOST_CALLS) + text, *_rows(inputs), *_layouts(call)]
    results = [(label, x) for label, x in (("got", outcome.got), ("want", outcome.want)) if x is not None]
    return "\n".join([*lines, *_rows(results), outcome.message])
