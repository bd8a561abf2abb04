"""Random walks and the seasonal model.

Determinants and variances of walks are in closed form: the condition number of a second-order walk grows as n⁴, so
a factorisation of a long one has no correct digits.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import Floats
from pymc_nbinla.sparse import Pencil
from pymc_nbinla.terms.autoregressive import neighbours
from pymc_nbinla.terms.axis import locations, steps
from pymc_nbinla.terms.kind import Scaled, geometric_mean, log_gram
from pymc_nbinla.terms.settings import Settings

MAX_STIFFNESS = 1e12  # how much tighter than usual the walk may tie two neighbours


class RW1(Scaled):
    """xᵀRx = Σ (xᵢ₊₁ − xᵢ)²/hᵢ, where hᵢ is the distance between two locations; 1 on a cycle."""

    keys = ("cyclic", "scale.model")
    constr = True
    order = 1

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.axis = locations(options, ids)
        self.need_levels(options, self.order + 1)
        self.cyclic = options.flag("cyclic")
        if self.cyclic:
            self._cycle(options.flag("scale.model"))
        else:
            s = self.axis.locations - self.axis.locations[0]
            self._check_spacing(np.diff(s), options)
            self._line(s, options.flag("scale.model"))

    def _check_spacing(self, h: Floats, options: Settings) -> None:
        if h.min() < h.mean() * MAX_STIFFNESS ** (-1 / (2 * self.order - 1)):
            first, second = self.axis.labels[h.argmin() : h.argmin() + 2]
            raise PyINLAError(
                f"{options.where}: the locations {first} and {second} are too close, beside the others, to compute "
                "with. Round the index, or bin it with group()."
            )

    def _cycle(self, scaled: bool) -> None:
        n = len(self.axis)
        this, following = neighbours(n, cyclic=True)
        root = sparse.linalg.matrix_power(following - this, self.order)
        eigenvalues = (2 * np.sin(np.pi * np.arange(1, n) / n)) ** (2 * self.order)
        scale = np.sum(1 / eigenvalues) / n if scaled else 1.0
        self.define([scale * (root.T @ root)], np.ones((1, n)), np.arange(1))
        self.log_constant = float(np.log(scale * eigenvalues).sum())

    def _line(self, s: Floats, scaled: bool) -> None:
        n, (root, spread) = len(s), self._increments(s)
        log_volume = np.log(n)
        if self.order == 2:
            log_volume += np.log(n * s.var()) - 2 * np.log(np.diff(s)).sum()
        null = np.array([np.ones(n), (s - s.mean()) / s[-1]])[: self.order]
        self.scale = _walk_scale(s, spread, null) if scaled else 1.0
        precision = self.scale / spread
        matrix = root.T @ sparse.diags_array(precision) @ root
        # Pins at both ends leave a better conditioned matrix than two side by side.
        self.define([(matrix + matrix.T) / 2], null, np.array([0, n - 1])[: self.order])
        self.log_constant = float(np.log(precision).sum() + log_volume)

    def innovations(self, s: Floats) -> sparse.csr_array:
        """D with R = DᵀD for the same walk, at its fitted scale, on any increasing locations."""
        root, spread = self._increments(s)
        return sparse.csr_array(sparse.diags_array(np.sqrt(self.scale / spread)) @ root)

    def _increments(self, s: Floats) -> tuple[sparse.csr_array, Floats]:
        """The independent changes of level or of slope, and their variances."""
        h, root = np.diff(s), _differences(len(s))
        if self.order == 1:
            return root, h
        return _differences(len(h)) @ sparse.diags_array(1 / h) @ root, (h[:-1] + h[1:]) / 2


class RW2(RW1):
    """xᵀRx = Σ [(xᵢ₊₁ − xᵢ)/hᵢ − (xᵢ − xᵢ₋₁)/hᵢ₋₁]²·2/(hᵢ₋₁ + hᵢ). The linear trend is flat, except on a cycle."""

    order = 2


def _differences(size: int) -> sparse.csr_array:
    this, following = neighbours(size, cyclic=False)
    return following - this


def _walk_scale(s: Floats, spread: Floats, null: Floats) -> float:
    """R-INLA's typical variance of a walk: a geometric mean, weighted by the length that each location stands for."""
    n, order, h = len(s), len(null), np.diff(s)
    length = (np.append(h[0], h) + np.append(h, h[-1])) / 2
    variances = _walk_variances(s, spread, null, np.array([length, np.cumsum(length) / length.sum()])[:order])
    unit = length.sum() ** order
    return float(unit * np.exp(length @ np.log(variances / unit) / (s[-1] * n / (n - 1))))


def _walk_variances(s: Floats, spread: Floats, null: Floats, constraints: Floats) -> Floats:
    """Variances of xᵢ = Σ_{j<i} (sᵢ − sⱼ)^(order−1)·εⱼ, Var ε = `spread`, moved along `null` onto the constraints."""
    order = len(null)
    noise = np.concatenate([np.zeros(order - 1), spread, [0.0]])

    def accumulate(values: Floats, at: Floats, power: int) -> Floats:
        """Σ_{j<i} (atᵢ − atⱼ)^power·valuesⱼ along the last axis."""
        if power == 0:
            return np.cumsum(values, axis=-1) - values
        return at * accumulate(values, at, power - 1) - accumulate(at * values, at, power - 1)

    loadings = accumulate(constraints[:, ::-1], s[-1] - s[::-1], order - 1)[:, ::-1]
    covariance = accumulate(loadings * noise, s, order - 1)
    shift = np.linalg.solve((constraints @ null.T).T, null)
    correction = shift * ((covariance @ constraints.T) @ shift - 2 * covariance)
    return accumulate(noise, s, 2 * order - 2) + correction.sum(axis=0)


class Seasonal(Scaled):
    """xᵀRx = Σ (xᵢ + ... + xᵢ₊ₘ₋₁)² for a season of m steps. Every pattern that repeats and sums to zero is flat."""

    keys = ("season.length", "scale.model")

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.axis = steps(options, ids)
        m, n = options.integer("season.length", least=2, most=1_000), len(self.axis)
        self.need_levels(options, m)
        scale = 1.0
        if options.flag("scale.model"):
            matrix, null = _seasonal(n - n % m, m)
            scale = geometric_mean(Pencil([matrix], null, np.arange(m - 1)).factor([1.0]).variances())
        matrix, null = _seasonal(n, m)
        self.define([scale * matrix], null, np.arange(m - 1))
        self.log_constant = self.rank * float(np.log(scale)) + log_gram(null)


def _seasonal(n: int, m: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """R, and its null space."""
    sums = sparse.diags_array([1.0] * m, offsets=range(m), shape=(n - m + 1, n), format="csr")
    patterns = sparse.csr_array(np.hstack([np.eye(m - 1), -np.ones((m - 1, 1))]))
    return sparse.csr_array(sums.T @ sums), patterns[:, np.arange(n) % m]
