from opvm import ops, vm
from opvm.tools.testing import fused


@fused("AddNormQuant(bfloat16[5, 64], bfloat16[5, 64], bfloat16[64], scale=20.0)")
def AddNormQuant(x, residual, gamma, scale, epsilon=1e-6):
    """The sum, and its RMS norm in int8."""
    total = x + residual
    y, _ = ops.RmsNorm(epsilon)(total, gamma)
    return total, ops.ClampScalar()(ops.Round()(y * scale), -128, 127).astype(vm.int8)
