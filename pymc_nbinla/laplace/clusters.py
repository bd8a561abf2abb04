"""Rows whose predictors move together, and the one direction in which each such cluster is integrated exactly."""

import numpy as np
from scipy import sparse

from pymc_nbinla.laplace.design import Design, Spread
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.maths import Floats

TIED = 0.5  # the squared correlation with a node above which a row joins that node's cluster


class Clusters:
    """Rows cluster by the node that explains most of their variance, or else with identical rows.

    A cluster's direction is its rows' mean, weighted by curvature, in the columns that they all share. Those columns
    already meet in the Hessian, so its pattern does not grow.
    """

    def __init__(self, latent: Latent, spread: Spread, curvature: Floats) -> None:
        design, observed = latent.design, latent.spec.likelihood.observed
        tied = spread.correlation**2 > TIED
        fingerprint = design.times(np.random.default_rng(0).normal(size=latent.size))
        twin = np.unique(fingerprint, return_inverse=True)[1]
        key = np.where(observed, np.where(tied, spread.node, latent.size + twin), -1)
        self.of_row = np.unique(key, return_inverse=True)[1]
        self.members = np.argsort(self.of_row, kind="stable")[np.count_nonzero(~observed) :]
        """The observed rows, cluster by cluster."""
        self.count = int(self.of_row.max()) + 1
        self.bounds = np.r_[0, np.cumsum(np.bincount(self.of_row[self.members], minlength=self.count))]

        loading = np.where(tied, spread.correlation * np.sqrt(spread.variance), 1.0)
        weight = (np.abs(curvature) + 1e-12) * loading
        weight *= observed / np.maximum(self.total(np.abs(weight)), 1e-300)[self.of_row]
        shape = (self.count, len(design))
        average = sparse.csr_array((weight, (self.of_row, np.arange(len(design)))), shape=shape)
        uses = (average != 0).astype(float) @ (design.sparse != 0).astype(float)
        uses.data = (uses.data == np.repeat(np.diff(self.bounds), np.diff(uses.indptr))).astype(float)
        shared = sparse.csr_array((average @ design.sparse).multiply(uses))
        shared.eliminate_zeros()
        dense, at = (average @ design.dense.T).T, design.dense_nodes

        self.sites = latent.place(Design(np.hstack([design.dense, dense]), at, sparse.vstack([design.sparse, shared])))
        """The rows, then the clusters' directions."""
        self.gaps = latent.place(Design(design.dense - dense[:, self.of_row], at, design.sparse - shared[self.of_row]))
        """Each row less its cluster's direction."""

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.of_row, values, self.count)
