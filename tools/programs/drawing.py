"""A program as a Graphviz drawing: a box for each function, with the state in blue and races in red."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from ... import vm
from ...vm.analysis.findings import Finding
from ...vm.analysis.flow import Flow
from ...vm.analysis.verifier import findings_of
from ...vm.function import Call, Function, Local, Name, ParameterName
from ...vm.values.monads import Monad
from ...vm.values.tensor import meta_of
from ...vm.values.trees import mapped
from ..terminal import printable

_LONGEST_LABEL = 60

_DATA = 'color="#333333"'
_STATE = 'color="#1f6fd0", fillcolor="#e3eefb"'
_MONAD = 'color="#1f6fd0"'
_CHAIN = 'color="#1f6fd0", penwidth=2.5, weight=8'
_WAIT = 'color="#1f6fd0", style=dashed'
_PARAMETER = 'shape=cylinder, fillcolor="#fff3cd"'
_FAULT = 'color="#d1242f", fillcolor="#ffe3e3", penwidth=2'
_RACE = 'color="#d1242f", penwidth=2.5, style=dotted, dir=none'
_RACE_LABEL = 'shape=octagon, style=filled, color="#d1242f", fillcolor="#d1242f", fontcolor=white'


def drawn(program: vm.Program) -> str:
    return "\n".join(_Drawing(program).lines()) + "\n"


def _quoted(*lines: str) -> str:
    """A label that shows these lines as they are. Graphviz would expand backslashes and HTML entities."""
    short = [line if len(line) <= _LONGEST_LABEL else f"{line[: _LONGEST_LABEL - 3]}..." for line in lines]
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\\\n"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in short) + '"'


class _Drawing:
    def __init__(self, program: vm.Program) -> None:
        flow = Flow(program)
        self.program, self.findings = program, findings_of(flow)
        self.faulty = {site.call for finding in self.findings for site in finding.sites}
        self.monads: defaultdict[Function, set[str]] = defaultdict(set)
        for context in flow.contexts:
            self.monads[context.function] |= context.monads
        self.races: defaultdict[Function, dict[str, Finding]] = defaultdict(dict)
        for number, finding in enumerate(self.findings):
            if finding.kind == "race":
                self.races[finding.sites[0].function][f"race{number}"] = finding
        self.nodes: dict[Hashable, str] = {}

    def node(self, function: Function, value: Name | Monad) -> str:
        return self.nodes.setdefault((function, value), f"n{len(self.nodes)}")

    def lines(self) -> Iterator[str]:
        yield "digraph program {"
        yield '  graph [fontname=Helvetica, color="#999999", labeljust=l, nodesep=0.45, ranksep=0.35]'
        yield '  node [fontname=Helvetica, fontsize=11, shape=box, style="filled,rounded", fillcolor=white]'
        yield "  edge [fontname=Helvetica, fontsize=11, arrowsize=0.7]"
        for number, function in enumerate(self.program.functions.values()):
            yield f"  subgraph cluster_{number} {{"
            yield f"    label={_quoted(function.name)}"
            yield from (f"    {line}" for line in self.function(function))
            for node, race in self.races[function].items():
                yield f"    {node} [label={_quoted(f'race on {race.cell}')}, {_RACE_LABEL}]"
            yield "  }"
        for races in self.races.values():
            for node, race in races.items():
                for site in race.edge or (race.sites[0], race.sites[-1]):
                    yield f"  {self.node(site.function, Local(site.call.name))} -> {node} [{_RACE}]"
        yield "}"

    def is_monad(self, function: Function, value: Any) -> bool:
        return isinstance(value, Monad) or (isinstance(value, Local) and value.name in self.monads[function])

    def function(self, function: Function) -> Iterator[str]:
        used = [arg for call in function.calls for arg in call.args] + [function.result]
        outer = dict.fromkeys(arg for arg in used if isinstance(arg, ParameterName | Monad))
        for source in (*map(Local, function.inputs), *outer):
            style = _STATE if self.is_monad(function, source) else _DATA
            style = _PARAMETER if isinstance(source, ParameterName) else f"shape=ellipse, {style}"
            yield f"{self.node(function, source)} [label={_quoted(source.name)}, {style}]"
        for call in function.calls:
            yield from self.call(function, call)
        if isinstance(function.result, Local | ParameterName | Monad):
            end = self.node(function, Name("return"))
            yield f'{end} [label="return", shape=plain, style=""]'
            yield f"{self.node(function, function.result)} -> {end} [{_DATA}]"

    def call(self, function: Function, call: Call) -> Iterator[str]:
        node, callee = self.node(function, Local(call.name)), call.callee
        style = (
            _FAULT if call in self.faulty else _STATE if self.is_monad(function, Local(call.name)) else _DATA
        )
        args = ", ".join(map(repr, mapped(meta_of, call.args)))
        yield f"{node} [label={_quoted(call.name, f'{callee.name}({args})')}, {style}]"
        only_waits = not isinstance(callee, Name) and callee.name in ("UpdateState", "Depend")
        for position, arg in enumerate((callee, *call.args)):
            if isinstance(arg, Local | ParameterName | Monad):
                if self.is_monad(function, arg):
                    style = _CHAIN if only_waits and position == 1 else _MONAD
                else:
                    style = _WAIT if only_waits and position > 1 else _DATA
                yield f"{self.node(function, arg)} -> {node} [{style}]"
