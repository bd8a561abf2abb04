"""The order of elimination: little fill, and no zero pivot in a matrix that is only definite under its constraints."""

import numpy as np
import qdldl
from scipy import sparse

from pymc_nbinla.maths import Ints


def elimination_order(pattern: sparse.coo_array, last: Ints, constraints: sparse.csr_array, pins: int) -> Ints:
    """Order the nodes, then one multiplier for each constraint, then one anchor for each pin, as they are numbered.

    A multiplier follows all the nodes it constrains, and the anchors follow all the multipliers.
    """
    rank = np.empty(pattern.shape[0])
    rest = np.setdiff1d(np.arange(len(rank)), last, assume_unique=True)
    rank[np.r_[rest[_minimum_degree(pattern.tocsr()[rest][:, rest])], last]] = np.arange(len(rank))
    multipliers = np.maximum.reduceat(rank[constraints.indices], constraints.indptr[:-1])
    anchors = np.full(pins, multipliers.max(initial=0))
    return np.argsort(np.r_[rank, multipliers, anchors], kind="stable")


def _minimum_degree(pattern: sparse.csr_array) -> Ints:
    n = pattern.shape[0]
    edges = sparse.triu(pattern + pattern.T, 1, format="coo").astype(bool)
    degree = np.bincount(np.r_[edges.row, edges.col], minlength=n)
    # Taken by degree, most levels of crossed or nested terms come before all their neighbours and cause no further
    # fill. If the others are few enough to factorise densely, there is nothing to search for.
    others = np.count_nonzero(np.bincount(np.where(degree[edges.row] > degree[edges.col], edges.row, edges.col)))
    if others**2 <= 4 * edges.nnz:
        return np.argsort(degree, kind="stable")
    # QDLDL gives its AMD order only with a factorisation, so hand it a dominant diagonal.
    dominant = sparse.csc_matrix(edges + n * sparse.eye_array(n))
    return np.asarray(qdldl.Solver(dominant, upper=True).factors()[2])
