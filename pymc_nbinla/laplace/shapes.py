"""Skewed distributions with a given third and fourth cumulant, as quantile curves over a normal score.

Counts produce two extreme shapes: a normal cut off by zeros, exp(−eˣ − (x − m)²/2s²), and the log of a gamma variable.
Each is tabulated by skewness, and the kurtosis sets their blend.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_nbinla.jit import kernel
from pymc_nbinla.maths import Floats

SCORES = np.linspace(-7, 7, 113)
SKEWS = np.linspace(0, 2, 101)
SLIGHT = 0.1  # a skewness below which all shapes agree with Cornish and Fisher's parabola


class Shapes(NamedTuple):
    curves: Floats
    """shape × skewness × score: standardised quantiles, skewed to the left."""
    kurtosis: Floats


@cache
def shapes() -> Shapes:
    curves, kurtosis = [], []
    weights = special.softmax(-0.5 * SCORES**2)
    for family in (_cut_normals(), _log_gammas()):
        family = np.vstack([SCORES, family - (family @ weights)[:, None]])
        family /= np.sqrt(family**2 @ weights)[:, None]
        skew = np.maximum.accumulate(-(family**2 * family) @ weights)
        curves.append(np.column_stack([np.interp(SKEWS, skew, column) for column in family.T]))
        kurtosis.append((curves[-1] ** 2) ** 2 @ weights - 3)
    return Shapes(np.array(curves), np.array(kurtosis))


def _cut_normals() -> Floats:
    """The normal first widens until half of it is cut off, then moves on until only its tail is left."""
    sd = np.r_[np.geomspace(0.4, 40, 20), np.full(12, 40.0)][:, None]
    centre = sd * np.r_[np.zeros(20), np.geomspace(0.1, 6, 12)][:, None]
    near = np.minimum(2 * sd, 1)
    x = np.hstack([-9 * sd * np.linspace(1, 0, 500, endpoint=False) - 9 * near, np.linspace(-9, 4, 300) * near])
    heights = special.softmax(-np.exp(x) - 0.5 * ((x - centre) / sd) ** 2, axis=1)
    return np.array([np.interp(SCORES, normal_scores(*pair), pair[0]) for pair in zip(x, heights, strict=True)])


def _log_gammas() -> Floats:
    shape, tail = np.geomspace(400, 0.1, 24)[:, None], special.ndtr(-np.abs(SCORES))
    left = SCORES < 0
    return np.log(np.hstack([special.gammaincinv(shape, tail[left]), special.gammainccinv(shape, tail[~left])]))


def normal_scores(grid: Floats, height: Floats) -> Floats:
    """Φ⁻¹ of the distribution function of a density on a grid, accurate in both tails."""
    cells = (height[1:] + height[:-1]) * np.diff(grid)
    cells /= cells.sum()
    below, above = np.cumsum(np.r_[1e-15, cells]), np.cumsum(np.r_[1e-15, cells[::-1]])[::-1]
    return np.where(below < above, 1, -1) * special.ndtri(np.minimum(below, above))


@kernel(inline="always")
def standard_quantile(table: Shapes, skew: float, kurtosis: float, z: float) -> float:
    """The quantile at score z of the shape with mean 0 and variance 1."""
    if abs(skew) < SLIGHT:
        return z + skew / 6 * (z * z - 1)
    sign = 1.0 if skew < 0 else -1.0
    row = min(abs(skew) / SKEWS[1], len(SKEWS) - 1.001)
    column = (sign * z - SCORES[0]) / (SCORES[1] - SCORES[0])
    i, j = int(row), min(max(int(column), 0), len(SCORES) - 2)
    row, column = row - i, column - j
    low, high = table.kurtosis[0, i + 1], table.kurtosis[1, i + 1]
    blend = min(max((kurtosis - low) / max(high - low, 1e-3), 0.0), 1.0)
    total = 0.0
    for k in range(2):
        near = table.curves[k, i, j] * (1 - column) + table.curves[k, i, j + 1] * column
        far = table.curves[k, i + 1, j] * (1 - column) + table.curves[k, i + 1, j + 1] * column
        total += (blend if k else 1 - blend) * (near + row * (far - near))
    return sign * total


@kernel
def reshape(table: Shapes, skew: Floats, kurtosis: Floats, z: Floats) -> Floats:
    """`standard_quantile` at each of `z`, whose rows go with `skew` and `kurtosis`."""
    out = np.empty(z.shape)
    for i in range(len(z)):
        for k in range(z.shape[1]):
            out[i, k] = standard_quantile(table, skew[i], kurtosis[i], z[i, k])
    return out
