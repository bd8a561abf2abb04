import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, sparse, special
from scipy.sparse import csgraph

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.priors.registry import make_prior

pytestmark = pytest.mark.filterwarnings("error")


def path(n):
    return np.eye(n, k=1) + np.eye(n, k=-1)


def lattice(n):
    return np.kron(path(n), np.eye(n)) + np.kron(np.eye(n), path(n))


def scaled_besag(*components):
    """The field of a graph with these connected components, by dense algebra."""
    blocks = [csgraph.laplacian(part) if len(part) > 1 else np.eye(1) for part in components]
    blocks = [block * np.exp(np.log(np.diag(linalg.pinvh(block, rtol=1e-10))).mean()) for block in blocks]
    sums = linalg.block_diag(*[np.ones((int(len(part) > 1), len(part))) for part in components])
    size = sums.shape[1]
    return SimpleNamespace(
        size=size,
        rank=size - len(sums),
        parts=(sparse.csr_array(linalg.block_diag(*blocks)),),
        constraints=sparse.csr_array(sums),
        flat=sparse.csr_array((0, size)),
        pins=sums.argmax(axis=1),
    )


def by_eigenvalues(structure, theta, u, alpha):
    excess = np.linalg.eigvalsh(linalg.pinvh(structure.parts[0].toarray(), rtol=1e-10)) - 1

    def distance(theta):
        step = np.multiply.outer(special.expit(theta), excess)
        d = np.sqrt(np.sum(step - np.log1p(step), axis=-1))
        return d, np.sum(step**2 / (1 + step), axis=-1) * special.expit(-theta) / (2 * d)

    lam = -np.log(1 - alpha) / distance(special.logit(u))[0]
    d, slope = distance(theta)
    return np.log(lam * slope / (np.exp(-lam * distance(-12.5)[0]) - np.exp(-lam * distance(12)[0]))) - lam * d


GRAPHS = {
    "pair": [path(2)],
    "lattice": [lattice(15)],
    "path": [path(300)],
    "complete": [1 - np.eye(40)],
    "islands": [path(3), path(1), lattice(5), path(2), path(1)],
}


@pytest.mark.parametrize("components", GRAPHS.values(), ids=GRAPHS)
def test_against_dense_eigenvalues(components):
    structure, theta = scaled_besag(*components), np.linspace(-12.5, 12, 333)
    prior = pickle.loads(pickle.dumps(make_prior("pc", [0.3, 0.7], "here", structure)))
    assert_allclose(prior.log_density(theta), by_eigenvalues(structure, theta, 0.3, 0.7), atol=1e-3)
    assert integrate.simpson(np.exp(prior.log_density(theta)), x=theta) == pytest.approx(1, abs=1e-5)
    assert prior.support == (-12.5, 12)


@pytest.mark.parametrize(("n", "right", "below"), [(4, [-1.7109, -2.6104], 0.562), (10, [-1.7006, -2.2405], 0.673)])
def test_known_values_on_lattices(n, right, below):
    prior = make_prior("pc", None, "here", scaled_besag(lattice(n)))
    assert_allclose(prior.log_density(np.array([0.0, -3.0])), right, atol=1e-4)
    assert np.mean(prior.draw(np.random.default_rng(1), (100_000,)) < 0) == pytest.approx(below, abs=0.005)


def test_a_graph_without_edges_is_refused():
    with pytest.raises(PyINLAError, match="no edges"):
        make_prior("pc", None, "here", scaled_besag(path(1), path(1)))
