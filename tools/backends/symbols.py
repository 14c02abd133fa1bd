"""Finds a library's functions that are meant as kernels, but are never called because of a wrong name."""

import ctypes.util
import difflib
import re
import subprocess
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from ...registry import reference
from .base import Misnamed

_DECLARATION = re.compile(r"(.+?)_d?types?", re.IGNORECASE)
"""`Op_dtypes`, or a misspelling of it."""
_CPLUSPLUS_KERNEL = re.compile(r"(?:.*::)?(\w+)\(int, void\* ?(?:const)?\*, int.*")


def near_misses(path: Path, kernels: Collection[str]) -> list[Misnamed]:
    """`kernels` are the ops that the library has."""
    exported = "-gU" if sys.platform == "darwin" else "-D"
    command = ["nm", exported, "--defined-only", "--demangle", str(path)]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        words = f"`nm` cannot list the symbols of {path.name}, so check that each kernel is in the report"
        return [Misnamed(None, words, is_sure=False)]
    functions = re.findall(rf"^\w+ [TWi] {'_?' * (sys.platform == 'darwin')}([^@\n]+)", listing, re.MULTILINE)
    return list(_near_misses(set(functions), set(kernels), path.name))


def _near_misses(functions: set[str], kernels: set[str], library: str) -> Iterator[Misnamed]:
    ops = {_bare(name): name for name in reference.names()}
    declared = {found[1]: found[0] for found in map(_DECLARATION.fullmatch, sorted(functions)) if found}
    reported = set()
    for symbol in sorted(functions - kernels - set(declared.values())):
        mangled = _CPLUSPLUS_KERNEL.fullmatch(symbol)
        name = mangled[1] if mangled else symbol
        # Only a kernel declares dtypes, so its name may be further off.
        is_kernel = name in declared
        op = _nearest(name, ops, is_kernel) if name.isidentifier() else None
        if op is None or (op in kernels and not is_kernel):
            continue
        is_sure = is_kernel or name[0].isupper()
        if is_sure or (_bare(name) == _bare(op) and not _is_of_c(name)):
            advice = 'declare it extern "C"' if mangled and name == op else f"did you mean {op}?"
            reported.add(op)
            yield Misnamed(op, f"{library} exports {name}, which is never called ({advice})", is_sure)
    for name, symbol in declared.items():
        op = ops.get(_bare(name))
        if op in kernels and f"{op}_dtypes" not in functions and name not in functions - kernels:
            yield Misnamed(
                op, f"{library} exports {symbol}, which is never called (did you mean {op}_dtypes?)"
            )
        elif name == op and op not in kernels | reported:
            yield Misnamed(op, f"{library} exports {symbol}, but no function {op}")


def _bare(name: str) -> str:
    return name.replace("_", "").lower()


def _nearest(name: str, ops: dict[str, str], is_kernel: bool) -> str | None:
    """The op whose name matches `name`, ignoring case, underscores and one typo."""
    bare = _bare(name)
    if bare in ops:
        return ops[bare]
    if is_kernel:
        return next((ops[near] for near in difflib.get_close_matches(bare, ops, 1, 0.7)), None)
    typos = (each for each in difflib.get_close_matches(bare, ops, 9, 0.75) if _is_one_typo(bare, each))
    return next(map(ops.get, typos), None) if name[0].isupper() else None


def _is_one_typo(a: str, b: str) -> bool:
    """Letters swapped, one missing or extra, or in a long name one wrong. `Sum2` and `Shapes` are helpers."""
    is_near = abs(len(a) - len(b)) < 2 and difflib.SequenceMatcher(None, a, b).ratio() > 0.82
    return (is_near or sorted(a) == sorted(b)) and not re.fullmatch(rf"{b}[\ds]", a)


def _is_of_c(name: str) -> bool:
    """Whether the C library has this function too, as it has `exp`, which a static link exports."""
    return hasattr(ctypes.CDLL(ctypes.util.find_library("m")), name)
