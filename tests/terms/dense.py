"""Small terms, and the dense algebra that they are tested against."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import linalg

from pymc_nbinla.spec.parse import parse


def spec_of(entry, ids, *others, **columns):
    """A model with one term on the column `i` and no intercept."""
    data = pd.DataFrame({"i": ids, **columns}).assign(y=3)
    return parse({"response": "y", "fixed": ["-1"], "random": [{"id": "i", **entry}, *others]}, data=data)


def term_of(entry, ids, *others, **columns):
    return spec_of(entry, ids, *others, **columns).terms[0]


def adjacency(n, edges):
    matrix = np.zeros((n, n))
    for i, j in edges:
        matrix[i, j] = matrix[j, i] = 1
    return matrix


def path(n):
    return adjacency(n, [(i, i + 1) for i in range(n - 1)])


ISLANDS = adjacency(6, [(0, 1), (1, 2), (3, 4)])
COMPONENTS = np.array([[1.0, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 0]])


def laplacian(graph):
    return np.diag(graph.sum(axis=1)) - graph


def walk(s, order):
    h, nodes = np.diff(s), np.eye(len(s))
    slopes = np.diff(nodes, axis=0) / h[:, None]
    if order == 1:
        return slopes.T @ np.diag(h) @ slopes
    bends = np.diff(slopes, axis=0)
    return bends.T @ np.diag(2 / (h[1:] + h[:-1])) @ bends


def ar1(n, rho):
    return np.linalg.inv(linalg.toeplitz(rho ** np.arange(n)))


def scaled(matrix):
    return matrix * np.exp(np.log(np.diag(np.linalg.pinv(matrix, 1e-10))).mean())


SCALED_ISLANDS = linalg.block_diag(scaled(laplacian(path(3))), scaled(laplacian(path(2))), 1.0)


def precision(field, theta):
    return sum(c * part.toarray() for c, part in zip(field.coefficients(theta), field.parts, strict=True))


def projector(rows):
    return np.linalg.pinv(rows, 1e-10) @ rows


def log_density(field, theta, x):
    deviation = x - field.mean
    return (field.log_det(theta) - field.rank * np.log(2 * np.pi) - deviation @ precision(field, theta) @ deviation) / 2


def check_field(field, theta, expected, constraints=None):
    """Everything that a field promises, given its dense precision and any rows that span its constraints."""
    n = len(expected)
    constraints = np.zeros((0, n)) if constraints is None else np.atleast_2d(constraints)
    assert (field.size, field.count) == (n, len(theta))
    assert_allclose(precision(field, theta), expected, atol=1e-10)
    assert all(abs(part - part.T).max() == 0 for part in field.parts)

    own = field.constraints.toarray()
    assert_allclose(projector(own), projector(constraints), atol=1e-10)
    basis = linalg.null_space(constraints) if len(constraints) else np.eye(n)
    assert len(own) == n - basis.shape[1]

    values, vectors = np.linalg.eigh(basis.T @ expected @ basis)
    penalised = values > 1e-9
    assert field.rank == penalised.sum()
    assert_allclose(field.log_det(theta), np.log(values[penalised]).sum(), atol=1e-8)
    assert_allclose(projector(field.flat.toarray()), projector((basis @ vectors[:, ~penalised]).T), atol=1e-8)

    assert len(field.pins) == (np.linalg.eigvalsh(expected) < 1e-9).sum()
    free = np.delete(np.arange(n), field.pins)
    assert np.linalg.eigvalsh(expected[np.ix_(free, free)]).min() > 1e-9
