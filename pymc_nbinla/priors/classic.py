"""Priors that are a textbook distribution of θ, or of a simple function of it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.priors.base import Prior, improper


@dataclass(frozen=True)
class Flat(Prior):
    """`flat`: log π(θ) = 0."""

    where: str = "a hyperparameter"
    proper = False

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return 0.0 * theta

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        raise improper(self.where)


@dataclass(frozen=True)
class Normal(Prior):
    """`normal`: log π(θ) = ½·log(p/2π) − ½·p·(θ − m)², for a precision p > 0."""

    mean: float
    precision: float

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return 0.5 * np.log(self.precision / (2 * np.pi)) - 0.5 * self.precision * (theta - self.mean) ** 2

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return rng.normal(self.mean, self.precision**-0.5, size)


@dataclass(frozen=True)
class LogGamma(Prior):
    """`loggamma`: e^θ is Gamma(shape a, rate b), so log π(θ) = a·log b − log Γ(a) + a·θ − b·e^θ."""

    shape: float
    rate: float

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        constant = self.shape * np.log(self.rate) - special.gammaln(self.shape)
        return constant + self.shape * theta - self.rate * xp.exp(theta)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        # Gamma(a) is Gamma(a + 1)·U^(1/a); in logs, that does not underflow for a small shape.
        return np.log(rng.gamma(self.shape + 1, 1 / self.rate, size)) - rng.exponential(1 / self.shape, size)


@dataclass(frozen=True)
class PCPrec(Prior):
    """`pc.prec`: σ = e^(−θ/2) is Exponential(λ) with P(σ > u) = α, so log π(θ) = log(λ/2) − λ·σ − θ/2."""

    u: float
    alpha: float

    @property
    def lam(self) -> float:
        return float(-np.log(self.alpha) / self.u)

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return np.log(self.lam / 2) - self.lam * xp.exp(-theta / 2) - theta / 2

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return -2 * np.log(rng.exponential(1 / self.lam, size))


@dataclass(frozen=True)
class LogTNormal(Prior):
    """`logtnormal`: σ = e^(−θ/2) is a normal cut at 0, so log π(θ) = log N(σ; m, p) − log Φ(m·√p) + log(σ/2)."""

    mean: float
    precision: float

    @property
    def _log_kept(self) -> float:
        return float(special.log_ndtr(self.mean * self.precision**0.5))

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        uncut = Normal(self.mean, self.precision).log_density(xp.exp(-theta / 2), xp)
        return uncut - (self._log_kept + np.log(2)) - theta / 2

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        score = special.ndtri_exp(self._log_kept - rng.standard_exponential(size))
        return -2 * np.log(self.mean - score * self.precision**-0.5)


@dataclass(frozen=True)
class LogitBeta(Prior):
    """`logitbeta`: q = expit(θ) is Beta(a, b), so log π(θ) = a·log q + b·log(1 − q) − log B(a, b).

    It is also `betacorrelation`, because q = (1 + ρ)/2 for ρ = tanh(θ/2).
    """

    a: float
    b: float

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return -self.a * xp.softplus(-theta) - self.b * xp.softplus(theta) - special.betaln(self.a, self.b)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return LogGamma(self.a, 1.0).draw(rng, size) - LogGamma(self.b, 1.0).draw(rng, size)
