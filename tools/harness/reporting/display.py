"""A call and its outcome, for people."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from ....ops.base.case import Case
from ....vm.values.tensor import meta_of, wrap
from ..cases.values import arrays_in
from ..judging.verdicts import Outcome

WIDTH = 100


def listed(label: str, names: list[str], most: int = 40) -> Iterator[str]:
    if names:
        more = f" and {len(names) - most} more" * (len(names) > most)
        yield textwrap.fill(f"{label}: {', '.join(names[:most])}{more}", WIDTH, subsequent_indent="    ")


def heading(outcome: Outcome) -> str:
    return outcome.verdict + f" ({outcome.kind})" * (outcome.kind != outcome.verdict)


def _value(value: Any) -> str:
    if isinstance(value, tuple | list) and any(isinstance(item, np.ndarray) for item in value):
        return "(" + ",\n ".join(textwrap.indent(_value(item), " ").lstrip() for item in value) + ")"
    if not isinstance(value, np.ndarray):
        return repr(value)
    kind = f"{meta_of(wrap(value))} "
    values = np.array2string(
        value, WIDTH - 12, separator=", ", prefix=kind, formatter={"all": str}, threshold=24, edgeitems=3
    )
    return kind + values.replace("\n\n", "\n")


def shown(case: Case, outcome: Outcome) -> str:
    """The call with its inputs, and then the actual and the expected result."""
    names = {i: f"x{i}" for i, arg in enumerate(case.args) if arrays_in(arg)}
    attributes = ", ".join(f"{name}={value!r}" for name, value in case.attributes.items())
    args = ", ".join(names.get(i) or repr(arg) for i, arg in enumerate(case.args))
    rows = [(name, case.args[i]) for i, name in names.items()]
    rows += [(label, x) for label, x in (("got", outcome.got), ("want", outcome.want)) if x is not None]
    lines = [f"{label:<5}{textwrap.indent(_value(value), ' ' * 5).lstrip()}" for label, value in rows]
    return "\n".join([f"{case.op}({attributes})({args})", *lines, outcome.message])
