"""What a library's symbols tell: how it was built, and which kernels have a wrong name."""

import ctypes.util
import difflib
import re
import subprocess
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

import attrs

from ....registry import reference
from ..base import Misnamed

_DECLARATION = re.compile(r"(.+?)_d?types?", re.IGNORECASE)
"""`Op_dtypes`, or a misspelling of it."""
_CPLUSPLUS_KERNEL = re.compile(r"(?:.*::)?(\w+)\(int, void\* ?(?:const)?\*, int.*")
_CPLUSPLUS_INIT = re.compile(r"(?:.*::)?(\w+)\(int(?: const)?\*, long.*")


@attrs.frozen
class Symbols:
    library: str
    listing: str | None
    """What `nm` prints, unless it fails."""

    @classmethod
    def of(cls, path: Path) -> "Symbols":
        command = ["nm", "-g" if sys.platform == "darwin" else "-D", "--demangle", str(path)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True)
        except (OSError, subprocess.CalledProcessError):
            return cls(path.name, None)
        return cls(path.name, done.stdout)

    @property
    def functions(self) -> set[str]:
        """Those that it exports."""
        pattern = rf"^\w+ [TWi] {'_?' * (sys.platform == 'darwin')}([^@\n]+)"
        return set(re.findall(pattern, self.listing or "", re.MULTILINE))

    @property
    def is_cplusplus(self) -> bool:
        return self.listing is None or self.mentions("::", "operator ", "__gxx_personality")

    def mentions(self, *words: str) -> bool:
        return any(word in (self.listing or "") for word in words)

    def lost_init(self, kernel: str) -> str | None:
        """For an AOT kernel with no Init: the mistake in a function that was meant to be that."""
        wanted, functions = f"{kernel}Init", self.functions
        for symbol in sorted(functions):
            name = mangled[1] if (mangled := _CPLUSPLUS_INIT.fullmatch(symbol)) else symbol
            is_near = _bare(name) == f"init{_bare(kernel)}" or _is_one_typo(_bare(name), _bare(wanted))
            is_helper = not mangled and name[0].islower() and kernel[0].isupper()
            is_of_another = name != wanted and name.removesuffix("Init") in functions - {name}
            if is_near and name != kernel and not (is_helper or is_of_another):
                return f'it exports {name}, which is never called; declare it as extern "C" int {wanted}(...)'
        return None

    def near_misses(self, kernels: Collection[str]) -> list[Misnamed]:
        """`kernels` are the ops that the library has."""
        if self.listing is None:
            words = (
                f"`nm` cannot list the symbols of {self.library}, so check that each kernel is in the report"
            )
            return [Misnamed(None, words, is_sure=False)]
        return list(_near_misses(self.functions, set(kernels), self.library))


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
