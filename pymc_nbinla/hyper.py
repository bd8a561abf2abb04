"""A hyperparameter: its names, its prior, and the map from the internal scale θ to the scale users read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pymc_nbinla.maths import NUMPY, Maths, Value
from pymc_nbinla.priors.base import Prior


class Scale(ABC):
    """An increasing map from the real line."""

    @abstractmethod
    def to_user(self, theta: Value, xp: Maths = NUMPY) -> Value: ...

    @abstractmethod
    def to_internal(self, value: Value, xp: Maths = NUMPY) -> Value: ...

    @abstractmethod
    def log_slope(self, theta: Value, xp: Maths = NUMPY) -> Value:
        """log d(to_user)/dθ."""


@dataclass(frozen=True)
class Positive(Scale):
    """exp(θ)."""

    def to_user(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return xp.exp(theta)

    def to_internal(self, value: Value, xp: Maths = NUMPY) -> Value:
        return xp.log(value)

    def log_slope(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return theta


@dataclass(frozen=True)
class BelowOne(Scale):
    """lower + (1 − lower)·expit(θ − shift): a proportion for lower = 0, a correlation tanh(θ/2) for lower = −1."""

    lower: float = 0.0
    shift: float = 0.0

    def to_user(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return self.lower + (1 - self.lower) * xp.sigmoid(theta - self.shift)

    def to_internal(self, value: Value, xp: Maths = NUMPY) -> Value:
        return xp.log(value - self.lower) - xp.log1p(-value) + self.shift

    def log_slope(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return np.log1p(-self.lower) - xp.softplus(theta - self.shift) - xp.softplus(self.shift - theta)


@dataclass(frozen=True, eq=False)
class Hyper:
    name: str
    """Its variable in the posterior, which holds it on the user's scale: `size`, `site_prec`."""
    label: str
    """Its row in pyINLA's tables."""
    internal_label: str
    scale: Scale
    prior: Prior | None
    """None where the joint prior of an earlier hyperparameter covers this one."""
    initial: float
    """The θ at which it is held if `fixed`; otherwise a place to start a search."""
    fixed: bool
