"""Joint draws from a Laplace fit."""

import numpy as np
from scipy import special

from pymc_nbinla.draws import BLOCK, Draws
from pymc_nbinla.laplace.conditional import Conditional, Solver
from pymc_nbinla.laplace.fit import Fit, blas
from pymc_nbinla.laplace.hypers.integrate import systematic
from pymc_nbinla.laplace.shapes import reshape, shapes
from pymc_nbinla.laplace.skewness import Skewed, skewed_sites
from pymc_nbinla.maths import Floats

VISIBLE = 0.1  # a skewness that moves a quantile by 0.05 sd


def sample(fit: Fit, count: int, chains: int, rng: np.random.Generator) -> Draws:
    """Pick points of θ by their weights, draw x at each, and spread θ over its margins in the order of those points."""
    solver, integral, total = fit.solver, fit.integral, count * chains
    picked = rng.permutation(systematic(integral.weights, total, rng.uniform()))
    x = np.empty((total, solver.latent.size))
    with blas().limit(limits=1):
        for k in np.unique(picked):
            at = np.flatnonzero(picked == k)
            x[at] = solver.latent.report(_conditional(solver, integral.points[k], len(at), rng)) + solver.latent.mean

    theta = np.array([point.theta for point in integral.points])[picked]
    for j, margin in zip(solver.spec.free, integral.margins, strict=True):
        order = np.lexsort((rng.uniform(size=total), theta[:, j]))
        theta[order, j] = margin.at(special.ndtri(np.sort(rng.uniform(size=total))))
    return Draws(solver.spec, theta, x, chains)


def _conditional(solver: Solver, point: Conditional, count: int, rng: np.random.Generator) -> Floats:
    """Gaussian draws, each moved along Σ·aᵢ until every site i has its own skewed shape. The constraints stay met."""
    visible = max(np.abs(point.listed.skew).max(), np.abs(point.predictor.skew).max()) > VISIBLE
    paired = point.coupling.sites if point.coupling else np.empty(0, int)
    at = np.r_[paired, np.setdiff1d(skewed_sites(point), paired)] if visible else np.empty(0, int)
    sites = Skewed(solver, point, at)
    x = sites.factor.colour(rng.standard_normal((count, len(solver.latent.pencil.order))))
    for block in np.array_split(x, 1 + count * len(at) // BLOCK) if len(at) else ():
        z = sites.design.times_each(block)
        shaped = reshape(shapes(), sites.skew, sites.kurtosis, np.ascontiguousarray(z.T)).T
        block += sites.response(shaped - z)
        if point.coupling:
            z = sites.design.times_each(block)
            z[:, : len(paired)] = point.coupling.strength * z[:, : len(paired)] @ point.coupling.pairs
            z[:, len(paired) :] = 0
            block += sites.response(z)
    return x + point.mean
