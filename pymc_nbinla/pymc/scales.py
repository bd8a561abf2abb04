"""Maps from the whole real line to a hyperparameter's θ."""

from dataclasses import dataclass

import numpy as np

from pymc_nbinla.hyper import BelowOne, Hyper, Scale
from pymc_nbinla.maths import NUMPY, Maths, Value

_UNIT = BelowOne()


@dataclass(frozen=True)
class Same(Scale):
    def to_user(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return theta

    def to_internal(self, value: Value, xp: Maths = NUMPY) -> Value:
        return value

    def log_slope(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return 0.0


@dataclass(frozen=True)
class Between(Scale):
    lower: float
    width: float

    def to_user(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return self.lower + self.width * _UNIT.to_user(theta, xp)

    def to_internal(self, value: Value, xp: Maths = NUMPY) -> Value:
        """The ends, where a mode can lie, are taken a little inside."""
        return _UNIT.to_internal(xp.minimum(xp.maximum((value - self.lower) / self.width, 1e-6), 1 - 1e-6), xp)

    def log_slope(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return np.log(self.width) + _UNIT.log_slope(theta, xp)


def onto_support(hyper: Hyper) -> Scale:
    """Its `to_user` takes any number to a θ that the prior allows."""
    lower, upper = hyper.prior.support if hyper.prior else (-np.inf, np.inf)
    return Between(lower, upper - lower) if np.isfinite(lower) else Same()
