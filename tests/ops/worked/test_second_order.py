"""Optimizers that keep factors of a matrix: THOR on Ascend, and Adafactor."""

import numpy as np
from opvm import ops, vm
from support.worked import covers, gives, tensor


@covers("CusBatchMatMul", "CusMatMulCube")
def test_thors_products():
    x, y = [[1, 2], [3, 4]], [[1, 10], [0, 100]]
    gives(ops.CusBatchMatMul()(tensor([x]), tensor([y])), [[[21, 200], [43, 400]]])
    column = tensor([[300], [1]], "float16")
    gives(ops.CusMatMulCube(transpose_a=True)(column, column), [[90001]], exact=True)


@covers("CusCholeskyTrsm", "CusMatrixCombine")
def test_thor_inverts_a_matrix_block_by_block():
    blocks = np.kron(np.diag(np.repeat([1, 4], 64)), [[4, 2], [2, 2]])
    factors = ops.CusCholeskyTrsm()(tensor(blocks + np.eye(256, k=128) + np.eye(256, k=-128)))
    upper = np.kron(np.eye(64), [[0.5, -0.5], [0, 1]])
    gives(factors, [upper, upper / 2])
    inverse = ops.CusMatrixCombine()(ops.CusBatchMatMul()(factors, factors))
    gives(tensor(inverse.asnumpy() @ blocks), np.eye(256))


@covers("CusTranspose02314")
def test_each_pixel_becomes_a_row():
    y = ops.CusTranspose02314()(tensor(np.arange(64).reshape(2, 16, 1, 2)))
    gives(y, [range(0, 32, 2), range(1, 32, 2), range(32, 64, 2), range(33, 64, 2)])


@covers("FusedAdaFactorWithGlobalNorm")
def test_the_gradient_is_divided_by_its_global_norm():
    param, *slots = (vm.Parameter(tensor([value]), name="p") for value in (10, 0, 0, 0, 23))
    ops.FusedAdaFactorWithGlobalNorm()(
        tensor([0, 0]), 9.0, 0.0, 0.5, 0.0, 2.0, tensor([12]), param, *slots, 4.0
    )
    gives(slots[-1], [(23 + 3**2) / 2])
    gives(param, [10 - 2 * 3 / 4])
