"""Helpers for op tests. See docs/op-tests.md."""

from ..fusing.making import fused
from .compare import compare
from .inputs import get_inputs_np, get_inputs_tensor
from .judging import Verdict, judge
from .modes import run_test_with_On, run_with_cell, run_with_cell_ext, run_with_mode, to_cell_obj

__all__ = [
    "Verdict",
    "compare",
    "fused",
    "get_inputs_np",
    "get_inputs_tensor",
    "judge",
    "run_test_with_On",
    "run_with_cell",
    "run_with_cell_ext",
    "run_with_mode",
    "to_cell_obj",
]
