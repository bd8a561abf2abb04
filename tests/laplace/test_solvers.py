import numpy as np
import pytest
from scipy import sparse

import pymc_nbinla as nb
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.laplace.newton import Newton
from pymc_nbinla.laplace.propagation import Propagation
from tests.laplace.test_robustness import grouped

MODEL = {
    "response": "y",
    "fixed": ["1", "x", "kind"],
    "random": [{"id": "g", "model": "ar1"}, {"id": "t", "model": "rw2", "weights": "x"}],
}
THETA = np.array([1.0, 0.5, 1.0, 2.0])


@pytest.fixture(scope="module")
def newton():
    data = grouped(600, 40).assign(t=np.arange(600) % 7, kind=list("abc") * 200)
    return Newton(Latent(nb.Model(MODEL, data=data, control={"fixed": {"prec": 1}}).spec))


def test_the_row_kernels_agree_with_dense_algebra(newton):
    latent, rng = newton.latent, np.random.default_rng(0)
    design, coefficients = latent.design.sparse.toarray(), latent.coefficients(THETA)
    design[:, latent.design.dense_nodes] = latent.design.dense.T
    x, curvature, sources = rng.normal(size=latent.size), rng.uniform(size=600), rng.normal(size=(2, 600))
    np.testing.assert_allclose(latent.design.times(x), design @ x)
    np.testing.assert_allclose(latent.design.transposed_times(curvature), curvature @ design)

    hessian = sum(c * part.toarray() for c, part in zip(coefficients, latent.parts, strict=True))
    hessian += design.T * curvature @ design
    bound = sparse.hstack([sparse.csr_array((1, latent.size - 7)), np.ones((1, 7))]).toarray()
    covariance = np.linalg.inv(np.block([[hessian, bound.T], [bound, np.zeros((1, 1))]]))[:-1, :-1]
    spread = latent.rows.spread(latent.covariance(latent.factor(coefficients, latent.rows, curvature)), sources)
    shared = design @ covariance / np.sqrt(np.diag(covariance)) * (design != 0)
    np.testing.assert_allclose(spread.variance, np.diag(design @ covariance @ design.T))
    np.testing.assert_allclose(spread.node_shape, [sources[0] @ shared**3, sources[1] @ shared**4], atol=1e-12)
    np.testing.assert_array_equal(spread.node, np.abs(shared).argmax(1))


@pytest.mark.parametrize("propagate", [False, True])
def test_the_gradient_is_that_of_the_objective(newton, propagate):
    solver = Propagation(newton, THETA, None) if propagate else newton
    point = solver.solve(THETA, solver.solve(THETA, None).state, gradient=True)
    steps = [[solver.solve(THETA + sign * step, point.state).objective for sign in (1, -1)] for step in np.eye(4) / 50]
    np.testing.assert_allclose(point.gradient, [(up - down) * 25 for up, down in steps], atol=0.05)
