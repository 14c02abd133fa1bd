"""Write an op test once, and run it in MindSpore's three modes."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from ... import vm

Function = Callable[..., Any]

MODES = ("pynative", "kbk", "graph")


def _in_modes(function: Function) -> Function:
    """`call(mode, *args)`, which runs `function` in that mode."""
    forms = {
        "pynative": function,
        "kbk": vm.jit(function, mode="kbk"),
        "graph": vm.jit(function, mode="graph"),
    }

    def call(mode: str, /, *args: Any, **keywords: Any) -> Any:
        return forms[mode](*args, **keywords)

    return call


def run_with_mode(function: Function) -> Function:
    """Give `function` a keyword `mode`: "pynative" is eager, "kbk" traced, "graph" also optimised."""
    call = _in_modes(function)

    @functools.wraps(function)
    def wrapper(*args: Any, mode: str | None = None, **keywords: Any) -> Any:
        if not isinstance(mode, str) or mode.lower() not in MODES:
            raise ValueError(f"`mode` must be one of {', '.join(MODES)}, but got {mode!r}")
        return call(mode.lower(), *args, **keywords)

    return wrapper


class _FunctionCell(vm.Cell):
    def __init__(self, function: Function) -> None:
        self.function = function

    def construct(self, *args: Any, **keywords: Any) -> Any:
        return self.function(*args, **keywords)


def to_cell_obj(function: Function) -> vm.Cell:
    """A Cell whose `construct` is `function`."""
    if not callable(function):
        raise ValueError(f"a Cell is made from a function, but got {function!r}")
    return _FunctionCell(function)


def run_with_cell(function: Function) -> Function:
    """Run each call of `function` inside a Cell."""
    return run_with_cell_ext()(function)


def run_with_cell_ext(jit_config: Any = None) -> Callable[[Function], Function]:
    """Like `run_with_cell`, at a jit level: `{"jit_level": "O0"}` is kbk, a higher one graph, None eager."""
    config = getattr(jit_config, "jit_config_dict", jit_config)
    level = (
        config.get("jit_level", "O0") if isinstance(config, Mapping) else getattr(config, "jit_level", config)
    )
    modes = {None: "pynative", "": "kbk", "O0": "kbk", "O1": "graph", "O2": "graph", "O3": "graph"}
    if not isinstance(level, str | None) or level not in modes:
        raise ValueError(f"the jit level must be O0, O1, O2 or O3, but got {level!r}")

    def decorate(function: Function) -> Function:
        call = _in_modes(to_cell_obj(function))
        return functools.wraps(function)(lambda *args, **keywords: call(modes[level], *args, **keywords))

    return decorate


def run_test_with_On(test: Function) -> Function:
    """Run a test that is given the mode "graph" a second time, with "kbk" in its place."""

    def is_graph(value: Any) -> bool:
        return isinstance(value, str) and value.lower() == "graph"

    @functools.wraps(test)
    def wrapper(*args: Any, **keywords: Any) -> None:
        test(*args, **keywords)
        if any(map(is_graph, [*args, *keywords.values()])):
            args = tuple("kbk" if is_graph(value) else value for value in args)
            test(*args, **{name: "kbk" if is_graph(value) else value for name, value in keywords.items()})

    return wrapper
