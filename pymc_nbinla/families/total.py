"""The log likelihood of many rows that share one size, summed without taking a logarithm for each row.

With r = μ/n, a row adds y·log μ − (n + y)·log(1 + r) and a term that depends only on y and n. Rows with the same count
share that term, and their factors 1 + r are multiplied before the logarithm is taken. The form cancels for large counts
and means, so such rows go to the general kernel.
"""

import numpy as np

from pymc_nbinla.families.elementary import clip, exp
from pymc_nbinla.families.kernels import LOG_INFINITY, LOG_LIMIT, log_pmf
from pymc_nbinla.jit import REORDER, inlined, kernel, loop
from pymc_nbinla.maths import Floats, Ints

_COUNTS, _LOG_MEAN = 2**11, 7.0  # below these, cancellation costs a row less than 1e-10
_LOG_SIZE, _FULL = -100.0, 1e200  # above this log size, one more factor cannot make a product overflow
_BLOCK = 1024


@inlined
def _as_float(count: int) -> float:
    """By way of the bits of 2⁵² + count: before AVX-512, no vector instruction converts a 64-bit integer."""
    return np.int64(count | 0x433 << 52).view(np.float64) - 2.0**52


@inlined
def _moderate(log_mean: float) -> bool:
    return abs(log_mean - (_LOG_MEAN - LOG_LIMIT) / 2) < (_LOG_MEAN + LOG_LIMIT) / 2


@kernel(fastmath=REORDER)
def _slopes(y: Ints, log_mean: Floats, odds: Floats, size: float, slope: Floats) -> tuple[float, float, int]:
    """Fill `slope`. Returns Σ y·log μ, Σ slope, and a bound on the counts, which is −1 if any row is unsuitable."""
    linear, slopes, bound, extreme = 0.0, 0.0, 0, 0
    for i in range(y.size):
        count = _as_float(y[i])
        slope[i] = row = (count - size * odds[i]) / (1 + odds[i])
        linear, slopes = linear + count * log_mean[i], slopes + row
        bound, extreme = bound | y[i], extreme + (not _moderate(log_mean[i]))
    return linear, slopes, bound if 0 <= bound < _COUNTS and not extreme else -1


@loop
def _multiply(y: Ints, odds: Floats, rows: Ints, products: Floats, logs: Floats) -> None:
    """For each count, keep the number of rows, Π(1 + r) − 1, and the logs of the products that grew too large."""
    for i in range(y.size):
        count = np.uint64(y[i])
        product = products[count] * (1 + odds[i]) + odds[i]
        if product > _FULL:
            logs[count], product = logs[count] + np.log(product), 0.0
        rows[count], products[count] = rows[count] + 1, product


@loop
def _shared_terms(rows: Ints, products: Floats, logs: Floats, log_size: float) -> tuple[float, float]:
    """The rest of the value and of its slope in log n, measured from the general kernel at μ = 1."""
    counts, found = np.empty(rows.size), 0
    for count in range(rows.size):
        counts[found], found = count, found + (rows[count] > 0)
    at_one, mean_slope, size_slope = log_pmf(counts[:found], np.zeros(found), np.full(1, log_size))
    size, value, slope = np.exp(log_size), 0.0, 0.0
    log_at_one = np.log1p(1 / size)
    for k in range(found):
        count = int(counts[k])
        excess = logs[count] + np.log1p(products[count]) - rows[count] * log_at_one
        value += rows[count] * at_one[k] - (size + count) * excess
        slope += rows[count] * (size_slope[k] + mean_slope[k]) - size * excess
    return value, slope


@loop
def _general(y: Ints, log_mean: Floats, log_size: float, rows: Ints, slope: Floats) -> tuple[float, float]:
    counts, log_means = np.empty(rows.size), np.empty(rows.size)
    for k in range(rows.size):
        counts[k], log_means[k] = y[rows[k]], log_mean[rows[k]]
    values, mean_slopes, size_slopes = log_pmf(counts, log_means, np.full(1, log_size))
    value, size_slope = 0.0, 0.0
    for k in range(rows.size):
        slope[rows[k]], value, size_slope = mean_slopes[k], value + values[k], size_slope + size_slopes[k]
    return value, size_slope


@loop
def log_likelihood(y: Ints, log_mean: Floats, log_size: float) -> tuple[float, Floats, float]:
    """Σℓ, each row's slope in log μ, and the slope of the sum in log n."""
    slope = np.empty(y.size)
    if y.size < _BLOCK or not log_size > _LOG_SIZE:
        value, size_slope = _general(y, log_mean, log_size, np.arange(y.size), slope)
        return value, slope, size_slope

    log_size = clip(log_size, _LOG_SIZE, LOG_INFINITY)
    size, odds = np.exp(log_size), np.empty(_BLOCK)
    rows, products, logs = np.zeros(_COUNTS, np.int64), np.zeros(_COUNTS), np.zeros(_COUNTS)
    others, found, end, value, size_slope = np.empty(0, np.int64), 0, 1, 0.0, 0.0
    for start in range(0, y.size, _BLOCK):
        counts, log_means, slopes = y[start:][:_BLOCK], log_mean[start:][:_BLOCK], slope[start:]
        for i in range(counts.size):
            odds[i] = exp(log_means[i] - log_size)
        linear, summed, bound = _slopes(counts, log_means, odds, size, slopes)
        if bound < 0:  # set the unsuitable rows aside, leave blanks that add nothing, and try again
            others = others if found else np.empty(y.size, np.int64)
            kept, kept_means = counts.copy(), log_means.copy()
            for i in range(counts.size):
                if not (0 <= counts[i] < _COUNTS and _moderate(log_means[i])):
                    others[found], found, rows[0] = start + i, found + 1, rows[0] - 1
                    kept[i], kept_means[i], odds[i] = 0, 0.0, 0.0
            counts, log_means = kept, kept_means
            linear, summed, bound = _slopes(counts, log_means, odds, size, slopes)
        _multiply(counts, odds, rows, products, logs)
        value, size_slope, end = value + linear, size_slope - summed, max(end, bound + 1)
    shared, rest = (
        _shared_terms(rows[:end], products, logs, log_size),
        _general(y, log_mean, log_size, others[:found], slope),
    )
    return value + shared[0] + rest[0], slope, size_slope + shared[1] + rest[1]
