"""Links, each a map from the linear predictor η to the log of the mean per unit of exposure."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from scipy import special

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value


class Link(ABC):
    """`shift` is β·c under `logoffset`; the other links ignore it."""

    name: ClassVar[str]

    @abstractmethod
    def log_rate(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        """log(mean / exposure), or −∞ where the mean is not positive."""

    @abstractmethod
    def inverse(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        """h(η), the fitted value."""

    @abstractmethod
    def slopes(self, eta: Floats, log_rate: Floats, shift: Value = None) -> tuple[Value, Value]:
        """The first and second derivatives in η of `log_rate`, given its value."""

    @abstractmethod
    def start(self, log_rate: Floats, shift: Value = None) -> Floats:
        """The η that has this log rate, or a finite one that comes near."""


@dataclass(frozen=True)
class Log(Link):
    """h = exp(η)."""

    name = "log"

    def log_rate(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        return eta

    def inverse(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        return xp.exp(eta)

    def slopes(self, eta: Floats, log_rate: Floats, shift: Value = None) -> tuple[Value, Value]:
        return 1.0, 0.0

    def start(self, log_rate: Floats, shift: Value = None) -> Floats:
        return log_rate


@dataclass(frozen=True)
class LogOffset(Link):
    """h = β·c + exp(η) for variant 0, and β·c − exp(η) for variant 1."""

    variant: int = 0
    name = "logoffset"

    def __post_init__(self) -> None:
        if self.variant not in (0, 1):
            raise PyINLAError(f"The logoffset link's variant is {self.variant!r}: use 0 (βc + e^η) or 1 (βc − e^η).")

    def log_rate(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        # Unused branches get harmless arguments: a NaN there would reach the gradient.
        log_shift = xp.log(xp.where(shift > 0, shift, 1.0))
        if self.variant == 0:
            return xp.where(shift > 0, log_shift + xp.softplus(eta - log_shift), eta)
        positive = (shift > 0) & (eta < log_shift)
        return xp.where(positive, log_shift + _log1mexp(xp.where(positive, log_shift - eta, 1.0), xp), -np.inf)

    def inverse(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        return shift - xp.exp(eta) if self.variant else shift + xp.exp(eta)

    def slopes(self, eta: Floats, log_rate: Floats, shift: Value = None) -> tuple[Value, Value]:
        share = np.exp(np.where(log_rate > -np.inf, eta - log_rate, -np.inf))
        first = -share if self.variant else share
        return first, first * (1 - first)

    def start(self, log_rate: Floats, shift: Value = None) -> Floats:
        rate = np.exp(log_rate)
        if self.variant == 0:
            return np.log(np.maximum(rate - shift, rate / 10))
        return np.log(np.where(shift > 0, np.clip(shift - rate, shift / 10, shift * 0.9), 1.0))


class ProbabilityLink(Link):
    """h is a probability of success, so the failures expected for each success are (1 − h)/h = exp(−logit h)."""

    def inverse(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        return xp.sigmoid(-self.log_rate(eta, shift, xp))


@dataclass(frozen=True)
class Logit(ProbabilityLink):
    """h = 1 / (1 + exp(−η))."""

    name = "logit"

    def log_rate(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        return -eta

    def slopes(self, eta: Floats, log_rate: Floats, shift: Value = None) -> tuple[Value, Value]:
        return -1.0, 0.0

    def start(self, log_rate: Floats, shift: Value = None) -> Floats:
        return -log_rate


@dataclass(frozen=True)
class Loga(ProbabilityLink):
    """h solves η = log h − a·log(1 − h), for a constant 0 < a ≤ 1."""

    a: float = 1.0
    name = "loga"

    def __post_init__(self) -> None:
        if not (isinstance(self.a, Real) and 0 < float(self.a) <= 1):
            raise PyINLAError(f"The loga link's a is {self.a!r}: use a number above 0 and at most 1.")

    def log_rate(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        # η is concave in t = logit h, so Newton's method rises to the root from this lower bound.
        t = xp.maximum(eta, eta / self.a)
        for _ in range(3 + int(-np.log(self.a))):
            t = self._newton(t, eta, xp)
        # Two steps from the root carry its first three derivatives.
        return -self._newton(self._newton(xp.detach(t), eta, xp), eta, xp)

    def slopes(self, eta: Floats, log_rate: Floats, shift: Value = None) -> tuple[Value, Value]:
        first = -1 / self._steepness(-log_rate, NUMPY)
        return first, (1 - self.a) * special.expit(log_rate) * special.expit(-log_rate) * first**3

    def start(self, log_rate: Floats, shift: Value = None) -> Floats:
        return self._eta(-log_rate, NUMPY)

    def _eta(self, t: Value, xp: Maths) -> Value:
        return self.a * xp.softplus(t) - xp.softplus(-t)

    def _steepness(self, t: Value, xp: Maths) -> Value:
        return self.a + (1 - self.a) * xp.sigmoid(-t)

    def _newton(self, t: Value, eta: Value, xp: Maths) -> Value:
        return t + (eta - self._eta(t, xp)) / self._steepness(t, xp)


@dataclass(frozen=True)
class Cauchit(ProbabilityLink):
    """h = ½ + arctan(η)/π, which is arctan2(1, −η)/π without cancellation."""

    name = "cauchit"

    def log_rate(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        return xp.log(xp.arctan2(1.0, eta) / xp.arctan2(1.0, -eta))

    def slopes(self, eta: Floats, log_rate: Floats, shift: Value = None) -> tuple[Value, Value]:
        density = 1 / (1 + eta**2)
        return _from_hazards(density / np.arctan2(1, -eta), density / np.arctan2(1, eta), -2 * eta * density)

    def start(self, log_rate: Floats, shift: Value = None) -> Floats:
        return -np.sign(log_rate) / np.tan(np.pi * special.expit(-np.abs(log_rate)))


@dataclass(frozen=True)
class Probit(ProbabilityLink):
    """h = Φ(η)."""

    name = "probit"

    def log_rate(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        sign = xp.where(eta < 0, -1.0, 1.0)  # unlike abs, it leaves the right slope at 0
        log_tail = xp.log(xp.erfcx(sign * eta * 0.5**0.5) / 2) - eta**2 / 2
        return sign * (log_tail - _log1mexp(-log_tail, xp))

    def slopes(self, eta: Floats, log_rate: Floats, shift: Value = None) -> tuple[Value, Value]:
        below, above = (np.sqrt(2 / np.pi) / special.erfcx(side * eta / np.sqrt(2)) for side in (-1, 1))
        return _from_hazards(below, above, -eta)

    def start(self, log_rate: Floats, shift: Value = None) -> Floats:
        return special.ndtri_exp(special.log_expit(-log_rate))


@dataclass(frozen=True)
class Cloglog(ProbabilityLink):
    """h = 1 − exp(−exp(η))."""

    name = "cloglog"

    def log_rate(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        inside = self._inside(eta, xp)
        hazard = xp.exp(inside)
        return (inside - eta) - (hazard + _log1mexp(hazard, xp))

    def slopes(self, eta: Floats, log_rate: Floats, shift: Value = None) -> tuple[Value, Value]:
        hazard = np.exp(self._inside(eta, NUMPY))
        first = hazard / np.expm1(-hazard)
        return first, first * np.where(hazard < 1e-4, hazard / 2 - hazard**2 / 12, 1 + first * np.exp(-hazard))

    def start(self, log_rate: Floats, shift: Value = None) -> Floats:
        return np.log(NUMPY.softplus(-log_rate))

    @staticmethod
    def _inside(eta: Value, xp: Maths) -> Value:
        """Below −40, logit h is η to rounding error; above 250, h is 1 and only overflow is left to avoid."""
        return xp.where(eta < -40, -40.0, xp.where(eta > 250, 250.0, eta))


@dataclass(frozen=True)
class Loglog(ProbabilityLink):
    """h = exp(−exp(−η)), the mirror image of cloglog."""

    name = "loglog"

    def log_rate(self, eta: Value, shift: Value = None, xp: Maths = NUMPY) -> Value:
        return -Cloglog().log_rate(-eta, shift, xp)

    def slopes(self, eta: Floats, log_rate: Floats, shift: Value = None) -> tuple[Value, Value]:
        first, second = Cloglog().slopes(-eta, -log_rate)
        return first, -second

    def start(self, log_rate: Floats, shift: Value = None) -> Floats:
        return -Cloglog().start(-log_rate)


@dataclass(frozen=True)
class Ccloglog(Loglog):
    """Another name for loglog."""

    name = "ccloglog"


def _log1mexp(x: Value, xp: Maths) -> Value:
    """log(1 − e⁻ˣ). It is 0 to rounding error beyond 50, where its derivatives would go on to overflow."""
    return xp.log(-xp.expm1(-xp.minimum(x, 50.0)))


def _from_hazards(below: Floats, above: Floats, bend: Floats) -> tuple[Floats, Floats]:
    """The slopes of log((1 − h)/h), from h′/h, h′/(1 − h) and h″/h′."""
    first = -(below + above)
    return first, first * (bend + above - below)


def _registry(*links: type[Link]) -> dict[str, type[Link]]:
    return {"default": links[0]} | {link.name: link for link in links}


LINKS = {
    "nbinomial": _registry(Log, LogOffset),
    "nbinomial2": _registry(Logit, Loga, Cauchit, Probit, Cloglog, Ccloglog, Loglog),
}
