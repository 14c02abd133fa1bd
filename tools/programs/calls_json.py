"""How the reports of `opvm run` and `opvm verify` give a call, and the calls at which ranks wait."""

from typing import Any

from ... import vm
from ...vm.function import Site
from ...vm.ranks.faults import Wait


def call_as_json(site: Site) -> dict[str, Any]:
    call = site.call
    return {
        "function": site.function.name,
        "number": site.index + 1,
        "name": call.name,
        "callee": call.callee.name,
        "scope": call.scope,
        "layer": site.layer,
    }


def fault_as_json(fault: vm.RankError) -> dict[str, Any]:
    def wait_as_json(wait: Wait) -> dict[str, Any]:
        calls = list(map(call_as_json, wait.sites))
        return {"rank": wait.rank, "at": wait.call, "waits_for": wait.awaited, "calls": calls}

    return {
        "kind": fault.kind,
        "message": fault.message,
        "calls": [call_as_json(wait.sites[0]) | {"rank": wait.rank} for wait in fault.waits if wait.sites],
        "ranks": list(map(wait_as_json, fault.waits)),
    }
