"""Gaussian stand-ins for the likelihood. They only choose the sampler's coordinates, so their errors cost only time."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.conditional import Conditional, Solver
from pymc_nbinla.laplace.design import Placed
from pymc_nbinla.laplace.fit import blas
from pymc_nbinla.laplace.hypers.mode import find_mode, first_point
from pymc_nbinla.laplace.hypers.surface import Surface
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.laplace.newton import Newton
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.sparse import SingularError
from pymc_nbinla.spec.spec import Spec


class Surrogate(NamedTuple):
    """exp(hᵀx − ½·xᵀGx) in the working nodes, which with the prior at `theta` gives them this `mean`."""

    theta: Floats
    mean: Floats
    gram: sparse.csr_array
    h: Floats


def from_point(solver: Solver, point: Conditional) -> Surrogate:
    """Negative curvature is dropped, so that Q(θ) + G is definite at every θ and not only near this one."""
    latent = solver.latent
    gram = _gram(latent, solver.sites, np.maximum(point.curvature, 0, dtype=float))
    h = gram @ point.mean + np.array(latent.coefficients(point.theta)) @ latent.parts_times(point.mean)
    return Surrogate(point.theta, point.mean, gram, h)


def rough(spec: Spec) -> tuple[Latent, Surrogate]:
    """Newton's Gaussian at the mode of θ, or a least-squares one where that fails. An improper posterior raises."""
    latent = Latent(spec)
    surface = Surface(Newton(latent, corrected=False))
    try:
        with blas().limit(limits=1):
            return latent, from_point(surface.solver, find_mode(surface, first_point(surface))[0])
    except FitError:
        if not spec.fixed.precision.all() or any(term.field.flat.shape[0] for term in spec.terms):
            # Only a mode shows that the counts bound the flat directions.
            return latent, from_point(surface.solver, first_point(surface))
        return latent, _least_squares(latent, surface.whole(surface.held[spec.free]))


def _least_squares(latent: Latent, theta: Floats) -> Surrogate:
    """A quadratic around an η that fits each count."""
    likelihood, family = latent.spec.likelihood, latent.spec.split(theta)[0]
    eta = likelihood.start(family)
    curvature = np.abs(likelihood.derivatives(eta, family)[2])
    h = latent.design.transposed_times(curvature * (eta - latent.offset))
    try:
        mean = latent.factor(np.array(latent.coefficients(theta)), latent.rows, curvature).solve(h)
    except SingularError as fault:
        raise FitError(
            f"The data and the priors do not determine {latent.name(fault.node)}: use firmer priors."
        ) from None
    return Surrogate(theta, mean, _gram(latent, latent.rows, curvature), h)


def _gram(latent: Latent, sites: Placed, curvature: Floats) -> sparse.csr_array:
    pencil = latent.pencil
    values = np.zeros(pencil.layout.base[-1])
    sites.add_curvature(curvature, values)
    at = np.flatnonzero(values)
    i, j = (pencil.order[side] for side in pencil.entries(at))
    half = sparse.csr_array((values[at] / (1 + (i == j)), (i, j)), shape=(latent.size,) * 2)
    return sparse.csr_array(half + half.T)


@dataclass(frozen=True, eq=False)
class Blend:
    """A surrogate that follows the log size θ₀, so that the size can trade against a latent variance.

    A row's curvature is about μ·s, where s = n/(n + μ). Both surrogates are rescaled to the s of a typical row, and
    the weight passes from one to the other as s does.
    """

    surrogates: list[Surrogate]
    numbers: Floats
    """The typical log μ, and the s of each surrogate; empty if there is only one."""

    @classmethod
    def of(cls, *surrogates: Surrogate) -> "Blend":
        return cls(list(surrogates), np.empty(0))

    def following_size(self, latent: Latent, mode: Conditional) -> "Blend":
        likelihood, family = latent.spec.likelihood, latent.spec.split(mode.theta)[0]
        eta = latent.offset + latent.design.times(mode.mean)
        weights = np.abs(likelihood.derivatives(eta, family)[2])
        log_means = likelihood.log_mean(np.where(weights > 0, eta, likelihood.start(family)), family)
        typical = np.average(log_means - likelihood.log_scale, weights=weights)
        low, high = shares = NUMPY.sigmoid(np.array([each.theta[0] for each in self.surrogates]) - typical)
        if not high > low * 1.02:
            return Blend.of(self.surrogates[0])
        return replace(self, numbers=np.r_[typical, shares])

    def weights(self, theta: Value, xp: Maths = NUMPY) -> list[Value]:
        if not len(self.numbers):
            return [1.0]
        typical, low, high = self.numbers
        share = xp.sigmoid(theta[0] - typical)
        upper = xp.sigmoid((share - (low + high) / 2) * (4 / (high - low)))
        return [share * (1 - upper) / low, share * upper / high]
