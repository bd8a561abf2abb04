import numpy as np
import pytest
from scipy import linalg, sparse

from pymc_nbinla.sparse import Pencil, SingularError


def walk(n, order=1):
    difference = np.diff(np.eye(n), order, axis=0)
    return sparse.csr_array(difference.T @ difference)


def random_definite(n, density, seed):
    root = sparse.random_array((n, n), density=density, rng=seed)
    return root @ root.T + sparse.eye_array(n)


def interaction(a, b):
    """A doubly intrinsic field: its margins sum to zero, and one margin of nodes is pinned each way."""
    margins = np.vstack([np.kron(np.eye(a), np.ones(b)), np.kron(np.ones(a), np.eye(b))[1:]])
    return sparse.kron(walk(a), walk(b)), margins, sorted({*range(b), *range(0, a * b, b)})


CASES = {
    "one node": (sparse.csr_array([[2.0]]), None, ()),
    "diagonal": (sparse.diags_array(np.arange(1.0, 6)), np.ones((1, 5)), ()),
    "wide supernodes": (random_definite(220, 0.03, 1), None, ()),
    "lattice": (sparse.kronsum(walk(17), walk(19)), np.ones((1, 323)), [5]),
    "replicates": (sparse.block_diag([walk(6)] * 4), np.kron(np.eye(4), np.ones(6)), [0, 6, 12, 18]),
    "second order": (walk(12, 2), np.vstack([np.ones(12), np.arange(12)]), [0, 11]),
    "interaction": interaction(5, 7),
    "many anchors": interaction(40, 4),
} | {
    f"random {seed}": (random_definite(40, 0.04, seed), np.eye(3, 40) + np.eye(3, 40, 9 + seed), ())
    for seed in range(5)
}


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_dense_algebra(case):
    matrix, constraints, pins = CASES[case]
    n = matrix.shape[0]
    basis = np.eye(n) if constraints is None else linalg.null_space(constraints)
    reduced = basis.T @ (3 * matrix.toarray()) @ basis
    covariance = basis @ np.linalg.inv(reduced) @ basis.T

    pencil = Pencil([matrix, matrix], None if constraints is None else sparse.csr_array(constraints), pins)
    factor = pencil.factor([1.0, 2.0])
    b = np.random.default_rng(0).normal(size=n)
    root = factor.colour(np.eye(len(pencil.order)))
    entries = sparse.coo_array(matrix)
    close = {"rtol": 1e-9, "atol": 1e-10}
    np.testing.assert_allclose(factor.log_det, np.linalg.slogdet(reduced)[1], **close)
    np.testing.assert_allclose(factor.solve(b), covariance @ b, **close)
    np.testing.assert_allclose(factor.variances(), np.diag(covariance), **close)
    np.testing.assert_allclose(root.T @ root, covariance, **close)
    selected = factor.inverse()
    np.testing.assert_allclose(selected[pencil.positions(*entries.coords)], covariance[entries.coords], **close)
    np.testing.assert_allclose(pencil.traces(selected), basis.shape[1] / 3, **close)


def test_a_singular_matrix_names_a_node_of_its_null_space():
    with pytest.raises(SingularError) as raised:
        Pencil([sparse.block_diag([sparse.eye_array(3), walk(4)])]).factor([1.0])
    assert raised.value.node >= 3
