"""The observed counts of a model, and how they depend on the linear predictor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymc_nbinla.families import counts, kernels
from pymc_nbinla.families.links import Link, Log
from pymc_nbinla.maths import NUMPY, Bools, Floats, Ints, Maths, Value

type Theta = Sequence[Value] | Floats


@dataclass(frozen=True, eq=False)
class Likelihood:
    """y ~ NB(log mean = log_exposure + link.log_rate(η), log size = log_scale + θ₀), for both families.

    `theta` is () for nbinomial2, (log size,) for nbinomial and (log size, log β) under logoffset.
    `rows` gives the row of each η, and may repeat. Without it η has one entry per row on its last axis; outside
    `derivatives` it may have more axes, against which the entries of `theta` broadcast.
    """

    family: str
    link: Link
    y: Floats
    """0 where the response is missing."""
    weights: Floats
    """0 where the response is missing."""
    log_exposure: Floats
    """log E, or log Ntrials."""
    log_scale: Floats
    """The log of each row's multiplier of the size: 0, log E, log scale or log Ntrials."""
    link_covariate: Floats | None = None

    @cached_property
    def observed(self) -> Bools:
        return self.weights > 0

    def derivatives(self, eta: Floats, theta: Theta, rows: Ints | None = None) -> tuple[Floats, Floats, Floats]:
        """Each row's w·(ℓ − ℓ at μ = y), w·∂ℓ/∂η and −w·∂²ℓ/∂η².

        All are 0 where the weight is 0. The first is −∞, and the others finite, where the mean is not positive.
        """
        y, weights, log_exposure, scale = self._columns if rows is None else self._columns.take(rows, axis=1)
        eta = np.ascontiguousarray(eta, np.float64)
        if eta.shape != y.shape:  # the kernel does not check its bounds
            raise ValueError(f"eta has shape {eta.shape}, not {y.shape}")
        size = float(np.exp(min(theta[0], 700.0))) if len(theta) else 1.0
        if isinstance(self.link, Log):
            return kernels.newton_terms(y, weights, log_exposure, scale, eta, size)
        eta, shift = np.where(weights > 0, eta, 0.0), self._shift(theta, rows)
        log_rate = self.link.log_rate(eta, shift)
        value, slope, curvature = kernels.newton_terms(y, weights, log_exposure, scale, log_rate, size)
        first, second = self.link.slopes(eta, log_rate, shift)
        return value, slope * first, curvature * first * first - slope * second

    def constant(self, theta: Theta) -> float:
        """Σ w·(ℓ at μ = y): what the values from `derivatives` lack of the weighted log likelihood."""
        y, log_scale, weights = self._distinct
        return float((weights * kernels.saturated(y, log_scale + (theta[0] if len(theta) else 0.0))[0]).sum())

    def log_density(self, eta: Floats, theta: Theta, rows: Ints | None = None) -> Floats:
        """Each row's log P(Y = y), unweighted."""
        return counts.log_density(*self._arguments(eta, theta, rows))

    def cdf(self, eta: Floats, theta: Theta, rows: Ints | None = None) -> Floats:
        """Each row's P(Y ≤ y)."""
        return counts.cdf(*self._arguments(eta, theta, rows))

    def log_mean(self, eta: Value, theta: Theta, xp: Maths = NUMPY, rows: Ints | None = None) -> Value:
        return self.link.log_rate(eta, self._shift(theta, rows, xp), xp) + _take(self.log_exposure, rows)

    def log_size(self, theta: Theta, xp: Maths = NUMPY, rows: Ints | None = None) -> Value:
        """Broadcasts against the rows: a size that they all share is given once, which makes the density cheaper."""
        log_scale = self.log_scale[0] if self._shared_size else _take(self.log_scale, rows)
        return theta[0] + log_scale if len(theta) else log_scale

    def fitted(self, eta: Floats, theta: Theta, rows: Ints | None = None) -> Floats:
        """h(η): a rate for nbinomial, a probability of success for nbinomial2."""
        return self.link.inverse(eta, self._shift(theta, rows))

    def draw(self, rng: np.random.Generator, eta: Floats, theta: Theta, rows: Ints | None = None) -> Ints:
        return counts.draw(rng, *self._arguments(eta, theta, rows)[1:])

    def start(self, theta: Theta = (0.0, 0.0)) -> Floats:
        """An η for each row that roughly fits its count. Only logoffset reads `theta`, for its β."""
        return self.link.start(np.log(self.y + 0.5) - self.log_exposure, self._shift(theta))

    def _shift(self, theta: Theta, rows: Ints | None = None, xp: Maths = NUMPY) -> Value:
        if self.link_covariate is None or len(theta) < 2:
            return None
        return xp.exp(theta[1]) * _take(self.link_covariate, rows)

    def _arguments(self, eta: Floats, theta: Theta, rows: Ints | None) -> tuple[Floats, Floats, Floats]:
        return _take(self.y, rows), self.log_mean(eta, theta, rows=rows), self.log_size(theta, rows=rows)

    @cached_property
    def _shared_size(self) -> bool:
        return np.unique(self.log_scale).size == 1

    @cached_property
    def _columns(self) -> Floats:
        return np.array([self.y, self.weights, self.log_exposure, np.exp(self.log_scale)], np.float64)

    @cached_property
    def _distinct(self) -> tuple[Floats, Floats, Floats]:
        """The distinct pairs of a count and a scale, with their total weights. A count of 0 has no constant."""
        counted = self.observed & (self.y > 0)
        pairs, which = np.unique(self.y[counted] + 1j * self.log_scale[counted], return_inverse=True)
        return pairs.real.copy(), pairs.imag.copy(), np.bincount(which, self.weights[counted])


def _take(column: Floats, rows: Ints | None) -> Floats:
    return column if rows is None else column[rows]
