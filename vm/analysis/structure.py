"""The faults that show in names alone."""

from collections.abc import Iterator

import numpy as np

from ...registry.registry import Reference, Registry, UnknownOpError, reference
from ..function import Foreign, FunctionName, ParameterName, Site
from ..program import Program
from .findings import Finding
from .graph import Graph


def local_faults(graph: Graph) -> Iterator[Finding]:
    """Names that are defined twice, never, or too late."""
    function = graph.function
    for index in graph.duplicates:
        site = Site(function, index)
        yield Finding("duplicate", f"`{site.call.name}` is defined twice in {function.name}", (site,))
    component = _components(graph) if graph.forward_edges else []
    for index, name in graph.unresolved:
        use = (Site(function, index),) if index < len(function.calls) else ()
        if name not in graph.defined:
            yield Finding("undefined", f"`{name}` is not defined in {function.name}", use)
            continue
        definition = Site(function, graph.defined[name])
        if component[index] == component[definition.index]:
            sites = use if definition.index == index else (*use, definition)
            yield Finding("cycle", f"`{name}` depends on itself", sites)
        else:
            fix = f"list `{name}` first"
            yield Finding("undefined", f"`{name}` is used before it is defined", (*use, definition), mend=fix)


def _components(graph: Graph) -> list[int]:
    """A number for each call, which two calls share if they lie on one cycle."""
    from scipy.sparse import coo_matrix, csgraph

    edges = [(parent, index) for index, parents in enumerate(graph.parents) for parent in parents]
    starts, ends = np.transpose(edges + graph.forward_edges)
    matrix = coo_matrix((np.ones(len(starts)), (starts, ends)), shape=(len(graph.parents),) * 2)
    return csgraph.connected_components(matrix, connection="strong")[1].tolist()


def outer_faults(program: Program, registry: Registry | Reference) -> Iterator[Finding]:
    """Functions, parameters and ops that do not exist. An op is reported once, at its first call."""
    unknown: dict[str, tuple[Site, ...]] = {}
    tables = {FunctionName: program.functions, ParameterName: program.parameters}
    for function in program.functions.values():
        uses = [*((call.callee, *call.args) for call in function.calls), (function.result,)]
        for index, values in enumerate(uses):
            for value in values:
                is_missing = type(value) in tables and value.name not in tables[type(value)]
                if is_missing or (isinstance(value, Foreign) and not registry.registered(value.name)):
                    sites = (Site(function, index),) if index < len(function.calls) else ()
                    if is_missing:
                        yield Finding("undefined", f"`{value}` is not defined in the program", sites)
                    else:
                        unknown.setdefault(value.name, sites)
    for name, sites in unknown.items():
        yield Finding("unknown", str(UnknownOpError.of({name}, reference.names())), sites)
