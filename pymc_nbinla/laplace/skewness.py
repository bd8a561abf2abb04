"""How skewed sites bend everything that is correlated with them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pymc_nbinla.laplace.conditional import Conditional, Moments, Solver
from pymc_nbinla.laplace.design import Design
from pymc_nbinla.laplace.mixture import similar
from pymc_nbinla.maths import Floats

FAINT = 0.002  # a site's skewness too small to count, even among a thousand like it
WORK = 1.5e8  # multiplications spent on reaching beyond a site's own nodes
PLACES = 4  # values of θ at which that is done


class Skewed:
    """The most skewed sites at one θ, each scaled to unit variance, and the precision there."""

    def __init__(self, solver: Solver, point: Conditional, most: int | None = None) -> None:
        latent, design, shape = solver.latent, solver.sites.design, point.site_shape
        self.factor = latent.factor(
            np.array(latent.coefficients(point.theta)), solver.sites, point.curvature.astype(float)
        )
        at = np.flatnonzero(np.abs(shape.skew) > FAINT * min(1, 1000 / len(shape.skew)))
        self.complete = most is None or len(at) <= most
        at = at if self.complete else at[np.argsort(-np.abs(shape.skew[at]), kind="stable")[:most]]
        self.skew, self.kurtosis, unit = (
            shape.skew[at],
            shape.kurtosis[at],
            1 / np.sqrt(shape.variance[at], dtype=float),
        )
        self.design = Design(
            design.dense[:, at] * unit, design.dense_nodes, sparse.diags_array(unit) @ design.sparse[at]
        )

    def response(self, pushes: Floats) -> Floats:
        """Σ·Aᵀ times each row of `pushes`: how the nodes follow when the sites are moved by that many sds."""
        pulls = pushes @ self.design.sparse
        pulls[:, self.design.dense_nodes] += pushes @ self.design.dense.T
        return np.array([self.factor.solve(pull) for pull in pulls]).reshape(pulls.shape)


def far_reaching(solver: Solver, points: list[Conditional], weights: Floats) -> list[Conditional]:
    """A solver gives a node the skewness of its own rows only. Add that of the others: a run of zeros bends a whole
    stretch of a smooth term, and a reference level with no counts bends every contrast."""
    latent, points = solver.latent, list(points)
    cost = 4 * latent.pencil.layout.base[-1] + (len(latent.design.dense) + 8) * len(solver.sites.design)
    for group in similar([point.predictor for point in points], weights, PLACES):
        amounts = np.array([np.abs(points[k].site_shape.skew).sum() for k in group]) + 1e-30
        typical = np.abs(amounts - np.average(amounts, weights=weights[group])).argmin()
        centre = points[group[typical]]
        sites = Skewed(solver, centre, most=max(2, min(int(WORK / PLACES / cost), 2000)))
        moved = sites.response(np.eye(len(sites.skew)))
        listed = np.hstack([latent.report(moved), *(rows.design.times_each(moved) for rows in latent.derived)])
        changes = [
            _change(centre.listed, listed[:, latent.lookup] * latent.weight, sites),
            _change(centre.predictor, latent.design.times_each(moved), sites),
        ]
        # Where the sites are less skewed than at the centre, so is what they cause.
        for k, share in zip(group, np.minimum(amounts / amounts[typical], 1.5), strict=True):
            point = points[k]
            points[k] = replace(
                point,
                listed=_add(point.listed, share * changes[0]),
                predictor=_add(point.predictor, share * changes[1]),
            )
    return points


def _change(local: Moments, covariance: Floats, sites: Skewed) -> Floats:
    correlation = np.clip(covariance / np.sqrt(local.variance + 1e-30), -1, 1)
    cube = correlation * correlation * correlation
    shape = np.array([sites.skew @ cube, sites.kurtosis @ (cube * correlation)])
    return (shape - local[2:]) * (sites.complete | (np.abs(shape[0]) > np.abs(local.skew)))


def _add(moments: Moments, change: Floats) -> Moments:
    return Moments.compact(moments.mean, moments.variance, *(moments[2:] + change))
