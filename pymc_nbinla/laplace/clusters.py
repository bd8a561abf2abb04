"""Rows whose predictors move together, and the one direction in which each such cluster is integrated exactly."""

import numpy as np
from scipy import sparse

from pymc_nbinla.laplace.design import Covariance, Design, Spread
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.laplace.rows import CERTAIN
from pymc_nbinla.maths import Bools, Floats, Ints

TIED = 0.5  # the squared correlation with a node above which that node is the row's own
ALIGNED = 0.6  # the squared correlation with its cluster's direction that keeps a row in it
WIDEST = 40  # sparse columns in a direction; they all meet in the Hessian
LOOSE = 1.0  # a node's variance above which it outweighs whatever else its rows load on


class Clusters:
    """Rows cluster by the node that explains most of their variance, or else with identical rows.

    A cluster's direction is its rows' mean, weighted by curvature. One that would span too many columns falls apart,
    unless its node is so loose that the columns which all its rows share are direction enough.
    """

    def __init__(self, latent: Latent, loose: Bools, spread: Spread, curvature: Floats, tied: Bools) -> None:
        design, observed = latent.design, latent.spec.likelihood.observed
        used = (design.sparse != 0).astype(float)
        tied = tied & observed
        span = np.diff((_gather(spread.node, tied * 1.0, latent.size) @ used).indptr)
        tied &= ((span <= WIDEST) | loose)[spread.node]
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
        average = _gather(self.of_row, weight, self.count)
        uses = _gather(self.of_row, observed * 1.0, self.count) @ used
        spans = np.diff(uses.indptr)
        uses.data = (uses.data >= np.repeat(np.where(spans > WIDEST, np.diff(self.bounds), 1), spans)).astype(float)
        kept = sparse.csr_array((average @ design.sparse).multiply(uses))
        kept.eliminate_zeros()
        dense = np.hstack([design.dense, (average @ design.dense.T).T])
        sites = Design(dense, design.dense_nodes, sparse.vstack([design.sparse, kept]))
        self.latent = latent.with_room(sites)
        self.sites = self.latent.place(sites)
        """The rows, then the clusters' directions."""

        # Where each sparse entry of a row stands in its cluster's direction; a missing one weighs nothing.
        self._owner = np.repeat(np.arange(len(sites)), np.diff(sites.rows.indptr))
        entries, count = self._owner * latent.size + sites.rows.indices, design.sparse.nnz
        wanted = (len(design) + self.of_row[self._owner[:count]]) * latent.size + sites.rows.indices[:count]
        self._slot = np.minimum(np.searchsorted(entries, wanted), len(entries) - 1)
        self._slot_weight = sites.rows.data[:count] * (entries[self._slot] == wanted)

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.of_row, values, self.count)

    def siblings(self, most: int) -> Ints:
        """Column i lists the other rows of row i's cluster, padded with −1; none if it has more than `most` rows."""
        sizes, cluster = np.diff(self.bounds), self.of_row[self.members]
        size, first = sizes[cluster], self.bounds[cluster]
        steps = np.arange(1, sizes[sizes <= most].max(initial=1))[:, None]
        others = self.members[first + (np.arange(len(cluster)) - first + steps) % size]
        table = np.full((len(steps), len(self.of_row)), -1)
        table[:, self.members] = np.where((steps < size) & (size <= most), others, -1)
        return table

    def moments(self, covariance: Covariance) -> tuple[Floats, Floats]:
        """Each site's variance, and each row's covariance with its cluster's direction."""
        rows, n = self.sites.design.rows, len(self.of_row)
        with_dense, with_sparse = self.sites.covariances(covariance)
        variance = np.einsum("ai,ai->i", with_dense, rows.dense)
        variance += np.bincount(self._owner, with_sparse * rows.data, len(variance))
        shared = np.einsum("ai,ai->i", with_dense[:, n + self.of_row], rows.dense[:, :n])
        shared += np.bincount(self._owner[: len(self._slot)], with_sparse[self._slot] * self._slot_weight, n)
        return np.maximum(variance, CERTAIN), shared


def form_clusters(latent: Latent, coefficients: Floats, curvature: Floats) -> Clusters:
    """Tie rows to their nodes on trial, then release those that do not follow their cluster's direction."""
    covariance = latent.covariance(latent.factor(coefficients, latent.rows, curvature))
    without_dense = covariance.variance.copy()
    without_dense[latent.design.dense_nodes] = 0
    best, sparse_best = (
        latent.rows.spread(covariance._replace(variance=v), np.empty((0, 0)))
        for v in (covariance.variance, without_dense)
    )
    # A group's rows move together even where the intercept or a slope blurs their tie to its node.
    clear = best.correlation**2 > TIED
    node, correlation = (np.where(clear, *pair) for pair in zip(best[2:], sparse_best[2:], strict=True))
    spread, loose = best._replace(node=node, correlation=correlation), covariance.variance > LOOSE
    tied = correlation**2 > 0.01
    trial = Clusters(latent, loose, spread, curvature, tied)
    factor = trial.latent.factor(coefficients, trial.latent.rows, curvature)
    variance, shared = trial.moments(trial.latent.covariance(factor))
    aligned = shared**2 > ALIGNED * best.variance * variance[len(tied) + trial.of_row]
    stays = aligned | ~tied | ~latent.spec.likelihood.observed
    return trial if stays.all() else Clusters(latent, loose, spread, curvature, tied & aligned)


def _gather(targets: Ints, weights: Floats, count: int) -> sparse.csr_array:
    """The matrix that adds each row, times its weight, into its target."""
    rows = np.flatnonzero(weights)
    return sparse.csr_array((weights[rows], (targets[rows], rows)), shape=(count, len(weights)))
