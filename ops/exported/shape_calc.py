"""The shape arithmetic that MindSpore leaves in the gradient of a network with open sizes."""

from ..base import *
from . import shape_rules_array, shape_rules_math, shape_rules_nn  # noqa: F401 (they fill CALCULATIONS)
from .shape_rules import CALCULATIONS


@register
class ShapeCalc(Structural, Op):
    """The shapes or axes that a gradient needs, by the calculation that `functor` names, with its setting.

    A calculation that has one result gives it alone, and not in a tuple.
    """

    functor: tuple[str, Any]

    dtypes = (dtypes.float32,)

    def compute(self, *inputs: Any) -> Any:
        name, setting = self.functor
        require(name in CALCULATIONS, f"the calculation {name!r} is not known; export with fixed sizes")
        result = CALCULATIONS[name](inputs if setting is None else (*inputs, setting))
        return result[0] if len(result) == 1 and isinstance(result[0], tuple) else result

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        x = draw(draw.shape(3, 2, 4))
        yield call(x, draw.axes(3), functor=("ShapeCalc_ReduceShape", False))
        yield call(x, draw(x.shape[1:]), functor=("ShapeCalc_BroadcastGradientArgs", 0))
        yield call((x, x), draw.axis(3), functor=("ShapeCalc_g_concat", None))
        yield call(x, draw.axis(3), -2, 1, functor=("ShapeCalc_g_narrow", None))
        yield refused("there is no such calculation", x, functor=("ShapeCalc_", None))
        yield refused("an input is missing", x, functor=("ShapeCalc_g_tile", None))
