"""What skewed sites do together, and to everything that is correlated with them.

With γ a site's skewness and ρ its correlation with a quantity, that quantity's skewness is Σ γρ³. Pairs of sites, which
propagation treats one at a time, also add Σ_{g≠h} ½·γ_g·γ_h·ρ_gh²·ρ_g·ρ_h to its variance, as a share.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pymc_nbinla.laplace.conditional import Conditional, Coupling, Moments, Solver
from pymc_nbinla.laplace.design import Design
from pymc_nbinla.laplace.mixture import similar
from pymc_nbinla.maths import Floats, Ints

FAINT = 0.002  # a site's skewness too small to count, even among a thousand like it
WORK = 4e7  # multiplications spent at one θ on reaching beyond the sites' own nodes
PLACES = 4  # values of θ at which that is done
PAIRED = 400  # sites, at most
STRETCH = 0.25  # the error in sds for a skewness of 1 that no single site explains; measured against NUTS


def skewed_sites(point: Conditional) -> Ints:
    """The sites whose skewness counts, largest first."""
    size = np.abs(point.site_shape.skew)
    at = np.flatnonzero(size > FAINT * min(1, 1000 / len(size)))
    return at[np.argsort(-size[at], kind="stable")]


class Skewed:
    """Some sites at one θ, each scaled to unit variance, and the precision there."""

    def __init__(self, solver: Solver, point: Conditional, at: Ints) -> None:
        latent, design, shape = solver.latent, solver.sites.design, point.site_shape
        self.factor = latent.factor(
            np.array(latent.coefficients(point.theta)), solver.sites, point.curvature.astype(float)
        )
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
    """A solver gives a node the skewness of its own rows only. Add the rest: a run of zeros bends and widens a whole
    stretch of a smooth term, and a reference level with no counts bends every contrast."""
    points = list(points)
    for group in similar([point.predictor for point in points], weights, PLACES):
        amounts = np.array([np.abs(points[k].site_shape.skew).sum() for k in group]) + 1e-30
        typical = np.abs(amounts - np.average(amounts, weights=weights[group])).argmin()
        listed, predictor, coupling, unexplained = _at_point(solver, points[group[typical]])
        # Where the sites are less skewed than at the typical point, so is what they cause.
        for k, share in zip(group, np.minimum(amounts / amounts[typical], 1.5), strict=True):
            points[k] = replace(
                points[k],
                listed=_add(points[k].listed, listed, share),
                predictor=_add(points[k].predictor, predictor, share),
                coupling=coupling._replace(strength=coupling.strength * share**2),
                roughness=float(np.hypot(points[k].roughness, STRETCH * np.sqrt(share * unexplained))),
            )
    return points


def _at_point(solver: Solver, point: Conditional) -> tuple[Floats, Floats, Coupling, float]:
    """The changes to the listed rows and to the predictors, the pairs' share in them, and the worst block's RMS of the
    skewness that no single site explains."""
    latent, every = solver.latent, skewed_sites(point)
    cost = 4 * latent.pencil.layout.base[-1] + (len(latent.design.dense) + 8) * len(solver.sites.design)
    at = every[: max(2, min(int(WORK / cost), 2000))]
    sites = Skewed(solver, point, at)
    moved = sites.response(np.eye(len(at)))
    paired = slice(min(PAIRED, len(at)))
    pairs = (
        sites.design.times_each(moved[paired])[:, paired] ** 2 * np.outer(sites.skew[paired], sites.skew[paired]) / 2
    )
    np.fill_diagonal(pairs, 0)

    def change(local: Moments, covariance: Floats) -> Floats:
        """Rows: the share added to the variance, to the skewness and the kurtosis; then the unexplained skewness."""
        correlation = np.clip(covariance / np.sqrt(local.variance + 1e-30), -1, 1)
        cube = correlation * correlation * correlation
        shape = np.array([sites.skew @ cube, sites.kurtosis @ (cube * correlation)])
        better = (len(at) == len(every)) | (np.abs(shape[0]) > np.abs(local.skew))
        widening = np.einsum("gi,gi->i", pairs @ correlation[paired], correlation[paired])
        single = np.abs(cube * sites.skew[:, None]).max(0, initial=0)
        return np.vstack([widening, (shape - local[2:]) * better, np.maximum(np.abs(shape[0]) - single, 0)])

    nodes = np.hstack([latent.report(moved), *(rows.design.times_each(moved) for rows in latent.derived)])
    listed = change(point.listed, nodes[:, latent.lookup] * latent.weight)
    predictor = change(point.predictor, latent.design.times_each(moved))
    sizes = [len(solver.spec.fixed.labels), *(len(each.ids) for term in solver.spec.terms for each in term.listings)]
    unexplained = max(np.sqrt(np.mean(block**2)) for block in np.split(listed[3], np.cumsum(sizes)[:-1]) if len(block))
    largest = max(listed[0].max(), predictor[0].max(), 1e-9)
    strength = (np.sqrt(_widening(largest)) - 1) / largest
    return listed[:3], predictor[:3], Coupling(at[paired], pairs, float(strength)), float(unexplained)


def _widening(share: Floats | float) -> Floats:
    """1 + share to first order. The series is not to be trusted far, so this levels off."""
    return 1 + share / (1 + np.abs(share) / 2)


def _add(moments: Moments, change: Floats, share: float) -> Moments:
    factor = _widening(share**2 * change[0])
    skew, kurtosis = moments[2:] + share * change[1:]
    return Moments.compact(moments.mean, moments.variance * factor, skew / np.sqrt(factor), kurtosis)
