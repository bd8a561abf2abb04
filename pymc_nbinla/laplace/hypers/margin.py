"""The distribution of one hyperparameter, held as a monotone map from a standard normal score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymc_nbinla.laplace.shapes import normal_scores
from pymc_nbinla.maths import Floats

FLOOR = 25.0  # nats below the peak


@dataclass(frozen=True, eq=False)
class Margin:
    """A density given, up to a constant, on a fine increasing grid of θ. The score is linear between grid points."""

    grid: Floats
    log_height: Floats

    @cached_property
    def density(self) -> Floats:
        height = np.exp(np.maximum(self.log_height - self.log_height.max(), -FLOOR))
        return height / np.trapezoid(height, self.grid)

    @cached_property
    def scores(self) -> Floats:
        return normal_scores(self.grid, self.density)

    def score(self, theta: Floats) -> Floats:
        return np.interp(theta, self.grid, self.scores)

    def at(self, score: Floats) -> Floats:
        return np.interp(score, self.scores, self.grid)

    def log_slope(self, theta: Floats) -> Floats:
        """log d(score)/dθ; −∞ off the grid."""
        slopes = np.log(np.maximum(np.diff(self.scores) / np.diff(self.grid), 1e-300))
        return np.r_[-np.inf, slopes, -np.inf][np.searchsorted(self.grid, theta)]
