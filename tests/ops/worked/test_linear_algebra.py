"""Products, solvers, factorisations and transforms."""

from math import cos, inf, nan, sin

import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base.sampling import samples_of
from support.values import plain
from support.worked import covers, gives, tensor

A, B, AB = [[1, 2], [3, 4]], [[0, 1], [1, 1]], [[2, 3], [4, 7]]


@covers("Mm", "Mv", "Dot", "Vdot", "Outer")
def test_products_of_fixed_ranks():
    gives(ops.Mm()(tensor(A), tensor(B)), AB)
    gives(ops.Mv()(tensor(A), tensor([1, 10])), [21, 43])
    gives(ops.Outer()(tensor([1, 2], "int32"), tensor([1, 10])), [[1, 10], [2, 20]])
    z = tensor([1j, 2], "complex64")
    gives(ops.Dot()(z, z), 3, "complex64")
    gives(ops.Vdot()(z, z), 5, "complex64")


@covers("Addmm", "Addmv", "Addbmm", "Baddbmm")
def test_a_scaled_product_is_added():
    gives(ops.Addmm()(tensor([10, 20]), tensor(A), tensor(B), 2, -1), [[18, 37], [16, 33]])
    gives(ops.Addmv()(tensor(100), tensor(A), tensor([1, 10])), [121, 143])
    left, right = tensor([A, A]), tensor([B, np.eye(2)])
    gives(ops.Baddbmm()(tensor(nan), left, right, beta=0), [AB, A])
    gives(ops.Addbmm()(tensor(1), left, right, alpha=10), [[31, 51], [71, 111]])


@covers("InplaceAddmm")
def test_inplace_addmm_writes_its_input():
    w = vm.Parameter(tensor([[2**60, 0], [0, 0]], "uint64"), name="w")
    assert ops.InplaceAddmm()(w, tensor(A, "uint64"), tensor(B, "uint64")) is w
    gives(w, [[2**60 + 2, 3], [4, 7]], "uint64")


@covers("Einsum", "EinsumExt")
@pytest.mark.parametrize(
    ("equation", "operands", "result"),
    [
        ("ij,jk", (A, B), AB),
        ("ba", (A,), [[1, 3], [2, 4]]),
        ("ii", (A,), 5),
        ("ii -> i", (A,), [1, 4]),
        ("...j,j", (A, [1, 10]), [21, 43]),
        ("...j->j", (A,), [4, 6]),
        ("ij,ij->i", (A, [[10], [1]]), [30, 7]),
    ],
)
def test_einsum(equation, operands, result):
    operands = tuple(map(tensor, operands))
    gives(ops.Einsum(equation)(operands), np.atleast_1d(result))
    gives(ops.EinsumExt()(equation, operands), result)


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("i.j", "must look like"),
        ("i,j", "2 operands"),
        ("ijk", "rank 2"),
        ("ij->k", "no operand"),
        ("ij->ii", "repeats"),
    ],
)
def test_a_bad_equation_is_refused_with_its_cause(equation, cause):
    with pytest.raises(ValueError, match=cause):
        ops.Einsum(equation)((tensor(A),))


@covers("MatrixInverseExt", "MatrixExp", "TraceExt", "TraceV2Grad")
def test_functions_of_a_matrix():
    gives(ops.MatrixInverseExt()(tensor(A)), [[-2, 1], [1.5, -0.5]])
    gives(ops.MatrixExp()(tensor([[0, -1], [1, 0]])), [[cos(1), -sin(1)], [sin(1), cos(1)]])
    gives(ops.TraceExt()(tensor([[100, 1], [1, 100]], "int8")), 200, "int64")
    gives(ops.TraceV2Grad()(tensor(7), (2, 2), 1), [[0, 0], [7, 0]])


@pytest.mark.parametrize(
    ("op", "rest"),
    [
        (ops.MatrixInverse(), ()),
        (ops.MatrixInverseExt(), ()),
        (ops.MatrixPower(-2), ()),
        (ops.MatrixSolve(), (A,)),
    ],
)
def test_a_singular_matrix_has_no_inverse(op, rest):
    with pytest.raises(ValueError, match=f"{op.name}: the matrix is singular"):
        op(tensor([[1, 2], [2, 4]]), *map(tensor, rest))


