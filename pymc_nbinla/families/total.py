"""The log likelihood of many rows that share one size, summed without taking a logarithm for each row.

With r = μ/n, a row adds y·log μ − (n + y)·log(1 + r) and a term that depends only on y and n. Rows with the same count
share that term, and their factors 1 + r are multiplied before the logarithm is taken. The form cancels for large counts
and means, so such rows go to the general kernel.
"""

import numpy as np

from pymc_nbinla.families.elementary import clip, exp
from pymc_nbinla.families.kernels import LOG_INFINITY, LOG_LIMIT, log_pmf, loop
from pymc_nbinla.jit import REORDER, kernel
from pymc_nbinla.maths import Floats, Ints

_COUNTS, _LOG_MEAN = 4096, 10.0  # below these, cancellation costs a row less than 1e-10
_LOG_SIZE, _FULL = -100.0, 1e200  # above this log size, one more factor cannot make a product overflow
_BLOCK = 512


@kernel(fastmath=REORDER)
def _slopes(y: Ints, log_mean: Floats, odds: Floats, size: float, groups: Ints, slope: Floats) -> tuple[float, float]:
    """Fill `slope` and `groups`, the count or _COUNTS for a row left out. Returns Σ y·log μ and Σ slope of the rest."""
    linear, slopes = 0.0, 0.0
    for i in range(y.size):
        ordinary = (y[i] >= 0) & (y[i] < _COUNTS) & (log_mean[i] > -LOG_LIMIT) & (log_mean[i] < _LOG_MEAN)
        groups[i] = group = np.int32(y[i] if ordinary else _COUNTS)
        slope[i] = row = (group - size * odds[i]) / (1 + odds[i])
        linear += group * log_mean[i] if ordinary else 0.0
        slopes += row if ordinary else 0.0
    return linear, slopes


@loop
def _multiply(groups: Ints, odds: Floats, tally: Floats) -> None:
    """Each group's line of `tally` holds its rows, Π(1 + r) − 1, and the logs of the products that grew too large."""
    for i in range(groups.size):
        group = groups[i]
        product = tally[group, 1] * (1 + odds[i]) + odds[i]
        if product > _FULL and group < _COUNTS:
            tally[group, 2] += np.log(product)
            product = 0.0
        tally[group, 0] += 1
        tally[group, 1] = product


@loop
def _shared_terms(tally: Floats, log_size: float) -> tuple[float, float]:
    """The groups' part of the value and of its slope in log n, measured from the general kernel at μ = 1."""
    counts, found = np.empty(_COUNTS), 0
    for count in range(_COUNTS):
        counts[found], found = count, found + (tally[count, 0] > 0)
    at_one, mean_slope, size_slope = log_pmf(counts[:found], np.zeros(found), np.full(1, log_size))
    size, value, slope = np.exp(log_size), 0.0, 0.0
    log_at_one = np.log1p(1 / size)
    for k in range(found):
        rows, product, logs = tally[int(counts[k])]
        excess = logs + np.log1p(product) - rows * log_at_one
        value += rows * at_one[k] - (size + counts[k]) * excess
        slope += rows * (size_slope[k] + mean_slope[k]) - size * excess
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
    if y.size < _BLOCK // 2 or not log_size > _LOG_SIZE:
        value, size_slope = _general(y, log_mean, log_size, np.arange(y.size), slope)
        return value, slope, size_slope

    log_size = clip(log_size, _LOG_SIZE, LOG_INFINITY)
    odds, groups, tally = np.empty(_BLOCK), np.empty(_BLOCK, np.uint32), np.zeros((_COUNTS + 1, 3))
    others, found, value, size_slope = np.empty(y.size, np.int64), 0, 0.0, 0.0
    for start in range(0, y.size, _BLOCK):
        rows = slice(start, start + _BLOCK)
        block = log_mean[rows]
        for i in range(block.size):
            odds[i] = exp(block[i] - log_size)
        linear, slopes = _slopes(y[rows], block, odds, np.exp(log_size), groups, slope[rows])
        value, size_slope = value + linear, size_slope - slopes
        _multiply(groups[: block.size], odds, tally)
        if found < tally[_COUNTS, 0]:
            for i in range(block.size):
                others[found], found = start + i, found + (groups[i] == _COUNTS)
    shared, rest = _shared_terms(tally, log_size), _general(y, log_mean, log_size, others[:found], slope)
    return value + shared[0] + rest[0], slope, size_slope + shared[1] + rest[1]
