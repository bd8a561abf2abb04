"""exp, log and the error of Stirling's formula, with no branch or library call, so that loops over them vectorise."""

from math import factorial, log

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from pymc_nbinla.jit import inlined

LOG_2 = log(2)
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # whole multiples of the first are exact
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits


def _shortened(taylor: list[float], low: float, high: float, terms: int) -> tuple[float, ...]:
    """A polynomial that is as good as the Taylor series between `low` and `high`, with fewer terms."""
    chebyshev = Polynomial(taylor).convert([low, high], Chebyshev).truncate(terms)
    return tuple(map(float, chebyshev.convert(kind=Polynomial).coef))


_EXP = _shortened([1 / factorial(k + 2) for k in range(16)], -LOG_2 / 2, LOG_2 / 2, 10)  # (eʳ − 1 − r)/r²
_ARCTANH = _shortened([2 / (2 * k + 3) for k in range(14)], 0, 0.0403, 7)  # 2·(arctanh z − z)/z³, in z²

STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
"""δ(x) = Σₖ STIRLING[k] / x^(2k+1), to rounding error for x ≥ SHIFT."""
SHIFT = 10
_STIRLING_SLOPE = tuple(-(2 * k + 1) * c for k, c in enumerate(STIRLING))


@inlined
def _polynomial(x: float, c: tuple[float, ...]) -> float:
    """Σ c[k]·xᵏ, in pairs, which halves the chain of dependent operations."""
    last = len(c) - 1
    total = c[last] if last % 2 == 0 else c[last - 1] + c[last] * x
    for pair in range(last // 2 - 1, -1, -1):
        total = total * (x * x) + (c[2 * pair] + c[2 * pair + 1] * x)
    return total


@inlined
def clip(x: float, low: float, high: float) -> float:
    """NaN stays NaN."""
    x = low if x < low else x
    return high if x > high else x


@inlined
def exp(x: float) -> float:
    """eˣ = 2ᵏ·eʳ for |x| < 708."""
    rounded = x * (1 / LOG_2) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LOG_2_HIGH - k * _LOG_2_LOW
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return (1.0 + (r + r * r * _polynomial(r, _EXP))) * power


@inlined
def log_ratio(a: float, b: float, difference: float) -> tuple[float, float]:
    """log(a/b) and log(a/b) − (a−b)/a, both to full relative accuracy if `difference` is an accurate a − b.

    log(a/b) = k·log 2 + 2·arctanh(z), z = (a − 2ᵏb) / (a + 2ᵏb), and k is read from the floats' bits.
    """
    bits = np.float64(b).view(np.int64)
    step = (np.float64(a).view(np.int64) - bits + (1 << 51)) & -(1 << 52)
    scaled = np.int64(bits + step).view(np.float64)
    z = (difference if step == 0 else a - scaled) / (a + scaled)
    rest = z * (z * z) * _polynomial(z * z, _ARCTANH)
    value = np.float64(np.int32(step >> 52)) * LOG_2 + (2.0 * z + rest)
    relative = difference * (1.0 / a)
    return value, (z * relative + rest if step == 0 else value - relative)


@inlined
def stirling_error(x: float) -> tuple[float, float]:
    """δ(x) = log Γ(x) − (x − ½)·log x + x − ½·log 2π, and δ′(x); a small x is moved up by Γ's recurrence."""
    small = x < SHIFT
    moved = x + SHIFT if small else x
    inverse = 1.0 / moved
    value = inverse * _polynomial(inverse * inverse, STIRLING)
    slope = inverse * inverse * _polynomial(inverse * inverse, _STIRLING_SLOPE)

    product, product_slope, power = 1.0, 0.0, 1.0
    for j in range(1, SHIFT):
        product, product_slope, power = product * (x + j), product_slope * (x + j) + product, power * moved
    gap = log_ratio(moved, x, float(SHIFT))[0]
    extra = (x + 0.5) * gap - SHIFT + log_ratio(power, product, power - product)[0]
    extra_slope = gap - (1.0 + 0.5 * SHIFT / x) * inverse - product_slope / product
    return (value + extra, slope + extra_slope) if small else (value, slope)
