"""Carries fused ops to the other processes of a run."""

import pickle
import sys
from pathlib import Path

from .making import defined, make_op


def exported() -> bytes:
    """The fused ops of this process, with the user's code that they need and none of the rest."""
    if not defined:
        return b""
    import cloudpickle

    folders = {Path(function.__code__.co_filename).absolute().parent for function, _ in defined.values()}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__file__", None)
        is_near = isinstance(file, str) and not folders.isdisjoint(list(Path(file).parents)[:2])
        if is_near and name == module.__name__ and name.partition(".")[0] != "opvm":
            cloudpickle.register_pickle_by_value(module)
    return cloudpickle.dumps(list(defined.values()))


def adopt(ops: bytes) -> None:
    """Define the ops that another process of this run has `exported`."""
    for function, examples in pickle.loads(ops) if ops else ():
        make_op(function, examples)
