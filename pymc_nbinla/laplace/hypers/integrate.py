"""Weighted points of θ, by adaptive importance sampling in the scale where its posterior is nearly normal."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.conditional import Conditional
from pymc_nbinla.laplace.hypers.copula import Copula, unit_diagonal
from pymc_nbinla.laplace.hypers.margin import Margin
from pymc_nbinla.laplace.hypers.profile import profiles
from pymc_nbinla.laplace.hypers.surface import Surface
from pymc_nbinla.maths import Floats, Ints

TOLERANCE = 0.025  # posterior sds
WIDENING = 1.4
POINTS_EACH = 256  # at most, for each hyperparameter
STORED = 8e6  # at most, rows and nodes times points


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
    """Draw from a copula of the profiles, refit it to the weights, and double the points until the error is small."""
    latent, dimension = surface.solver.latent, len(hessian)
    law = Copula(profiles(surface, mode, hessian), unit_diagonal(np.linalg.inv(hessian)))
    batches = [(law, 4 * dimension)]
    size, tolerance = len(latent.design) + latent.size, TOLERANCE
    most = min(POINTS_EACH * min(dimension, 4), max(STORED / size, 16 * dimension))
    theta, points = np.empty((0, dimension)), list[Conditional | None]()
    done = 0
    while True:
        new = np.vstack([each.points(count, k + 1) for k, (each, count) in enumerate(batches) if k >= done])
        done = len(batches)
        nearest = _nearest(law, new, theta, points, mode)
        points += surface.each(lambda job: surface.at(*job, gradient=False), zip(new, nearest, strict=True))
        theta = np.vstack([theta, new])
        if not any(points):
            raise FitError(f"The posterior of {surface.hypers[0].label!r} could not be integrated: use firmer priors.")

        log_proposal = np.logaddexp.reduce([each.log_density(theta) + np.log(count) for each, count in batches])
        log_weights = np.array([point.log_density if point else -np.inf for point in points]) - log_proposal
        log_weights[~np.isfinite(log_weights)] = -np.inf
        weights = special.softmax(log_weights)
        log_own = law.log_density(theta) - log_proposal
        misfit = np.linalg.norm(weights - special.softmax(log_own))
        for _ in range(1 if done == 1 else 4):
            law = law.fitted(theta, weights, log_proposal)

        kept = [point for point, weight in zip(points, weights, strict=True) if point and weight > 0]
        error = np.hypot(misfit, _unevenness(kept, weights[weights > 0]) * np.linalg.norm(weights))
        if error < tolerance or len(theta) >= most:
            log_evidence = np.logaddexp.reduce(log_weights) - np.logaddexp.reduce(log_own)
            return Integral(
                kept, weights[weights > 0], law.scores(theta[weights > 0]), law, float(log_evidence), float(error)
            )
        tolerance = TOLERANCE / 2.5 if latent.small else TOLERANCE
        count = 2 * int(
            min(len(theta) * (1 if error < 2 * tolerance else 2), max(most - len(theta), 4 * dimension)) // 2
        )
        # Where weights stand out, the law is too thin: send some of the next points there.
        excess = np.maximum(weights - np.median(weights[weights > 0]), 0) ** 2
        patches = min(count // 24, 16) * (dimension > 1 and misfit * np.sqrt(len(theta)) > 0.25 and excess.any())
        if patches:
            batches.append(
                (
                    law.around(theta[systematic(excess / excess.sum(), patches, 0.5)]),
                    count // 6 // patches * 2 * patches,
                )
            )
            count -= batches[-1][1]
        batches.append((law.widened(1 + (WIDENING - 1) * min(1, 2 * error * np.sqrt(len(theta)))), count))


def systematic(weights: Floats, count: int, shift: float) -> Ints:
    """Indices whose frequencies follow `weights` as closely as `count` allows."""
    return np.minimum(np.searchsorted(np.cumsum(weights), (np.arange(count) + shift) / count), len(weights) - 1)


def widely(integral: Integral, surface: Surface) -> tuple[list[Conditional], Floats]:
    """Weighted points that reach further into the tails, where θ goes when an influential row is left out."""
    law = integral.law.widened(1.5)
    new = law.points(min(32 * len(law.margins), 160), 0)
    known = np.array([surface.position(point) for point in integral.points])
    nearest = _nearest(law, new, known, [*integral.points], integral.points[0])
    points = surface.each(lambda job: surface.at(*job, gradient=False), zip(new, nearest, strict=True))
    log_weights = np.array([point.log_density if point else -np.inf for point in points]) - law.log_density(new)
    usable = np.flatnonzero(np.isfinite(log_weights))
    return [point for k in usable if (point := points[k])], special.softmax(log_weights[usable])


def _nearest(
    law: Copula, new: Floats, theta: Floats, points: list[Conditional | None], mode: Conditional
) -> list[Conditional]:
    if not points:
        return [mode] * len(new)
    distances = ((law.scores(new)[:, None] - law.scores(theta)) ** 2).sum(-1)
    return [points[i] or mode for i in distances.argmin(1)]


def _unevenness(points: list[Conditional], weights: Floats) -> float:
    """How much the latent sds vary with θ, which is what gives their mixtures tails that need more points."""
    log_sds = 0.5 * np.log([point.listed.variance + 1e-30 for point in points])
    return float(0.5 * np.sqrt(weights @ (log_sds - weights @ log_sds) ** 2).max())
