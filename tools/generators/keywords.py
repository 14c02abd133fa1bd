"""Write keywords.txt from the installed MindSpore: `python -m opvm.tools.generators.keywords`.

It lists every primitive that takes keywords, whether or not the reference has it.
"""

import importlib
import inspect
from collections.abc import Iterator
from pathlib import Path

KEYWORDS = Path(__file__).parents[2] / "vm/calls/keywords.txt"


def _descendants(base: type) -> Iterator[type]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


def listing() -> str:
    mindspore = importlib.import_module("mindspore")
    keywords = {}
    # Of two classes with one name, the generated one comes last and wins: exports and `mint` call that one.
    for primitive in sorted(_descendants(mindspore.ops.Primitive), key=lambda c: "generate" in c.__module__):
        _, *parameters = inspect.signature(primitive.__call__).parameters.values()
        named = parameters and all(each.kind == each.POSITIONAL_OR_KEYWORD for each in parameters)
        if named and primitive.__module__.startswith("mindspore.ops."):
            keywords[primitive.__name__] = " ".join(each.name for each in parameters)
    head = f"# The keywords of MindSpore {mindspore.__version__}'s primitives. Generated.\n"
    return head + "".join(f"{name} {keywords[name]}\n" for name in sorted(keywords))


if __name__ == "__main__":
    KEYWORDS.write_text(listing(), encoding="utf-8")
