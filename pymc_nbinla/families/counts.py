"""The negative binomial distribution on NumPy arrays that broadcast, given its log mean and log size."""

import numpy as np

from pymc_nbinla.families import kernels, tails
from pymc_nbinla.maths import Floats, Ints, Value

LOG_LARGEST_RATE = np.log(9e18)  # a Poisson draw still fits a 64-bit integer


def flat(values: Value, shape: tuple[int, ...]) -> Floats:
    """`values` broadcast to `shape`, as the one type of array that the kernels are compiled for."""
    values = values if np.shape(values) == shape else np.broadcast_to(values, shape)
    return np.require(np.ravel(values), np.float64, ["C", "W"])


def log_pmf(y: Value, log_mean: Value, log_size: Value) -> tuple[Floats, ...]:
    """log P(Y = y), and its slopes in the log mean and the log size."""
    shape = np.broadcast(y, log_mean, log_size).shape
    log_size = flat(log_size, np.shape(log_size) if np.size(log_size) == 1 else shape)
    return tuple(part.reshape(shape) for part in kernels.log_pmf(flat(y, shape), flat(log_mean, shape), log_size))


def log_density(y: Value, log_mean: Value, log_size: Value) -> Floats:
    """log P(Y = y). Long lines that each have one size, as posterior draws do, go one by one to share its work."""
    shape = np.broadcast(y, log_mean, log_size).shape
    y, log_mean, sizes = (np.broadcast_to(part, shape) for part in (y, log_mean, log_size))
    if y.ndim < 2 or y.shape[-1] < 500 or np.shape(log_size)[-1:] != (1,):
        return log_pmf(y, log_mean, log_size)[0]
    result = np.empty(y.shape)
    for line in np.ndindex(y.shape[:-1]):
        result[line] = log_pmf(y[line], log_mean[line], sizes[line][0])[0]
    return result


def cdf(y: Value, log_mean: Value, log_size: Value) -> Floats:
    """P(Y ≤ y)."""
    shape = np.broadcast(y, log_mean, log_size).shape
    ratio = tails.ratios(flat(y, shape), flat(log_mean, shape), flat(log_size, shape), 0.0, 0.0).reshape(shape)
    return (ratio < 0) + ratio * np.exp(log_density(y, log_mean, log_size))


def draw(rng: np.random.Generator, log_mean: Value, log_size: Value, shape: tuple[int, ...] | None = None) -> Ints:
    """Poisson counts at gamma-distributed rates. They level off at 9e18, just short of overflowing."""
    shape = np.broadcast(log_mean, log_size).shape if shape is None else shape
    size = np.exp(np.clip(np.asarray(log_size, np.float64), -kernels.LOG_LIMIT, kernels.LOG_INFINITY))
    with np.errstate(divide="ignore"):
        log_rate = log_mean + np.log(rng.standard_gamma(size, shape) / size)
    return np.asarray(rng.poisson(np.exp(np.minimum(log_rate, LOG_LARGEST_RATE))))
