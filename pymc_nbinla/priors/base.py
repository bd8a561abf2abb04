"""What both engines need from a prior."""

from abc import ABC, abstractmethod

import numpy as np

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
