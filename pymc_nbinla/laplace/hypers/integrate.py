"""Weighted points of θ, by adaptive importance sampling in the scale where its posterior is nearly normal."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.conditional import Conditional
from pymc_nbinla.laplace.hypers.copula import Copula, unit_diagonal
from pymc_nbinla.laplace.hypers.margin import Margin
from pymc_nbinla.laplace.hypers.profile import profiles
from pymc_nbinla.laplace.hypers.surface import Surface
from pymc_nbinla.maths import Bools, Floats, Ints

TOLERANCE = 0.025  # posterior sds
WIDENING = 1.4
POINTS_EACH = 256  # at most, for each hyperparameter
STORED = 8_000_000  # at most, rows and nodes times points


@dataclass(frozen=True, eq=False)
class Integral:
    points: list[Conditional]
    weights: Floats
    scores: Floats
    """points × free hyperparameters: where each lies in the margins."""
    law: Copula
    """Of the free hyperparameters."""
    log_evidence: float
    error: float
    """Of the integration, in posterior sds."""

    @property
    def margins(self) -> list[Margin]:
        return self.law.margins


def at_mode(mode: Conditional, hessian: Floats, surface: Surface) -> Integral:
    """Empirical Bayes: the latent field at one θ, and normal margins from the curvature."""
    z, covariance = np.linspace(-6, 6, 241), np.linalg.inv(hessian)
    centres = zip(surface.position(mode), np.sqrt(np.diag(covariance)), strict=True)
    margins = [Margin(at + sd * z, -0.5 * z**2) for at, sd in centres]
    log_evidence = mode.log_density + 0.5 * np.linalg.slogdet(2 * np.pi * covariance)[1]
    law = Copula(margins, unit_diagonal(covariance))
    return Integral([mode], np.ones(1), np.zeros((1, len(hessian))), law, log_evidence, 0.0)


def integrate(mode: Conditional, hessian: Floats, surface: Surface) -> Integral:
    """Draw from a copula of the profiles, refit it to the weights, and add points until the error is small."""
    latent, dimension, tolerance = surface.solver.latent, len(hessian), TOLERANCE
    most = min(POINTS_EACH * min(dimension, 4), max(STORED // (len(latent.design) + latent.size), 16 * dimension))
    law = Copula(profiles(surface, mode, hessian), unit_diagonal(np.linalg.inv(hessian)))
    sample = _Sample(surface, [mode])
    sample.add(law, 4 * dimension)
    while True:
        theta, (log_weights, log_proposal) = sample.theta, sample.weigh()
        weights, log_own = special.softmax(log_weights), law.log_density(theta) - log_proposal
        misfit = float(np.linalg.norm(weights - special.softmax(log_own)))
        for _ in range(1 if len(sample.batches) == 1 else 4):
            law = law.fitted(theta, weights, log_proposal)
        kept = weights > 0
        error = math.hypot(misfit, _unevenness(sample.kept(kept), weights[kept]) * np.linalg.norm(weights))
        if error < tolerance or len(theta) >= most:
            log_evidence = float(np.logaddexp.reduce(log_weights) - np.logaddexp.reduce(log_own))
            return Integral(sample.kept(kept), weights[kept], law.scores(theta[kept]), law, log_evidence, error)

        tolerance = TOLERANCE / 2.5 if latent.small else TOLERANCE
        count = min(len(theta) * (1 if error < 2 * tolerance else 2), max(most - len(theta), 4 * dimension))
        # Where weights stand out, the law is too thin: send a third of the next points there.
        excess, patches = np.maximum(weights - np.median(weights[kept]), 0) ** 2, min(count // 24, 16)
        if patches and dimension > 1 and misfit * np.sqrt(len(theta)) > 0.25 and excess.any():
            local = count // 6 // patches * 2 * patches
            sample.add(law.around(theta[systematic(excess / excess.sum(), patches, 0.5)]), local)
            count -= local
        sample.add(law.widened(1 + (WIDENING - 1) * min(1, 2 * error * np.sqrt(len(theta)))), count // 2 * 2)


def widely(integral: Integral, surface: Surface) -> tuple[list[Conditional], Floats]:
    """Weighted points that reach further into the tails, where θ goes when an influential row is left out."""
    sample = _Sample(surface, integral.points)
    sample.add(integral.law.widened(1.5), min(32 * len(integral.margins), 160))
    weights = special.softmax(sample.weigh()[0])
    return sample.kept(weights > 0), weights[weights > 0]


def systematic(weights: Floats, count: int, shift: float) -> Ints:
    """Indices whose frequencies follow `weights` as closely as `count` allows."""
    return np.minimum(np.searchsorted(np.cumsum(weights), (np.arange(count) + shift) / count), len(weights) - 1)


class _Sample:
    """Batches of points from several laws, weighed as one sample from their mixture."""

    def __init__(self, surface: Surface, starts: list[Conditional]) -> None:
        self.surface, self.starts, self.theta = surface, starts, np.empty((0, len(surface.free)))
        self.batches: list[tuple[Copula, int]] = []
        self.points: list[Conditional | None] = []

    def add(self, law: Copula, count: int) -> None:
        """Each new point is solved from the nearest known one."""
        self.batches.append((law, count))
        new, known = law.points(count, len(self.batches)), [*self.starts, *filter(None, self.points)]
        places = law.scores(np.array([self.surface.position(point) for point in known]))
        nearest = ((law.scores(new)[:, None] - places) ** 2).sum(-1).argmin(1)
        self.points += self.surface.each(lambda k: self.surface.at(new[k], known[nearest[k]], False), range(count))
        self.theta = np.vstack([self.theta, new])

    def weigh(self) -> tuple[Floats, Floats]:
        """The log weights, and the log of the expected density of points."""
        log_proposal = np.logaddexp.reduce([law.log_density(self.theta) + np.log(count) for law, count in self.batches])
        usable = np.isfinite(log_proposal) & np.array([point is not None for point in self.points])
        if not usable.any():
            label = self.surface.hypers[0].label
            raise FitError(f"The posterior of {label!r} could not be integrated: use firmer priors.")
        log_proposal[~np.isfinite(log_proposal)] = np.inf
        return np.array([point.log_density if point else -np.inf for point in self.points]) - log_proposal, log_proposal

    def kept(self, chosen: Bools) -> list[Conditional]:
        return [point for point, wanted in zip(self.points, chosen, strict=True) if point and wanted]


def _unevenness(points: list[Conditional], weights: Floats) -> float:
    """How much the latent sds vary with θ, which is what gives their mixtures tails that need more points."""
    variances = np.array([point.listed.variance for point in points], float) + 1e-30
    evenness = (weights @ np.sqrt(variances)) ** 2 / (weights @ variances)
    return 0.5 * math.sqrt(max(1 - evenness.min(), 0))
