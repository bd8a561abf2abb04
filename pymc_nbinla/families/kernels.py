"""The tuned twin of `density`: the log probability as its saturated value minus half the deviance."""

import numpy as np

from pymc_nbinla.families.elementary import clip, exp, log_ratio, stirling_error
from pymc_nbinla.jit import inlined, loop
from pymc_nbinla.maths import Floats, Value

# Within these limits no product overflows. Beyond them the density is, to rounding error, linear in the log mean,
# linear in a small log size and constant in a large one; so the largest size stands for infinity.
LOG_LIMIT = 300.0
LOG_INFINITY = 345.0
_SMALLEST, _LARGEST = np.exp(-LOG_LIMIT), np.exp(LOG_INFINITY)


@inlined
def _is_count(y: float) -> bool:
    return (y >= 0) & (y < np.inf) & (y == np.floor(y))


@inlined
def _mean(log_mean: float) -> float:
    """Taken in a loop of its own: a processor overlaps more rows of two short loops than of one long one."""
    return exp(clip(log_mean, -LOG_LIMIT, LOG_LIMIT))


@inlined
def _size(log_size: float) -> float:
    return exp(clip(log_size, -LOG_LIMIT, LOG_INFINITY))


@inlined
def _below_saturated(y: float, log_mean: float, mean: float, size: float) -> tuple[float, float, float, float]:
    """ℓ(μ) − ℓ(y), its slope and negated curvature in log μ, and its slope in log n."""
    total, gap = mean + size, mean - y
    failures, size_slope = log_ratio(total, y + size, gap)
    counts = log_ratio(mean * (y + size), y * total, size * gap)[0]
    beyond = log_mean - clip(log_mean, -LOG_LIMIT, LOG_LIMIT)
    value = y * counts - size * failures + beyond * (y if beyond < 0 else -size)
    p = size * (1.0 / total)
    return (
        -np.inf if log_mean == -np.inf else value,
        -p * gap,
        p * mean * ((y + size) * (1.0 / total)),
        -size * size_slope,
    )


@loop
def saturated(y: Floats, log_size: Floats) -> tuple[Floats, Floats]:
    """ℓ at μ = y, which holds every log-gamma term, and its slope in log n."""
    value, slope = np.empty(y.size), np.empty(y.size)
    for i in range(y.size):
        count, size = y[i], _size(log_size[i])
        both, both_slope = stirling_error(count + size)
        own, own_slope = stirling_error(size)
        spread = 2 * np.pi * count * (count + size)
        beyond = clip(log_size[i] + LOG_LIMIT, -np.inf, 0.0)
        row = both - own - stirling_error(count)[0] - 0.5 * log_ratio(spread, size, spread - size)[0] + beyond
        row_slope = size * (both_slope - own_slope) + 0.5 * count / (count + size)
        value[i], slope[i] = (0.0, 0.0) if count == 0 else (row, row_slope) if _is_count(count) else (-np.inf, 0.0)
    return value, slope


@loop
def newton_terms(
    y: Floats, weights: Floats, log_exposure: Floats, scale: Floats, log_rate: Floats, size: float
) -> tuple[Floats, Floats, Floats]:
    """Weighted ℓ − ℓ(y), with its slope and negated curvature in the log mean, for sizes `scale`·`size`."""
    block = np.empty((3, y.size))  # malloc keeps one large block for the next call, but hands three smaller ones back
    value, slope, curvature = block[0], block[1], block[2]
    for i in range(y.size):
        slope[i] = log_exposure[i] + log_rate[i]
        value[i] = _mean(slope[i])
    for i in range(y.size):
        w = weights[i]
        row = _below_saturated(y[i], slope[i], value[i], clip(scale[i] * size, _SMALLEST, _LARGEST))
        value[i], slope[i], curvature[i] = (0.0, 0.0, 0.0) if w == 0 else (w * row[0], w * row[1], w * row[2])
    return value, slope, curvature


@loop
def _add_saturated(y: Floats, log_size: float, value: Floats, slope: Floats) -> None:
    """With one size for all rows, counts that are small enough to repeat are looked up and only the others computed."""
    largest: Value = 0
    for i in range(y.size):
        largest = max(largest, np.int32(clip(y[i] if y[i] > 0 else 0.0, 0.0, y.size // 16)))
    counts, log_sizes = np.empty(largest + 1), np.empty(y.size + 1)
    for k in range(largest + 1):
        counts[k], log_sizes[k] = k, log_size
    table, table_slope = saturated(counts, log_sizes)

    others, counts, found = np.empty(y.size, np.int64), np.empty(y.size), 0
    for i in range(y.size):
        if y[i] <= largest and _is_count(y[i]):
            value[i] += table[np.uint32(y[i])]
            slope[i] += table_slope[np.uint32(y[i])]
        else:
            others[found], counts[found], log_sizes[found] = i, y[i], log_size
            found += 1
    table, table_slope = saturated(counts[:found], log_sizes)
    for k in range(found):
        value[others[k]] += table[k]
        slope[others[k]] += table_slope[k]


@loop
def below_saturated(y: Floats, log_mean: Floats, log_size: Floats) -> tuple[Floats, Floats, Floats]:
    """ℓ − ℓ(y) and its slopes in log μ and log n. `log_size` has one entry for each row, or one for all."""
    value, mean_slope, size_slope = np.empty(y.size), np.empty(y.size), np.empty(y.size)
    if log_size.size == 1:
        size = _size(log_size[0])
        for i in range(y.size):
            value[i], size_slope[i] = _mean(log_mean[i]), size
    else:
        for i in range(y.size):
            value[i], size_slope[i] = _mean(log_mean[i]), _size(log_size[i])
    for i in range(y.size):
        row = _below_saturated(y[i] if _is_count(y[i]) else 0.0, log_mean[i], value[i], size_slope[i])
        value[i], mean_slope[i], _, size_slope[i] = row
    return value, mean_slope, size_slope


@loop
def log_pmf(y: Floats, log_mean: Floats, log_size: Floats) -> tuple[Floats, Floats, Floats]:
    """As `below_saturated`, for ℓ itself, which is −∞ where y is not a count."""
    value, mean_slope, size_slope = below_saturated(y, log_mean, log_size)
    if log_size.size == 1:
        _add_saturated(y, log_size[0], value, size_slope)
    else:
        rest, rest_slope = saturated(y, log_size)
        for i in range(y.size):
            value[i], size_slope[i] = value[i] + rest[i], size_slope[i] + rest_slope[i]
    return value, mean_slope, size_slope
