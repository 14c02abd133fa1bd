"""Fills in an input that has no file with the output of the kernel that made it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import attrs

from ....registry import reference
from ...abi.arguments import writes_views
from .matching import stem
from .nodes import Dumped, Node, may_write
from .tensors import Launch, Step


def with_produced_inputs(step: Step, graph: Sequence[Node]) -> Step:
    """Only where each of the two names fits one node, and no kernel can have written the value."""
    writers = [node for node in graph if may_write(node.op)]
    if any(map(_may_write_a_view, writers)):
        return step
    exposed = {x.origin for node in writers for x in node.inputs if isinstance(x, Dumped)}
    alike = defaultdict[str, list[Node]](list)
    for node in graph:
        alike[stem(node.op, node.name)].append(node)
    latest, launches = dict[Any, Launch](), list[Launch]()
    for launch in step.launches:
        if len(nodes := alike[stem(launch.op, launch.name)]) == 1:
            [node], inputs = nodes, dict(launch.inputs)
            since = latest[node.key].time if node.key in latest else -1  # a loop makes the value anew
            for slot, x in enumerate(node.inputs):
                if isinstance(x, Dumped) and x.origin and x.origin not in exposed:
                    key, result = x.origin
                    if key in latest and latest[key].time > since and result in latest[key].outputs:
                        inputs.setdefault(slot, latest[key].outputs[result])
            latest[node.key] = launch = attrs.evolve(launch, inputs=inputs)
        launches.append(launch)
    return attrs.evolve(step, launches=launches)


def _may_write_a_view(node: Node) -> bool:
    """That changes a value which is not its own input."""
    has_parameter = any(isinstance(x, Dumped) and x.parameter for x in node.inputs)
    return node.op in reference and (writes_views(node.op) or not has_parameter)
