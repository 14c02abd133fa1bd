"""What happens in a process of the script when it imports MindSpore."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from ...registry import reference
from ..terminal import printable
from .building import tested_mindspore
from .composites import compose
from .devices import retarget
from .guard import fault_of_plugin
from .journal import DEVICE, note, note_made_of_others, note_reasons
from .kernels import Kernels
from .offer import EAGER_ONLY, SIZED_BY_DATA, kept_on_request, tuples_of, why_kept
from .settings import Settings
from .shim import Shim
from .views import write_back


def imported(ms: Any, run_module: Callable[[Any], None], text: str) -> None:
    """`run_module` runs MindSpore's `__init__`, and `text` has the settings."""
    settings = Settings.parsed(text)
    try:
        tested_mindspore(ms.__spec__)  # a child process may run in another environment
    except ValueError as error:
        _stop(str(error))
    shim = Shim(Path(settings.libraries))
    run_module(ms)
    ms.runtime.launch_blocking()  # or the next op is inferred before a shape that depends on data is known
    if fault := fault_of_plugin(ms, shim):
        _stop(f"the op plugin does not work with this MindSpore, so results could be wrong: {fault}")
    reasons = {name: why_kept(name) for name in reference.names()}
    reasons |= kept_on_request(settings.kept)
    note_reasons(settings.journal, {name: why for name, why in reasons.items() if why})
    shim.note_other_ops(settings.journal)
    kernels = Kernels(shim, settings)
    offered = {name: tuples_of(name) for name, why in reasons.items() if not why}
    shim.start(offered, kernels.launch, SIZED_BY_DATA, EAGER_ONLY)
    write_back(ms, shim.is_view)
    compose(ms, settings.kept, partial(note_made_of_others, settings.journal))
    _keep_out_compilers(ms)
    retarget(ms, partial(note, settings.journal, DEVICE))


def _keep_out_compilers(ms: Any) -> None:
    """Fused kernels would take the place of ours, and `capture_mode="bytecode"` would compile our Python."""
    os.environ["MS_DEV_GRAPH_KERNEL_FLAGS"] = "--opt_level=0"
    rules = ms.graph._utils.pijit_context.SKIP_RULES
    rules["skip_dirs"] += (f"{Path(__file__).parents[2]}/",)
    rules["third_party"] += ("attr", "ctypes", "json", "ml_dtypes", "pathlib", "scipy")


def _stop(message: str) -> NoReturn:
    """No exception would do, since the script may catch it and go on."""
    print(f"opvm: {printable(message)}", file=sys.__stderr__, flush=True)
    os._exit(2)
