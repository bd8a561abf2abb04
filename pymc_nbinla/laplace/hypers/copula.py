"""A joint law for the hyperparameters: a correlated normal in the scores of their margins."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy import special

from pymc_nbinla.laplace.hypers.margin import Margin
from pymc_nbinla.maths import Floats


@dataclass(frozen=True, eq=False)
class Copula:
    margins: list[Margin]
    covariance: Floats
    """Of the scores."""
    centres: Floats = field(default_factory=lambda: np.zeros((1, 1)))
    """With several rows, the law is an even mixture of normals around them."""

    def scores(self, theta: Floats) -> Floats:
        return np.column_stack([margin.score(column) for margin, column in zip(self.margins, theta.T, strict=True)])

    def points(self, count: int, batch: int) -> Floats:
        """`count` is even, and a multiple of the number of centres."""
        scores = normal_points(count, len(self.margins), batch) @ np.linalg.cholesky(self.covariance).T
        scores += np.tile(self.centres, (count // len(self.centres), 1))
        return np.column_stack([margin.at(column) for margin, column in zip(self.margins, scores.T, strict=True)])

    def log_density(self, theta: Floats) -> Floats:
        white = (self.scores(theta) - self.centres[:, None]) @ np.linalg.inv(np.linalg.cholesky(self.covariance)).T
        mixed = np.logaddexp.reduce(-0.5 * (white**2).sum(-1)) - np.log(len(self.centres))
        slopes = sum(margin.log_slope(column) for margin, column in zip(self.margins, theta.T, strict=True))
        return slopes + mixed - 0.5 * np.linalg.slogdet(2 * np.pi * self.covariance)[1]

    def widened(self, factor: float) -> "Copula":
        return Copula(self.margins, self.covariance * factor**2)

    def around(self, theta: Floats) -> "Copula":
        """Small patches at those points, for the arms and corners that a single normal misses."""
        return Copula(self.margins, self.covariance * min(0.1 * len(self.margins), 0.8), self.scores(theta))

    def fitted(self, theta: Floats, weights: Floats, log_proposal: Floats) -> "Copula":
        """Move towards weighted points, by comparing their weights with those this law would give them.

        The noise of the points cancels in that comparison, so a law that is already right stays as it is.
        """
        own = special.softmax(self.log_density(theta) - log_proposal)
        scores = self.scores(theta)
        bandwidth = 1.1 * (weights @ weights) ** 0.2
        margins, noise = [], (weights - own) ** 2
        for margin, column in zip(self.margins, scores.T, strict=True):
            coarse = np.linspace(column.min(), column.max(), 41)
            near = np.exp(-0.5 * ((coarse[:, None] - column) / bandwidth) ** 2)
            wanted, held = near @ weights + 1e-9, near @ own + 1e-9
            ratio = np.clip(wanted / held, 0.2, 5) ** _credence(wanted - held, near**2 @ noise)
            margins.append(Margin(margin.grid, margin.log_height + np.interp(margin.scores, coarse, np.log(ratio))))
        change = _correlation(scores, weights) - _correlation(scores, own)
        change *= _credence(change, scores.T**2 * noise @ scores**2)
        values, vectors = np.linalg.eigh(self.covariance + 0.7 * change)
        return Copula(margins, unit_diagonal((vectors * np.maximum(values, 0.005)) @ vectors.T))


def unit_diagonal(covariance: Floats) -> Floats:
    sd = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    return covariance / np.outer(sd, sd)


def _credence(change: Floats, variance: Floats) -> Floats:
    """How much of a change to believe: one no larger than its own noise would only add bumps."""
    return change**2 / (change**2 + variance + 1e-300)


def _correlation(points: Floats, weights: Floats) -> Floats:
    centred = points - weights @ points
    return unit_diagonal(centred.T * weights @ centred)


@cache
def normal_points(count: int, dimension: int, batch: int) -> Floats:
    """Evenly spread normal points in opposite pairs, whose mean and covariance are exact.

    Half of them are a Latin hypercube, ranked by Roberts's additive sequence.
    """
    root = 2.0
    for _ in range(50):
        root = (1 + root) ** (1 / max(dimension, 2))
    half, index = count // 2, np.arange(count // 2)[:, None]
    spread = (0.5 + (index + 1 + 997 * batch) * root ** -np.arange(1.0, dimension)) % 1
    uniform = np.hstack([(half + index + 0.5) / count, (spread.argsort(0).argsort(0) + 0.5) / half])
    points = special.ndtri(np.vstack([uniform, 1 - uniform]))
    values, vectors = np.linalg.eigh(points.T @ points / count)
    return points @ (vectors / np.sqrt(values)) @ vectors.T
