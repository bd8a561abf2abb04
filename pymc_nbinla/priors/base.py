"""What both engines need from a prior."""

from abc import ABC, abstractmethod

import numpy as np

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value


class Prior(ABC):
    """A density of hyperparameters on their internal scale θ, Jacobian included."""

    count = 1
    """How many consecutive hyperparameters it covers."""
    proper = True
    support = (-np.inf, np.inf)

    @abstractmethod
    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        """log π(θ), elementwise; a joint prior takes a sequence of `count` values."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        """Draws of θ; a joint prior adds a last axis of length `count`."""


def improper(where: str) -> PyINLAError:
    """The error for drawing from a prior that has no finite integral."""
    return PyINLAError(
        f"{where}: this prior is improper, so nothing can be drawn from it. "
        "Make it proper: for example 'normal' with a precision above 0."
    )


def draw_numerically(prior: Prior, grid: Floats, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
    """Draws by the inverse distribution function, from an increasing `grid` that spans the prior's mass."""

    def quantiles(levels: Floats) -> Floats:
        log_density = prior.log_density(grid)
        density = np.exp(log_density - log_density.max())
        mass = np.append(0, np.cumsum((density[1:] + density[:-1]) * np.diff(grid)))
        return np.interp(levels * mass[-1], mass, grid)

    for _ in range(3):  # each round adds points where the mass is, so a peak narrower than the grid is resolved
        grid = np.union1d(grid, quantiles(np.linspace(0, 1, 2000)))
    return np.asarray(quantiles(rng.random(size)))
