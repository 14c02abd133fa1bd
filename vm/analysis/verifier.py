"""Checks a program's structure, types and effect order, and runs nothing."""

from ...registry.registry import Reference, Registry, vm_impl_registry
from ..collection import without_collection
from ..program import Program, require_program
from .effects import dropped, races
from .findings import Finding
from .flow import Flow
from .structure import local_faults, outer_faults


@without_collection()
def verify(program: Program, registry: Registry | Reference = vm_impl_registry) -> list[Finding]:
    """The faults of `program`, in the order of its calls. An op with a getter in `registry` is known."""
    require_program(program)
    return findings_of(Flow(program), registry)


def findings_of(flow: Flow, registry: Registry | Reference = vm_impl_registry) -> list[Finding]:
    found = [finding for graph in flow.graphs.values() for finding in local_faults(graph)]
    found += outer_faults(flow.program, registry)
    for context in flow.contexts:
        graph = flow.graphs[context.function.name]
        found += context.findings
        if not (graph.unresolved or graph.duplicates):  # with an edge missing, the races would be guesses
            found += [*races(context, graph), *dropped(context, graph)]
    ranks = {name: rank for rank, name in enumerate(flow.program.functions)}

    def place(finding: Finding) -> tuple[object, ...]:
        sites = tuple((ranks[site.function.name], site.index) for site in finding.sites)
        return sites, finding.kind, finding.message

    distinct = {place(finding): finding for finding in found}  # a function may be examined in many contexts
    return [distinct[key] for key in sorted(distinct)]
