"""The posterior of the latent nodes at one θ, and what the ways of approximating it have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pymc_nbinla.laplace.design import Covariance, Placed, Spread
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.maths import Floats, Ints

STEP = 1e-5  # for differences in θ of closed forms


class Moments(NamedTuple):
    mean: Floats
    variance: Floats
    skew: Floats
    kurtosis: Floats
    """Excess."""

    @classmethod
    def compact(cls, mean: Floats, *shape: Floats) -> "Moments":
        """Single precision is plenty for all but the mean; shapes that are not given are those of a normal."""
        return cls(
            mean, *(part.astype(np.float32, copy=False) for part in shape), *[zeros(len(mean))] * (3 - len(shape))
        )


@lru_cache(maxsize=16)
def zeros(count: int) -> Floats:
    """Read-only, and taking no memory."""
    return np.broadcast_to(np.float32(0), count)


class Coupling(NamedTuple):
    """Draws are widened by pushing the standardised `sites` by strength·pairs times their own values."""

    sites: Ints
    pairs: Floats
    strength: float


@dataclass(frozen=True, eq=False)
class Conditional:
    theta: Floats
    log_density: float
    """log p(y, θ)."""
    objective: float
    """The part of it that `gradient` differentiates."""
    gradient: Floats
    """By the free hyperparameters; empty unless asked for."""
    state: Floats
    """Where the solver ended, to start it at a nearby θ."""
    mean: Floats
    """Of the working nodes."""
    listed: Moments
    """Of the rows of the tables: coefficients, then each listing."""
    predictor: Moments
    curvature: Floats
    """Of the solver's `sites`, which with the prior make the precision."""
    site_shape: Moments
    """Each site's variance, and the departure from normality that its own likelihood causes."""
    alignment: Floats | None
    """Each row's correlation with its cluster's direction, if rows are clustered."""
    roughness: float
    """How far the approximation is stretched: a guess at its error in posterior sds."""
    coupling: Coupling | None = None


class Solver(ABC):
    sites: Placed

    def __init__(self, latent: Latent) -> None:
        self.latent, self.spec, self.likelihood = latent, latent.spec, latent.spec.likelihood

    @abstractmethod
    def solve(self, theta: Floats, state: Floats | None, gradient: bool = False) -> Conditional:
        """Approximate p(x | θ, y) from `state`, or raise `FitError`."""

    def _gradient(self, theta: Floats, squares: Floats, expected: Callable[[Floats], float]) -> Floats:
        """Fisher's identity: differentiate E log p(y, x, θ) while the law of x is held.

        `squares` is E xᵀ·partₖ·x, and `expected` gives the mean log likelihood at the family's part of θ.
        """
        spec, latent, count = self.spec, self.latent, len(self.spec.family_hypers)

        def of_family(at: Floats) -> float:
            return expected(at[:count]) + self.likelihood.constant(at[:count])

        def of_terms(at: Floats) -> float:
            return latent.log_normaliser(at) - 0.5 * squares @ latent.coefficients(at)

        slopes = []
        for i in spec.free:
            prior, part = spec.hypers[i].prior, of_family if i < count else of_terms
            low, high = theta.copy(), theta.copy()
            lower, upper = prior.support if prior else (-np.inf, np.inf)
            low[i], high[i] = max(theta[i] - STEP, lower), min(theta[i] + STEP, upper)
            if prior and prior.count == 1:
                rise = prior.log_density(high[i]) - prior.log_density(low[i])
            else:
                rise = spec.log_prior(high) - spec.log_prior(low)
            slopes.append((rise + part(high) - part(low)) / (high[i] - low[i]))
        return np.array(slopes)

    def _listed(self, mean: Floats, covariance: Covariance, node_shape: Floats) -> Moments:
        latent = self.latent
        table = np.vstack([latent.report(mean), covariance.variance, node_shape])
        for rows in latent.derived:
            spread = rows.spread(covariance, np.empty((0, 0)))
            shape = [spread.inherited(own, 3 + k) for k, own in enumerate(node_shape)]
            table = np.hstack([table, np.vstack([rows.design.times(mean), spread.variance, *shape])])
        centre, variance, *shape = table[:, latent.lookup]
        weight, skew = latent.weight, [own * np.sign(latent.weight) for own in shape[:1]]
        return Moments.compact(
            centre * weight + latent.listed_mean, variance * weight**2 + self.spec.listed_noise, *skew, *shape[1:]
        )


def row_shape(spread: Spread, own: list[Floats]) -> list[Floats]:
    """A row's skewness, and kurtosis if given: from its own likelihood or from its node, whichever says more."""
    inherited = [spread.inherited(shape, 3 + k) for k, shape in enumerate(spread.node_shape)]
    keep = np.abs(own[0]) > np.abs(inherited[0])
    return [np.where(keep, mine, theirs) for mine, theirs in zip(own, inherited, strict=True)]
