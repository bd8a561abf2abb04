"""Priors for a correlation ρ = tanh(θ/2), alone or with the two precisions that it links."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from pymc_nbinla.errors import warn
from pymc_nbinla.hyper import BelowOne
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.priors.base import Prior

_RHO = BelowOne(-1.0)
_ROOT_TWO = 2**0.5
_NEAR_ZERO = 2e-4  # below this |θ|, two terms of a series are exact in double precision


@dataclass(frozen=True)
class PCCor0(Prior):
    """`pc.cor0`: the distance d = √(−log(1 − ρ²)) from ρ = 0 is Exponential(λ), and either sign is as likely.

    log π(θ) = log(λ/2) − λ·d + log(|ρ|/(2d))
    """

    lam: float

    @classmethod
    def from_tail(cls, u: float, alpha: float) -> Self:
        """The prior with P(|ρ| > u) = α; as in R-INLA, an α outside (0, 1) says that u is λ itself."""
        if not 0 < alpha < 1:
            warn(f"pc.cor0: alpha = {alpha:g} is not in (0, 1), so u = {u:g} is taken as the rate lambda.")
            return cls(u)
        return cls(float(-np.log(alpha) / np.sqrt(-np.log1p(-(u**2)))))

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        size = xp.abs(theta)
        safe = xp.maximum(size, _NEAR_ZERO / 2)  # keeps 0/0 out of the branch not taken, and out of its gradient
        distance = xp.sqrt(xp.softplus(safe + 2 * xp.log(-xp.expm1(-safe) / 2)))  # 1/(1 − ρ²) = 1 + sinh²(θ/2)
        away = xp.log(xp.tanh(safe / 2) / distance) - self.lam * distance
        near = -(size**2) / 16 - self.lam * (size / 2 - size**3 / 96)
        return np.log(self.lam / 4) + xp.where(size < _NEAR_ZERO, near, away)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        signed = rng.laplace(0, 1 / self.lam, size)
        return np.sign(signed) * (signed**2 + 2 * np.log1p(np.sqrt(-np.expm1(-(signed**2)))))


@dataclass(frozen=True)
class PCCor1(Prior):
    """`pc.cor1`: the distance d = √(1 − ρ) from ρ = 1 is Exponential(λ), cut at √2.

    log π(θ) = log λ − λ·d − log(1 − e^(−λ√2)) − log(2d) + log(dρ/dθ)
    """

    lam: float

    @classmethod
    def from_tail(cls, u: float, alpha: float) -> Self:
        """The prior with P(ρ > u) = α, for √((1 − u)/2) < α < 1."""
        from scipy.optimize import brentq

        near = np.sqrt(1 - u)

        def excess(lam: float) -> float:  # exprel makes λ = 0 a valid end of the bracket
            return near * special.exprel(-lam * near) / (_ROOT_TWO * special.exprel(-lam * _ROOT_TWO)) - alpha

        return cls(brentq(excess, 0, -2 * np.log1p(-alpha) / near, xtol=1e-15))

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        log_distance = (np.log(2) - xp.softplus(theta)) / 2
        constant = -np.log(2 * _ROOT_TWO * special.exprel(-self.lam * _ROOT_TWO))
        return constant - self.lam * xp.exp(log_distance) - log_distance + _RHO.log_slope(theta, xp)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        distance = -np.log1p(rng.random(size) * np.expm1(-self.lam * _ROOT_TWO)) / self.lam
        return -special.logit(distance**2 / 2)


@dataclass(frozen=True)
class Wishart2d(Prior):
    """`wishart2d`: the 2 × 2 precision Ω has density ∝ det(Ω)^((r − 3)/2)·exp(−tr(ΩS)/2), and mean r·S⁻¹.

    θ holds the logs of the marginal precisions τ₁ and τ₂, then the correlation's θ.
    The Jacobian is det(Ω)³·(τ₁τ₂)^(−3/2)·(1 − ρ²)/2, and det(Ω) = τ₁τ₂/(1 − ρ²).
    """

    r: float
    s11: float
    s22: float
    s12: float
    count = 3

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        first, second, cor = theta[0], theta[1], theta[2]
        log_free = np.log(2) + _RHO.log_slope(cor, xp)  # log(1 − ρ²)
        cross = 2 * self.s12 * xp.tanh(cor / 2) * xp.exp((first + second) / 2)
        trace = (self.s11 * xp.exp(first) + self.s22 * xp.exp(second) - cross) * xp.exp(-log_free)
        # By the duplication formula, 2^(r+1)·Γ₂(r/2) = 8π·Γ(r − 1).
        constant = self.r / 2 * np.log(self._det) - np.log(8 * np.pi) - special.gammaln(self.r - 1)
        return constant + (self.r * (first + second) - (self.r + 1) * log_free - trace) / 2

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        # Bartlett's decomposition gives Ω = TTᵀ with T = [[a, 0], [b, c]].
        a = np.sqrt(rng.chisquare(self.r, size) * self.s22 / self._det)
        b = rng.standard_normal(size) / np.sqrt(self.s22) - a * self.s12 / self.s22
        c = np.sqrt(rng.chisquare(self.r - 1, size) / self.s22)
        return np.stack([2 * np.log(a * c / np.hypot(b, c)), 2 * np.log(c), -2 * np.arcsinh(b / c)], axis=-1)

    @property
    def _det(self) -> float:
        return self.s11 * self.s22 - self.s12**2