def test_a_cosine_transform_of_type_1_needs_two_points():
    with pytest.raises(ValueError, match="DCT: a transform of type 1"):
        ops.DCT()(tensor([1]), 1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("stray", [inf, nan])
def test_a_factor_of_zero_does_not_hide_a_stray_value(stray, dtype):
    column, zero = tensor([[1], [stray]], dtype), tensor([[0]], dtype)
    for product in (
        ops.MatMul()(column, zero),
        ops.Addmm()(zero, column, zero),
        ops.Addbmm()(zero, column[None], zero[None]),
        ops.Baddbmm()(zero, column[None], zero[None])[0],
        ops.Mv()(column, zero[0])[:, None],
        ops.Outer()(column[:, 0], zero[0]),
        ops.EinsumExt()("ij,jk", (column, zero)),
    ):
        gives(product, [[0], [nan]], dtype)


def test_nan_spoils_only_its_own_matrix():
    x = tensor([[[4, 0], [0, 1]], [[nan, 0], [0, 1]]])
    gives(ops.Svd()(x)[0], [[4, 1], [nan, nan]])
    gives(ops.Eigh(False)(x), [[1, 4], [nan, nan]])
    gives(ops.NuclearNorm((1, 2))(x), [5, nan])


@covers("TriangularSolve")
def test_a_triangular_solve_reads_one_triangle():
    b = tensor([[5], [8]])
    gives(ops.TriangularSolve()(b, tensor(A))[0], [[1], [2]])
    gives(ops.TriangularSolve()(b, tensor(A), transpose=True)[0], [[5], [-0.5]])
    gives(ops.TriangularSolve()(b, tensor(A), upper=False, unitriangular=True)[0], [[5], [-7]])


def test_one_right_hand_side_serves_a_batch():
    gives(ops.MatrixSolve()(tensor([A, B]), tensor(AB)), [B, [[2, 4], [2, 3]]])


def test_least_squares_of_a_singular_matrix_is_the_shortest_solution():
    gives(ops.Lstsq()(tensor([[1, 1], [1, 1]]), tensor([1, 3])), [[1], [1]])


@covers("CholeskyGrad")
def test_the_gradient_of_a_cholesky_factor():
    # L[1, 0] = a[1, 0] / sqrt(a[0, 0]), and the two places of a[1, 0] share its gradient.
    dx = ops.CholeskyGrad()(tensor([[2, 0], [1, 2]]), tensor([[0, 0], [1, 0]]))
    gives(dx, [[-1 / 8, 1 / 4], [1 / 4, 0]])


def test_cholesky_refuses_one_triangle():
    with pytest.raises(ValueError, match="symmetric"):
        ops.Cholesky()(tensor([[4, 0], [2, 5]]))


@covers("Lu")
def test_lu_gives_the_order_of_the_rows():
    packed, order = ops.Lu()(tensor([[1, 2, 0], [0, 1, 5], [4, 0, 0]]))
    gives(packed, [[4, 0, 0], [0.25, 2, 0], [0, 0.5, 5]])
    gives(order, [2, 0, 1], "int32")


def test_each_matrix_of_a_batch_has_its_own_pivots_and_may_be_singular():
    packed, order = ops.Lu()(tensor([[[1, 2], [2, 4]], [[0, 1], [0, 3]], [[2, 1], [-2, 3]]]))
    gives(packed, [[[2, 4], [0.5, 0]], [[0, 1], [0, 3]], [[2, 1], [-1, 4]]])
    gives(order, [[1, 0], [0, 1], [0, 1]], "int32")


def test_a_complex_pivot_is_chosen_by_the_sum_of_its_parts():
    packed, order = ops.Lu()(tensor([[3, 0], [2 + 2j, 4]], "complex64"))  # 2 + 2 > 3 > |2 + 2j|
    gives(packed, [[2 + 2j, 4], [0.75 - 0.75j, -3 + 3j]], "complex64")
    gives(order, [1, 0], "int32")


@pytest.mark.parametrize("stray", [nan, inf])
def test_a_tridiagonal_system_is_not_touched_by_its_neighbours(stray):
    diagonals = [[1, stray], [0, 3], [stray, 2]]  # [[0, 1], [2, 3]], and two elements that are ignored
    x = ops.TridiagonalSolve()(tensor([diagonals] * 3), tensor([[[1], [5]], [[stray], [1]], [[2], [0]]]))
    gives(x[::2], [[[1], [1]], [[-3], [2]]])
    assert not np.isfinite(x[1].asnumpy()).any()


@pytest.mark.parametrize("shape", [(1,), (2,), (3, 1), (3, 2)])
def test_a_singular_tridiagonal_system_is_refused(shape):
    *batch, size = shape
    with pytest.raises(ValueError, match="singular"):
        ops.TridiagonalSolve()(tensor(np.zeros((*batch, 3, size))), tensor(np.ones((*shape, 1))))


def test_matrix_functions_are_exact_where_plain_squaring_and_eigenvectors_are_not():
    e = np.e
    exp = ops.MatrixExp()(tensor([[1, 1e8], [0, -1]], "float64")).asnumpy()
    np.testing.assert_allclose(exp, [[e, 1e8 * (e - 1 / e) / 2], [0, 1 / e]], rtol=1e-13)
    gives(ops.MatrixLogarithm()(tensor([[1, 3], [0, 1]], "complex128")), [[0, 3], [0, 0]], "complex128")


@covers("Qr", "LinalgQr", "Geqrf", "Ormqr")
def test_qr_of_a_column_is_one_reflection():
    x, q = tensor([[3], [4]]), [[-0.6, -0.8], [-0.8, 0.6]]
    gives(ops.Qr(full_matrices=True)(x)[0], q)
    gives(ops.LinalgQr()(x, "r")[1], [[-5]])
    packed, tau = ops.Geqrf()(x)
    gives(packed, [[-5], [0.5]])
    gives(tau, [1.6])
    gives(ops.Ormqr()(packed, tau, tensor(np.eye(2))), q)


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("transpose", [False, True])
def test_ormqr_multiplies_by_the_q_of_qr(left, transpose):
    x, other = np.random.default_rng(0).standard_normal((2, 4, 4, 2)) @ [1, 1j]
    q = ops.Qr()(vm.Tensor(x))[0].asnumpy()
    q = q.conj().T if transpose else q
    product = ops.Ormqr(left, transpose)(*ops.Geqrf()(vm.Tensor(x)), vm.Tensor(other))
    gives(product, q @ other if left else other @ q, "complex128")


@covers("Eig")
def test_a_rotation_has_imaginary_eigenvalues():
    values, vectors = plain(ops.Eig(compute_v=True)(tensor([[0, -2], [2, 0]])))
    np.testing.assert_allclose(sorted(values, key=np.imag), [-2j, 2j], atol=1e-6)
    np.testing.assert_allclose(vectors[0] / vectors[1], values / 2, atol=1e-6)


def test_only_a_complex_hermitian_matrix_may_have_its_eigenvalues_in_any_order():
    a, values, vectors = np.diag([1.0, -3]), np.array([1.0, -3]), np.eye(2)
    assert not ops.Eigh().admits((values, vectors), a)
    assert ops.Eigh().admits((values + 0j, vectors + 0j), a + 0j)
    assert not ops.Eigh().admits((values[::-1] + 0j, vectors + 0j), a + 0j)
    assert ops.Eigh(compute_eigenvectors=False).admits(values + 0j, a + 0j)
    assert not ops.Eigh(compute_eigenvectors=False).admits(-values + 0j, a + 0j)


def test_vectors_of_the_other_sign_are_admitted():
    a = np.array([[2.0, 1], [1, 2]])
    vectors = np.array([[1, -1], [-1, -1]]) / np.sqrt(2)
    assert ops.Eigh().admits((np.array([1.0, 3]), vectors), a)
    assert ops.Svd().admits((np.array([3.0, 1]), vectors[:, ::-1], vectors[:, ::-1]), a)
    assert not ops.Svd().admits((np.array([3.0, 1]), vectors[:, ::-1], -vectors[:, ::-1]), a)


@pytest.mark.parametrize(
    "op", [ops.Svd(), ops.Eigh(), ops.Eig(True), ops.Qr(), ops.Geqrf(), ops.Lu()], ids=str
)
def test_a_factor_with_one_wrong_element_is_not_admitted(op):
    a = np.array([[4, 1, 2], [1, -3, 1], [2, 1, 1]], np.float32)
    right = plain(op(vm.Tensor(a)))
    assert op.admits(right, a)
    for i in range(len(right)):
        wrong = [part.copy() for part in right]
        wrong[i].flat[-1] += 0.01 if wrong[i].dtype.kind in "fc" else 1
        assert not op.admits(tuple(wrong), a)


@pytest.mark.parametrize("cls", [ops.Svd, ops.Eigh, ops.Eig, ops.Qr, ops.Geqrf, ops.Lu, ops.Median])
@pytest.mark.parametrize("dtype", [vm.float16, vm.bfloat16, vm.float64])
def test_our_own_answers_are_admitted_in_every_width(cls, dtype):
    for sample in samples_of(cls, dtype):
        if not sample.why:
            op = cls(**sample.attributes)
            assert op.admits(plain(op(*sample.tensors(op))), *sample.args) is not False


def test_lengths_without_axes_belong_to_the_last_axes():
    gives(ops.FFTN()(tensor([[1, 2, 9], [3, 5, 9]]), (2,)), [[3, -1], [8, -2]], "complex64")
