"""MindSpore's other ops that assign a whole tensor."""

from ..base import *
from .assign import Assign


@register
class CopyWithSlice(Assign):
    """`variable = value`. It serves `x[index] = value`, where `variable` is the view `x[index]`."""


@register
class DynamicAssign(Assign):
    """`variable = value`, whose shape may be known only when it runs. The result is scratch."""

    unspecified = (0,)
