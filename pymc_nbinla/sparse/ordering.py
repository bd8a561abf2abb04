"""The order of elimination: little fill, and no zero pivot in a matrix that is only definite under its constraints."""

import numpy as np
import qdldl
from scipy import sparse

from pymc_nbinla.maths import Floats, Ints

FEW_PINS = 32


def elimination_order(pattern: sparse.coo_array, last: Ints, constraints: sparse.csr_array, pins: Ints) -> Ints:
    """Order the nodes, then one multiplier for each constraint, then one anchor for each pin, as they are numbered.

    A multiplier follows all the nodes it constrains, and an anchor follows the multipliers that replace it.
    """
    rank = np.empty(pattern.shape[0])
    rest = np.setdiff1d(np.arange(len(rank)), last, assume_unique=True)
    rank[np.r_[rest[_minimum_degree(pattern.tocsr()[rest][:, rest])], last]] = np.arange(len(rank))
    multipliers = np.maximum.reduceat(rank[constraints.indices], constraints.indptr[:-1])
    anchors = _release(constraints, pins, multipliers)
    return np.argsort(np.r_[rank, multipliers, anchors], kind="stable")


def _release(constraints: sparse.csr_array, pins: Ints, multipliers: Floats) -> Floats:
    """When each pin can go. After all the multipliers is always safe, but many anchors there make a dense block.

    In a grouped or replicated term, a level's own sums hold it as soon as they are as many as its pins.
    """
    when = np.full(len(pins), multipliers.max(initial=0))
    if len(pins) > FEW_PINS:
        places, batch, sizes = np.unique(multipliers, return_inverse=True, return_counts=True)
        gather = sparse.csr_array((np.ones(len(batch)), (batch, np.arange(len(batch)))))
        held = (gather @ abs(constraints[:, pins])).tocoo()
        levelling = gather @ (np.abs(constraints.sum(axis=1)) > 0.5 * abs(constraints).sum(axis=1)) > 0
        enough = (levelling & (np.bincount(held.row, minlength=len(sizes)) <= sizes))[held.row]
        np.minimum.at(when, held.col[enough], places[held.row[enough]])
    return when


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
