"""Linear combinations of the latent nodes: their curvature in the Hessian, and their moments under its inverse."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pymc_nbinla.laplace import rows
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.sparse import Pencil


class Covariance(NamedTuple):
    """Σ on the pattern of the factor."""

    values: Floats
    cross: Floats
    """Between each node and each dense node."""
    variance: Floats
    """Of each node as it is reported."""
    mix: Floats
    """The reported dense nodes in terms of the working ones; empty if they are the same."""


class Spread(NamedTuple):
    variance: Floats
    """Of each row."""
    node_shape: Floats
    """Each node's skewness, then its excess kurtosis if asked for, from the rows that load on it."""
    node: Ints
    """The node with which each row is most correlated."""
    correlation: Floats

    def inherited(self, node_shape: Floats, power: int) -> Floats:
        """The standardised cumulant of that order which each row gets from its node."""
        result = node_shape.astype(np.float32).take(self.node)
        for _ in range(power):
            result *= self.correlation
        return result


class Design:
    """A matrix whose columns `dense_nodes` are held as the rows of `dense`, and whose other columns are in `sparse`."""

    def __init__(self, dense: Floats, dense_nodes: Ints, rest: sparse.sparray) -> None:
        self.dense, self.dense_nodes, self.sparse = np.ascontiguousarray(dense), dense_nodes, sparse.csr_array(rest)
        self.sparse.sum_duplicates()
        indptr, indices = self.sparse.indptr.astype(np.int64), self.sparse.indices.astype(np.int64)
        self.dense.flags.writeable = False  # Numba compiles once more for each kind of array it meets
        self.rows = rows.Rows(self.dense, dense_nodes, indptr, indices, self.sparse.data.astype(float))

    @classmethod
    def split(cls, matrix: sparse.csr_array, dense_nodes: Ints) -> "Design":
        others = np.ones(matrix.shape[1])
        others[dense_nodes] = 0
        return cls(matrix[:, dense_nodes].toarray().T, dense_nodes, matrix @ sparse.diags_array(others))

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def pairs(self) -> tuple[Ints, Ints]:
        """The pairs of sparse columns that share a row."""
        counts = np.diff(self.rows.indptr)
        return rows.pairs(self.rows.indptr, self.rows.indices, int(counts @ (counts + 1)) // 2)

    def times(self, x: Floats) -> Floats:
        return rows.times(self.rows, x)

    def times_each(self, x: Floats) -> Floats:
        """A times each row of `x`."""
        return x[:, self.dense_nodes] @ self.dense + x @ self.sparse.T

    def transposed_times(self, g: Floats) -> Floats:
        return rows.transposed_times(self.rows, g, self.sparse.shape[1])


class Placed:
    """A design, with the places that its products take in a pencil's values."""

    def __init__(self, design: Design, pencil: Pencil, crossed: Ints) -> None:
        self.design, self.crossed = design, crossed
        self.paired = pencil.positions(*design.pairs())

    def add_curvature(self, curvature: Floats, values: Floats) -> None:
        rows.add_gram(self.design.rows, self.paired, self.crossed, curvature, values)

    def covariances(self, covariance: Covariance) -> tuple[Floats, Floats]:
        return rows.covariances(self.design.rows, self.paired, covariance.cross, covariance.values)

    def spread(self, covariance: Covariance, sources: Floats) -> Spread:
        """`sources` holds the third, and perhaps the fourth, derivative of the log density along each row."""
        scale = np.divide(
            1, np.sqrt(covariance.variance), np.zeros(len(covariance.cross)), where=covariance.variance > 0
        )
        values, cross, _, mix = covariance
        return Spread(*rows.spread(self.design.rows, self.paired, cross, values, mix, scale, sources))
