"""Write all that lists the ops, from their classes: `python docs/generate_ops.py`."""

import inspect
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

import attrs
from opvm.tools.generators.index import builtin_ops, index
from opvm.tools.generators.stub import stub
from opvm.vm.calls.access import Access
from opvm.vm.calls.attributes import attribute_fields
from opvm.vm.calls.signature import signature_of
from opvm.vm.primitive import Primitive, Structural
from opvm.vm.values import dtypes

GROUPS = {"bool": dtypes.BOOL, "ints": dtypes.INTS, "floats": dtypes.FLOATS, "complex": dtypes.COMPLEX}

HEAD = """# The ops

{count:,} primitives, each written as `Name(attributes)(arguments)`. `generate_ops.py` writes this page
from the registry. The dtypes are those of the op's data; "floats" includes bfloat16, and
"any" leaves out [the quantised ones](quantisation.md).

The keywords are MindSpore's. Formulas and error messages may use short names, which are given below the
call and work as keywords too. Where MindSpore takes arguments only by position, the names are opvm's.

A † marks the {unrecorded} ops that have no recorded call of MindSpore. They rest on MindSpore's
documentation, on worked examples and on finite differences. Where a back end differs on one, doubt both.
"""


def family_of(op: type[Primitive]) -> str:
    return op.__module__.removeprefix("opvm.ops.").replace(".", "/")


def is_recorded(op: type[Primitive]) -> bool:
    return (Path(__file__).parents[1] / f"tests/data/cases/{op.__name__}.jsonl").exists()


def spelled(name: str, default: Any) -> str:
    return name if default is attrs.NOTHING else f"{name}={default!r}"


def call_of(op: type[Primitive]) -> str:
    attributes = [spelled(field.name, field.default) for field in attribute_fields(op)]
    signature = signature_of(op)
    keywords, defaults = signature.keywords, dict(enumerate(signature.defaults, signature.least))
    arguments = [spelled(name, defaults.get(i, attrs.NOTHING)) for i, name in enumerate(keywords)]
    if len(keywords) < len(signature.names):
        arguments.append(f"*{signature.names[-1]}")
    call = f"**{op.__name__}**`({', '.join(attributes)})({', '.join(arguments)})`"
    call += " †" * (not is_recorded(op))
    short = [f"`{ours}` is `{theirs}`" for ours, theirs in zip(signature.single, keywords) if ours != theirs]
    return f"{call}<br>{', '.join(short)}" if short else call


def dtypes_of(op: type[Primitive]) -> str:
    left = list(op.dtypes)
    if op.extra_dtypes:
        return "any, quantised too" if op.extra_dtypes == dtypes.QUANTISED else "any, 8-bit floats too"
    if issubclass(op, Structural) or set(left) == set(dtypes.ALL):
        return "any"
    whole = {name: group for name, group in GROUPS.items() if set(group) <= set(left)}
    return ", ".join(
        [*whole, *(each.name for each in left if not any(each in group for group in whole.values()))]
    )


def effects_of(op: type[Primitive]) -> str:
    if isinstance(op.writes, property):
        return " Whether it writes depends on its attributes."
    written = ", ".join(f"`{signature_of(op).names[i]}`" for i in Access.of(op, op.writes).writes)
    notes = {
        f" Writes {written}.": op.writes,
        " A view.": op.views,
        " A view in an eager call.": op.views_eagerly and not op.views,
        " Ordered by `IO`.": op.io,
        " Random.": op.random,
        " Needs [ranks](ranks.md).": op.communicates,
    }
    return "".join(note for note, applies in notes.items() if applies)


def row_of(op: type[Primitive]) -> str:
    meaning = " ".join(inspect.cleandoc(op.__doc__ or "").split()) + effects_of(op)
    return (
        "| " + " | ".join(cell.replace("|", r"\|") for cell in (call_of(op), meaning, dtypes_of(op))) + " |"
    )


def page() -> str:
    ops = builtin_ops()
    parts = [HEAD.format(count=len(ops), unrecorded=sum(not is_recorded(op) for op in ops))]
    for family, group in groupby(ops, family_of):
        members = list(group)
        summary = inspect.cleandoc(sys.modules[members[0].__module__].__doc__ or "")
        rows = "\n".join(map(row_of, members))
        parts.append(f"## {family}\n\n{summary}\n\n| op | meaning | dtypes |\n|---|---|---|\n{rows}\n")
    return "\n".join(parts)


FILES = {"registry/index.py": index, "ops/__init__.pyi": stub, "docs/ops.md": page}

if __name__ == "__main__":
    for name, text in FILES.items():
        (Path(__file__).parents[1] / name).write_text(text(), encoding="utf-8")
