"""The penalised-complexity priors for a gamma shape, which is what a negative binomial's size is."""

from dataclasses import dataclass

import numpy as np

from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.priors.base import Prior

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)  # B₂, B₄, ..., B₁₂
_SHIFT = 7  # from n + 7 on, those terms give ψ and ψ′ to 1e-13
_SETTLED = 45.0  # beyond ±45 both gaps equal their limits in double precision


@dataclass(frozen=True)
class PCMGamma(Prior):
    """`pc.mgamma`: the distance d = √(2·(log n − ψ(n))) from Poisson is Exponential(λ), for the size n = e^θ.

    log π(θ) = log λ − λ·d − log d + log(ψ′(n) − 1/n) + θ
    """

    lam: Value

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        first, second = _gaps(theta, xp)
        root = xp.sqrt(2 * first)
        return xp.log(self.lam * second / root) - self.lam * root * xp.exp(-theta / 2) - theta / 2

    def log_cdf(self, theta: Value, xp: Maths = NUMPY) -> Value:
        """log P(log size ≤ θ) = −λ·d."""
        return -self.lam * xp.sqrt(2 * _gaps(theta, xp)[0]) * xp.exp(-theta / 2)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        target = -2 * np.log(rng.exponential(1 / self.lam, size or None))
        theta = target
        for _ in range(5):  # Newton's method on −log d², which is within log 2 of θ itself
            first, second = _gaps(theta, NUMPY)
            theta = theta - (theta - np.log(2 * first) - target) * first / second
        return np.asarray(theta)


@dataclass(frozen=True)
class PCGamma(Prior):
    """`pc.gamma`: −θ has the prior `pc.mgamma`(λ)."""

    lam: float

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        return PCMGamma(self.lam).log_density(-theta, xp)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return -PCMGamma(self.lam).draw(rng, size)


def _gaps(theta: Value, xp: Maths) -> tuple[Value, Value]:
    """n·(log n − ψ(n)) and n²·(ψ′(n) − 1/n) for n = e^θ; both fall from 1 to ½.

    Taken directly they lose every digit by θ = 33. The recurrence up to n + 7 and the asymptotic series there lose
    one, need no branch, and do not depend on how good a backend's own ψ is.
    """
    u = xp.exp(-xp.minimum(xp.maximum(theta, -_SETTLED), _SETTLED))
    *ratios, last = (1 / (1 + k * u) for k in range(1, _SHIFT + 1))  # n/(n + k)
    v = u * last
    square = v * v
    first = second = 0.0
    for k, number in reversed(list(enumerate(_BERNOULLI, 1))):
        first, second = first * square + number / (2 * k), second * square + number
    return (
        sum(ratios, 1.0) - xp.log1p(_SHIFT * u) / u + last * (0.5 + v * first),
        sum((ratio * ratio for ratio in ratios), 1.0) - _SHIFT * last + last * last * (0.5 + v * second),
    )
