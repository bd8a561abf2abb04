"""A smooth increasing map from correlated normal scores to the hyperparameters, through their approximate quantiles.

It takes out skewness, long tails and steep walls, which are what make a trajectory diverge.
"""

from typing import NamedTuple

import numpy as np

from pymc_nbinla.jit import kernel
from pymc_nbinla.maths import Floats
from pymc_nbinla.pymc.sparse_ops import KernelOp

REACH, STEP = 4.0, 0.5
SCORES = np.arange(-REACH, REACH + STEP, STEP)  # where the quantiles are matched; beyond them the map is straight
SOFTNESS = 0.15  # in scores, of the corners


class Quantiles(NamedTuple):
    root: Floats
    """scores = root @ u."""
    table: Floats
    """For each value: the intercept and slope of its line on the far left, then the change of slope at each corner."""

    @classmethod
    def through(cls, quantiles: Floats, correlation: Floats) -> "Quantiles":
        slopes, middle = np.diff(quantiles) / STEP, len(SCORES) // 2
        slopes = np.maximum(slopes, 0.05 * np.median(slopes, axis=1, keepdims=True) + 1e-9)
        leftmost = quantiles[:, middle] - STEP * slopes[:, :middle].sum(axis=1)
        table = np.column_stack([leftmost + REACH * slopes[:, 0], slopes[:, 0], np.diff(slopes)])
        return cls(np.linalg.cholesky(correlation), table)


@kernel
def _stretch(root: Floats, table: Floats, u: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    values, slopes, bends, log_jacobian = np.empty(len(u)), np.empty(len(u)), np.empty(len(u)), 0.0
    for i in range(len(u)):
        score = 0.0
        for j in range(i + 1):
            score += root[i, j] * u[j]
        value, slope, bend = table[i, 0] + table[i, 1] * score, table[i, 1], 0.0
        for k in range(2, table.shape[1]):
            past = (score + REACH - (k - 1) * STEP) / SOFTNESS
            small = np.exp(-abs(past))
            turned = (1.0 if past > 0 else small) / (1 + small)
            value += table[i, k] * SOFTNESS * (max(past, 0.0) + np.log1p(small))
            slope += table[i, k] * turned
            bend += table[i, k] * turned * (1 - turned) / SOFTNESS
        values[i], slopes[i], bends[i] = value, slope, bend
        log_jacobian += np.log(slope)
    return values, np.asarray(log_jacobian), slopes, bends


@kernel
def _stretch_back(
    root: Floats, table: Floats, u: Floats, _values: Floats, _log: Floats, slopes: Floats, bends: Floats,
    by_values: Floats, by_log: Floats,
) -> tuple[Floats]:  # fmt: skip
    by_u = np.zeros(len(u))
    for i in range(len(u)):
        for j in range(i + 1):
            by_u[j] += root[i, j] * (by_values[i] * slopes[i] + by_log[0] * bends[i] / slopes[i])
    return (by_u,)


class StretchBack(KernelOp):
    kernel, held, like = staticmethod(_stretch_back), 2, (2,)


class Stretch(KernelOp):
    """(*quantiles, u) → the values and the log Jacobian, less that of `root`; then two derivatives in each score."""

    kernel, held, like, live, back = staticmethod(_stretch), 2, (2, None, 2, 2), 2, StretchBack
