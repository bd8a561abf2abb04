"""The penalised-complexity prior for bym2's mixing proportion φ, from a few sparse determinants."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import sparse
from scipy.special import expit, logit

from pymc_nbinla.maths import NUMPY, Floats, Value
from pymc_nbinla.priors.table import Table
from pymc_nbinla.sparse import Pencil

if TYPE_CHECKING:
    from pymc_nbinla.terms.term import Field

_KNOTS = np.linspace(-12.5, 12, 491)


class PCPhi(Table):
    """bym2's `pc`: the distance d from φ = expit(θ) = 0 is Exponential(λ), cut to θ in [−12.5, 12].

    d(φ)² = Σⱼ φ·(gⱼ − 1) − log(1 + φ·(gⱼ − 1)), over the eigenvalues gⱼ of the scaled Besag field's covariance.

    log π(θ) = log λ − λ·d + log(dd/dθ) − log Z, with λ = −log(1 − α)/d(u) and Z the mass that the cut keeps.
    """

    @classmethod
    def from_tail(cls, structure: "Field", u: float, alpha: float) -> Self:
        """The prior that has P(φ < u) = α before it is cut."""
        distance = _distance(structure)
        lam = -np.log1p(-alpha) / distance(logit(u))[0]
        d, slope = distance(_KNOTS)
        log_kept = -lam * d[0] + np.log(-np.expm1(-lam * (d[-1] - d[0])))
        return cls.through(_KNOTS, np.log(lam * slope) - lam * d - log_kept)


def _distance(structure: "Field") -> Callable[[Value], tuple[Value, Value]]:
    """θ ↦ (d, dd/dθ).

    The zero eigenvalues, which make d unbounded, are summed in closed form. The rest of d²/φ² is singular only at
    odds t = −1/gⱼ. If low ≤ 1/gⱼ ≤ high, z = log((t + low)/(t + high)) moves all those points to Im z = ±π, so a
    short Chebyshev series in z serves every θ. Its nodes also stay clear of the tiny φ at which determinants cancel.
    """
    matrix = structure.parts[0]
    null = sparse.vstack([structure.constraints, structure.flat], format="csr")
    zeros, rank = null.shape[0], structure.rank
    pencil = Pencil([matrix, sparse.eye_array(structure.size, format="csr")], null, structure.pins)
    factor = pencil.factor([1.0, 0.0])
    log_det, trace = factor.log_det, factor.variances().sum()
    low, high = 1 / trace, 2 * matrix.diagonal().max() + 1

    def log_ratio(z: Floats) -> Floats:
        odds = (high * np.exp(z) - low) / -np.expm1(z)
        phi = odds / (1 + odds)
        gain = np.array([pencil.factor([1 - share, share]).log_det for share in phi]) - log_det
        return np.log((phi * (trace - rank) - gain) / phi**2 + zeros / 2)

    span = np.log(high / low)
    series = Chebyshev.interpolate(log_ratio, int(3 + 1.6 * span), domain=[-span, 0])

    def distance(theta: Value) -> tuple[Value, Value]:
        odds, phi = np.exp(theta), expit(theta)
        z = np.log((odds + low) / (odds + high))
        bulk = phi**2 * np.exp(series(z))
        log_slope = 2 * (1 - phi) + series.deriv()(z) * odds * (high - low) / ((odds + low) * (odds + high))
        d = np.sqrt(bulk + zeros * (NUMPY.softplus(theta) - phi - phi**2 / 2))
        return d, (bulk * log_slope + zeros * phi**3) / (2 * d)

    return distance
