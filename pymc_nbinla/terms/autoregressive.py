"""Stationary autoregressions. τ is the marginal precision, and a correlation is tanh(θ/2)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.hyper import BelowOne
from pymc_nbinla.maths import NUMPY, Maths, Value
from pymc_nbinla.terms.axis import steps
from pymc_nbinla.terms.kind import PRECISION, Default, Kind
from pymc_nbinla.terms.settings import Settings

RHO = Default(
    ("rho", "logit lag one correlation", "logit correlation"),
    "Rho for {}",
    "Rho_intern for {}",
    BelowOne(-1.0),
    "normal",
    (0, 0.15),
    2.0,
)


def log_unexplained(theta: Value, xp: Maths) -> Value:
    """log(1 − ρ²), without forming the difference."""
    return math.log(4) - xp.softplus(theta) - xp.softplus(-theta)


def neighbours(size: int, cyclic: bool) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The matrices that pick xᵢ and xᵢ₊₁."""
    nodes = sparse.eye_array(size, format="csr")
    first = np.arange(size if cyclic else size - 1)
    return nodes[first], nodes[(first + 1) % size]


class AR1(Kind):
    """xᵀQx = τ·[e^θ·Σ(xᵢ₊₁ − xᵢ)²/4 + e^−θ·Σ(xᵢ₊₁ + xᵢ)²/4 + (x₁² + xₙ²)/2]; a cycle has no ends.

    That is τ/(1 − ρ²)·tridiag(−ρ; 1, 1 + ρ², ..., 1; −ρ) as a sum of squares, so nothing cancels as |ρ| → 1.
    """

    keys = ("cyclic",)
    defaults = (PRECISION, RHO)

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.axis = steps(options, ids)
        self.cyclic = options.flag("cyclic")
        self.need_levels(options, 3 if self.cyclic else 1)
        n = len(self.axis)
        this, following = neighbours(n, self.cyclic)
        parts = [pair.T @ pair / 4 for pair in (following - this, following + this)]
        ends = sparse.csr_array(([0.5, 0.5], ([0, n - 1], [0, n - 1])), shape=(n, n))
        self.define(parts if self.cyclic else [*parts, ends])

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        return [xp.exp(theta[0] + theta[1]), xp.exp(theta[0] - theta[1]), xp.exp(theta[0])][: len(self.parts)]

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        n = self.size
        if not self.cyclic:
            return n * theta[0] - (n - 1) * log_unexplained(theta[1], xp)
        # The circulant's eigenvalues, with the cosine as a sine so that it is exactly 0 at half a turn.
        sin, cos = np.sin(np.pi / n * np.array([np.arange(n), n / 2 - np.arange(n)])) ** 2
        return n * theta[0] + xp.sum(xp.log(xp.exp(theta[1]) * sin + xp.exp(-theta[1]) * cos))


def _pacf(lag: int) -> Default:
    alpha = max(6 - lag, 1) / 10
    labels = f"PACF{lag} for {{}}", f"Intern PACF{lag} for {{}}"
    return Default((f"pacf{lag}",), *labels, RHO.scale, "pc.cor0", (0.5, alpha), float(lag == 1))


class AR(Kind):
    """Σⱼ aⱼxₜ₋ⱼ is white noise of precision τ/Π(1 − rₖ²), where a₀ = 1 and the rₖ are the partial autocorrelations.

    Q is that precision times Σⱼₖ aⱼaₖDⱼₖ, where Dⱼₖ is the band k − j without j entries at either end
    (the Gohberg–Semencul formula).
    """

    keys = ("order",)

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.axis = steps(options, ids)
        order = options.integer("order", most=10)
        self.need_levels(options, order + 1)
        self.defaults = (replace(PRECISION, prior="pc.prec", param=(3, 0.01)), *map(_pacf, range(1, order + 1)))
        self.lags = list(combinations_with_replacement(range(order + 1), 2))
        self.define([self._band(j, k) for j, k in self.lags])

    def _band(self, j: int, k: int) -> sparse.csr_array:
        n = len(self.axis)
        i = np.arange(n - (k - j))
        band = sparse.diags_array(1.0 * (i >= j) - (i + k >= n), offsets=k - j, shape=(n, n), format="csr")
        return band if j == k else band + band.T

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        a: list[Value] = [1.0]
        log_precision = theta[0]
        for lag in range(1, self.count):  # Durbin–Levinson
            r = xp.tanh(theta[lag] / 2)
            a = [1.0, *(a[j] - r * a[lag - j] for j in range(1, lag)), -r]
            log_precision = log_precision - log_unexplained(theta[lag], xp)
        precision = xp.exp(log_precision)
        return [precision * a[j] * a[k] for j, k in self.lags]

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        n = self.size
        return n * theta[0] - sum((n - lag) * log_unexplained(theta[lag], xp) for lag in range(1, self.count))
