"""The negative binomial log probability ℓ(y, log μ, log n) and its derivatives, in any array namespace.

ℓ = lgamma(y + n) − lgamma(n) − lgamma(y + 1) + n·log p + y·log(1 − p), with p = n/(n + μ), cancels when y or n is
large. It is written instead as its value at μ = y minus half the deviance, with δ the error of Stirling's formula:

    ℓ = δ(y + n) − δ(n) − δ(y) − ½·log(2π·y·(y + n)/n)                       (0 if y = 0)
        + y·log(μ·(y + n) / (y·(μ + n))) − n·log((μ + n)/(y + n))
"""

from math import log, pi

import numpy as np

from pymc_nbinla.families.elementary import SHIFT, STIRLING
from pymc_nbinla.families.kernels import LOG_INFINITY, LOG_LIMIT
from pymc_nbinla.maths import NUMPY, Maths, Value


def mean_and_size(log_mean: Value, log_size: Value, xp: Maths = NUMPY) -> tuple[Value, Value]:
    """μ and n, held where their product cannot overflow."""
    limit, infinity = _limits(log_mean)
    return xp.exp(_clip(log_mean, -limit, limit, xp)), xp.exp(_clip(log_size, -limit, infinity, xp))


def log_pmf(y: Value, log_mean: Value, log_size: Value, xp: Maths = NUMPY) -> tuple[Value, Value, Value]:
    """ℓ and its slopes in log μ and log n, for counts y ≥ 0."""
    mean, size = mean_and_size(log_mean, log_size, xp)
    count, gap, limit = xp.maximum(y, 1.0), mean - y, _limits(log_mean)[0]
    saturated = _stirling_error(y + size, xp) - _stirling_error(size, xp) - _stirling_error(count, xp)
    saturated = saturated - 0.5 * (xp.log(2 * pi * count) + xp.log1p(y / size))
    counts = _log_ratio(mean * (count + size), count * (mean + size), size * (mean - count), xp)
    failures = _log_ratio(mean + size, y + size, gap, xp)
    beyond = y * xp.minimum(log_mean + limit, 0.0) - size * xp.maximum(log_mean - limit, 0.0)
    value = xp.where(y > 0, saturated + xp.minimum(log_size + limit, 0.0) + y * counts, 0.0) - size * failures + beyond

    relative = gap / (mean + size)
    near = _clip(relative, -0.01, 0.01, xp)
    excess = xp.where(xp.abs(relative) < 0.01, sum(near**k / k for k in range(9, 1, -1)), failures - relative)
    size_slope = _saturated_slope(y, size, xp) - size * excess
    return xp.where(log_mean <= -np.inf, -np.inf, value), -size / (mean + size) * gap, size_slope


def second_derivatives(
    y: Value, log_mean: Value, log_size: Value, mean_slope: Value, size_slope: Value, xp: Maths = NUMPY
) -> tuple[Value, Value, Value]:
    """∂²ℓ in log μ twice, in both, and in log n twice, given the first derivatives."""
    mean, size = mean_and_size(log_mean, log_size, xp)
    p, q, share = size / (mean + size), mean / (mean + size), size / (y + size)
    # The slope in log n plus a square, unless μ + n is so far below y + n that those two cancel.
    near = size_slope + mean_slope**2 / (y + size)
    far = _saturated_slope(y, size, xp) - size * xp.log(share / p) - mean_slope * (q * y + size + p * mean) / (y + size)
    bend = share**2 * _stirling_bend(y + size, xp) - _stirling_bend(size, xp) - 0.5 * y * (1 + share) / (y + size)
    return -(y + size) * q * p, q * mean_slope, xp.where(share < p / 2, far, near) + bend


def _limits(values: Value) -> tuple[float, float]:
    return (40.0, 46.0) if str(getattr(values, "dtype", "")) == "float32" else (LOG_LIMIT, LOG_INFINITY)


def _clip(x: Value, low: float, high: float, xp: Maths) -> Value:
    return xp.minimum(xp.maximum(x, low), high)


def _log_ratio(a: Value, b: Value, difference: Value, xp: Maths) -> Value:
    return xp.where(a > b / 2, xp.log1p(xp.maximum(difference / b, -0.75)), xp.log(a / b))


def _series(x: Value, order: int, xp: Maths) -> Value:
    """xᵒʳᵈᵉʳ times that derivative of δ, for x ≥ SHIFT."""
    inverse, total = 1 / xp.maximum(x, float(SHIFT)), 0.0
    for k in reversed(range(len(STIRLING))):
        total = total * inverse * inverse + STIRLING[k] * (1, -(2 * k + 1), (2 * k + 1) * (2 * k + 2))[order]
    return total * inverse


def _saturated_slope(y: Value, size: Value, xp: Maths) -> Value:
    """The slope in log n of ℓ at μ = y."""
    return (size * _stirling_slope(y + size, xp) + 0.5 * y) / (y + size) - _stirling_slope(size, xp)


def _stirling_error(x: Value, xp: Maths) -> Value:
    """δ(x) = lgamma(x) − (x − ½)·log x + x − ½·log 2π."""
    small = xp.minimum(x, float(SHIFT))
    direct = xp.gammaln(small) - (small - 0.5) * xp.log(small) + small - 0.5 * log(2 * pi)
    return xp.where(x < SHIFT, direct, _series(x, 0, xp))


def _stirling_slope(x: Value, xp: Maths) -> Value:
    """x·δ′(x)."""
    small = xp.minimum(x, float(SHIFT))
    return xp.where(x < SHIFT, small * (xp.digamma(small + 1) - xp.log(small)) - 0.5, _series(x, 1, xp))


def _stirling_bend(x: Value, xp: Maths) -> Value:
    """x²·δ″(x) = x²·ψ′(x) − x − ½, with ψ′ of a small x from its recurrence."""
    small = xp.minimum(x, float(SHIFT))
    moved = small + SHIFT
    steps = sum((small / (small + j)) ** 2 for j in range(SHIFT))
    recurred = steps + (small / moved) ** 2 * (_series(moved, 2, xp) + moved + 0.5) - small - 0.5
    return xp.where(x < SHIFT, recurred, _series(x, 2, xp))
